"""The states of a workflow, and the methods that declare them."""

from __future__ import annotations

import inspect
import traceback
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from types import GenericAlias
from typing import Any, Generic, Protocol, TypeAlias, TypeVar, Unpack, overload

from phasegate.contract.events import Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Data, Outcome, Success
from phasegate.contract.results import typed_data
from phasegate.contract.step import Step
from phasegate.execution.host import Handler
from phasegate.workflow.keys import Command, CommandKeys, EachKeys, StateKeys
from phasegate.workflow.signatures import as_object, is_list, name_of, returned_type

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
D = TypeVar("D", bound=Data | list[Any])

Returned: TypeAlias = D | Outcome | str | Result
"""What a state's function may return: its data, an outcome, or a reply to be read."""

StateFunction: TypeAlias = (
    Callable[[Step], Returned[D] | Awaitable[Returned[D]]] | Callable[[Step, Any], Returned[D] | Awaitable[Returned[D]]]
)
"""A second parameter gets the item, under an `each`."""


def place_of(function: object = None) -> str:
    """`file:line` of a function, or else of the nearest caller outside this package."""
    if code := getattr(inspect.unwrap(function) if callable(function) else None, "__code__", None):
        return f"{code.co_filename}:{code.co_firstlineno}"
    frames = traceback.walk_stack(inspect.currentframe())
    outside = (f for f, _ in frames if f.f_globals.get("__package__") != __package__)
    return next(f"{frame.f_code.co_filename}:{frame.f_lineno}" for frame in outside)


class WorkflowState(Generic[T_co]):
    """A declared state, to name in `add_transition`, `step.data` and `run.data`. Calling it calls its function.

    Its type parameter is that of its data. A state with no data stands for its `Success`. It equals its name,
    so that `run.state == review` and `past.state == review` hold.
    """

    def __init__(
        self,
        name: str,
        keys: Mapping[str, Any],
        place: str,
        *,
        function: Callable[..., Any] | None = None,
        data: Any = None,
        inner: States | None = None,
    ) -> None:
        self.name = self._path = name
        self._keys, self._place, self._function, self._data, self._inner = keys, place, function, data, inner

    @cached_property
    def _type(self) -> Any:
        """The type of its data, or under `each` of one item's. It is read late, so the class may be defined later."""
        return self._data or (returned_type(self._function) if self._function else None)

    @property
    def _whole_type(self) -> Any:
        """The type that `data_in` gives, or None if it has no data."""
        return GenericAlias(list, self._type) if self._type and "each" in self._keys else self._type

    def data_in(self, outcomes: Mapping[str, Success]) -> T_co:
        """Its data, from each state's latest SUCCESS."""
        kind, data = self._type, typed_data(outcomes, self._path, dict)
        found: Any
        if kind is None:
            if self._path not in outcomes:
                raise InvalidArgument(f"The branch {self._path} has no data.", "Have its function return some.")
            found = outcomes[self._path]
        elif "each" not in self._keys:
            found = typed_data(outcomes, self._path, kind)
        else:
            from phasegate.contract.typed import as_type

            items = [None if item is None else as_type(item, as_object(kind)) for item in data["items"]]
            found = [item and item.items for item in items] if is_list(kind) else items
        return found  # type: ignore[no-any-return]

    def __call__(self, step: Step, *item: Any) -> Any:
        if self._function is None:
            raise InvalidArgument(f"The state {self.name} has no function to call.")
        return self._function(step, *item)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, str) and other == self.name)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<State {self._path}>"


class StateDecorator(Protocol):
    def __call__(self, function: StateFunction[D], /) -> WorkflowState[D]: ...


class States:
    """What holds states: a workflow, or a parallel state, whose states are its branches."""

    def __init__(self, changed: Callable[[], None], prefix: str = "") -> None:
        self._states: list[WorkflowState[Any]] = []
        self._changed, self._prefix = changed, prefix

    def state(self, name: str | None = None, **keys: Unpack[StateKeys]) -> StateDecorator:
        """Declare a function as a state of the same name. Its return annotation gives the state's data."""
        if callable(name):
            raise InvalidArgument(f"{place_of(name)}: `state` is used without brackets.", "Write `@flow.state()`.")
        return lambda function: self._add_function(name, function, keys)

    @overload
    def add_state(
        self, name: str, handler: Handler, *, data: type[D], **keys: Unpack[StateKeys]
    ) -> WorkflowState[D]: ...
    @overload
    def add_state(self, name: str, handler: Handler, **keys: Unpack[StateKeys]) -> WorkflowState[Any]: ...
    def add_state(self, name: str, handler: Handler, *, data: Any = None, **keys: Any) -> WorkflowState[Any]:
        """Declare a state that a ready-made handler does, such as an agent framework's."""
        return self._add(WorkflowState(name, keys, place_of(), function=handler, data=data))

    def command(self, name: str, run: Command, **keys: Unpack[CommandKeys]) -> WorkflowState[Success]:
        """Declare a state whose outcome is a command's exit status."""
        return self._add(WorkflowState(name, {"run": run, **keys}, place_of()))

    @overload
    def manual(self, name: str, *, data: type[D], **keys: Unpack[StateKeys]) -> WorkflowState[D]: ...
    @overload
    def manual(self, name: str, **keys: Unpack[StateKeys]) -> WorkflowState[Success]: ...
    def manual(self, name: str, *, data: Any = None, **keys: Any) -> WorkflowState[Any]:
        """Declare a state that only a person can answer."""
        return self._add(WorkflowState(name, {"manual": True, **keys}, place_of(), data=data))

    @overload
    def nest(self, name: str, workflow: States, *, data: type[D], **keys: Unpack[StateKeys]) -> WorkflowState[D]: ...
    @overload
    def nest(self, name: str, workflow: States, **keys: Unpack[StateKeys]) -> WorkflowState[Success]: ...
    # fmt: off
    @overload
    def nest(self, name: str, workflow: States, *, data: type[D], each: WorkflowState[Any] | str, need: int,
             field: str | None = None, **keys: Unpack[EachKeys]) -> WorkflowState[list[D | None]]: ...
    @overload
    def nest(self, name: str, workflow: States, *, data: type[D], each: WorkflowState[Any] | str,
             field: str | None = None, **keys: Unpack[EachKeys]) -> WorkflowState[list[D]]: ...
    @overload
    def nest(self, name: str, workflow: States, *, each: WorkflowState[Any] | str, need: int = ...,
             field: str | None = None, **keys: Unpack[EachKeys]) -> WorkflowState[Success]: ...
    # fmt: on
    def nest(self, name: str, workflow: States, *, data: Any = None, **keys: Any) -> WorkflowState[Any]:
        """Declare a state that another workflow does, as a child run. `data` is the type that it ends with.

        With `each` and `field`, which name a list as for `Workflow.each`, there is a child for each item, and the
        state's data is a list. A function of the other workflow that has a second parameter gets the item.
        """
        if "each" in keys:
            keys["each"] = keys["each"], keys.pop("field", None)
        return self._add(WorkflowState(name, keys, place_of(), data=data, inner=workflow))

    def _add_function(self, name: str | None, function: Callable[..., Any], keys: Mapping[str, Any]) -> Any:
        if isinstance(function, States):
            raise InvalidArgument(
                f"{place_of()}: a Workflow is not a function.",
                "Write `flow.nest(name, inner)`, or for each item of a list `flow.nest(name, inner, each=source)`.",
            )
        return self._add(WorkflowState(name or name_of(function), keys, place_of(function), function=function))

    def _add(self, state: WorkflowState[T]) -> WorkflowState[T]:
        state._path = self._prefix + state.name
        self._states.append(state)
        self._changed()
        return state


class Parallel(WorkflowState[Success], States):
    """A state whose branches work at the same time. Declare each on it, as you would a state on a workflow."""

    def __init__(self, name: str, keys: Mapping[str, Any], changed: Callable[[], None]) -> None:
        WorkflowState.__init__(self, name, keys, place_of())
        States.__init__(self, changed, f"{name}.")
