"""What earlier steps achieved, as a later step or the run's caller asks for it."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar, get_origin

from attrs import field, frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Success
from phasegate.text.phrases import one_line, suggestion

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class TypedState(Protocol[T_co]):
    """A state that knows the type of its data, as those of a `Workflow` do."""

    def data_in(self, outcomes: Mapping[str, Success]) -> T_co: ...


@frozen
class FinishedTask:
    text: str
    status: str
    """`done` or `skipped`."""
    id: str
    outcomes: Mapping[str, Success] = field(hash=False)
    """Each state's latest SUCCESS in this task."""

    def data(self, state: str, cls: type[T]) -> T:
        """The `data` of that state's SUCCESS in this task, as an instance of the type."""
        return typed_data(self.outcomes, state, cls)

    def to_dict(self) -> dict[str, Any]:
        outcomes = {state: outcome.to_dict() for state, outcome in self.outcomes.items()}
        return {"text": self.text, "status": self.status, "id": self.id, "outcomes": outcomes}


def latest(earlier: Iterable[Mapping[str, Success]], now: Mapping[str, Success]) -> Mapping[str, Success]:
    """Each state's latest SUCCESS, from the outcomes of earlier tasks and those at hand."""
    return {state: outcome for outcomes in (*earlier, now) for state, outcome in outcomes.items()}


def typed_data(outcomes: Mapping[str, Success], state: str | TypedState[T], cls: type[T] | None) -> T:
    """The `data` of a state's SUCCESS, or of one branch's, as an instance of the type."""
    from phasegate.contract.typed import as_type

    if hasattr(state, "data_in"):
        return state.data_in(outcomes)
    if cls is None:
        raise InvalidArgument("`data` takes a state of a Workflow, or a state's name and a type.", "Give the type too.")
    data = _data_of(outcomes, str(state))
    if list in (cls, get_origin(cls)) and data.keys() == {"items"}:
        data = data["items"]
    try:
        return as_type(data, cls)
    except ValueError as error:
        name = cls.__name__ if isinstance(cls, type) else cls
        has_gaps = isinstance(data, list | tuple) and None in data
        raise InvalidArgument(
            f"The data of {state} is not a {name}: {one_line(str(error), 1_000)}",
            "An item that did not complete is None, so ask for `list[T | None]`."
            if has_gaps
            else "Name the type in that state's `data` key, so that a report without it is rejected.",
        ) from error


def _data_of(outcomes: Mapping[str, Success], path: str) -> Any:
    if path in outcomes:
        return outcomes[path].data
    state, _, branch = path.rpartition(".")
    if state in outcomes and isinstance(data := outcomes[state].data.get(branch), Mapping):
        return data
    advice = suggestion(path, outcomes) if outcomes else "No state has succeeded so far."
    raise InvalidArgument(f"There is no SUCCESS of {one_line(path)!r} to take data from.", advice)
