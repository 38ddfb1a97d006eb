"""Keep a task's concerns: take in those that a scan raises, and note who accepts them.

A concern and its acceptance are about one snapshot of the files. When the files change, the concern is dropped, and the
judges raise it again if it still holds. If the task could end without passing the state that raised it, nothing would
raise it again, so it is kept, and only its acceptance is dropped.
"""

from collections.abc import Mapping

from attrs import evolve

from phasegate.contract.concerns import Concern, accepts_in
from phasegate.contract.events import Author, Result
from phasegate.contract.outcomes import Success
from phasegate.contract.scans import Scan
from phasegate.definition.reviewers import ahead, is_end, is_reviewer, is_strict
from phasegate.engine.files import Files
from phasegate.engine.model import Model
from phasegate.text.phrases import one_line

A_PERSON = "a person"
APPROVED = "The work was approved."


def still_open(files: Files) -> tuple[Concern, ...]:
    return tuple(concern for concern in files.concerns if not concern.accepted_by)


def handed_up(files: Files) -> tuple[Concern, ...]:
    """What a child run leaves for its parent's reviewer, from all of its tasks."""
    return tuple(concern for concern in (*files.earlier_concerns, *files.concerns) if not concern.accepted_by)


def take_in(model: Model, scan: Scan, result: Result | None = None) -> None:
    """Call it before the run's `Files` have seen the scan, so that they tell what the step was shown."""
    files, found = model.position.files, scan.findings
    if not (files.concerns or found.concerns):
        return
    # A merge changes the work. A clone that is only made again goes through other trees, and ends with the same.
    has_changed = found.checkout.replaces if found.checkout and not result else scan.tree != files.tree
    known = {concern.name: concern for concern in files.concerns}
    if has_changed:
        kept = (concern for concern in files.concerns if _can_be_passed_by(model, concern.state))
        known = {concern.name: evolve(concern, accepted_by="", why="") for concern in kept}
    now = dict(known)
    if result and isinstance(result.content, Success) and not (result.by or result.objections):
        now = {name: concern for name, concern in known.items() if concern.state != model.state}
    for raised in found.concerns:
        before = known.get(raised.name, raised)
        now[raised.name] = evolve(raised, accepted_by=before.accepted_by, why=before.why)
    model.shown = tuple(known) if scan.tree == files.tree else ()
    model.position.files = evolve(files, concerns=tuple(now.values()))


def _can_be_passed_by(model: Model, state: str) -> bool:
    machine = model.machine
    return bool(state) and any(is_end(machine, name) for name in ahead(machine, model.state, avoiding=state))


def review(model: Model, result: Result, claim: Success) -> None:
    """A reviewer's SUCCESS stands, so accept what it was shown and has answered."""
    files, state = model.position.files, model.machine.states[model.state]
    if not files.concerns or not is_reviewer(model.machine, state, strict=(strict := is_strict(model.machine))):
        return
    shown = model.shown if result.scan else [concern.name for concern in files.concerns]
    answers: Mapping[str, str] = {} if strict else accepts_in(claim)
    if result.by or result.author is Author.PERSON:
        answers = dict.fromkeys(shown, claim.summary) | accepts_in(claim)
    elif state.delegation:
        answers = result.scan.findings.accepts if result.scan else dict.fromkeys(shown, claim.summary)  # A simulation.
    accept(model, {name: why for name, why in answers.items() if name in shown}, result.by or state.name)


def accept(model: Model, reasons: Mapping[str, str], by: str) -> None:
    files = model.position.files
    concerns = (
        evolve(concern, accepted_by=by, why=one_line(reasons[concern.name], 1_000))
        if concern.name in reasons and not concern.accepted_by
        else concern
        for concern in files.concerns
    )
    model.position.files = evolve(files, concerns=tuple(concerns))
