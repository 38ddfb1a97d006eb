"""The machine's `notify` command."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import phasegate
from phasegate.testing import simulate

from support import ROOT, cli, eventually, play, sample, single, standard

NOTIFY = "cat >> told"


@pytest.fixture
def told(here):
    """Gives what `notify` has been told since the last call."""

    def taken(*keys):
        file = here / "told"
        notices = list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
        file.unlink(missing_ok=True)
        return [tuple(notice[key] for key in keys) for notice in notices] if keys else notices

    return taken


def obey(command):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(command, shell=True, cwd="/", env=os.environ | {"PATH": path}, capture_output=True).returncode


def test_it_hears_of_each_wait_stop_and_end_with_a_command_that_goes_on_from_anywhere(store, told):
    machine = standard(DONE={"manual": True}, notify=NOTIFY)
    run = phasegate.Run.start(machine, id="it's", goal="All", tasks=["One"], store=store)
    play(run, "SUCCESS", "FAILURE")
    [stopped] = told()
    assert obey(stopped.pop("command")) == 0
    reason = run.error.message.splitlines()[0]
    assert stopped == {
        "id": "it's#4",
        "event": "stopped",
        "run": "it's",
        "root": "it's",
        "state": "FAILED",
        "task": "One",
        "reason": reason,
    }
    run = phasegate.Run.open(store, run.id)
    play(run, "SUCCESS", "SUCCESS")
    run.note("Not worth telling.")
    [(event, reason, command)] = told("event", "reason", "command")
    assert (event, reason) == ("waiting", "DONE waits for a person's approval.")
    assert [obey(command), obey(command)] == [0, 5]
    assert told("event", "task", "command") == [("completed", "All", None)]


def test_it_hears_of_each_child_that_needs_a_person_and_of_no_other(store, told):
    branches = {"passes": {}, "fails": {}, "halts": {}, "asks": {"manual": True}}
    machine = phasegate.load_machine(single(parallel=branches) | {"notify": NOTIFY})
    run = phasegate.Run.start(machine, id="r", store=store)
    [(event, child, approve)] = told("event", "run", "command")
    assert (event, child) == ("waiting", "r/1/asks")
    play(run, "SUCCESS", "FAILURE", "MISSING")
    assert told("event", "run", "root") == [("stopped", "r/1/halts", "r"), ("stopped", "r", "r")]
    assert (obey(approve), told()) == (6, [])
    run.cancel("Enough.")
    assert told("run", "state", "command") == [("r", "CANCELLED", None)]


def test_a_start_at_a_manual_state_is_told_but_no_simulation_and_no_state_with_a_handler(store, told):
    machine = standard(INIT={"manual": True}, DONE={"manual": True}, notify=NOTIFY)
    assert (simulate(machine, ["SUCCESS"] * 4).state, told()) == ("COMPLETED", [])
    run = phasegate.Run.start(machine, store=store)
    assert told("event", "state") == [("waiting", "INIT")]
    phasegate.drive(run, dict.fromkeys(machine.states, lambda step: sample("SUCCESS")), replace=["INIT", "DONE"])
    assert told("event") == [("completed",)]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("key", ["notify", "on_stop"])
def test_what_a_driver_was_sending_as_it_ended_is_sent_again(here, background, key, ending):
    command = "cat >> told; test -e again || { echo $$ > sending; while test ! -e again; do sleep 0.05; done; }"
    (here / "phasegate.yaml").write_text(json.dumps(single(run="false") | {key: command}))
    driver = background("run", "--id", "r")
    eventually((here / "sending").exists)
    assert (cli("run", "--id", "r").returncode, len((here / "told").read_text().splitlines())) == (7, 1)
    driver.send_signal(ending)
    driver.wait()
    (here / "again").touch()
    assert [cli("run", "--id", "r").returncode for _ in range(2)] == [10, 10]
    first, second = (here / "told").read_text().splitlines()
    assert first == second


def test_a_notice_that_acts_on_its_run_is_not_sent_again_by_that(store, told):
    as_a_person = f"env -u PHASEGATE_RUN -u PHASEGATE_ROOT {sys.executable} -m phasegate"
    approve = f"tee -a told | grep -q waiting && {as_a_person} approve r"
    phasegate.Run.start(phasegate.load_machine(single(manual=True) | {"notify": approve}), id="r", store=store)
    assert told("id", "event") == [("r#1", "waiting"), ("r#2", "completed")]


def test_its_failure_is_only_logged(here, caplog):
    run = phasegate.Run.start(phasegate.load_machine(single() | {"notify": "echo no network; false"}))
    assert play(run, "SUCCESS").target == "COMPLETED"
    assert re.search("notify failed.*no network", caplog.text, re.DOTALL)


def example(word):
    page = (ROOT / "docs" / "steering.md").read_text(encoding="utf-8")
    [text] = [block for block in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL) if word in block]
    Path("phasegate.yaml").write_text(text)
    return phasegate.load_machine("phasegate.yaml")


def test_the_desktop_example_passes_the_reason_as_one_argument(here, monkeypatch):
    stand_in = here / "notify-send"
    stand_in.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > shown\n')
    stand_in.chmod(0o755)
    monkeypatch.setenv("PATH", f"{here}:{os.environ['PATH']}")
    play(phasegate.Run.start(example("notify-send"), id="<$(r)>"), "FAILURE")
    [*_, title, body] = (here / "shown").read_text().splitlines()
    assert (title, body.startswith("&lt;$(r)&gt;: INIT reported FAILURE")) == ("phasegate", True)


def test_the_webhook_example_posts_the_notice(here, monkeypatch):
    posted = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Hook) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        monkeypatch.setenv("WEBHOOK_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "*")
        play(phasegate.Run.start(example("curl"), id="r"), "FAILURE")
    assert [(notice["event"], notice["run"]) for notice in posted] == [("stopped", "r")]
