"""What each released format wrote must keep opening. The files in format-1/ are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from phasegate import Run, Store, load_machine
from phasegate.runtime.replay import replay

from support import play

FOLDER = Path(__file__).with_name("format-1")
TRAIL = [json.loads(line) for line in (FOLDER / "trail.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def old(tmp_path):
    with Store(shutil.copy(FOLDER / "runs.db", tmp_path)) as store:
        yield store


def assert_goes_on(run):
    step = run.step
    assert (step.state, step.task, step.attempt, step.interrupted) == ("WORK", "third", 2, True)
    assert (step.checkpoint, step.remaining) == ("row 7", ("date columns", "large files"))
    assert (step.goal, step.inputs, list(step.outcomes)) == ("Ship the café", {"issue": 7}, ["INIT", "WORK"])
    assert step.feedback.reason == "Two export tests fail on empty input."
    assert [task.status for task in run.tasks] == ["skipped", "done", "active"]
    assert (run.metrics.cost, run.metrics.overruled, run.metrics.retries) == (2.75, 2, 3)
    # The streak and the errors held from a rejected report are still there.
    assert play(run, "SUCCESS", "FAILURE").rule == "failure-limit"
    assert [(entry.error_code, entry.severity) for entry in run.open_errors] == [("held", "P2"), ("typo", "P3")]


def test_every_run_of_a_format_1_store_replays(old):
    states = {"live": "WORK", "completed": "COMPLETED", "halted": "HALTED", "cancelled": "CANCELLED"}
    assert {run.id: run.state for run in old.runs()} == states
    assert {replay(old, run.id).finding for run in old.runs()} == {None}
    assert [Run.open(old, name).exit_code for name in states] == [None, 0, 7, 130]


def test_a_format_1_trail_is_read_whole(old):
    entries = [entry.to_dict() for run in old.runs() for entry in Run.open(old, run.id).trail]
    assert [{key: entry[key] for key in then} for entry, then in zip(entries, TRAIL, strict=True)] == TRAIL


def test_a_live_run_in_a_format_1_store_goes_on(old):
    assert_goes_on(Run.open(old, "live"))
    assert replay(old, "live").finding is None


def test_a_format_1_snapshot_goes_on():
    snapshot = json.loads((FOLDER / "snapshot.json").read_text(encoding="utf-8"))
    assert_goes_on(Run.restore(load_machine(FOLDER / "machine.json"), snapshot))
