"""A handler takes the place of a person, or of a gate's command, only when the caller says so."""

import asyncio

import pytest

from phasegate import InvalidArgument, Run, adrive, drive, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import ScriptedAgent, success

ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
drivers = pytest.mark.parametrize("driver", [drive, lambda *given, **keys: asyncio.run(adrive(*given, **keys))])


def model(step):
    return success()


def review(test):
    return load_machine({"extends": "review", "states": {"TEST": {"run": test}}})


@drivers
def test_a_handler_for_every_state_is_refused_before_any_step(driver, here):
    run = Run.start(review("false"), goal="Fix it")
    with pytest.raises(InvalidArgument, match="gate's command in TEST and of the person in APPROVE") as refusal:
        driver(run, dict.fromkeys(run.machine.states, model))
    assert "replace=['TEST', 'APPROVE']" in refusal.value.recovery
    assert len(run.trail) == 1


@drivers
@pytest.mark.parametrize(("test", "state"), [("false", "ESCALATED"), ("true", "APPROVE")])
def test_one_function_leaves_commands_and_people_their_states(driver, here, test, state):
    run = driver(Run.start(review(test), goal="Fix it"), model)
    assert run.state == state
    assert not any(entry.replaced for entry in run.trail)


@drivers
@pytest.mark.parametrize("one_function", [True, False])
def test_the_trail_shows_each_step_that_was_replaced(driver, store, one_function):
    run = Run.start(review("false"), goal="Fix it", store=store)
    driver(run, model if one_function else dict.fromkeys(run.machine.states, model), replace=["TEST", "APPROVE"])
    assert run.state == "COMPLETED"
    assert [entry.source for entry in Run.open(store, run.id).trail if entry.replaced] == ["TEST", "APPROVE"]
    assert replay(store, run.id).finding is None


@pytest.mark.parametrize("path", ["CHECK.tests", "CHECK.owner", "CHECK.nested.LINT"])
def test_a_part_of_a_gate_is_guarded_like_the_gate(here, path):
    nested = {"machine": {"states": {"LINT": {"run": "false", "on": ON}}}}
    branches = {"tests": {"run": "false"}, "owner": {"manual": True}, "nested": nested}
    machine = load_machine({"gates": ["CHECK"], "states": {"CHECK": {"parallel": branches, "on": ON}}})
    with pytest.raises(InvalidArgument, match=f"in {path}"):
        drive(Run.start(machine), {path: model})


def test_a_scripted_agent_needs_no_leave(here):
    run = Run.start(review("false"), goal="Fix it")
    assert drive(run, dict.fromkeys(run.machine.states, ScriptedAgent(["SUCCESS"] * 5))).state == "COMPLETED"


@pytest.mark.parametrize(("replace", "message"), [(["APROVE"], "no working state"), (["TEST"], "has no handler")])
def test_leave_for_a_state_that_nothing_replaces_is_refused(here, replace, message):
    with pytest.raises(InvalidArgument, match=message):
        drive(Run.start(review("true")), {"WORK": model}, replace=replace)
