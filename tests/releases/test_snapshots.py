"""Snapshots and LangGraph threads that format 2 left half done go on. The fixtures are never regenerated."""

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

    def resume(self, note):
        return self.answer(note=note)

    def approve(self):
        return self.answer(by="Reviewer", result=sample("SUCCESS"))


def assert_opens_whole(run, old):
    assert_same_status({"state": run.state, "metrics": run.metrics.to_dict()}, old, run)


@pytest.mark.parametrize("run_id", ["watched", "tree", "barred"])
def test_a_snapshot_goes_on(unpack, run_id):
    folder = unpack(f"format-2/snapshot-{run_id}")
    front = Snapshots(load_machine(folder / f"{run_id}.json"), folder / "snapshot.json")
    assert_opens_whole(front.open(), then(folder)["status"])
    Story(folder, front).tell(run_id)


@pytest.mark.parametrize("name", ["thread-watched", "thread-tree", "thread-barred", "compact-tree"])
def test_an_interrupted_thread_goes_on(unpack, name):
    folder, (kind, run_id) = unpack(f"format-2/{name}"), name.split("-")
    machine, old = load_machine(folder / f"{run_id}.json"), then(folder)
    with SqliteSaver.from_conn_string(str(folder / "threads.db")) as saver:
        front = Thread(machine, build_graph(machine, {}, compact=kind == "compact").compile(saver), run_id)
        assert_opens_whole(front.open(), old["status"])
        assert as_known_then(front.trail(), old["log"]) == old["log"]
        Story(folder, front).tell(run_id)
        assert as_known_then(front.trail()[: len(old["log"])], old["log"]) == old["log"]
