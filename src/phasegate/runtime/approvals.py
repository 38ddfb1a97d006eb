"""A person's yes or no at a manual state, as the outcome that it stands for."""

from __future__ import annotations

import getpass

from phasegate.contract.arguments import checked_text
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.step import Step
from phasegate.runtime.run import Run
from phasegate.runtime.view import run_of, view_of


def approval(by: str, note: str | None = None, to: str | None = None) -> Success:
    signed = f"Approved by {by}."
    return Success(note if note and note.strip() else signed, (), (signed,), (), return_to=to)


def rejection(by: str, note: str, to: str | None = None) -> Failure:
    issue = checked_text(note, "The note")
    return Failure(f"Sent back by {by}.", ("A person's review.",), (issue,), "Do what the review asks.", return_to=to)


def is_for_a_person(run: Run) -> bool:
    """Whether the run, or a child of it, stands at a manual state that no handler has taken up."""
    return bool(manual_steps(run))


def manual_steps(run: Run) -> list[Step]:
    manual = (step for step in view_of(run).steps if step.kind == "manual")
    return [step for step in manual if not view_of(run_of(step)).position.attempts.starts]


def manual_step(run: Run, step_id: str | None) -> Step:
    """The step that waits for a person. Any other is refused, so that no approval passes over an agent or a gate."""
    waiting = [] if step_id else manual_steps(run)
    if len(waiting) > 1:
        ids = ", ".join(step.id for step in waiting)
        raise InvalidArgument(f"{len(waiting)} steps of {run.id} wait for a person: {ids}.", "Name one with --step.")
    step = waiting[0] if waiting else view_of(run).step_named(step_id)
    if step.kind != "manual":
        raise InvalidArgument(
            f"The run {run.id} is in {step.path}, which is not a manual state, so there is nothing to approve.",
            "`phasegate note` gives its next steps a hint.",
        )
    return step


def user_name() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):
        raise InvalidArgument("This system has no name for its user.", "Give yours with --by.") from None
