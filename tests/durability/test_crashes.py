"""Drivers that are killed, interrupted, rivalled and cancelled. All are real processes."""

import json
import runpy
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from phasegate import Run

from support import CLI, cli, eventually, is_alive, pid_in, single

# The first attempt saves a checkpoint and hangs. A later one records what it was given.
HANGS_ONCE = """
    if test -e pid; then
        cp "$PHASEGATE_STEP" second.json; ps -o stat= -p "$(cat pid)" > first-was || true; exit 0
    fi
    cp "$PHASEGATE_STEP" first.json; echo "row 7" > "$PHASEGATE_CHECKPOINT"; echo $$ > pid; exec %s sleep 120
"""


@contextmanager
def driver(here, prefix=""):
    (here / "phasegate.yaml").write_text(json.dumps(single(run=HANGS_ONCE % prefix)))
    command = [*CLI, "run", "--id", "night"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
    ) as process:
        try:
            pid = pid_in(here / "pid")
            eventually(lambda: any(path.read_text() for path in here.rglob("process")))
            yield process, pid
        finally:
            process.kill()


def assert_handed_out_again(here):
    first, second = (json.loads((here / f"{name}.json").read_text()) for name in ("first", "second"))
    assert (second["id"], second["attempt"]) == (first["id"], 1)
    assert (first["interrupted"], second["interrupted"], second["checkpoint"]) == (False, True, "row 7")
    assert (here / "first-was").read_text().strip()[:1] in ("", "Z")
    assert (list(here.rglob("*.attempt")), cli("replay", "night").returncode) == ([], 0)


def drivers():
    status, listed = (json.loads(cli(*words, "--json").stdout) for words in (["status", "night"], ["list"]))
    return status["driver"], listed[0]["driver"]


def test_sigkill_at_random_moments_loses_and_repeats_nothing(tmp_path):
    kills = runpy.run_path(str(Path(__file__).with_name("kills.py")))
    killed, _, handed_out_again = kills["survive"](tmp_path, 36, seed=7)
    assert (killed >= 36, handed_out_again > 0) == (True, True)


@pytest.mark.parametrize(("again", "prefix"), [(["run", "--id", "night"], ""), (["resume", "night"], "env -i")])
def test_after_a_kill_the_leftover_is_ended_and_the_same_step_is_handed_out(here, again, prefix):
    with driver(here, prefix) as (process, pid):
        assert drivers() == ("running", "running")
        process.kill()
    assert (is_alive(pid), drivers()) == (True, ("died", "died"))
    assert "phasegate resume night" in cli("status", "night").stdout
    assert cli(*again).returncode == 0
    assert_handed_out_again(here)


def test_a_stranger_with_the_leftovers_process_id_is_left_alone(here):
    with driver(here) as (process, pid):
        process.kill()
    with subprocess.Popen(["sleep", "120"], start_new_session=True) as stranger:
        (record,) = here.rglob("process")
        record.write_text(record.read_text().replace(str(pid), str(stranger.pid), 1))
        assert cli("resume", "night").returncode == 0
        assert (stranger.poll(), is_alive(pid)) == (None, False)
        stranger.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_command_and_leaves_the_run_resumable(here, number):
    with driver(here) as (process, pid):
        process.send_signal(number)
        _, errors = process.communicate(timeout=60)
    assert (process.returncode, is_alive(pid), drivers()) == (130, False, (None, None))
    assert ("phasegate resume night" in errors, "Traceback" in errors) == (True, False)
    assert cli("resume", "night").returncode == 0
    assert_handed_out_again(here)


def test_a_second_driver_is_refused_and_lookers_are_not(here, store):
    with driver(here) as (process, _):
        report = ["report", "night", "--by", "me", "--code", "SUCCESS", "--summary", "s", "--check", "c"]
        for rival in (["run", "--id", "night"], ["resume", "night"], report):
            result = cli(*rival)
            assert (result.returncode, f"Process {process.pid} is driving" in result.stderr) == (7, True)
        assert [cli(command, "night").returncode for command in ("status", "log", "next", "replay")] == [0] * 4
        assert not Run.open(store, "night").step.interrupted
        process.terminate()
        process.wait(60)


@pytest.mark.parametrize("dead", [False, True])
def test_cancel_from_another_terminal_stops_the_driver_and_its_command(here, dead):
    with driver(here) as (process, pid):
        if dead:
            process.kill()
            process.wait()
        assert cli("cancel", "night", "--note", "Wrong branch.").returncode == 0
        assert process.wait(60) == (-9 if dead else 130)
    assert (is_alive(pid), list(here.rglob("*.attempt")), cli("replay", "night").returncode) == (False, [], 0)
