"""Send the files through the gates again, when they are no longer those that a person was asked to approve.

The approval is recorded as a claim that did not stand. It has no outcome, so it adds to no streak, and no one is
told of a failure. Only a scan's `unapproved` leads here, so a trail from before that finding replays as it was decided.
"""

from attrs import evolve

from phasegate.contract.events import Author, Result
from phasegate.contract.outcomes import Success
from phasegate.contract.scans import FILES_CHANGED
from phasegate.contract.trail import Kind
from phasegate.definition.approvals import gates_before, is_approval
from phasegate.engine.model import Model
from phasegate.engine.position import NO_ATTEMPTS
from phasegate.engine.rules import fire
from phasegate.text.phrases import one_line


def is_out_of_date(model: Model, result: Result) -> bool:
    return bool(_unapproved(result)) and is_approval(model.machine, model.machine.states[model.state], watched=True)


def check_again(model: Model, result: Result, claim: Success) -> None:
    """Go back to the first gate that this task has passed on its way here. With none, only ask again."""
    position, source, seal = model.position, model.state, model.position.files.seal
    row = gates_before(model.machine, source)
    passed = (name for name in position.handoff.outcomes if name in row and name != source)
    model.cell = next(passed, seal.state if seal else source)
    if seal and seal.state == source:
        position.files = evolve(position.files, seal=None)  # Entering a state makes the next one.
    fire(model, FILES_CHANGED)
    onward = "It waits again, with" if model.state == source else f"The run goes back to {model.state}, with"
    reason = f"{_changed(source, result)} {onward} the files as they are now."
    facts = {**model.attempt, **result.facts, "objections": result.objections, "objectors": result.objectors}
    model.record_move(Kind.TRANSITION, source, reason, author=Author.ENGINE, claim=claim, by=result.by, **facts)
    position.ledger = position.ledger.after((*position.attempts.held, *claim.errors), origin=source)
    position.step, position.attempts = position.step + 1, NO_ATTEMPTS


def left_to_the_parent(source: str, result: Result) -> str | None:
    """The reason to record if a branch's approval is out of date. The branch ends, and its join goes back."""
    onward = "Once the other branches have ended, they are checked and shown again."
    return f"{_changed(source, result)} {onward}" if _unapproved(result) else None


def _unapproved(result: Result) -> tuple[str, ...]:
    return result.scan.findings.unapproved if result.scan else ()


def _changed(source: str, result: Result) -> str:
    return f"Files changed while {source} waited for approval: {one_line(', '.join(_unapproved(result)), 1_000)}."
