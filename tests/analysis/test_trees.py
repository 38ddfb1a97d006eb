"""What `check` says of a machine whose states are done by children."""

import json
import sys

import pytest

from phasegate import MachineError, load_machine
from phasegate.analysis.loops import loops_of
from phasegate.analysis.tree import clashing
from phasegate.analysis.worst_case import WorstCase, worst_case

from support import ROOT, cli

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
SMALL = {"limits": {"steps": 2, "items": 7, "planned_tasks": 3}, "retry": {"waits": [0, 0]}}
"""Two steps of three attempts: six calls."""
WORKER = SMALL | {"states": {"WORK": {"on": ENDS}}}


def parent(**keys):
    """A join that a check overrules is made again, so the state has two visits."""
    return load_machine(SMALL | {"states": {"ALL": {"on": ENDS, **keys}}})


@pytest.mark.parametrize(
    ("keys", "visit"),
    [
        ({"machine": WORKER}, 6),
        ({"parallel": {"a": {}, "b": {"machine": WORKER}, "c": {"run": "true"}, "d": {"manual": True}}}, 12),
        ({"parallel": {"a": {"agent": "first", "fallback": "second"}}}, 12),
        ({"each": "inputs.pages"}, 7 * 6),
        ({"each": "inputs.pages", "machine": SMALL | {"states": {"ALL": {"each": "inputs.x", "on": ENDS}}}}, 7 * 84),
        ({"machine": SMALL | {"extends": "standard"}}, 6 + 3 * 6),
    ],
)
def test_the_worst_case_multiplies_through_the_children(keys, visit):
    assert worst_case(parent(**keys)) == WorstCase(2 * visit, exact=False)


def test_children_that_are_all_commands_cost_exactly_nothing():
    assert worst_case(parent(each="inputs.pages", run="true")) == WorstCase(0, exact=True)


def test_a_stale_gate_can_send_work_back_to_children_that_no_cell_leads_back_to():
    ask = {"manual": True, "read_only": True, "on": ENDS | {"PARTIAL": "FAILED", "TIMEOUT": "FAILED"}}
    look = {"machine": WORKER, "read_only": True, "on": {"SUCCESS": "ASK", "FAILURE": "ESCALATED"}}
    assert worst_case(load_machine({"states": {"LOOK": look, "ASK": ask}})).calls == 3 * 6


def test_a_join_has_no_loop_of_a_code_that_it_never_gives():
    assert [loop.code for loop in loops_of(parent(machine=WORKER))] == ["overruled SUCCESS"]


def test_a_way_around_a_nested_machines_gate_does_not_load():
    with pytest.raises(MachineError, match="a way around the gate TEST"):
        parent(machine={"extends": "task", "states": {"WORK": {"on": {"SUCCESS": ["TEST", "DONE"]}}}})


@pytest.mark.parametrize(
    ("keys", "paths"),
    [
        ({"parallel": {"a": {}, "b": {"run": "make"}}}, ["ALL"]),
        ({"each": "inputs.pages"}, ["ALL"]),
        ({"machine": {"states": {"INNER": {"each": "inputs.pages", "on": ENDS}}}}, ["ALL.INNER"]),
        ({"parallel": {"a": {}, "b": {"manual": True}}}, []),
        ({"each": "inputs.pages", "jobs": 1}, []),
        ({"each": "inputs.pages", "read_only": True}, []),
        ({"parallel": {"a": {}, "b": {"read_only": True}}}, []),
        ({"machine": WORKER}, []),
    ],
)
def test_children_clash_only_if_several_at_once_may_change_files(keys, paths):
    assert list(clashing(parent(**keys))) == paths


def test_check_shows_each_descendants_gates_and_loops_under_its_path():
    file = ROOT / "docs" / "examples" / "epics" / "phasegate.yaml"
    text = " ".join(cli("check", file).stdout.split())
    assert "EPICS.STORIES.TEST each child run must pass it; `python check_pages.py` decides" in text
    assert "in EPICS.STORIES: TEST -FAILURE-> WORK -SUCCESS-> TEST failure-limit: 3 in a row" in text
    assert "each visit to EPICS.STORIES 200, from 5 items of 40" in text
    data = json.loads(cli("check", file, "--json").stdout)
    assert (data["gates"], data["warnings"]) == (["EPICS.STORIES.TEST"], [])


def calls_to_load_and_check(gates):
    names = [f"S{number}" for number in range(gates)]
    onward = zip(["WORK", *names], [*names, "COMPLETED"], strict=True)
    data = {"gates": names, "states": {name: {"on": {"SUCCESS": to, "FAILURE": "WORK"}} for name, to in onward}}
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        machine = load_machine(data)
        loops_of(machine), worst_case(machine)
    finally:
        sys.setprofile(None)
    return len(calls)


def test_ten_times_the_gates_cost_at_most_fifteen_times_the_work():
    calls_to_load_and_check(2)  # The first load imports the loader.
    assert calls_to_load_and_check(300) <= 15 * calls_to_load_and_check(30)
