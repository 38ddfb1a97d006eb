"""A bug in a handler or a check can be found: it is logged and placed, and a test can have it raised."""

import asyncio
import dataclasses
import json
import re

import pytest
from adapters.stand_ins import USE_TOOL, OpenAI, Pydantic

from phasegate import InvalidArgument, Run, TransientError, adrive, drive, load_machine
from phasegate.testing import ScriptedAgent, success

from support import single


def bug(*_):
    return json.loads("not JSON")


async def async_bug(*_):
    return bug()


PLACE = f"(at {__file__}:{bug.__code__.co_firstlineno + 1})"
either = pytest.mark.parametrize("function", [bug, async_bug])


def start(**options):
    return Run.start(load_machine(single()), **options)


def on_a_loop(*arguments, **options):
    return asyncio.run(adrive(*arguments, **options))


@either
def test_a_handlers_exception_is_logged_and_its_fault_names_the_users_line(function, caplog):
    run = drive(start(), {"WORK": function})
    assert run.trail[2].fault.message.endswith(PLACE)
    assert PLACE in run.error.message
    assert (caplog.records[0].name, caplog.records[0].levelname) == ("phasegate", "ERROR")
    assert 'json.loads("not JSON")' in caplog.text


@either
def test_so_is_a_checks(function, caplog):
    run = start(checks={"WORK": function})
    run.report(success())
    assert run.trail[-1].objections[0].endswith(PLACE)
    assert 'json.loads("not JSON")' in caplog.text


@pytest.mark.parametrize("framework", [Pydantic, OpenAI])
def test_so_is_that_of_an_agents_tool(framework, caplog):
    run = drive(start(), {"WORK": framework.as_handler(framework([USE_TOOL] * 4, bug).agent)})
    assert 'json.loads("not JSON")' in caplog.text
    assert PLACE in run.trail[2].fault.message


@either
@pytest.mark.parametrize("driver", [drive, on_a_loop])
@pytest.mark.parametrize("in_a_check", [False, True])
def test_raise_errors_lets_it_through_and_the_run_can_go_on(function, driver, in_a_check):
    run = start(checks={"WORK": function} if in_a_check else None)
    with pytest.raises(json.JSONDecodeError):
        driver(run, {"WORK": (lambda step: success()) if in_a_check else function}, raise_errors=True)
    assert (run.state, run.metrics.retries) == ("WORK", 0)
    assert driver(run, {"WORK": lambda step: success()}).state == ("ESCALATED" if in_a_check else "COMPLETED")


def test_raise_errors_reaches_into_children_and_agents():
    machine = load_machine(single(parallel={"a": {}, "b": {}}))
    handlers = {"WORK.a": lambda step: success(), "WORK.b": Pydantic.as_handler(Pydantic([USE_TOOL], bug).agent)}
    with pytest.raises(json.JSONDecodeError):
        drive(Run.start(machine), handlers, raise_errors=True)


def test_an_error_that_is_raised_on_purpose_is_no_bug(caplog):
    run = drive(start(), {"WORK": ScriptedAgent([TransientError("Busy."), "SUCCESS"])}, raise_errors=True)
    assert (run.state, run.trail[2].fault.message, caplog.records) == ("COMPLETED", "Busy.", [])


@dataclasses.dataclass
class Draft:
    title: str


@pytest.mark.parametrize(("value", "named"), [(None, "None"), (3, "int"), (Draft("Tides"), "Draft")])
def test_a_handler_that_returns_another_type_gets_one_permanent_fault(value, named):
    calls = []

    def write(step):
        calls.append(step)
        return value

    run = drive(start(), {"WORK": write})
    assert (len(calls), run.state, run.error.error_code) == (1, "HALTED", "permanent-fault")
    assert re.search(rf"The handler write returned [^,]*{named}, which is not a reply", run.error.message)
    with pytest.raises(InvalidArgument, match="is not a reply"):
        drive(start(), {"WORK": write}, raise_errors=True)
