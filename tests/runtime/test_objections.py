"""What a person has objected to stays in the prompt for the rest of the task."""

import pytest

from phasegate import Run, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import failure, success

OBJECTIONS = ["Never mention the price.", "Make it shorter."]


@pytest.mark.parametrize("check", [{"manual": True}, {"parallel": {"owner": {"manual": True}}}])
def test_each_objection_is_told_until_the_task_ends(store, check):
    states = {
        "NEXT": {"controller": {"task": "DRAFT", "finished": "COMPLETED"}},
        "DRAFT": {"on": {"SUCCESS": "CHECK", "FAILURE": "FAILED"}},
        "CHECK": check | {"on": {"SUCCESS": "NEXT", "FAILURE": "DRAFT"}},
    }
    run = Run.start(load_machine({"initial": "NEXT", "states": states}), tasks=["One", "Two"], store=store)
    for objection in OBJECTIONS:
        run.report(success())
        run.report(failure(blocking_issues=[objection]), by="owner")
    run = Run.open(store, run.id)
    assert [objection in run.step.prompt for objection in OBJECTIONS] == [True, True]
    run.report(success())
    run.report(success(), by="owner")
    assert [objection in run.step.prompt for objection in OBJECTIONS] == [False, False]
    assert replay(store, run.id).finding is None
