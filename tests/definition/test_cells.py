"""Cells that say when to pick each target, and the keys that only pass through to a machine."""

import json

import pytest
from definition.small import ON, faults, one

from phasegate import load_machine
from phasegate.definition.machine import Backlog

from support import standard

WORDED = {"TEST": " If a test\n is missing. ", "CONTROLLER": None}


def test_a_cell_may_say_when_to_pick_each_target():
    state = standard(DONE={"on": {"SUCCESS": WORDED}}).states["DONE"]
    assert state.on["SUCCESS"] == ("TEST", "CONTROLLER")
    assert [state.words_for("SUCCESS", name) for name in (*WORDED, "WORK")] == ["If a test is missing.", "", ""]


def test_a_backlog_keeps_the_words_for_the_way_that_now_leads_to_land():
    cell = {"TEST": "Untested.", "CONTROLLER": "Fine."}
    state = standard(backlog={"verify": "true"}, DONE={"on": {"SUCCESS": cell}}).states["DONE"]
    assert state.when == {"SUCCESS": {"TEST": "Untested.", "LAND": "Fine."}}


@pytest.mark.parametrize(
    ("cell", "fault"),
    [({"COMPLETED": ["x"]}, "SUCCESS.COMPLETED: expected text"), (["COMPLETED", " "], "SUCCESS: expected a name")],
)
def test_a_fault_in_a_cell_is_placed(cell, fault):
    assert faults(one(on=ON | {"SUCCESS": cell}))[0].startswith(f"states.A.on.{fault}")


@pytest.mark.parametrize("others", [{}, {"FAILURE": "FAILED", "PARTIAL": "A", "TIMEOUT": "A", "MISSING": "A"}])
def test_a_cell_is_replaced_whole_and_a_state_that_is_named_like_a_code_is_not(here, others):
    base = {"A": {"on": ON | {"SUCCESS": {"A": "Again.", "SUCCESS": "On."}}}, "SUCCESS": {"run": "x", "on": ON}}
    (here / "base.yaml").write_text(json.dumps({"states": base}))
    cells = load_machine({"extends": "base.yaml", "states": {"A": {"on": others | {"SUCCESS": {"SUCCESS": "On."}}}}})
    named = load_machine({"extends": "base.yaml", "states": {"SUCCESS": {"timeout": 5}}})
    assert (cells.states["A"].on["SUCCESS"], named.states["SUCCESS"].command) == (("SUCCESS",), "x")


JOIN = {"parallel": {"a": {}}, "on": ON | {"SUCCESS": ["COMPLETED", "A"]}}


def test_a_join_has_several_targets_only_if_it_need_not_pick():
    (fault,) = faults(one(**JOIN))
    assert fault.startswith("states.A.on.SUCCESS: children do this state, and their join cannot pick")
    lenient = {"require_return_to": False}
    for machine in (one(**JOIN, **lenient), one(**JOIN) | lenient, one(**JOIN, guarded="SUCCESS")):
        assert load_machine(machine).states["A"].must_choose == ()


def test_what_a_machine_says_of_its_notices_tests_and_secrets():
    machine = load_machine(one(parallel={"a": {}}) | {"notify": ["tell"], "tests": "spec/", "not_secrets": "PORT_KEY"})
    assert (machine.notify, machine.tests, machine.not_secrets) == (("tell",), ("spec/",), ("PORT_KEY",))
    assert machine.delegations["A"].machines["a"].not_secrets == ("PORT_KEY",)
    assert faults(one() | {"secrets": ["A", "B"], "not_secrets": ["B", "C"]}) == [
        "not_secrets: 'B' is under `secrets` too. Keep it in one list."
    ]


@pytest.mark.parametrize(("key", "value"), [("hidden_tests", "hidden"), ("must_prove", True)])
def test_hidden_tests_and_proof_go_with_keep_tests(key, value):
    assert faults(one(run="x", **{key: value}))[0].startswith(f"states.A.{key}: goes with `keep_tests`")
    assert getattr(load_machine(one(run="x", keep_tests=True, **{key: value})).states["A"], key) == value


def test_a_duration_may_have_days():
    assert load_machine(one(timeout="2d1s")).states["A"].timeout == 172_801


def test_a_branch_has_no_guarded_cell_and_an_item_leaves_that_key_to_its_parent():
    assert "a branch takes no `guarded`" in faults(one(parallel={"a": {"guarded": "SUCCESS"}}))[0]
    machine = load_machine(one(each="inputs.x", guarded="SUCCESS"))
    assert (machine.states["A"].guarded, machine.paths()["A"].guarded) == (("SUCCESS",), ())


def test_what_a_backlog_and_a_state_have_when_the_file_says_no_more():
    assert Backlog(["a"]) == Backlog(["a"], None, (), 1, False, False, None, False)
    assert standard(backlog={"verify": "a", "teardown": ["b"]}).backlog.teardown == ("b",)
    state = load_machine(one()).states["A"]
    assert (state.hidden_tests, state.must_prove, state.when, state.guarded) == (None, False, {}, ())


def test_a_need_may_be_0_and_a_shell_plain():
    machine = load_machine(one(each="inputs.x", need=0) | {"shell": "plain"})
    assert (machine.delegations["A"].need, machine.strict_shell) == (0, False)
    assert load_machine(one(each="inputs.x", need=10**9)).delegations["A"].need == 10**9
    for need in ("0", 1.5, 10**9 + 1):
        assert "expected a whole number from 0" in faults(one(each="inputs.x", need=need))[0]
