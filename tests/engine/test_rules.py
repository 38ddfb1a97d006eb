"""The rules as they are listed, which diagrams and bounds read, and the `transitions` machine that is made of them."""

import logging

from engine.events import P2, Events

from phasegate import load_machine
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Code
from phasegate.engine.entries import decision_of
from phasegate.engine.rules import compiled, rules_of
from phasegate.testing import success

from support import single, standard


def listed(machine, source):
    found = {}
    for rule in rules_of(machine):
        if rule.source == source:
            found.setdefault(rule.trigger, []).append(f"{rule.name} {rule.target}")
    return {trigger: ", ".join(rules) for trigger, rules in found.items()}


def test_a_states_rules_are_only_those_that_can_hold_in_the_order_tried():
    machine = standard(TEST={"read_only": True}, DONE={"read_only": True, "agent": "first", "fallback": "second"})
    limits = "blocking-error ESCALATED, step-limit ESCALATED"
    assert listed(machine, "DONE") == {
        "SUCCESS": f"{limits}, unreviewed HALTED, table CONTROLLER",
        "FAILURE": f"failure-limit ESCALATED, {limits}, overruled WORK, table WORK, "
        f"failure-limit ESCALATED, {limits}, stale-gate TEST, table TEST",
        "PARTIAL": f"stall-limit ESCALATED, {limits}, table DONE",
        "TIMEOUT": f"timeout-limit ESCALATED, {limits}, table DONE",
        "MISSING": f"missing HALTED, {limits}, table WORK, missing HALTED, {limits}, table TEST",
        "fault": "fallback DONE, permanent-fault HALTED, retries-exhausted HALTED, retry DONE",
        "cancel": "cancel CANCELLED",
    }
    assert listed(machine, "CONTROLLER") == {"SUCCESS": "table WORK, all-skipped FAILED, table COMPLETED"}


def test_a_success_that_an_open_p2_holds_back_follows_the_failure_cell_even_to_failed():
    assert Events(load_machine(single()), success(errors=[P2])).moved == ("overruled", "FAILED")


def test_a_fault_that_halts_the_run_is_decided_as_a_failure():
    assert decision_of(Events(standard(), Fault("Gone.", 7)).entries).code is Code.FAILURE


def test_the_librarys_machine_has_our_triggers_alone_and_no_model():
    engine = compiled(standard())
    triggers = [*Code, "fault", "child-stopped", "open-errors", "files-changed", "resume", "cancel"]
    assert ([event.name for event in engine.events.values()], engine.initial, engine.models) == (triggers, "INIT", [])


def test_the_library_logs_nothing_of_our_machine_and_all_of_another(caplog):
    with caplog.at_level(logging.INFO, "transitions.core"):
        Events(standard(), success())
        logging.getLogger("transitions.core").info("%sEntered %s", "door: ", "phasegate: ")
    assert caplog.messages == ["door: Entered phasegate: "]
