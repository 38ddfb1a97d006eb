"""A step's id is an idempotency key: a fork gets new ones, and a step that is only run again keeps its own."""

import asyncio
import shutil

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

from phasegate import load_machine
from phasegate.adapters.langgraph import RunState, build_graph

from scenarios import SUCCESS
from support import ROOT, standard

THREAD = {"configurable": {"thread_id": "1"}}
INPUT = {"goal": "Add the export", "run_id": "r"}


class Crash(BaseException):
    pass


def crash():
    raise Crash


class Agent:
    """Notes each step's id. In WORK it first does the next of its `mishaps`."""

    def __init__(self):
        self.ids, self.mishaps = [], []

    def __call__(self, step):
        self.ids.append(step.id)
        step.save_checkpoint("Begun.")
        return self.mishaps.pop(0)() if step.state == "WORK" and self.mishaps else SUCCESS

    def graph(self, saver, machine=None, **options):
        machine = machine or standard()
        agents = [name for name, state in machine.states.items() if state.kind == "agent"]
        return build_graph(machine, dict.fromkeys(agents, self), **options).compile(saver)


@pytest.fixture
def agent():
    return Agent()


@pytest.fixture(params=["memory", "sqlite"])
def saver(request):
    with SqliteSaver.from_conn_string(":memory:") as on_sqlite:
        yield InMemorySaver() if request.param == "memory" else on_sqlite


def before(graph, node, thread=THREAD):
    return [state for state in graph.get_state_history(thread) if state.next == (node,)][-1].config


@pytest.mark.parametrize("updated", [False, True])
@pytest.mark.parametrize(("node", "steps"), [("__start__", 4), ("start_run", 4), ("WORK", 3), ("DONE", 1)])
def test_no_two_forks_share_an_id(agent, saver, node, steps, updated):
    graph = agent.graph(saver)
    graph.invoke(INPUT, THREAD)
    assert agent.ids == ["r:1", "r:2", "r:3", "r:4"]
    earlier = before(graph, node)
    for _ in range(2):
        config = graph.update_state(earlier, None, as_node="__copy__") if updated else earlier
        assert graph.invoke(None, config)["state"] == "COMPLETED"
    assert len(set(agent.ids)) == len(agent.ids) == 4 + 2 * steps


def test_a_thread_that_is_started_again_with_its_run_id_has_new_ids(agent, saver):
    graph = agent.graph(saver)
    for run_id in "rrsr":
        graph.invoke(INPUT | {"run_id": run_id}, THREAD)
    assert len(set(agent.ids)) == len(agent.ids) == 16


@pytest.mark.parametrize("compact", [False, True])
def test_a_run_that_is_set_back_has_new_ids(agent, saver, compact):
    graph = agent.graph(saver, compact=compact)
    graph.invoke(INPUT, THREAD)
    earlier = graph.get_state(before(graph, "WORK")).values["run"]
    graph.invoke(None, graph.update_state(THREAD, Command(update={"run": earlier}, goto="WORK"), as_node="INIT"))
    assert len(set(agent.ids)) == len(agent.ids) == 7


def test_a_fork_by_an_update_has_new_ids_under_ainvoke(agent):
    graph = agent.graph(InMemorySaver(), compact=True)
    asyncio.run(graph.ainvoke(INPUT, THREAD))
    asyncio.run(graph.ainvoke(None, graph.update_state(before(graph, "WORK"), Command(goto="WORK"), as_node="INIT")))
    assert len(set(agent.ids)) == len(agent.ids) == 7


def test_answering_an_old_interrupt_again_is_a_fork(agent, saver):
    graph = agent.graph(saver, standard(WORK={"manual": True}))
    graph.invoke(INPUT, THREAD)
    asked = graph.get_state(THREAD).config
    for _ in range(3):
        graph.invoke(Command(resume={"by": "A reviewer", "result": SUCCESS}), asked)
    assert len(set(agent.ids)) == len(agent.ids) == 7


@pytest.mark.parametrize("forked", [False, True])
@pytest.mark.parametrize("addressed", [False, True])
def test_a_step_keeps_its_id_through_a_crash_an_interrupt_and_a_retry(agent, saver, forked, addressed):
    graph = agent.graph(saver)
    if forked:
        graph.invoke(INPUT, THREAD)
    known, agent.ids = set(agent.ids), []
    agent.mishaps = [crash, lambda: interrupt("Go on?"), lambda: "No report.", crash]

    def head():
        return graph.get_state(THREAD).config if addressed else THREAD

    with pytest.raises(Crash):
        graph.invoke(None, before(graph, "WORK")) if forked else graph.invoke(INPUT, THREAD)
    graph.invoke(None, head())
    with pytest.raises(Crash):
        graph.invoke(Command(resume="Yes."), head())
    assert graph.invoke(None, head())["state"] == "COMPLETED"
    of_work = [id for id in agent.ids if id.startswith("r:2")]
    assert of_work == of_work[:1] * 5
    assert not known & set(agent.ids)
    assert forked or of_work[0] == "r:2"


def test_a_crash_between_a_nodes_writes_and_their_checkpoint_is_no_fork(agent):
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = agent.graph(saver)
        graph.invoke(INPUT, THREAD, interrupt_after=["WORK"])
        saver.conn.execute("DELETE FROM checkpoints WHERE checkpoint_id = (SELECT max(checkpoint_id) FROM checkpoints)")
        graph.invoke(None, THREAD)
    assert agent.ids == ["r:1", "r:2", "r:3", "r:4"]


def test_a_subgraph_keeps_an_id_through_an_interrupt_and_not_through_a_fork(agent, saver):
    parent = StateGraph(RunState).add_node("gated", agent.graph(None)).add_edge(START, "gated").compile(saver)
    agent.mishaps = [lambda: interrupt("Go on?")]
    parent.invoke(INPUT, THREAD)
    inner = parent.get_state(THREAD, subgraphs=True).tasks[0].state.config
    parent.invoke(Command(resume="Yes."), THREAD)
    first, agent.ids = agent.ids, []
    assert (len(first), len(set(first)), first[1]) == (5, 4, first[2])
    for earlier in (inner, before(parent, "gated")):
        assert parent.invoke(None, earlier)["state"] == "COMPLETED"
    assert len(set(agent.ids) - set(first)) == len(agent.ids) >= 7


@pytest.mark.parametrize(("folder", "name"), [("format-1", "killed"), ("format-2", "compact")])
def test_an_old_thread_keeps_its_ids_until_it_is_forked(agent, tmp_path, folder, name):
    machine = standard(DONE={"manual": True}) if name == "killed" else load_machine("standard")
    thread = {"configurable": {"thread_id": name}}
    with SqliteSaver.from_conn_string(
        shutil.copy(ROOT / "tests/durability" / folder / "threads.db", tmp_path)
    ) as saver:
        graph = agent.graph(saver, machine, compact=True)
        left = graph.get_state(thread)
        graph.invoke(None, thread)
        first, at = list(agent.ids), left.values["run"]["position"]
        graph.invoke(None, left.config)
    assert first[0] == f"{at['run_id']}:{at['step']}"
    assert len(set(agent.ids)) == 2 * len(first)


def test_the_result_holds_only_the_keys_of_the_public_state(agent):
    assert agent.graph(InMemorySaver()).invoke(INPUT, THREAD).keys() <= RunState.__annotations__.keys()
