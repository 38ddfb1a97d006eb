"""Record snapshots and LangGraph threads. Run it with a release, as recording.py says."""

import sys

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command
from releases.recording import RUNS, archive_of, fixture, options_of, pack, save

from phasegate import Run, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail

from support import sample


def snapshot(run_id, machine, folder):
    run = Run.start(machine, id=run_id, **options_of(run_id))
    drive(run)
    if run_id == "concerned":
        run.report(sample("SUCCESS"), by="Reviewer")
        drive(run)
    save(folder / "snapshot.json", run.snapshot())
    return run, []


def thread(run_id, machine, folder, compact=False):
    config = {"configurable": {"thread_id": run_id}}
    with SqliteSaver.from_conn_string(str(folder / "threads.db")) as saver:
        graph = build_graph(machine, {}, compact=compact).compile(saver)
        state = graph.invoke({"run_id": run_id, **RUNS[run_id][1]}, config)
        if run_id == "concerned":
            state = graph.invoke(Command(resume={"by": "Reviewer", "result": sample("SUCCESS")}), config)
        return Run.restore(machine, state["run"]), read_trail(graph.get_state_history(config))


def compact(run_id, machine, folder):
    return thread(run_id, machine, folder, compact=True)


def record(host, run_id):
    name = f"{host.__name__}-{run_id}"
    if archive_of(name).exists():
        return
    with fixture(name, run_id) as folder:
        run, trail = host(run_id, load_machine(folder / f"{run_id}.json"), folder)
        status = {"state": run.state, "metrics": run.metrics.to_dict()}
        save(folder / "then.json", {"status": status, "log": [entry.to_dict() for entry in trail]})
        pack(folder, name)


if __name__ == "__main__":
    is_second = sys.argv[1] == "format-2"
    for run_id in ("watched", "tree", "barred") if is_second else ("concerned", "overdue", "tree"):
        record(snapshot, run_id)
        record(thread, run_id)
        if run_id == "tree" or not is_second:
            record(compact, run_id)
