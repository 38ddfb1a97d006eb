"""A concern: something in a task's work that may well be right, and that must not pass unseen."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from phasegate.contract.outcomes import Success

UNREVIEWED = "unreviewed"
"""The rule that halts a run whose task would end with a concern that no one has accepted."""

OF_THE_FILES = ("gate-changed", "undoes-task", "large-file")
"""The concerns that follow from a task's change alone. They are the task's, even if a child run made the change."""


@frozen
class Concern:
    name: str
    """Its kind, such as `old-tests-fail`. A task has at most one concern of each name."""
    evidence: tuple[str, ...] = ()
    state: str = ""
    """The state that works it out. Empty if it follows from the files alone, and so is worked out at every scan."""
    accepted_by: str = ""
    """The reviewing state or the person. Empty while the concern is open."""
    why: str = ""
    task: int | None = None
    """Its task's number, once that task has ended."""
    goes_up: bool = False
    """Whether a child run may end with it open, since its parent takes it over."""

    def __str__(self) -> str:
        return f"{self.name}, accepted by {self.accepted_by}: {self.why}" if self.accepted_by else f"{self.name}, open"

    def to_dict(self) -> dict[str, Any]:
        accepted = {"accepted_by": self.accepted_by or None, "why": self.why or None}
        return {"concern": self.name, "evidence": list(self.evidence), **accepted}


def accepts_in(claim: Success) -> dict[str, str]:
    """The reason for each concern that a report's `accepts` names. An item with no reason accepts nothing."""
    return {name: why for name, why in answers_in(claim) if isinstance(why, str) and why.strip()}


def answers_in(claim: Success) -> list[tuple[str, object]]:
    """Each name in a report's `accepts`, with whatever it has as `why`."""
    given = claim.extra.get("accepts")
    items = [item for item in (given if isinstance(given, list | tuple) else [given]) if isinstance(item, Mapping)]
    return [(name.strip(), item.get("why")) for item in items if isinstance(name := item.get("concern"), str)]
