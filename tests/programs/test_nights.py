"""A night on a fake clock, on each starter. A stand-in prints what the real program was recorded printing."""

import json
import shutil
import time

import pytest
from programs.recordings import RECORDED, playing

from phasegate import Run, drive, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import FakeClock

from support import cli, sample

HOUR = 3600


def claude(status, *events):
    """Claude Code is never run, so these events are written from its SDK's types."""
    return {"at": 1_800_000_000, "status": status, "stdout": "\n".join(map(json.dumps, events)), "stderr": ""}


RESULT = {"type": "result", "subtype": "success", "session_id": "s"}
LIMIT = {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_800_000_000 + 3 * HOUR}}
SCENES = RECORDED | {
    "claude": {
        "work": claude(0, RESULT | {"result": json.dumps(sample("SUCCESS"))}),
        "usage limit": claude(1, LIMIT, RESULT | {"is_error": True, "api_error_status": 429}),
    }
}


@pytest.fixture
def night(here, store, monkeypatch):
    """Run three tasks, of which the second begins with this script. Gives the waits."""

    def run_with(program, script, at, timeout="30m"):
        for name in sample("SUCCESS")["deliverables"]:
            (here / name).parent.mkdir(exist_ok=True)
            (here / name).touch()
        stand_in = here / "stand-ins" / program
        stand_in.parent.mkdir()
        when = '[ "$PHASEGATE_TASK $PHASEGATE_STATE $PHASEGATE_ATTEMPT" = "2 WORK 1" ]'
        stand_in.write_text(f"#!/bin/sh\nif {when}; then {script}; fi\n{playing(SCENES[program]['work'])}\n")
        stand_in.chmod(0o755)
        for tool in ("bash", "sleep"):
            stand_in.with_name(tool).symlink_to(shutil.which(tool))
        monkeypatch.setenv("PATH", str(stand_in.parent))
        cli("init", "--agent", program)
        states = {"WORK": {"timeout": timeout}, "TEST": {"run": "true"}}
        machine = load_machine({"extends": "./phasegate.yaml", "states": states})
        clock = FakeClock(at)
        run = drive(Run.start(machine, tasks=["1", "2", "3"], store=store, clock=clock))
        assert (run.state, run.metrics.tasks_done, replay(store, run.id).finding) == ("COMPLETED", 3, None)
        return clock.waits

    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield run_with
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("program", SCENES)
def test_a_night_passes_through_a_usage_limit(night, program):
    scene = SCENES[program]["usage limit"]
    assert night(program, playing(scene), scene["at"]) == [pytest.approx(3 * HOUR + 30, abs=30)]


def test_a_limit_that_opencode_sits_out_past_its_time_is_waited_for_and_is_no_timeout(night):
    scene = SCENES["opencode"]["usage limit sat out"]
    sitting = playing(scene).removesuffix("exit 124") + "sleep 600"
    assert night("opencode", sitting, scene["at"], timeout=5) == [HOUR]
