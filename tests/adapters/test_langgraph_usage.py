"""What a handler used before its node was cut off counts once, when the node runs again."""

import asyncio
import os
import signal
import threading
import time
from contextlib import asynccontextmanager
from multiprocessing import get_context

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from phasegate import Run, Success, load_machine
from phasegate.adapters.langgraph import RunState, build_graph, read_trail

from scenarios import SUCCESS

THREAD = {"configurable": {"thread_id": "1"}}
INPUT = {"goal": "Add the export"}
YES = Command(resume="yes")
MACHINE = load_machine({"extends": "task"})


class Crash(BaseException):
    pass


def crash():
    raise Crash


def paying(then):
    """A handler that pays a dollar for each call in WORK, and nothing elsewhere."""

    def handler(step):
        step.add_usage(cost=int(step.state == "WORK"))
        if step.state == "WORK":
            then()
        return SUCCESS

    return handler


def ask_twice():
    interrupt("First?")
    interrupt("Second?")


def graph_of(saver, then=lambda: None, machine=MACHINE):
    return build_graph(machine, paying(then)).compile(saver)


def spent(state, machine=MACHINE):
    """The total, and whether it is only a lower bound."""
    metrics = Run.restore(machine, state["run"]).metrics
    return metrics.cost, metrics.cost_is_partial


@pytest.fixture(params=["memory", "sqlite", "async memory", "async sqlite"])
def call(request, tmp_path):
    """Builds the graph anew for each call, with a new connection, as another process would."""
    memory, path = InMemorySaver(), str(tmp_path / "threads.db")

    @asynccontextmanager
    async def opened():
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            yield memory if "memory" in request.param else saver

    async def acall(build, given, **options):
        async with opened() as saver:
            return await build(saver).ainvoke(given, THREAD, **options)

    def call(build, given, **options):
        if "async" in request.param:
            return asyncio.run(acall(build, given, **options))
        with SqliteSaver.from_conn_string(path) as saver:
            return build(memory if "memory" in request.param else saver).invoke(given, THREAD, **options)

    return call


@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("place", ["alone", "subgraph", "subgraph with its own history"])
def test_each_interrupted_call_counts_once(call, place, durability):
    def build(saver):
        if place == "alone":
            return graph_of(saver, ask_twice)
        inner = graph_of(None if place == "subgraph" else True, ask_twice)
        return StateGraph(RunState).add_node("inner", inner).add_edge(START, "inner").compile(saver)

    first, second, last = (call(build, given, durability=durability) for given in (INPUT, YES, YES))
    assert [state["__interrupt__"][0].value for state in (first, second)] == ["First?", "Second?"]
    assert (last["state"], spent(last)) == ("COMPLETED", (3, True))


def test_a_total_stays_exact_if_no_node_is_cut_off():
    assert spent(graph_of(InMemorySaver()).invoke(INPUT, THREAD)) == (1, False)


def test_a_node_that_raised_counts(call):
    with pytest.raises(Crash):
        call(lambda saver: graph_of(saver, crash), INPUT)
    assert spent(call(graph_of, None)) == (2, True)


@pytest.mark.parametrize("call", ["sqlite", "async sqlite"], indirect=True)
def test_a_killed_node_counts_its_last_total(call):
    def pay_again_and_die(step):
        if step.state != "WORK":
            return SUCCESS
        step.add_usage(cost=1)
        step.add_usage(cost=2)
        time.sleep(0.5)  # LangGraph saves in the background.
        return os.kill(os.getpid(), signal.SIGKILL)

    build = build_graph(MACHINE, pay_again_and_die).compile
    (process := get_context("fork").Process(target=call, args=(build, INPUT))).start()
    process.join(60)
    assert process.exitcode == -signal.SIGKILL
    assert spent(call(graph_of, None)) == (4, True)


def test_a_write_that_names_no_call_counts():
    graph = graph_of(saver := InMemorySaver())
    state = graph.invoke(INPUT, THREAD, interrupt_before=["WORK"])
    write = ("phasegate_usage", [state["run"]["position"]["run_id"], {"cost": 2}])
    for task in "ab":
        saver.put_writes(graph.get_state(THREAD).config, [write], task)
    assert spent(graph.invoke(None, THREAD))[0] == 5


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_cancelled_node_counts(is_plain):
    paid, released = threading.Event(), threading.Event()

    async def sleeps(step):
        paying(paid.set)(step)
        return await asyncio.sleep(30 if paid.is_set() else 0, SUCCESS)

    async def main():
        async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
            handler = paying(lambda: (paid.set(), released.wait(30))) if is_plain else sleeps
            task = asyncio.create_task(build_graph(MACHINE, handler).compile(saver).ainvoke(INPUT, THREAD))
            assert await asyncio.to_thread(paid.wait, 30)
            task.cancel()
            await asyncio.wait([task])
            try:
                return await graph_of(saver).ainvoke(None, THREAD)
            finally:
                released.set()

    assert spent(asyncio.run(main())) == (2, True)


def test_a_limit_halts_the_run_and_the_handlers_answer_does_not_go_to_the_stop():
    machine = load_machine({"extends": "task", "limits": {"cost": 1.5}})
    graph = graph_of(InMemorySaver(), ask_twice, machine)
    *_, state = (graph.invoke(given, THREAD) for given in (INPUT, YES, YES))
    assert (state["state"], spent(state, machine)) == ("HALTED", (2, True))
    assert state["__interrupt__"][0].value["problem"] is None


@pytest.mark.parametrize("how", ["replay", "update"])
def test_a_thread_that_goes_on_from_a_copy_of_its_checkpoint_counts_it(how):
    saver = InMemorySaver()
    graph = graph_of(saver, ask_twice)
    graph.invoke(INPUT, THREAD)
    waiting = graph.get_state(THREAD)
    assert (waiting.next, [asked.value for asked in waiting.interrupts]) == (("WORK",), ["First?"])
    config = waiting.config if how == "replay" else graph.update_state(THREAD, Command(goto="WORK"), as_node="INIT")
    assert spent(graph_of(saver).invoke(None, config)) == (2, True)


def test_a_fork_leaves_behind_what_the_old_branch_used():
    saver = InMemorySaver()
    graph = graph_of(saver, ask_twice)
    graph.invoke(INPUT, THREAD)
    waiting = graph.get_state(THREAD).config
    graph.invoke(YES, THREAD)
    graph.invoke(YES, THREAD)
    assert [e.usage.cost for e in read_trail(graph.get_state_history(THREAD)) if e.kind == "usage"] == [1, 1]
    graph.invoke(None, waiting)
    assert spent(graph_of(saver).invoke(None, THREAD)) == (2, True)


def test_a_childs_usage_reaches_its_parent():
    plan = {"on": {"SUCCESS": "ITEMS", "FAILURE": "FAILED"}}
    items = {"each": "PLAN.items", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
    machine = load_machine({"name": "items", "states": {"PLAN": plan, "ITEMS": items}})

    def handler(step):
        step.add_usage(cost=int(bool(step.item)))
        if step.item:
            interrupt(step.item)
        return Success("Done.", [], ["2 tests pass"], [], data={"items": ["a", "b"]})

    graph = build_graph(machine, handler).compile(InMemorySaver())
    *_, state = (graph.invoke(given, THREAD) for given in (INPUT, YES, YES))
    assert (state["state"], spent(state, machine)) == ("COMPLETED", (4, True))
