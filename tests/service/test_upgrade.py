"""`run.upgrade`."""

import pytest

from phasegate import InvalidArgument, Run, Success, drive, load_machine
from phasegate.runtime.replay import replay

DONE = Success("Done.", ["It"], [], [])


def chain(*names, gates=(), name="m"):
    states = {
        state: {"on": {"SUCCESS": target, "FAILURE": "FAILED"}} | ({"manual": True} if state == "ASK" else {})
        for state, target in zip(names, [*names[1:], "COMPLETED"], strict=True)
    }
    return load_machine({"name": name, "states": states, "gates": list(gates)})


@pytest.fixture
def waiting(store):
    return drive(Run.start(chain("A", "ASK", gates=["ASK"]), store=store), lambda step: DONE)


def test_a_waiting_run_goes_on_under_the_new_definition_and_replays(store, waiting):
    step_id, new = waiting.step.id, chain("A", "ASK", "SEND", gates=["ASK"])
    waiting.upgrade(new)
    run = Run.open(store, waiting.id)
    assert (run.machine, run.report(DONE, step_id=step_id, by="editor").target) == (new, "SEND")
    assert drive(run, lambda step: DONE).state == "COMPLETED"
    assert replay(store, run.id).finding is None


@pytest.mark.parametrize(
    ("new", "why"),
    [
        (chain("A", "B"), "no working state ASK"),
        (chain("A", "SCAN", "ASK", gates=["SCAN"]), "would skip SCAN"),
        (chain("A", "ASK", name="other"), "named m"),
    ],
)
def test_a_machine_that_does_not_fit_changes_nothing(store, waiting, new, why):
    before = waiting.trail
    with pytest.raises(InvalidArgument, match=why):
        waiting.upgrade(new)
    assert Run.open(store, waiting.id).trail == before


def test_a_resume_is_no_way_around_those_checks(waiting):
    with pytest.raises(InvalidArgument, match="has not stopped"):
        waiting.resume("Go on.", machine=chain("A", "SCAN", "ASK", gates=["SCAN"]))
