import asyncio
import json
from typing import TypedDict

import pytest
from langgraph._internal import _config, _constants
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from phasegate import InvalidArgument, Run, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail

from scenarios import MISSING, NO_EVIDENCE, PARTIAL, SUCCESS
from support import is_alive, pid_in, single, standard

THREAD = {"configurable": {"thread_id": "1"}}
GOAL = {"goal": "Add the export"}
ALL = ("INIT", "WORK", "TEST", "DONE")


def replying(*replies):
    left = iter(replies)
    return lambda step: next(left)


def one_state(handler, machine=None, saver=None, **options):
    graph = build_graph(load_machine(machine or single()), handler and {"WORK": handler}, **options)
    return graph.compile(saver or InMemorySaver())


def succeeding(machine=None):
    return build_graph(machine or standard(), dict.fromkeys(ALL, lambda step: SUCCESS))


def question(state):
    return state["__interrupt__"][0].value


def trail(graph, config=THREAD):
    return read_trail(graph.get_state_history(config))


def test_each_state_is_a_node_and_the_edges_follow_the_table():
    drawn = succeeding().compile().get_graph()
    assert set(drawn.nodes) == {"__start__", "start_run", *ALL, "FAILED", "ESCALATED", "HALTED", "__end__"}
    after_done = {edge.target for edge in drawn.edges if edge.source == "DONE"}
    assert after_done == {"WORK", "TEST", "DONE", "FAILED", "ESCALATED", "HALTED", "__end__"}


def test_the_input_reaches_the_steps_and_the_snapshot_restores(tmp_path):
    steps = []
    graph = build_graph(standard(), dict.fromkeys(ALL, lambda step: steps.append(step) or SUCCESS)).compile()
    state = graph.invoke(GOAL | {"tasks": ["rows"], "inputs": {"branch": "main"}, "run_id": "r", "cwd": str(tmp_path)})
    assert (steps[1].id, steps[1].goal, steps[1].task, steps[1].inputs) == (
        "r:2",
        GOAL["goal"],
        "rows",
        {"branch": "main"},
    )
    assert (state["state"], state["exit_code"], state["outcome"]["code"]) == ("COMPLETED", 0, "SUCCESS")
    assert Run.restore(standard(), json.loads(json.dumps(state))["run"]).metrics.steps == 4


def test_the_graph_has_the_schemas_that_langgraphs_server_asks_for():
    graph = succeeding().compile()
    assert list(graph.get_input_jsonschema()["properties"]) == ["goal", "tasks", "inputs", "run_id", "cwd"]
    assert "exit_code" in graph.get_output_jsonschema()["properties"]


def test_a_state_with_no_handler_uses_its_command(tmp_path):
    state = one_state(None, single(run="echo made > out")).invoke({"cwd": str(tmp_path)}, THREAD)
    assert (state["state"], (tmp_path / "out").read_text()) == ("COMPLETED", "made\n")


@pytest.mark.parametrize(
    ("handlers", "message"),
    [({}, "Nothing would do WORK"), ({"WROK": print}, "Did you mean 'WORK'"), ({"WORK": 3}, "must be a function")],
)
def test_bad_handlers_are_refused_when_the_graph_is_built(handlers, message):
    with pytest.raises(InvalidArgument, match=message):
        build_graph(load_machine(single()), handlers)


def test_states_may_have_names_that_langgraph_refuses():
    ours = ["a:b", "a|b", "a_b", "__start__", "__end__", "start_run", "state_start_run", "run", "state", "goal"]
    names = [*ours, *sorted(_constants.RESERVED)]
    cells = dict.fromkeys(("FAILURE", "PARTIAL", "TIMEOUT", "MISSING"), "FAILED")
    states = {name: {"on": cells | {"SUCCESS": to}} for name, to in zip(names, [*names[1:], "COMPLETED"], strict=True)}
    seen, machine = [], load_machine({"name": "odd", "initial": "a:b", "states": states})
    graph = build_graph(machine, dict.fromkeys(names, lambda step: seen.append(step.state) or SUCCESS))
    assert (graph.compile(InMemorySaver()).invoke(GOAL, THREAD)["state"], seen) == ("COMPLETED", names)


def test_a_retry_waits_and_checks_overrule(clock):
    verdicts = iter(["Not yet.", None])
    handler, checks = replying(NO_EVIDENCE, NO_EVIDENCE, SUCCESS, SUCCESS), {"WORK": lambda *_: next(verdicts)}
    graph = one_state(handler, single() | {"retry": {"waits": [1, 5]}}, clock=clock, checks=checks)
    graph.invoke(GOAL, THREAD)
    assert [entry.rule for entry in trail(graph) if entry.rule] == ["retry", "retry", "overruled", "table"]
    assert clock.waits == [1, 5]


async def asks_in_a_coroutine(step):
    return SUCCESS | {"summary": interrupt("May I?")}


def in_a_task_group(function):
    async def grouped(*arguments):
        async with asyncio.TaskGroup() as group:
            task = group.create_task(function(*arguments))
        return task.result()

    return grouped


def invoking(graph, waits):
    return (lambda *arguments: asyncio.run(graph.ainvoke(*arguments))) if waits else graph.invoke


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize(
    "handler",
    [
        lambda step: SUCCESS | {"summary": interrupt("May I?")},
        asks_in_a_coroutine,
        in_a_task_group(in_a_task_group(asks_in_a_coroutine)),
    ],
)
def test_a_handlers_own_interrupt_passes_through_and_is_told_once(handler, waits):
    heard = []
    graph = one_state(handler, listeners=[heard.append])
    invoke = invoking(graph, waits)
    assert question(invoke(GOAL, THREAD)) == "May I?"
    assert invoke(Command(resume="Yes."), THREAD)["state"] == "COMPLETED"
    assert [entry.kind for entry in heard] == ["start", "attempt", "transition"]
    assert (heard, heard[-1].outcome.summary) == (trail(graph), "Yes.")


def objects_if_told_to(step, claim):
    return interrupt("Any objection?") or None


async def objects_in_a_coroutine(step, claim):
    return objects_if_told_to(step, claim)


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("check", [objects_if_told_to, objects_in_a_coroutine, in_a_task_group(objects_in_a_coroutine)])
@pytest.mark.parametrize(("answer", "state"), [("", "COMPLETED"), ("Too slow.", "WORK")])
def test_a_checks_interrupt_passes_through_and_its_answer_decides(check, waits, answer, state):
    invoke = invoking(one_state(lambda step: SUCCESS, checks={"WORK": check}), waits)
    assert question(invoke(GOAL, THREAD)) == "Any objection?"
    assert invoke(Command(resume=answer), THREAD)["state"] == state


def test_a_check_of_a_persons_report_may_interrupt():
    graph = one_state(None, single(manual=True), checks={"WORK": objects_if_told_to})
    graph.invoke(GOAL, THREAD)
    assert question(graph.invoke(Command(resume={"by": "Ada", "result": SUCCESS}), THREAD)) == "Any objection?"
    assert graph.invoke(Command(resume=""), THREAD)["state"] == "COMPLETED"


def test_a_check_that_raises_is_named_and_overrules_the_claim():
    def divides(step, claim):
        return 1 / 0

    state = one_state(lambda step: SUCCESS, checks={"WORK": divides}).invoke(GOAL, THREAD)
    assert state["state"] == "ESCALATED"
    assert "The check divides raised ZeroDivisionError" in json.dumps(state["entries"])


def test_bad_answers_to_a_stop_are_explained_and_nothing_fires_twice(here):
    heard = []
    graph = one_state(replying(MISSING, SUCCESS), single() | {"on_stop": "echo x >> told"}, listeners=[heard.append])
    asked = question(graph.invoke(GOAL, THREAD))
    assert (asked["state"], asked["exit_code"], asked["problem"]) == ("HALTED", 6, None)
    for answer, problem in [
        ("go on", "Expected an object"),
        ({"note": " "}, "must not be blank"),
        ({"nite": "Added."}, "Did you mean 'note'"),
        ({"note": "Added.", "skip": "no"}, "must be true or false"),
        ({"note": "Added.", "resolves": [1]}, "must be text"),
        ({"note": "Added.", "to": "DONE"}, "no working state 'DONE'"),
        ({"by": "Ada", "result": SUCCESS}, "`note` is needed"),
        ({"cancel": True}, "must be text"),
    ]:
        assert problem in question(graph.invoke(Command(resume=answer), THREAD))["problem"]
    assert graph.invoke(Command(resume={"note": "Added."}), THREAD)["state"] == "COMPLETED"
    assert (here / "told").read_text() == "x\n"
    assert [entry.seq for entry in heard] == [1, 2, 3, 4, 5, 6]


def test_a_manual_state_takes_a_named_persons_report_and_verifies_it_once(here):
    graph = one_state(None, single(manual=True, verify="echo x >> verified"))
    assert question(graph.invoke(GOAL, THREAD))["step"]["kind"] == "manual"
    for answer, problem in [({"result": SUCCESS}, "`by` is needed"), ({"by": "Ada", "result": "fine"}, "report")]:
        assert problem in question(graph.invoke(Command(resume=answer), THREAD))["problem"]
    graph.invoke(Command(resume={"by": "Ada", "result": SUCCESS}), THREAD)
    assert [(entry.by, entry.target) for entry in trail(graph)[1:]] == [("Ada", "COMPLETED")]
    assert (here / "verified").read_text() == "x\n"


@pytest.mark.parametrize("handler", [None, lambda step: MISSING])
def test_a_person_can_cancel_at_any_interrupt(handler):
    graph = one_state(handler, single(manual=True), replace=["WORK"] if handler else [])
    graph.invoke(GOAL, THREAD)
    state = graph.invoke(Command(resume={"cancel": "Not needed."}), THREAD)
    assert (state["state"], state["exit_code"], graph.get_state(THREAD).next) == ("CANCELLED", 130, ())


def test_a_goto_from_outside_skips_no_state():
    seen = []
    handlers = dict.fromkeys(ALL, lambda step: seen.append(step.state) or SUCCESS)
    graph = build_graph(standard(), handlers).compile(InMemorySaver())
    graph.invoke(GOAL, THREAD, interrupt_before=["WORK"])
    graph.update_state(THREAD, Command(goto="DONE"), as_node="INIT")
    assert graph.get_state(THREAD).next == ("DONE",)
    graph.invoke(None, THREAD)
    assert seen == list(ALL)


def test_a_thread_goes_on_from_a_sqlite_file_in_a_new_graph(tmp_path):
    path = str(tmp_path / "threads.db")
    with SqliteSaver.from_conn_string(path) as saver:
        assert one_state(replying(PARTIAL, MISSING), saver=saver).invoke(GOAL, THREAD)["state"] == "HALTED"

    async def go_on():
        async with AsyncSqliteSaver.from_conn_string(path) as saver:
            graph = one_state(lambda step: SUCCESS | {"summary": step.note}, saver=saver)
            await graph.ainvoke(Command(resume={"note": "Added."}), THREAD)
            return read_trail([checkpoint async for checkpoint in graph.aget_state_history(THREAD)])

    entries = asyncio.run(go_on())
    assert [entry.code for entry in entries if entry.code] == ["PARTIAL", "MISSING", "SUCCESS"]
    assert entries[-1].outcome.summary == "Added."


@pytest.mark.parametrize(("sent", "kept"), [(10**30, 10**30), (2**62, 2**62), ("half \ud83d", "half ?")])
def test_whatever_json_an_agent_sends_can_be_checkpointed(sent, kept, tmp_path):
    reply = json.dumps(MISSING | {"data": {"n": sent}})
    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        graph = one_state(replying(reply, SUCCESS), saver=saver)
        graph.invoke(GOAL, THREAD)
        assert graph.invoke(Command(resume={"note": "Added."}), THREAD)["state"] == "COMPLETED"
        assert trail(graph)[2].outcome.data["n"] == kept


@pytest.mark.parametrize("compact", [False, True])
def test_a_large_whole_number_comes_back_as_it_went_in(compact):
    data, seen = {"n": [2**63, -(10**30), str(10**30), 1.0]}, []

    def later(step):
        seen.append(step.outcomes["INIT"].data)
        return SUCCESS

    machine = standard(DONE={"manual": True})
    handlers = {"INIT": replying(SUCCESS | {"data": data}), "WORK": later, "TEST": later}
    graph = build_graph(machine, handlers, compact=compact).compile(InMemorySaver())
    graph.invoke(GOAL | {"tasks": ["long " * 500]}, THREAD)
    seen.append(Run.restore(machine, graph.get_state(THREAD).values["run"]).step.outcomes["INIT"].data)
    seen.append(next(entry.outcome.data for entry in trail(graph) if entry.outcome))
    assert list(map(repr, seen)) == [repr(data)] * 4


def test_checkpoints_do_not_grow_with_the_steps(tmp_path):
    def handler(step):
        number = int(step.id.partition(":")[2])
        return SUCCESS if number == 100 else PARTIAL | {"percent": number}

    with SqliteSaver.from_conn_string(str(tmp_path / "threads.db")) as saver:
        graph = one_state(handler, single() | {"limits": {"steps": 200}}, saver)
        graph.invoke(GOAL, THREAD)
        sizes = [size for (size,) in saver.conn.execute("SELECT length(checkpoint) FROM checkpoints ORDER BY rowid")]
        assert len(trail(graph)) == 201
    assert max(sizes[10:-1]) < sizes[10] * 1.05


def test_a_threads_next_run_inherits_nothing():
    graph = succeeding().compile(InMemorySaver())
    graph.invoke({"goal": "One", "tasks": ["a", "b"], "run_id": "first"}, THREAD)
    run = Run.restore(standard(), graph.invoke({"goal": "Two"}, THREAD)["run"])
    assert [task.text for task in run.tasks] == ["Two"]
    assert {entry.run_id for entry in trail(graph)} == {run.id} != {"first"}


def test_the_trail_after_time_travel_is_that_of_the_new_branch():
    graph = one_state(replying(PARTIAL, PARTIAL, SUCCESS, SUCCESS))
    graph.invoke(GOAL, THREAD)
    first = [checkpoint for checkpoint in graph.get_state_history(THREAD) if checkpoint.next == ("WORK",)][-1]
    graph.invoke(None, first.config)
    assert [entry.code for entry in trail(graph) if entry.code] == ["SUCCESS"]


class Parent(TypedDict, total=False):
    goal: str
    tasks: list
    outcome: dict
    said: str


def around(child, saver=None):
    parent = StateGraph(Parent).add_node("gated", child).add_edge(START, "gated").add_edge("gated", "tell")
    return parent.add_node("tell", lambda state: {"said": state["outcome"]["code"]}).compile(saver)


def test_as_a_subgraph_it_interrupts_the_parent_and_hands_it_the_outcome():
    child = build_graph(load_machine(single()), {"WORK": replying(MISSING, SUCCESS)}).compile(checkpointer=True)
    parent = around(child, InMemorySaver())
    assert question(parent.invoke(GOAL, THREAD))["state"] == "HALTED"
    assert question(parent.invoke(Command(resume="go"), THREAD))["problem"]
    state = parent.invoke(Command(resume={"note": "Added."}), THREAD)
    assert (state["goal"], state["said"]) == (GOAL["goal"], "SUCCESS")
    inner = {"configurable": {"thread_id": "1", "checkpoint_ns": "gated"}}
    assert [entry.rule for entry in trail(parent, inner) if entry.rule] == ["missing", "resume", "table"]


def test_a_run_may_be_longer_than_the_default_recursion_limit(monkeypatch):
    monkeypatch.setattr(_config, "DEFAULT_RECURSION_LIMIT", type(_config.DEFAULT_RECURSION_LIMIT)(5))
    given = GOAL | {"tasks": ["a", "b", "c"]}
    with pytest.raises(GraphRecursionError):
        StateGraph.compile(succeeding()).invoke(given)
    assert succeeding().compile().invoke(given)["state"] == "COMPLETED"
    assert around(succeeding().compile()).invoke(given)["said"] == "SUCCESS"


def looping():
    """A graph that goes round 50 times."""
    graph = StateGraph(TypedDict("Count", {"turns": int}))
    graph.add_node("turn", lambda state: {"turns": state["turns"] + 1})
    graph.add_edge(START, "turn")
    graph.add_conditional_edges("turn", lambda state: "turn" if state["turns"] < 50 else "__end__")
    return graph.compile()


async def loops_in_a_coroutine(step):
    return await looping().ainvoke({"turns": 0}) and SUCCESS


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize(
    "handler",
    [
        lambda step: looping().invoke({"turns": 0}) and SUCCESS,
        loops_in_a_coroutine,
        in_a_task_group(loops_in_a_coroutine),
    ],
)
def test_a_handlers_graph_keeps_the_default_recursion_limit_and_reaching_it_is_a_timeout(handler, waits, monkeypatch):
    monkeypatch.setattr(_config, "DEFAULT_RECURSION_LIMIT", type(_config.DEFAULT_RECURSION_LIMIT)(5))
    graph = one_state(handler)
    assert invoking(graph, waits)(GOAL, THREAD)["state"] != "COMPLETED"
    assert trail(graph)[2].outcome.code == "TIMEOUT"
    assert "Recursion limit of 5 reached" in trail(graph)[2].outcome.all_text()


def test_a_callers_own_recursion_limit_holds_and_loses_nothing():
    graph = succeeding().compile(InMemorySaver())
    with pytest.raises(GraphRecursionError):
        graph.invoke(GOAL, THREAD | {"recursion_limit": 3})
    assert Run.restore(standard(), graph.invoke(None, THREAD)["run"]).metrics.steps == 4


def test_cancelling_ainvoke_ends_the_command(here):
    async def cancel_it():
        call = asyncio.create_task(one_state(None, single(run="echo $$ > pid; exec sleep 600")).ainvoke(GOAL, THREAD))
        pid = await asyncio.to_thread(pid_in, here / "pid")
        call.cancel()
        await asyncio.wait([call])
        return pid

    assert not is_alive(asyncio.run(cancel_it()))


def test_one_function_does_the_agents_states_and_stands_in_only_where_it_is_named():
    machine, seen = standard(TEST={"run": "true"}, DONE={"manual": True}), []

    def handler(step):
        seen.append(step.state)
        return SUCCESS

    assert build_graph(machine, handler).compile(InMemorySaver()).invoke(GOAL, THREAD)["state"] == "DONE"
    assert seen == ["INIT", "WORK"]
    with pytest.raises(InvalidArgument, match="the gate's command in TEST and of the person in DONE"):
        build_graph(machine, dict.fromkeys(ALL, handler))
    graph = build_graph(machine, handler, replace=iter(["TEST", "DONE"])).compile(InMemorySaver())
    assert graph.invoke(GOAL, THREAD)["state"] == "COMPLETED"
    assert [entry.source for entry in trail(graph) if entry.replaced] == ["TEST", "DONE"]
