"""Which entries of a trail make up `step.history`."""

import pytest
from engine.events import Events, scan

from phasegate.contract.events import Result, Resume, Usage
from phasegate.contract.history import past_steps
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
