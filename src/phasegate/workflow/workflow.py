"""`Workflow`: declare a machine, and start, open and drive its runs."""

import inspect
import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict, TypeVar, Unpack, overload

from phasegate.contract.clock import Clock
from phasegate.contract.exceptions import RunBusy
from phasegate.contract.outcomes import Code, Data, Failure, Missing, Partial, Timeout
from phasegate.definition.machine import Machine
from phasegate.execution.host import Handler
from phasegate.runtime.callbacks import Checks, Listener
from phasegate.runtime.driver import adrive, drive
from phasegate.runtime.run import Run, live_of, start_run
from phasegate.storage.store import Store
from phasegate.system.changes import POLL
from phasegate.workflow.compiling import Declarations, compiled
from phasegate.workflow.edges import Edge
from phasegate.workflow.keys import EachKeys, MachineKeys, StateKeys
from phasegate.workflow.states import D, Parallel, StateFunction, WorkflowState, place_of

T = TypeVar("T")

_Target = WorkflowState[Any] | Literal["COMPLETED", "FAILED", "ESCALATED", "HALTED"]
_Sources = WorkflowState[T] | Sequence[WorkflowState[T]]
_Tests = Callable[[T], bool] | Sequence[Callable[[T], bool]]


class _EachDecorator(Protocol):
    def __call__(self, function: StateFunction[D], /) -> WorkflowState[list[D]]: ...


class _SomeDecorator(Protocol):
    def __call__(self, function: StateFunction[D], /) -> WorkflowState[list[D | None]]: ...


class OpenOptions(TypedDict, total=False):
    listeners: Iterable[Listener]
    checks: Checks | None
    clock: Clock | None


class StartOptions(OpenOptions, total=False):
    goal: str
    inputs: Data | None
    id: str | None
    cwd: str | os.PathLike[str] | None
    store: Store | None
    tags: Mapping[str, str] | None


class Workflow(Declarations):
    """A machine whose states are Python functions. A run starts in the state that was declared first."""

    def __init__(self, name: str, **keys: Unpack[MachineKeys]) -> None:
        super().__init__(name, keys)
        frame = inspect.currentframe()
        self._module = frame.f_back.f_globals if frame and frame.f_back else {}

    @overload
    def each(
        self, source: WorkflowState[Any] | str, field: str | None = None, *, need: int, **keys: Unpack[EachKeys]
    ) -> _SomeDecorator: ...
    @overload
    def each(
        self, source: WorkflowState[Any] | str, field: str | None = None, **keys: Unpack[EachKeys]
    ) -> _EachDecorator: ...
    def each(self, source: WorkflowState[Any] | str, field: str | None = None, **keys: Any) -> Any:
        """Declare a function as a state that is done for each item of a list, in child runs that work at once.

        The list is the data of `source`, or its `field`; or for the source "inputs", that input. A second parameter
        gets the item, as its annotated type. With `need`, that many must succeed, and each of the others gives None.
        """
        return lambda function: self._add_function(None, function, {"each": (source, field), **keys})

    def parallel(self, name: str, *, jobs: int | None = None, **keys: Unpack[StateKeys]) -> Parallel:
        """Declare a state whose branches work at the same time, at most `jobs` of them."""
        self._add(state := Parallel(name, {"jobs": jobs, **keys}, self._forget))
        return state

    # fmt: off
    @overload
    def add_transition(self, trigger: Literal["SUCCESS", Code.SUCCESS], source: WorkflowState[T], dest: _Target, *,
                       conditions: _Tests[T] = (), unless: _Tests[T] = ()) -> None: ...
    @overload
    def add_transition(self, trigger: Literal["SUCCESS", Code.SUCCESS], source: Sequence[WorkflowState[Any]],
                       dest: _Target, *, conditions: _Tests[Any] = (), unless: _Tests[Any] = ()) -> None: ...
    @overload
    def add_transition(self, trigger: Literal["FAILURE", Code.FAILURE], source: _Sources[Any], dest: _Target, *,
                       conditions: _Tests[Failure] = (), unless: _Tests[Failure] = ()) -> None: ...
    @overload
    def add_transition(self, trigger: Literal["PARTIAL", Code.PARTIAL], source: _Sources[Any], dest: _Target, *,
                       conditions: _Tests[Partial] = (), unless: _Tests[Partial] = ()) -> None: ...
    @overload
    def add_transition(self, trigger: Literal["TIMEOUT", Code.TIMEOUT], source: _Sources[Any], dest: _Target, *,
                       conditions: _Tests[Timeout] = (), unless: _Tests[Timeout] = ()) -> None: ...
    @overload
    def add_transition(self, trigger: Literal["MISSING", Code.MISSING], source: _Sources[Any], dest: _Target, *,
                       conditions: _Tests[Missing] = (), unless: _Tests[Missing] = ()) -> None: ...
    # fmt: on
    def add_transition(self, trigger: str, source: Any, dest: Any, *, conditions: Any = (), unless: Any = ()) -> None:
        """Lead a code from one or several states to `dest`, if all `conditions` hold and none of `unless` does.

        They get the state's data on a SUCCESS, and otherwise the outcome. Of the edges of one state and code, the first
        that holds is taken, and the last must have no condition.
        """
        tests = _several(conditions), _several(unless)
        self._edges += (Edge(str(trigger), each, dest, *tests, place_of()) for each in _several(source))
        self._forget()

    @property
    def machine(self) -> Machine:
        """The workflow as an ordinary machine. Raises `MachineError`, with a file and a line for each fault."""
        return compiled(self).machine

    @property
    def handlers(self) -> Mapping[str, Handler]:
        """Each function as a handler, by its state's path, for whatever takes a machine and its handlers."""
        return compiled(self).handlers

    def start(self, **options: Unpack[StartOptions]) -> Run:
        """`Run.start`, of this workflow's machine."""
        return start_run(self.machine, machine_file=self._source(), **options)

    def _source(self) -> str:
        """How the command line would name it, for the commands that a stored run's status prints."""
        file = self._module.get("__file__") or ""
        name = next((name for name, value in list(self._module.items()) if value is self), None)
        return f"{os.path.realpath(file)}:{name}" if name and file.endswith(".py") else "FILE.py:NAME"

    def open(self, store: Store, id: str, **options: Unpack[OpenOptions]) -> Run:
        """`Run.open`, with this workflow's classes and conditions at hand for a report."""
        return self._equipped(Run.open(store, id, **options))

    def _equipped(self, run: Run) -> Run:
        """The run may have begun under an older definition."""
        if isinstance(run, Run):
            self.machine.lend_to(live_of(run).tree.root.machine)
        return run

    def drive(self, run: Run, *, raise_errors: bool = False) -> Run:
        """Do the run's steps until it stops or reaches a manual state, and return it.

        If a worker or another driver took the run first, this waits for it, and then does whatever is left.
        """
        while True:
            try:
                return drive(self._equipped(run), self.handlers, raise_errors=raise_errors)
            except RunBusy:
                if live_of(run).is_driver:  # This very object is being driven, so it might be waiting for itself.
                    raise
            time.sleep(POLL)

    async def adrive(self, run: Run, *, raise_errors: bool = False) -> Run:
        """`drive` for async code."""
        import asyncio

        while True:
            try:
                return await adrive(self._equipped(run), self.handlers, raise_errors=raise_errors)
            except RunBusy:
                if live_of(run).is_driver:
                    raise
            await asyncio.sleep(POLL)

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        from phasegate.views.drawing.notebook import mime_bundle

        return mime_bundle(self.machine)

    def __repr__(self) -> str:
        return f"<Workflow {self._keys['name']!r}: {', '.join(state.name for state in self._states)}>"


def _several(given: Any) -> tuple[Any, ...]:
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
