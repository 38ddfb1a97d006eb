"""`step.history` is the same on every host, and costs nothing until it is read."""

import json
import pickle

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from phasegate import InvalidArgument, Run, Store, StoreError, drive, load_machine
from phasegate.adapters.langgraph import build_graph
from phasegate.testing import failure, success

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
ROUNDS = {
    "NEXT": {"controller": {"task": "WRITE", "finished": "COMPLETED"}},
    "WRITE": {"on": ENDS | {"SUCCESS": "CHECK"}},
    "CHECK": {"on": {"SUCCESS": "NEXT", "FAILURE": "WRITE"}},
}
MACHINE = load_machine({"states": ROUNDS})
ONE_TASK = [("WRITE", "SUCCESS"), ("CHECK", "FAILURE"), ("WRITE", "SUCCESS")]
TWO_TASKS = [ONE_TASK[:count] for count in range(4)] * 2


def handler(seen):
    def do(step):
        seen.append([(past.state, past.outcome.code) for past in step.history])
        return failure() if len(step.history) == 1 else success(data={"round": len(step.history)})

    return do


@pytest.mark.parametrize("host", ["memory", "store", "snapshot", "langgraph", "compact"])
def test_a_step_has_the_earlier_outcomes_of_its_own_task(host, tmp_path):
    do = handler(seen := [])
    if host in ("langgraph", "compact"):
        graph = build_graph(MACHINE, do, compact=host == "compact", history=host == "langgraph").compile(
            InMemorySaver()
        )
        graph.invoke({"tasks": ["a", "b"]}, {"configurable": {"thread_id": "t"}})
    else:
        with Store(tmp_path / "runs.db") as store:
            run = Run.start(MACHINE, tasks=["a", "b"], store=store if host == "store" else None)
            while run.step:
                run.report(do(run.step))
                if host == "store":
                    run = Run.open(store, run.id)
                elif host == "snapshot":
                    run = Run.restore(MACHINE, json.loads(json.dumps(run.snapshot(), sort_keys=True)))
    assert seen == TWO_TASKS


def test_a_step_keeps_its_history_once_the_run_has_gone_on_and_when_it_is_pickled():
    steps, do = [], handler([])
    drive(Run.start(MACHINE, tasks=["a", "b"]), lambda step: steps.append(step) or do(step))
    first, failed, second = pickle.loads(pickle.dumps(steps[3])).history
    assert (first.data(dict), second.data(dict), second.number) == ({"round": 0}, {"round": 2}, 3)
    with pytest.raises(InvalidArgument, match="ended in FAILURE"):
        failed.data(dict)


def test_a_long_history_is_whole_and_is_not_read_unless_it_is_asked_for(monkeypatch):
    states = {"WORK": {"on": ENDS | {"SUCCESS": ["WORK", "COMPLETED"]}}}
    run = Run.start(load_machine({"limits": {"steps": 500}, "states": states}))
    with monkeypatch.context() as patch:
        patch.delattr("phasegate.runtime.live.read_history")
        for _ in range(200):
            run.report(success(return_to="WORK"), step_id=run.step.id)
    assert [past.number for past in run.step.history] == list(range(1, 201))


def test_a_snapshot_without_the_history_says_so_and_gives_no_part_of_it():
    run = Run.start(MACHINE, tasks=["a"])
    run.report(success())
    older = {key: value for key, value in run.snapshot().items() if key != "history"}
    with pytest.raises(StoreError, match="without the earlier outcomes"):
        _ = Run.restore(MACHINE, older).step.history
