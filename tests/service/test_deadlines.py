"""A manual state's `timeout`."""

import asyncio
import subprocess
import sys
from contextlib import nullcontext

import pytest

from phasegate import Run, StaleStep, Success, load_machine, worker

from support import cli

YES = Success("Approved.", [], ["Read it."], [])
ASK = {"manual": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED", "TIMEOUT": "ASK"}}


def asking(timeout):
    return load_machine({"name": "m", "states": {"ASK": ASK | {"timeout": timeout}}})


def test_under_a_worker_it_gives_timeouts_until_the_usual_limit(store):
    run = Run.start(asking(0.2), store=store)

    async def main():
        async with asyncio.timeout(30), worker(store, run.machine):
            return [(entry.code, entry.author, entry.target) async for entry in run.afollow() if entry.code]

    assert asyncio.run(main()) == [("TIMEOUT", "engine", "ASK"), ("TIMEOUT", "engine", "ESCALATED")]
    assert cli("replay", run.id).returncode == 0


def test_it_fires_under_wait(store, here):
    (here / "m.yaml").write_text(asking(0.2).text)
    command = [sys.executable, "-m", "phasegate", "run", "m.yaml", "--id", "r", "--wait"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("TIMEOUT" in line and "ASK" in line for line in process.stdout)
        finally:
            process.terminate()
    assert Run.open(store, "r").trail[1].code == "TIMEOUT"


@pytest.mark.parametrize(("seconds", "code"), [(3599, "SUCCESS"), (3601, "TIMEOUT")])
def test_a_late_answer_is_stale_though_no_one_was_watching(store, clock, seconds, code):
    run = Run.start(asking("1h"), store=store, clock=clock)
    clock.sleep(seconds - 1)
    run.note("A note adds no time.")
    clock.sleep(1)
    with pytest.raises(StaleStep, match="deadline") if code == "TIMEOUT" else nullcontext():
        run.report(YES, by="editor")
    assert [entry.code for entry in run.trail if entry.code] == [code]
