"""One nine-step workflow, written for each engine as its own docs advise.

Each function prepares what can be shared, and returns a function that does one whole run.
The peers only route on the code. They validate nothing, count nothing and keep no trail.
"""

import itertools
import json
import os
import sqlite3
from pathlib import Path
from typing import TypedDict

import phasegate

os.environ |= {"LANGSMITH_TRACING": "false", "BURR_TELEMETRY_ENABLED": "false"}

SAMPLES = json.loads((Path(__file__).parents[1] / "cases" / "outcomes.json").read_text())
CODES = ["SUCCESS", "PARTIAL", "PARTIAL", "PARTIAL", "SUCCESS", "FAILURE", "SUCCESS", "SUCCESS", "SUCCESS"]
SCRIPT = [SAMPLES[code] for code in CODES]
STEPS = len(SCRIPT)

TABLE = {
    name: {code: targets[0] for code, targets in state.on.items()}
    for name, state in phasegate.load_machine("task").states.items()
}
STOPS = ("COMPLETED", "FAILED", "HALTED")


def finish(run):
    replies = iter(SCRIPT)
    while run.step:
        run.report(next(replies))
    assert run.state == "COMPLETED"


def with_phasegate(store=None):
    machine = phasegate.load_machine("standard")
    return lambda: finish(phasegate.Run.start(machine, goal="Export to CSV", store=store))


def with_started_runs(store, count):
    """The steps alone: the runs are started beforehand."""
    machine = phasegate.load_machine("standard")
    runs = [phasegate.Run.start(machine, goal="Export to CSV", store=store) for _ in range(count)]
    return lambda: finish(runs.pop())


def with_driver(store):
    machine = phasegate.load_machine("standard")

    def once():
        run, replies = phasegate.Run.start(machine, goal="Export to CSV", store=store), iter(SCRIPT)
        phasegate.drive(run, dict.fromkeys(machine.states, lambda step: next(replies)))
        assert run.state == "COMPLETED"

    return once


def with_burr():
    from burr.core import ApplicationBuilder, Result, action, when
    from burr.core.graph import GraphBuilder

    @action(reads=["index"], writes=["index", "code", "outcome"])
    def work(state):
        outcome = SCRIPT[state["index"]]
        return state.update(index=state["index"] + 1, code=outcome["code"], outcome=outcome)

    edges = [(name, target, when(code=code)) for name, cells in TABLE.items() for code, target in cells.items()]
    actions = dict.fromkeys(TABLE, work) | {stop: Result("code") for stop in STOPS}
    graph = GraphBuilder().with_actions(**actions).with_transitions(*edges).build()

    def once():
        app = ApplicationBuilder().with_graph(graph).with_state(index=0).with_entrypoint("INIT").build()
        last, _, state = app.run(halt_before=list(STOPS))
        assert (last.name, state["index"]) == ("COMPLETED", STEPS)

    return once


def with_langgraph(path=None, saver=None):
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, StateGraph

    class State(TypedDict):
        index: int
        outcome: dict

    builder = StateGraph(State)
    for name, cells in TABLE.items():
        builder.add_node(name, lambda state: {"index": state["index"] + 1, "outcome": SCRIPT[state["index"]]})
        ways = {code: END if target in STOPS else target for code, target in cells.items()}
        builder.add_conditional_edges(name, lambda state: state["outcome"]["code"], ways)
    builder.set_entry_point("INIT")
    saver = SqliteSaver(sqlite3.connect(path, check_same_thread=False)) if path else saver
    graph, threads = builder.compile(checkpointer=saver), itertools.count()

    def once():
        config = {"configurable": {"thread_id": str(next(threads))}} if saver else None
        assert graph.invoke({"index": 0}, config)["index"] == STEPS

    return once


def with_statemachine():
    from statemachine import State, StateMachine

    class Workflow(StateMachine):
        init, work, test, done = State(initial=True), State(), State(), State()
        completed, failed, halted = State(final=True), State(final=True), State(final=True)

        success = init.to(work) | work.to(test) | test.to(done) | done.to(completed)
        failure = init.to(failed) | work.to(failed) | test.to(work) | done.to(work)
        partial = init.to(init) | work.to(work) | test.to(test) | done.to(done)
        timeout = init.to(init) | work.to(work) | test.to(test) | done.to(done)
        missing = init.to(halted) | work.to(work) | test.to(test) | done.to(work)

    events = [(outcome["code"].lower(), outcome) for outcome in SCRIPT]

    def once():
        machine = Workflow()
        for event, outcome in events:
            machine.send(event, outcome=outcome)
        assert machine.completed.is_active

    return once


def with_raw_sqlite(path):
    connection = sqlite3.connect(path)
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("CREATE TABLE trail (outcome TEXT)")
    rows = [(json.dumps(outcome),) for outcome in SCRIPT]

    def once():
        for row in rows:
            connection.execute("INSERT INTO trail VALUES (?)", row)
            connection.commit()

    return once
