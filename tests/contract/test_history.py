"""Which entries of a trail make up `step.history`."""

import pickle
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from engine.events import Events, scan

from phasegate import Run, StoreError
from phasegate.contract.events import Result, Resume, Usage
from phasegate.contract.history import PastStep, past_steps
from phasegate.testing import partial, success

from support import standard

MACHINE = standard(DONE={"manual": True}, limits={"cost": 5})


@pytest.mark.parametrize(
    ("events", "later"),
    [
        ([Result(partial(), Usage(5)), Resume("More.")], ["DONE"]),
        ([Result(success(), scan=scan("b", unapproved=("x",)))], []),
    ],
)
def test_a_spent_budget_and_an_approval_of_other_files_begin_no_new_history(events, later):
    run = Events(MACHINE, success(), success(), success(), *events)
    assert [step.state for step in past_steps(run.trail)] == ["WORK", "TEST", *later]


def test_a_past_step_is_plain_data_and_gives_its_data_to_a_typed_state():
    step = PastStep(2, "WORK", success(data={"n": 1}))
    assert step.to_dict() == {"number": 2, "state": "WORK", "outcome": step.outcome.to_dict()}
    assert step.data(SimpleNamespace(data_in=dict)) == {"WORK": step.outcome}


def test_a_step_whose_history_is_not_at_hand_can_still_be_copied(monkeypatch):
    monkeypatch.setattr("phasegate.runtime.live.read_history", Mock(side_effect=StoreError("It is gone.")))
    copied = pickle.loads(pickle.dumps(Run.start(MACHINE).step))
    with pytest.raises(StoreError, match="did not have its history at hand"):
        _ = copied.history
