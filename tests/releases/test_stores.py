"""A store that a release left half done, with its files, opens whole and goes on."""

import json
import subprocess
import time

import pytest
from releases.reading import log, output
from releases.stories import Story, as_known_then, assert_same_status, then

from phasegate import Run, Store, drive
from phasegate.runtime.view import held_up
from phasegate.storage.store import backend_of

from support import cli, sample

RUN_IDS = ["plain", "watched", "watched-between", "watched-killed", "tree", "tree-killed", "barred", "backlog"]
SINCE_3 = ["concerned", "overdue", "forked", "backlog-changed"]
KEPT = {
    "format-1/store": ["plain"],
    "format-2/store": RUN_IDS,
    "format-3/store": SINCE_3,
    "format-3/postgres": SINCE_3,
}
pytestmark = pytest.mark.parametrize(("kind", "run_id"), [(kind, run_id) for kind in KEPT for run_id in KEPT[kind]])


@pytest.fixture
def folder(unpack, kind, run_id):
    return unpack(f"{kind}-{run_id}")


@pytest.fixture
def address(request, monkeypatch, folder, kind):
    """Where the store is, for the command line too. A dump is first loaded into the tests' server."""
    if not kind.endswith("postgres"):
        return ".phasegate/runs.db"
    server = request.getfixturevalue("_postgres_server")
    server.sql("DROP SCHEMA IF EXISTS phasegate CASCADE")
    load = [server.programs / "psql", "-X", "-v", "ON_ERROR_STOP=1", "--file", folder / "dump.sql", server.url()]
    subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
    monkeypatch.setattr("phasegate.system.passwords._withheld", frozenset())
    monkeypatch.setenv("PHASEGATE_STORE", server.url())
    return server.url()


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


def test_it_opens_whole_and_replays(folder, address, run_id):
    old = then(folder)
    output("replay", run_id)
    with Store(address) as store:
        run = None if run_id in SINCE_3 else Run.open(store, run_id)
        live = ["WORK"] if run_id == "backlog-changed" else []
        assert_same_status(json.loads(output("status", run_id, "--json")), old["status"], run, live)
    assert as_known_then(log(run_id), old["log"]) == old["log"]


def test_it_is_found_if_it_waits_or_has_work(address, run_id):
    with Store(address) as store:
        run = Run.open(store, run_id)
        due = backend_of(store).due_runs(run.machine.name, time.time(), 10)
        assert (run_id in [each.id for each in store.runs(waiting=True)]) == bool(held_up(run))
        assert (run_id in [each.id for each in store.runs(tags={"customer": "42"})]) == (run_id in SINCE_3)
        only_waits = run_id in ("watched", "concerned", "forked")
        assert (run_id in [each.id for each in due]) == (run.exit_code is None and not only_waits)


@pytest.mark.parametrize("front", [Python, CommandLine])
def test_it_goes_on_to_its_end_and_replays(folder, address, run_id, front):
    with Store(address) as store:
        run = Story(folder, front(store, run_id)).tell(run_id)
        kept = [entry for entry in then(folder)["log"] if entry["run_id"] == run_id]
        assert as_known_then([entry.to_dict() for entry in run.trail[: len(kept)]], kept) == kept
    output("replay", run_id)
    if run_id.startswith("watched"):
        assert "+++ b/work-First" in output("diff", run_id)
