"""Snapshots and LangGraph threads that a release left half done go on. The fixtures are never regenerated."""

import json

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from releases.stories import Story, as_known_then, assert_same_status, then

from phasegate import Run, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail

from support import sample


class Snapshots:
    """A host that keeps only the snapshot, as JSON, from one act to the next."""

    def __init__(self, machine, path):
        self.machine, self.path = machine, path

    def open(self):
        return Run.restore(self.machine, json.loads(self.path.read_text()))

    def after(self, act):
        act(run := self.open())
        drive(run)
        self.path.write_text(json.dumps(run.snapshot()))
        return self.open()

    def go_on(self):
        return self.after(lambda run: None)

    def resume(self, note):
        return self.after(lambda run: run.resume(note))

    def approve(self):
        return self.after(lambda run: run.report(sample("SUCCESS"), by="Reviewer"))


class Thread:
    def __init__(self, machine, graph, run_id):
        self.machine, self.graph, self.config = machine, graph, {"configurable": {"thread_id": run_id}}

    def open(self):
        return Run.restore(self.machine, self.graph.get_state(self.config).values["run"])

    def trail(self):
        return [entry.to_dict() for entry in read_trail(self.graph.get_state_history(self.config))]

    def answer(self, **answer):
        self.graph.invoke(Command(resume=answer), self.config)
        return self.open()

    def go_on(self):
        """Nothing drives a thread that waits, so it takes a late answer to fire a deadline."""
        return self.approve() if self.open().state == "ASK" else self.open()

    def resume(self, note):
        return self.answer(note=note)

    def approve(self):
        return self.answer(by="Reviewer", result=sample("SUCCESS"))


def assert_opens_whole(run, old, release):
    now = {"state": run.state, "metrics": run.metrics.to_dict()}
    assert_same_status(now, old, run if release == "format-2" else None, live=["REVIEW.owner"])


KEPT = [
    *(("format-2", run_id) for run_id in ("watched", "tree", "barred")),
    *(("format-3", run_id) for run_id in ("concerned", "overdue", "tree")),
]
COMPACT = [("format-2", "tree"), *KEPT[3:]]


@pytest.mark.parametrize(("release", "run_id"), KEPT)
def test_a_snapshot_goes_on(unpack, release, run_id):
    folder = unpack(f"{release}/snapshot-{run_id}")
    front = Snapshots(load_machine(folder / f"{run_id}.json"), folder / "snapshot.json")
    assert_opens_whole(front.open(), then(folder)["status"], release)
    assert front.open().tags == ({"customer": "42"} if release == "format-3" else {})
    Story(folder, front).tell(run_id)


@pytest.mark.parametrize(
    ("kind", "release", "run_id"), [*(("thread", *kept) for kept in KEPT), *(("compact", *kept) for kept in COMPACT)]
)
def test_an_interrupted_thread_goes_on(unpack, kind, release, run_id):
    folder = unpack(f"{release}/{kind}-{run_id}")
    machine, old = load_machine(folder / f"{run_id}.json"), then(folder)
    with SqliteSaver.from_conn_string(str(folder / "threads.db")) as saver:
        front = Thread(machine, build_graph(machine, {}, compact=kind == "compact").compile(saver), run_id)
        assert_opens_whole(front.open(), old["status"], release)
        assert as_known_then(front.trail(), old["log"]) == old["log"]
        Story(folder, front).tell(run_id)
        assert as_known_then(front.trail()[: len(old["log"])], old["log"]) == old["log"]
