"""What format 2 wrote must keep opening. The files in format-2/ are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from phasegate import Run, Store, load_machine
from phasegate.runtime.replay import replay
from phasegate.runtime.view import entries_of_tree
from phasegate.testing import success

FOLDER = Path(__file__).with_name("format-2")
TRAIL = [json.loads(line) for line in (FOLDER / "trail.jsonl").read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def old(tmp_path):
    with Store(shutil.copy(FOLDER / "runs.db", tmp_path)) as store:
        yield store


def assert_goes_on(run):
    assert (run.error.error_code, [child.state for child in run.children]) == ("child-stopped", ["COMPLETED", "HALTED"])
    run.resume("It is there now.")
    assert (run.step.path, run.step.item, run.step.notes[-2:]) == (
        "BUILD.WORK",
        "Log out",
        ("Mind the cache.", "It is there now."),
    )
    for _ in range(3):
        run.report(success(), by="a reviewer")
    assert (run.state, run.metrics.cost, run.open_errors[0].origins) == ("COMPLETED", 3.5, ("BUILD/1/WORK",))
    assert run.outcome().data["items"][0] == {"read": {"read": 1}, "owner": {}}


def test_every_tree_of_the_store_is_read_whole_and_replays(old):
    assert {run.id: run.state for run in old.runs()} == {"tree": "HALTED", "cancelled": "CANCELLED", "night": "HALTED"}
    assert {replay(old, run.id).finding for run in old.runs()} == {None}
    entries = [entry.to_dict() for run in old.runs() for entry in entries_of_tree(Run.open(old, run.id))]
    assert [{key: entry[key] for key in then} for entry, then in zip(entries, TRAIL, strict=True)] == TRAIL


def test_a_backlog_opens_with_its_repository_gone(old):
    assert [task.status for task in Run.open(old, "night").tasks] == ["done", "stopped", "blocked"]


def test_a_stored_tree_goes_on(old):
    assert_goes_on(Run.open(old, "tree"))
    assert replay(old, "tree").finding is None


def test_a_snapshot_of_a_tree_goes_on():
    snapshot = json.loads((FOLDER / "snapshot.json").read_text(encoding="utf-8"))
    assert_goes_on(Run.restore(load_machine(FOLDER / "machine.json"), snapshot))
