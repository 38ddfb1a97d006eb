"""A store that a release left half done, with its files, opens whole and goes on."""

import json
import time

import pytest
from releases.reading import log, output
from releases.stories import Story, as_known_then, assert_same_status, then

from phasegate import Run, Store, drive
from phasegate.runtime.view import held_up
from phasegate.storage.store import backend_of

from support import cli, sample

RUN_IDS = ["plain", "watched", "watched-between", "watched-killed", "tree", "tree-killed", "barred", "backlog"]
pytestmark = pytest.mark.parametrize(
    ("release", "run_id"), [("format-1", "plain"), *(("format-2", run_id) for run_id in RUN_IDS)]
)


class Python:
    def __init__(self, store, run_id):
        self.open = lambda: Run.open(store, run_id)

    def go_on(self):
        drive(self.open())
        return self.open()

    def resume(self, note):
        self.open().resume(note)
        return self.go_on()

    def approve(self):
        self.open().report(sample("SUCCESS"), by="Reviewer")
        return self.go_on()


class CommandLine:
    def __init__(self, store, run_id):
        self.store, self.id = store, run_id

    def call(self, command, *options):
        before = len(Run.open(self.store, self.id).trail)
        ended = cli(command, self.id, *options)
        run = Run.open(self.store, self.id)
        live = (10,) if command == "approve" and any(e.by and e.claim for e in run.trail[before:]) else (0, 8)
        assert ended.returncode in (live if run.exit_code is None else (run.exit_code,)), ended.stdout + ended.stderr
        return run

    def go_on(self):
        return self.call("resume")

    def resume(self, note):
        return self.call("resume", "--note", note)

    def approve(self):
        return self.call("approve", "--by", "Reviewer")


def test_it_opens_whole_and_replays(unpack, release, run_id):
    old = then(unpack(f"{release}/store-{run_id}"))
    output("replay", run_id)
    with Store(".phasegate/runs.db") as store:
        assert_same_status(json.loads(output("status", run_id, "--json")), old["status"], Run.open(store, run_id))
    assert as_known_then(log(run_id), old["log"]) == old["log"]


def test_it_is_found_if_it_waits_or_has_work(unpack, release, run_id):
    unpack(f"{release}/store-{run_id}")
    with Store(".phasegate/runs.db") as store:
        run = Run.open(store, run_id)
        due = backend_of(store).due_runs(run.machine.name, time.time(), 10)
        assert (run_id in [each.id for each in store.runs(waiting=True)]) == bool(held_up(run))
        # That one has nothing left but an approval.
        assert (run_id in [each.id for each in due]) == (run.exit_code is None and run_id != "watched")


@pytest.mark.parametrize("front", [Python, CommandLine])
def test_it_goes_on_to_its_end_and_replays(unpack, release, run_id, front):
    folder = unpack(f"{release}/store-{run_id}")
    with Store(".phasegate/runs.db") as store:
        run = Story(folder, front(store, run_id)).tell(run_id)
        kept = [entry for entry in then(folder)["log"] if entry["run_id"] == run_id]
        assert as_known_then([entry.to_dict() for entry in run.trail[: len(kept)]], kept) == kept
    output("replay", run_id)
    if run_id.startswith("watched"):
        assert "+++ b/work-First" in output("diff", run_id)
