"""What a thread stores: its size, what its readers get, and the threads that format 1 left half done."""

import asyncio
import json
import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.errors import EmptyChannelError, GraphRecursionError
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from phasegate import Run, StoreError, load_machine
from phasegate.adapters.langgraph import RunState, build_graph, read_trail
from phasegate.adapters.langgraph.channel import SNAPSHOT_CHANNEL, write_for

from scenarios import MISSING, SUCCESS
from support import ROOT

THREAD = {"configurable": {"thread_id": "1"}}
LOOP = {"controller": {"task": "WORK", "finished": "COMPLETED"}}
PLAN = {"on": {"SUCCESS": "NEXT", "FAILURE": "FAILED"}}
WORK = {"on": {"SUCCESS": "NEXT", "FAILURE": "FAILED", "MISSING": "HALTED"}}
EACH = {"each": "PLAN.tasks", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
TASKS = load_machine({"name": "tasks", "states": {"PLAN": PLAN, "NEXT": LOOP, "WORK": WORK}})
ITEMS = load_machine({"name": "items", "states": {"PLAN": PLAN, "NEXT": EACH}})
BYTES = "SELECT (SELECT sum(length(checkpoint)) FROM checkpoints) + (SELECT sum(length(value)) FROM writes)"


def long_tasks(count):
    return [f"Task {number}:" + " Export a column." * 50 for number in range(count)]


def of_tasks(saver, work=lambda step: SUCCESS, compact=True):
    return build_graph(TASKS, {"PLAN": lambda step: SUCCESS, "WORK": work}, compact=compact).compile(saver)


@pytest.fixture(params=["memory", "sqlite"])
def saver(request):
    with SqliteSaver.from_conn_string(":memory:") as on_sqlite:
        yield InMemorySaver() if request.param == "memory" else on_sqlite


@pytest.mark.parametrize(
    ("machine", "state", "planned"), [(TASKS, "WORK", False), (TASKS, "WORK", True), (ITEMS, "NEXT", True)]
)
def test_ten_times_the_work_takes_at_most_fifteen_times_the_bytes(machine, state, planned):
    def size(tasks):
        plan = SUCCESS | ({"tasks": tasks} if machine is TASKS else {"data": {"tasks": tasks}}) if planned else SUCCESS
        with SqliteSaver.from_conn_string(":memory:") as saver:
            handlers = {"PLAN": lambda step: plan, state: lambda step: SUCCESS}
            graph = build_graph(machine, handlers, compact=True).compile(saver)
            end = graph.invoke({"goal": "Export"} if planned else {"tasks": tasks}, THREAD)
            assert end["state"] == "COMPLETED"
            assert len(list(saver.list(THREAD))) > len(tasks)
            return saver.conn.execute(BYTES).fetchone()[0]

    assert size(long_tasks(40)) <= 15 * size(long_tasks(4))


def test_every_state_of_a_long_run_has_its_whole_snapshot(saver):
    graph, tasks = of_tasks(saver), long_tasks(4)
    streamed = [
        state["run"] for state in graph.stream({"tasks": tasks}, THREAD, stream_mode="values") if "run" in state
    ]
    stored = [checkpoint.values["run"] for checkpoint in graph.get_state_history(THREAD) if "run" in checkpoint.values]
    assert streamed == stored[::-1]
    runs = [Run.restore(TASKS, snapshot) for snapshot in streamed]
    assert [run.metrics.steps for run in runs] == [0, 1, 2, 3, 4, 5]
    assert all([task.text for task in run.tasks] == tasks for run in runs)


def test_each_update_of_a_short_run_has_its_whole_snapshot(saver):
    updates = [update for chunk in of_tasks(saver).stream({"tasks": ["a", "b"]}, THREAD) for update in chunk.values()]
    assert [Run.restore(TASKS, update["run"]).metrics.steps for update in updates] == [0, 1, 2, 3]


@pytest.mark.parametrize("durability", ["sync", "async", "exit"])
def test_a_long_run_goes_on_from_the_middle(saver, durability):
    with pytest.raises(GraphRecursionError):
        of_tasks(saver).invoke({"tasks": long_tasks(4)}, THREAD | {"recursion_limit": 4}, durability=durability)
    assert Run.restore(TASKS, of_tasks(saver).get_state(THREAD).values["run"]).metrics.steps == 3
    assert Run.restore(TASKS, of_tasks(saver).invoke(None, THREAD, durability=durability)["run"]).metrics.steps == 5


def test_a_long_run_goes_on_under_ainvoke():
    graph = of_tasks(InMemorySaver())
    asyncio.run(graph.ainvoke({"tasks": long_tasks(4)}, THREAD, interrupt_after=["PLAN"]))
    assert asyncio.run(graph.ainvoke(None, THREAD))["state"] == "COMPLETED"


def test_a_branch_of_a_long_run_has_nothing_of_the_one_that_it_left(saver):
    of_tasks(saver).invoke({"tasks": long_tasks(4)}, THREAD)
    graph = of_tasks(saver, lambda step: SUCCESS | {"summary": "Again."})
    graph.invoke(None, list(graph.get_state_history(THREAD))[2].config, interrupt_after=["WORK"])
    run = Run.restore(TASKS, graph.get_state(THREAD).values["run"])
    assert [task.status for task in run.tasks] == ["done", "done", "done", "active"]
    summaries = [entry.outcome.summary for entry in read_trail(graph.get_state_history(THREAD)) if entry.outcome]
    assert summaries == [SUCCESS["summary"]] * 3 + ["Again."]


def prune(saver):
    saver.conn.execute("DELETE FROM checkpoints WHERE checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints)")


def test_a_long_run_that_waits_needs_only_its_last_checkpoint():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = of_tasks(saver, lambda step: MISSING if "Task 2" in step.task and not step.note else SUCCESS)
        assert graph.invoke({"tasks": long_tasks(4)}, THREAD)["state"] == "HALTED"
        prune(saver)
        assert graph.invoke(Command(resume={"note": "Added."}), THREAD)["state"] == "COMPLETED"


def test_unless_it_is_compact_every_update_and_checkpoint_of_a_long_run_stands_alone():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = of_tasks(saver, compact=False)
        graph.invoke({"tasks": long_tasks(4)}, THREAD, interrupt_after=["WORK"])
        *_, before_start, _ = graph.get_state_history(THREAD)
        graph.invoke(None, before_start.config, interrupt_after=["WORK"])
        prune(saver)
        updates = [update for chunk in graph.stream(None, THREAD) for update in chunk.values()]
    assert [Run.restore(TASKS, update["run"]).metrics.steps for update in updates] == [3, 4, 5]


def test_a_compact_run_at_work_cannot_go_on_in_a_graph_that_is_not(saver):
    of_tasks(saver).invoke({"tasks": long_tasks(4)}, THREAD, interrupt_after=["WORK"])
    with pytest.raises(StoreError, match="compact=True"):
        of_tasks(saver, compact=False).invoke(None, THREAD)


def test_a_long_run_that_is_pruned_at_work_says_so():
    with SqliteSaver.from_conn_string(":memory:") as saver:
        of_tasks(saver).invoke({"tasks": long_tasks(4)}, THREAD, interrupt_after=["WORK"])
        prune(saver)
        with pytest.raises(StoreError, match="checkpoints that it builds on are gone"):
            of_tasks(saver).invoke(None, THREAD)


JSON = st.recursive(
    st.sampled_from([None, 0, 1, True, 1.0, "a"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["a", "0", "changes"]), inner),
    max_leaves=6,
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(JSON, JSON)
def test_a_change_gives_back_exactly_what_was_written(before, after):
    old, new = ({"tasks": long_tasks(3), "position": value} for value in (before, after))
    channel = SNAPSHOT_CHANNEL.from_checkpoint(old)
    channel.update([write_for(old, new)])
    assert json.dumps(channel.get()) == json.dumps(new)
    assert json.dumps(old["position"]) == json.dumps(before)


def test_a_stored_change_keeps_its_meaning():
    channel = SNAPSHOT_CHANNEL.from_checkpoint({"kept": 1, "gone": 2, "list": [3, 4], "set": 5})
    channel.update([{"changes": {"kept": [], "list": [3, {"2": [6]}], "set": [[7]]}}])
    assert channel.get() == {"kept": 1, "list": [3, 4, 6], "set": [7]}


ACCEPT = Command(resume={"by": "reviewer", "result": SUCCESS})


@pytest.mark.parametrize(
    ("name", "was_in", "answer", "codes"),
    [
        ("killed", "WORK", None, ["SUCCESS"] * 4),
        ("halted", "HALTED", Command(resume={"note": "Added."}), ["MISSING"] + ["SUCCESS"] * 4),
        ("manual", "DONE", ACCEPT, ["SUCCESS"] * 7),
    ],
)
@pytest.mark.parametrize("compact", [False, True])
def test_a_format_1_thread_goes_on(name, was_in, answer, codes, compact, tmp_path):
    """Format 1 wrote these three, with `SqliteSaver`. The first has a long list of tasks, and got SIGKILL in WORK."""
    machine = load_machine({"extends": "standard", "states": {"DONE": {"manual": True}}})
    builder = build_graph(machine, dict.fromkeys(["INIT", "WORK", "TEST"], lambda step: SUCCESS), compact=compact)
    thread = {"configurable": {"thread_id": name}}
    with SqliteSaver.from_conn_string(shutil.copy(ROOT / "tests/durability/format-1/threads.db", tmp_path)) as saver:
        graph = builder.compile(saver)
        assert Run.restore(machine, graph.get_state(thread).values["run"]).state == was_in
        assert graph.invoke(answer, thread)["state"] == "DONE"
        run = Run.restore(machine, graph.invoke(ACCEPT, thread, interrupt_before=["WORK"])["run"])
        trail = read_trail(graph.get_state_history(thread))
    assert (run.id, run.goal, run.tasks[0].status) == (name, "Ship the café", "done")
    assert [entry.seq for entry in trail] == list(range(1, len(trail) + 1))
    assert [entry.code for entry in trail if entry.outcome] == codes


def test_a_compact_thread_of_format_2_goes_on(tmp_path):
    machine = load_machine("standard")
    builder = build_graph(machine, dict.fromkeys(machine.states, lambda step: SUCCESS), compact=True)
    with SqliteSaver.from_conn_string(shutil.copy(ROOT / "tests/durability/format-2/threads.db", tmp_path)) as saver:
        run = Run.restore(
            machine, builder.compile(saver).invoke(None, {"configurable": {"thread_id": "compact"}})["run"]
        )
    assert (run.state, run.metrics.steps) == ("COMPLETED", 10)


def test_time_travel_to_before_the_run_started_goes_through_its_input(saver):
    graph = of_tasks(saver)
    graph.invoke({"tasks": long_tasks(3)}, THREAD)
    *_, before_start, given = graph.get_state_history(THREAD)
    with pytest.raises(EmptyChannelError, match="No run has started at this checkpoint"):
        graph.invoke(None, before_start.config)
    assert graph.get_state(THREAD).values["state"] == "COMPLETED"
    assert len(Run.restore(TASKS, graph.invoke(None, given.config)["run"]).tasks) == 3


def test_a_long_run_in_a_subgraph_hands_its_parent_the_whole_snapshot(saver):
    child = of_tasks(None, lambda step: MISSING if "Task 2" in step.task and not step.note else SUCCESS)
    parent = StateGraph(RunState).add_node("gated", child).add_edge(START, "gated").compile(saver)
    assert parent.invoke({"tasks": long_tasks(4)}, THREAD)["__interrupt__"][0].value["state"] == "HALTED"
    parent.invoke(Command(resume={"note": "Added."}), THREAD)
    assert [task.status for task in Run.restore(TASKS, parent.get_state(THREAD).values["run"]).tasks] == ["done"] * 4
