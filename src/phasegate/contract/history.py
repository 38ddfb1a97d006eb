"""`step.history`: the outcomes that a task has had so far. They are read from the trail, and only when asked for."""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

from attrs import frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Code, Outcome, Success
from phasegate.contract.results import TypedState, typed_data
from phasegate.contract.trail import Entry, Kind

T = TypeVar("T")


@frozen
class PastStep:
    """An earlier step, with its outcome as it was routed: a SUCCESS that was overruled is a FAILURE here."""

    number: int
    state: str
    outcome: Outcome

    def data(self, cls: type[T] | TypedState[T]) -> T:
        """The `data` of its SUCCESS, as an instance of the type, or of the type of that state of a Workflow."""
        if not isinstance(self.outcome, Success):
            message = f"Step {self.number} ({self.state}) ended in {self.outcome.code}, so it handed on no data."
            raise InvalidArgument(message, "Look at its `outcome.code` first.")
        if hasattr(cls, "data_in"):
            return cast("TypedState[T]", cls).data_in({self.state: self.outcome})
        return typed_data({self.state: self.outcome}, self.state, cls)

    def to_dict(self) -> dict[str, Any]:
        return {"number": self.number, "state": self.state, "outcome": self.outcome.to_dict()}


def begins_history(entry: Entry) -> bool:
    """Whether it is the run's start, or a pass through the controller, which ends one task and begins the next."""
    return entry.kind is Kind.START or (entry.code is Code.SUCCESS and entry.outcome is None)


def past_steps(entries: Iterable[Entry]) -> list[PastStep]:
    """The steps that end in these entries of one run, since the last that begins a history."""
    steps: list[PastStep] = []
    for entry in entries:
        if begins_history(entry):
            steps.clear()
        elif entry.outcome and entry.step and entry.source:
            steps.append(PastStep(entry.step, entry.source, entry.outcome))
    return steps
