"""A manual state's `timeout` in a restored run, in LangGraph, and in a tree."""

import asyncio
import json
from contextlib import nullcontext

import pytest
from children.trees import ENDS, escalation, tree
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from phasegate import Run, StaleStep, adrive, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail
from phasegate.testing import success


def asking(timeout):
    ask = {"manual": True, "timeout": timeout, "on": ENDS | {"TIMEOUT": "AGAIN"}}
    return {"name": "m", "states": {"ASK": ask, "AGAIN": {"manual": True, "on": ENDS}}}


MACHINE = load_machine(asking("1h"))
on_time_and_late = pytest.mark.parametrize(("seconds", "code"), [(3599, "SUCCESS"), (3601, "TIMEOUT")])


def codes(trail):
    return [entry.code for entry in trail if entry.code]


@on_time_and_late
@pytest.mark.parametrize(
    "machine", [MACHINE, tree({"parallel": {"a": {"machine": asking("1h")}}})], ids=["root", "child"]
)
def test_a_snapshot_keeps_the_deadline(store, clock, machine, seconds, code):
    run = Run.open(store, Run.start(machine, store=store, clock=clock).id, clock=clock)
    clock.sleep(seconds - 1)
    for _ in range(2):
        (run.children or [run])[0].note("A note adds no time.")
        run = Run.restore(machine, json.loads(json.dumps(run.snapshot())), clock=clock)
    clock.sleep(1)
    with pytest.raises(StaleStep, match="deadline") if code == "TIMEOUT" else nullcontext():
        run.report(success(), by="editor")
    assert codes((run.children or [run])[0].trail) == [code]


def test_in_a_snapshot_of_format_2_it_counts_from_the_last_entry(clock):
    snapshot = Run.start(MACHINE, clock=clock).snapshot() | {"format": 2}
    del snapshot["entered"]
    clock.sleep(3601)
    with pytest.raises(StaleStep, match="deadline"):
        Run.restore(MACHINE, snapshot, clock=clock).report(success(), by="editor")


@on_time_and_late
def test_in_langgraph_a_late_answer_answers_nothing(clock, seconds, code):
    graph, config = build_graph(MACHINE, clock=clock).compile(InMemorySaver()), {"configurable": {"thread_id": "t"}}
    graph.invoke({"goal": "Ask"}, config)
    clock.sleep(seconds)
    state = graph.invoke(Command(resume={"by": "editor", "result": success().to_dict()}), config)
    assert codes(read_trail(graph.get_state_history(config))) == [code]
    assert (state["state"], "__interrupt__" in state) == (
        ("AGAIN", True) if code == "TIMEOUT" else ("COMPLETED", False)
    )


def test_a_late_answer_is_stale_though_a_sibling_has_stopped_the_parent(clock):
    run = Run.start(tree({"parallel": {"owner": {"machine": asking("1h")}, "work": {}}}), clock=clock)
    owner, work = run.children
    work.report(escalation())
    assert run.error
    clock.sleep(3601)
    with pytest.raises(StaleStep, match="deadline"):
        owner.report(success(), by="editor")
    assert codes(owner.trail) == ["TIMEOUT"]


@pytest.mark.parametrize("driver", [drive, lambda *given: asyncio.run(adrive(*given))], ids=["drive", "adrive"])
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_driver_fires_it_while_a_sibling_is_at_work(store, driver, jobs):
    run = Run.start(tree({"parallel": {"owner": {"machine": asking(0.3)}, "work": {}}, "jobs": jobs}), store=store)

    async def work(step):
        async with asyncio.timeout(10):
            while run.children[0].state == "ASK":
                await asyncio.sleep(0.02)
        return success()

    owner, worker = driver(run, work).children
    assert (codes(owner.trail), codes(worker.trail)) == (["TIMEOUT"], ["SUCCESS"])


def test_a_step_that_another_process_began_has_its_whole_time(store, clock):
    first = {"FIRST": {"manual": True, "on": ENDS | {"SUCCESS": "ASK"}}}
    run = Run.start(load_machine({"name": "m", "states": first | asking("1h")["states"]}), store=store, clock=clock)
    clock.sleep(7200)
    Run.open(store, run.id, clock=clock).report(success(), by="author")
    run.note("This takes in the other's move.")
    run.report(success(), by="editor")
    assert run.state == "COMPLETED"
