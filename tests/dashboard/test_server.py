"""`phasegate ui` as a real process, over HTTP."""

import html
import os
import re
import signal
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

import phasegate
from phasegate.dashboard.offers import Offers

from backlogs import commands, night, statuses, work
from repositories import repository
from support import CLI, cli, eventually, play, sample, standard

MANUAL = {"DONE": {"manual": True}}


@pytest.fixture
def client(dashboard):
    with httpx.Client(base_url=dashboard, trust_env=False, timeout=60) as opened:
        yield opened


def text(client, path="", **query):
    """A page's words."""
    page = client.get(path, params=query).text.partition("<main")[2].partition("</main>")[0]
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", f"<{page}")).split())


def form(client, run_id):
    """What the page's form would send, less the act."""
    seen = re.search(r'data-seen="(.*?)"', client.get("run", params={"id": run_id}).text)[1]
    return {"run": run_id, "seen": seen, "note": "A note.", "to": ""}


def waiting(store, id="r"):
    run = phasegate.Run.start(standard(**MANUAL), id=id, tasks=["One", "Two"], store=store)
    play(run, "SUCCESS", "SUCCESS", "SUCCESS")
    return run


def test_it_takes_requests_only_on_loopback_with_its_token_from_its_own_pages(client, dashboard, store):
    waiting(store)
    address, approval = urlsplit(dashboard), form(client, "r") | {"act": "approve"}
    listening = [c.laddr.ip for c in psutil.net_connections("tcp") if c.laddr.port == address.port and not c.raddr]
    assert listening == ["127.0.0.1"]
    for path in ("/", "/static/app.js", "/run?id=r", f"{address.path[:-2]}/", "/%C3%A9/"):
        assert client.get(f"http://{address.netloc}{path}").status_code == 403
    foreign = [{"Host": "example.com"}, {"Origin": "http://example.com"}, {"Origin": "null"}]
    for headers in [*foreign, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]:
        assert client.get("", headers=headers).status_code == 403
        assert client.post("act", json=approval, headers=headers).status_code == 403
    assert phasegate.Run.open(store, "r").state == "DONE"
    assert "default-src 'none'" in client.get("", headers={"Host": "localhost:9"}).headers["Content-Security-Policy"]


def test_each_act_is_done_once_and_a_stale_one_changes_nothing(client, store):
    def once(act, **fields):
        sent = form(client, "r") | {"act": act} | fields
        assert client.post("act", json=sent).json()["done"]
        trail = phasegate.Run.open(store, "r").trail
        for stale in ("approve", "reject", "resume", "skip", "accept", "fresh", "unprotect", "resolve"):
            assert "has moved on" in client.post("act", json=sent | {"act": stale}).json()["message"]
        run = phasegate.Run.open(store, "r")
        assert run.trail == trail
        return run

    waiting(store)
    run = once("reject", to="TEST")
    assert (run.state, run.step.feedback.blocking_issues, run.trail[-1].by) == ("TEST", ("A note.",), "A reviewer")
    run = once("note", note="Mind the header.")
    assert "Mind the header." in run.step.prompt
    play(run, "SUCCESS")
    play(once("approve"), "FAILURE")
    run = once("resume")
    assert (run.state, run.step.task, run.step.note) == ("WORK", "Two", "A note.")
    assert client.post("act", json=form(client, "r") | {"act": "cancel"}).json()["done"]
    assert phasegate.Run.open(store, "r").state == "CANCELLED"
    play(phasegate.Run.start(standard(), id="other", tasks=["One", "Two"], store=store), "SUCCESS", "FAILURE")
    assert client.post("act", json=form(client, "other") | {"act": "skip"}).json()["done"]
    assert [task.status for task in phasegate.Run.open(store, "other").tasks] == ["skipped", "active"]


def test_bad_input_gets_its_cause_and_changes_nothing(client, store):
    run = phasegate.Run.start(standard(), id="r", store=store)
    sent = form(client, "r")
    for given, cause in [
        (sent | {"act": "approve"}, "not a manual state"),
        (sent | {"act": "note", "note": " "}, "note"),
        (sent | {"act": "resume"}, "has not stopped"),
        (sent | {"act": "dance"}, "no act 'dance'"),
        (sent | {"act": "note", "run": "gone"}, "no run 'gone'"),
        ([], "a JSON object"),
    ]:
        answer = client.post("act", json=given).json()
        assert (answer["done"], cause in answer["message"]) == (False, True), answer
    assert phasegate.Run.open(store, "r").trail == run.trail
    assert [client.get(path).status_code for path in ("run?id=gone", "?page=x", "?group=x")] == [404, 400, 400]
    assert re.search(r"<h1>This cannot be shown</h1>\s*<p>[^<]*no run &#39;gone&#39;", client.get("run?id=gone").text)


def test_the_runs_that_need_a_person_come_first_with_their_tasks_cost_and_reason(client, here):
    assert "No runs yet" in text(client)
    assert not (here / ".phasegate").exists()
    with phasegate.Store(".phasegate/runs.db") as store:
        run = waiting(store, "stopped")
        for reply in ("SUCCESS", "FAILURE"):
            run.report(sample(reply), by="me", cost=0.75)
        waiting(store, "asks")
        play(phasegate.Run.start(standard(), id="over", store=store), *["SUCCESS"] * 4)
        for name in ("going", "damaged"):
            phasegate.Run.start(standard(), id=name, store=store)
    with closing(sqlite3.connect(".phasegate/runs.db")) as connection, connection:
        connection.execute("UPDATE heads SET position = '{' WHERE run = (SELECT max(run) FROM heads)")
    assert re.search(
        r"4 runs need you .* asks approval .* One DONE waits for a person's approval\. "
        r"stopped FAILED .* 1 of 2 tasks at least \$1\.50 .* Two WORK reported FAILURE.* "
        r"damaged .* is damaged .* going waits in INIT .* No driver or worker has it.* Finished 1 over COMPLETED",
        text(client),
    )


def test_a_long_list_and_a_long_timeline_come_by_the_page_with_nothing_left_out(client, store):
    for number in range(25):
        run = phasegate.Run.start(standard(), id=f"r{number}", tasks=[f"Task {n}" for n in range(20)], store=store)
    assert re.findall(r"next (r\d+)", text(client) + " " + text(client, group="needs", page=2)) == [
        f"r{number}" for number in reversed(range(25))
    ]
    phasegate.drive(run, dict.fromkeys(run.machine.states, lambda step: sample("SUCCESS")))
    pages = [client.get("run", params={"id": run.id}).text]
    while older := re.search(r'href="([^"#]*)#timeline">Older', pages[-1]):
        pages.append(client.get(html.unescape(older[1])).text)
    shown = [int(seq) for page in pages for seq in re.findall(r"<span>entry (\d+)</span>", page)]
    assert shown == [entry.seq for entry in reversed(run.trail) if entry.kind != "attempt"]
    assert len(pages) > 1
    assert "next task (20)" in text(client, "run", id=run.id)


def test_a_run_with_no_driver_shows_the_command_and_is_not_driven(client, store, here, background):
    states = {name: {"run": "echo $$ > pid; exec sleep 600"} for name in ("INIT", "WORK", "TEST")}
    phasegate.Run.start(standard(**states, **MANUAL), id="r", store=store)
    assert "No driver has this run" in text(client, "run", id="r")
    assert "phasegate resume r --wait" in text(client, "run", id="r")
    assert not (here / "pid").exists()
    driver = background("resume", "r", "--wait")
    eventually(lambda: (here / "pid").exists())
    assert "phasegate resume" not in text(client, "run", id="r")
    driver.kill()
    driver.wait()
    assert "1 run needs you" in text(client)
    assert "The driver died in r." in text(client)
    assert re.search("driver died.* may still be running. resume ends it", text(client, "run", id="r"))
    assert client.post("act", json=form(client, "r") | {"act": "cancel"}).json()["done"]


def test_a_port_in_use_is_named(dashboard):
    port = urlsplit(dashboard).port
    refused = cli("ui", "--no-open", "--port", port)
    assert (refused.returncode, f"cannot listen on port {port}" in refused.stderr) == (5, True)


def test_it_opens_a_browser_at_the_address_that_it_prints_and_ends_on_ctrl_c(here):
    (here / "browser").write_text('#!/bin/sh\necho "$1" > opening; mv opening opened\n')
    (here / "browser").chmod(0o755)
    environment = os.environ | {"BROWSER": str(here / "browser")}
    with subprocess.Popen([*CLI, "ui"], env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            eventually((here / "opened").exists)
            assert (here / "opened").read_text() == f"{url}\n"
            assert httpx.get(url, trust_env=False, timeout=60).status_code == 200
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_a_runs_own_commands_cannot_open_it(store):
    waiting(store)
    assert "Only a person may" in cli("ui", "--no-open", env={"PHASEGATE_RUN": "r"}).stderr


def test_a_run_that_takes_the_id_of_a_pruned_one_is_shown_as_itself(client, store):
    run = phasegate.Run.start(standard(), id="nightly", goal="The first goal", store=store)
    assert "The first goal" in text(client, "run", id="nightly")
    run.cancel("Enough.")
    cli("prune", "--older-than", "0s", "--yes")
    phasegate.Run.start(standard(), id="nightly", goal="The second goal", store=store)
    assert "The second goal" in text(client, "run", id="nightly")


def test_a_backlogs_task_is_sent_back_skipped_and_cancelled_by_itself(client, store, here):
    repository(here, {"code": ""})
    run = night("a", "b", "c", "d b", store=store, jobs=3, states=MANUAL)
    for name, code in (("a", "SUCCESS"), ("b", "FAILURE")):
        work(run, name, {name: "work"}, code)
    assert re.search("1 run needs you .* approval Do a DONE waits .* FAILED Do b WORK reported FAILURE", text(client))
    for task, act in (("a", "reject"), ("b", "skip"), ("c", "cancel")):
        to = Offers.token("b", ["d"]) if task == "b" else ""
        assert client.post("act", json=form(client, f"night/{task}") | {"act": act, "to": to}).json()["done"]
    run = commands(phasegate.Run.open(store, "night"))
    assert (statuses(run), run.step.feedback.blocking_issues) == (
        "a:active b:skipped c:skipped d:skipped",
        ("A note.",),
    )
    assert re.search("night waiting .* To go on: phasegate next night", text(client))
