"""After the last task, a step is told what every task achieved."""

import dataclasses
import json
import pickle
import sqlite3
from contextlib import closing

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from phasegate import Run, Store, drive, load_machine
from phasegate.adapters.langgraph import build_graph
from phasegate.testing import ScriptedAgent, failure, success

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
THREAD = {"configurable": {"thread_id": "t"}}


@dataclasses.dataclass
class Work:
    text: str


def reviewed(work=None, **review):
    states = {
        "NEXT": {"controller": {"task": "WORK", "finished": "REVIEW"}},
        "WORK": {"on": ENDS | {"SUCCESS": "TEST"}, **(work or {})},
        "TEST": {"on": {"SUCCESS": "NEXT", "FAILURE": "WORK"}},
        "REVIEW": {"on": ENDS, **review},
    }
    return {"states": states}


def work(step, size=1):
    return success(summary=f"{step.state} of {step.task}", data=Work(step.task * size))


def told(step):
    return [(task.id, task.status, [outcome.summary for outcome in task.outcomes.values()]) for task in step.tasks]


BOTH = [("1", "done", ["WORK of a", "TEST of a"]), ("2", "done", ["WORK of b", "TEST of b"])]


@pytest.mark.parametrize("kept", ["memory", "store", "snapshot"])
def test_the_step_after_the_last_task_has_each_ones_outcomes(kept, here):
    machine = load_machine(reviewed())
    with Store("runs.db") as store:
        run = Run.start(machine, tasks=["a", "b"], id="r", store=store if kept == "store" else None)
        first = run.step
        while run.state != "REVIEW":
            assert run.step.tasks == ()
            run.report(work(run.step))
            if kept != "memory":
                snapshot = json.loads(json.dumps(run.snapshot(), sort_keys=True))
                run = Run.open(store, "r") if kept == "store" else Run.restore(machine, snapshot)
        step = run.step
        assert told(step) == told(pickle.loads(pickle.dumps(step))) == BOTH
        assert "> 1. a (done)\n>   WORK: WORK of a\n>   TEST: TEST of a\n> 2. b (done)" in step.prompt
        assert step.to_dict()["tasks"][0]["outcomes"]["WORK"]["data"] == {"text": "a"}
        assert [source.data("WORK", Work).text for source in (*step.tasks, step, run)] == ["a", "b", "b", "b"]
        assert first.tasks == ()


def test_only_what_stood_is_told_and_a_skipped_task_is_named():
    run = Run.start(load_machine(reviewed()), tasks=["a", "b"])
    for reply in (success(summary="First"), failure(), success(summary="Second"), success(summary="Passes"), failure()):
        run.report(reply)
    run.resume("Not needed.", skip=True)
    assert told(run.step) == [("1", "done", ["Second", "Passes"]), ("2", "skipped", [])]


def test_reviewers_that_are_children_are_told_too():
    reviewer = ScriptedAgent(["SUCCESS"])
    run = Run.start(load_machine(reviewed(parallel={"style": {}})), tasks=["a", "b"])
    drive(run, {"WORK": work, "TEST": work, "REVIEW.style": reviewer})
    assert told(reviewer.steps[0]) == BOTH


def test_a_nested_machines_own_tasks_outlast_a_snapshot():
    machine = load_machine({"states": {"PART": {"machine": reviewed(), "on": ENDS}}})
    run = Run.start(machine, goal="a")
    while run.step.state != "REVIEW":
        run.report(work(run.step))
        run = Run.restore(machine, run.snapshot())
    assert told(run.step) == BOTH[:1]


def test_the_prompt_says_when_it_has_no_room_for_every_task():
    run = Run.start(load_machine(reviewed(manual=True)), tasks=["a"] * 60)
    drive(run, dict.fromkeys(["WORK", "TEST"], lambda step: success(summary="word " * 400)))
    assert "NOT WHOLE: there is no room here for tasks 50 to 60." in run.step.prompt
    assert len(run.step.tasks) == 60


def test_the_stored_position_does_not_grow_with_the_tasks(here):
    with Store("runs.db") as store:
        for count in (10, 40):
            run = Run.start(load_machine(reviewed(manual=True)), tasks=["a"] * count, id=str(count), store=store)
            drive(run, {"WORK": work, "TEST": work})
    with closing(sqlite3.connect("runs.db")) as database:
        (few,), (many,) = database.execute("SELECT length(position) FROM heads")
    assert many <= few + 5


def test_a_langgraph_thread_tells_of_every_task_across_an_interrupt_and_not_of_an_earlier_run():
    reviewer = ScriptedAgent(["SUCCESS"] * 2)
    handlers = {"TEST": work, "REVIEW": reviewer}
    graph = build_graph(load_machine(reviewed({"manual": True})), handlers).compile(InMemorySaver())
    for tasks in (["x", "y", "z"], ["a", "b"]):
        graph.invoke({"tasks": tasks}, THREAD)
        for task in tasks:
            answer = {"by": "a person", "result": success(summary=f"WORK of {task}").to_dict()}
            state = graph.invoke(Command(resume=answer), THREAD)
    assert told(reviewer.steps[1]) == BOTH
    assert "task_results" not in state


def test_a_compact_langgraph_thread_grows_in_step_with_its_tasks(tmp_path):
    def size(count):
        handlers = dict.fromkeys(["WORK", "TEST"], lambda step: work(step, 5_000)) | {"REVIEW": lambda step: success()}
        with SqliteSaver.from_conn_string(str(tmp_path / f"{count}.db")) as saver:
            graph = build_graph(load_machine(reviewed()), handlers, compact=True).compile(saver)
            graph.invoke({"tasks": ["a"] * count}, THREAD)
            tables = ("length(checkpoint)) FROM checkpoints", "length(value)) FROM writes")
            return sum(saver.conn.execute(f"SELECT sum({table}").fetchone()[0] for table in tables)

    assert size(20) < size(5) * 4.2
