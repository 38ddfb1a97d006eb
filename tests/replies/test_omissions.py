"""What a state asks of its reports: the list that an `each` takes, and a choice of target."""

import json

import jsonschema
import pytest

from phasegate import Run, drive, load_machine, read_outcome
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.testing import ScriptedAgent, failure, simulate, success

from support import sample

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def planned(**plan):
    states = {
        "PLAN": {"on": {"SUCCESS": "WAIT", "FAILURE": "FAILED"}, **plan},
        "WAIT": {"manual": True, "on": {"SUCCESS": "BUILD", "FAILURE": "FAILED"}},
        "BUILD": {"each": "PLAN.stories", "on": ENDS},
    }
    return load_machine({"limits": {"items": 2}, "retry": {"waits": []}, "states": states})


def choosing(**keys):
    states = {
        "A": {"on": {"SUCCESS": "B", "FAILURE": ["A", "FAILED"]}, **keys},
        "B": {"on": ENDS},
    }
    return {"states": states}


@pytest.mark.parametrize("form", [success, lambda **fields: json.dumps(sample("SUCCESS", **fields))])
@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({}, "needs `data`, an object whose `stories` is a list"),
        ({"stories": "a, b"}, "needs `data`, an object whose `stories` is a list"),
        ({"stories": ["a", "b", "c"]}, "`data.stories` lists 3 items, and the limit is 2."),
    ],
)
def test_a_success_without_its_list_is_rejected(form, data, said):
    with pytest.raises(InvalidOutcome, match=said):
        read_outcome(form(data=data), step=Run.start(planned()).step)


@pytest.mark.parametrize("stories", [[], ["a", {"title": "b"}]])
def test_a_list_within_the_limit_is_taken(stories):
    assert simulate(planned(), [success(data={"stories": stories})]).state == "WAIT"


def test_only_a_success_needs_the_list():
    assert simulate(planned(), [failure()]).state == "FAILED"


def test_the_prompt_and_the_schema_ask_for_the_list():
    step = Run.start(planned()).step
    assert "whose `stories` is a list of at most 2 items. It may be empty." in step.prompt
    validator, reply = jsonschema.Draft202012Validator(step.schema), success().to_dict() | {"errors": []}
    assert not validator.is_valid({"result": reply})
    assert validator.is_valid({"result": reply | {"data": {"stories": ["a"]}}})


def test_a_command_that_only_exits_0_has_given_no_list(here):
    run = Run.start(planned(run="true"))
    drive(run, {"BUILD": lambda step: success()})
    assert run.state == "HALTED"
    assert ["$PHASEGATE_OUTCOME" in str(entry.fault) for entry in run.trail if entry.fault] == [True]


def test_a_nested_machine_owes_the_list_in_the_state_that_completes_it():
    inner = {"states": {"THINK": {"on": {"SUCCESS": "WRITE", "FAILURE": "FAILED"}}, "WRITE": {"on": ENDS}}}
    paths = planned(machine=inner).paths()
    assert (paths["PLAN.THINK"].lists, paths["PLAN.WRITE"].lists) == ({}, {"stories": 2})


@pytest.mark.parametrize("source", [choosing(require_return_to=True), choosing() | {"require_return_to": True}])
def test_a_choice_can_be_required(source):
    step = Run.start(load_machine(source)).step
    with pytest.raises(InvalidOutcome, match="A FAILURE here needs `return_to`: A or FAILED"):
        read_outcome(failure(), step=step)
    assert "`return_to` is required, and says where the work goes back to: A or FAILED." in step.prompt
    assert step.schema["properties"]["result"]["anyOf"][1]["properties"]["return_to"]["enum"] == ["A", "FAILED"]
    assert simulate(source, [failure(return_to="FAILED")]).state == "FAILED"
    assert simulate(source, [success()]).state == "B"


def test_an_exit_status_makes_no_choice_and_takes_the_first_target(here):
    run = Run.start(load_machine(choosing(require_return_to=True, run="false")))
    drive(run, {"B": lambda step: success()})
    assert run.error.error_code == "failure-limit"


def test_a_bare_code_in_a_script_has_what_its_step_asks_for():
    assert simulate(planned(), ["SUCCESS"]).state == "WAIT"
    run = Run.start(load_machine(choosing(require_return_to=True)))
    drive(run, dict.fromkeys("AB", ScriptedAgent(["FAILURE", "SUCCESS", "SUCCESS"])))
    assert [entry.target for entry in run.trail if entry.rule] == ["A", "B", "COMPLETED"]
