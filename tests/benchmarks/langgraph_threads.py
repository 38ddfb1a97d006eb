"""What ten times the tasks, or the items of an `each`, cost a LangGraph thread in its checkpointer."""

import time

from engine import show
from fan_out import MACHINE as PAGES
from langgraph.checkpoint.sqlite import SqliteSaver

from phasegate import load_machine
from phasegate.adapters.langgraph import build_graph, read_trail

from workflow import SAMPLES

THREAD = {"configurable": {"thread_id": "1"}}
BYTES = """SELECT (SELECT sum(length(checkpoint) + length(metadata)) FROM checkpoints)
                + (SELECT sum(length(value)) FROM writes)"""


def with_tasks(count):
    handlers = dict.fromkeys(["INIT", "WORK", "TEST", "DONE"], lambda step: SAMPLES["SUCCESS"])
    tasks = [f"Add column {n} to the CSV export, and test it with an empty table." for n in range(count)]
    return build_graph(load_machine("standard"), handlers, compact=True), {"tasks": tasks}


def with_items(count):
    handlers = {
        "PLAN": lambda step: SAMPLES["SUCCESS"] | {"data": {"pages": [f"page-{n}.html" for n in range(count)]}},
        "EXTRACT": lambda step: SAMPLES["SUCCESS"] | {"data": {"page": step.item}},
    }
    return build_graph(PAGES, handlers, compact=True), {"goal": "Extract the pages"}


def measure(builder, given):
    """The thread's bytes, and the seconds that it takes to read its trail."""
    with SqliteSaver.from_conn_string(":memory:") as saver:
        graph = builder.compile(saver)
        assert graph.invoke(given, THREAD)["state"] == "COMPLETED"
        began = time.perf_counter()
        assert read_trail(graph.get_state_history(THREAD))
        return saver.conn.execute(BYTES).fetchone()[0], time.perf_counter() - began


def main(sizes=(3, 10, 30)):
    print("The bytes of a compact LangGraph thread in `SqliteSaver`, at ten times the size")
    for name, build in (("tasks", with_tasks), ("items", with_items)):
        for count in sizes:
            (small, _), (large, seconds) = measure(*build(count)), measure(*build(count * 10))
            detail = f"{large / count / 10_000:.0f} kB each; the trail is read in {seconds:.1f} s"
            show(f"{count * 10} {name}, against {count}", f"{large / small:.1f} x", detail)


if __name__ == "__main__":
    main()
