"""Where a run goes when the files are no longer those that a person approved. Trees are only names here."""

import pytest
from attrs import evolve
from engine.events import P2, P3, Events, scan

from phasegate.contract.events import Result, Scanned, Usage
from phasegate.contract.faults import rejection
from phasegate.engine.entries import decision_of
from phasegate.engine.files import Seal
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Attempts
from phasegate.engine.rules import rules_of
from phasegate.testing import partial, success

from support import standard

LOOKS, ASKS = {"read_only": True}, {"manual": True}
CLAIM = success(errors=[P3])
EDITED = scan("c", unapproved=("x", "y"))


def waiting(machine):
    return Events(machine, Scanned(scan("a", afresh=True)), success(), *[Result(success(), scan=scan("b"))] * 2)


def test_an_approval_of_other_files_is_recorded_as_a_claim_and_goes_back_to_the_first_gate():
    run = waiting(standard(TEST=LOOKS, DONE=ASKS))(evolve(rejection(["No code."]), errors=(P2,)))
    counters = run.at.counters
    run(Result(CLAIM, Usage(1), by="Owner", objections=("No.",), objectors=("verify",), scan=EDITED))
    move = {"kind": "transition", "source": "DONE", "target": "TEST", "rule": "files-changed", "author": "engine"}
    reason = "Files changed while DONE waited for approval: x, y. "
    reason += "The run goes back to TEST, with the files as they are now."
    attempt = {"step": 4, "attempt": 2, "task": 1, "by": "Owner", "usage": {"cost": 1}, "tree": "c"}
    found = {"objections": ["No."], "objectors": ["verify"], "findings": {"unapproved": ["x", "y"]}}
    assert run.written == [move | attempt | found | {"reason": reason}]
    assert (run.entries[0].claim, run.at.step, run.at.attempts, run.at.counters) == (CLAIM, 5, Attempts(), counters)
    assert [(entry.error_code, *entry.origins) for entry in run.at.ledger] == [("error-2", "DONE"), ("error-3", "DONE")]
    assert (decision_of(run.entries).overruled, Tally().after(run.trail).overruled) == (True, 0)


@pytest.mark.parametrize(("keys", "seal"), [({}, None), (LOOKS, Seal("DONE", "c"))])
def test_with_no_gate_before_it_the_person_is_asked_again(keys, seal):
    run = waiting(standard(gates=[], DONE=ASKS | keys))(Result(CLAIM, scan=EDITED))
    assert (run.moved, run.files.seal) == (("files-changed", "DONE"), seal)
    assert run.entries[0].reason.endswith("x, y. It waits again, with the files as they are now.")


def test_a_gate_that_this_task_has_not_passed_is_gone_back_to_only_if_it_holds_the_seal():
    machine = standard(gates=[], TEST=LOOKS | {"on": {"SUCCESS": "CONTROLLER", "PARTIAL": "DONE"}}, DONE=ASKS | LOOKS)
    run = Events(machine, success(), success(), partial(), Result(CLAIM, scan=EDITED))
    assert run.moved == ("files-changed", "TEST")


def test_a_branch_leaves_it_to_its_parent():
    branch = standard(DONE={"parallel": {"a": ASKS}}).delegations["DONE"].machines["a"]
    run = Events(branch, Result(CLAIM, scan=EDITED))
    assert (run.at.state, decision_of(run.entries).overruled) == ("COMPLETED", True)
    assert run.entries[0].reason == (
        "Files changed while a waited for approval: x, y. "
        "Once the other branches have ended, they are checked and shown again."
    )


def test_only_an_approval_is_out_of_date_and_only_if_files_have_changed():
    assert waiting(standard(DONE=ASKS))(Result(CLAIM, scan=EDITED)).moved == ("files-changed", "TEST")
    assert waiting(standard(DONE=ASKS))(Result(CLAIM, scan=scan("b"))).moved == ("table", "COMPLETED")
    assert waiting(standard())(Result(CLAIM, scan=EDITED)).moved == ("table", "COMPLETED")


def test_a_machine_that_no_one_watches_shows_no_rule_for_changed_files():
    machine = standard(DONE=ASKS)
    shown = [{rule.name for rule in rules} for rules in (rules_of(machine), rules_of(machine, watched=True))]
    assert shown[1] - shown[0] == {"files-changed"}
