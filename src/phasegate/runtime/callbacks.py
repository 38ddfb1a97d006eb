"""The functions that a caller gives a run: listeners, checks and handlers."""

import inspect
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.execution.debugging import log_exception
from phasegate.execution.host import Check, Handler
from phasegate.execution.masking import secrets_of
from phasegate.text.phrases import suggestion

Listener = Callable[[Entry], object]
Checks = Mapping[str, Check | Iterable[Check]]
Handlers = Mapping[str, Handler]

log = logging.getLogger("phasegate")


def tell(listeners: Collection[Listener], entries: Iterable[Entry], machine: Machine | None = None) -> None:
    """The entries are committed, so a listener that raises harms nothing. `machine` may name secrets to mask."""
    for entry in entries:
        for listener in listeners:
            try:
                listener(entry)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                message = f"The listener {listener!r} raised on entry {entry.seq} of run {entry.run_id}."
                log_exception(logging.ERROR, message, error, secrets_of(machine))


def checked_machine(machine: Machine) -> Machine:
    if not isinstance(machine, Machine):
        raise InvalidArgument(f"Expected a Machine, not {type(machine).__name__}.", how_to_get_a_machine(machine))
    return machine


def how_to_get_a_machine(given: object) -> str:
    return "Pass `flow.machine`." if hasattr(given, "add_transition") else "Load one with `load_machine`."


def checked_listeners(given: Iterable[Listener]) -> tuple[Listener, ...]:
    listeners = _functions(given or (), "listener")
    if any(map(inspect.iscoroutinefunction, listeners)):
        raise InvalidArgument("A listener cannot be a coroutine function.", "Have a plain one queue the entry.")
    return listeners


def checked_checks(machine: Machine, given: Checks | None) -> dict[str, tuple[Check, ...]]:
    if any(map(machine.is_landing, by_state(machine, given))):
        raise InvalidArgument(
            "A check of LAND would come after the branch has moved.", "Add to the backlog's `verify`."
        )
    return {state: _functions(checks, "check") for state, checks in by_state(machine, given).items()}


def checked_handlers(machine: Machine, given: Handler | Handlers | None, replace: Iterable[str] = ()) -> Handlers:
    """Each state's handler by its path. One function stands for every state that has no command and no person.

    A handler may take the place of a person, or of a gate's command, only in the states that `replace` names.
    """
    replaced = by_state(machine, dict.fromkeys([replace] if isinstance(replace, str) else replace or ()))
    paths = machine.paths() if given else {}
    if callable(given):
        free = (path for path, state in paths.items() if state.kind == "agent" and not state.command)
        given = dict.fromkeys([*free, *replaced], given)
    for state, handler in by_state(machine, given).items():
        if not callable(handler):
            raise InvalidArgument(f"The handler for {state} must be a function, not {type(handler).__name__}.")
        if paths[state].is_built_in:
            raise InvalidArgument(
                f"Only the engine does {state}, so it takes no handler.", "Add to the backlog's `verify`."
            )
        if paths[state].delegation:
            below = ", ".join(path for path in paths if path.startswith(f"{state}."))
            raise InvalidArgument(f"{state} is done by child runs, so it takes no handler.", f"Name one of: {below}.")
    if unhandled := [path for path in replaced if path not in (given or ())]:
        raise InvalidArgument(f"`replace` names {unhandled[0]}, which has no handler.", "Give it one, or take it out.")
    _refuse_stand_ins(machine, {path: handler for path, handler in (given or {}).items() if path not in replaced})
    return given or {}


def _refuse_stand_ins(machine: Machine, handlers: Handlers) -> None:
    """A test's script is no model, so it may stand in for anyone."""
    guarded = dict(_safeguards(machine)) if handlers else {}
    taken = [path for path, handler in handlers.items() if path in guarded and not getattr(handler, "is_script", False)]
    if taken:
        raise InvalidArgument(
            f"A handler would take the place of {' and of '.join(f'{guarded[path]} in {path}' for path in taken)}.",
            "Give one function in place of the mapping: it does each state that has no command and no person. "
            f"If you do mean to replace that check, add `replace={taken!r}`.",
        )


def _safeguards(machine: Machine, prefix: str = "", *, in_a_gate: bool = False) -> Iterator[tuple[str, str]]:
    """The path of each manual state, and of each `run` state that is a gate or a part of one, with who does it."""
    for name, state in machine.states.items():
        is_gate = in_a_gate or name in machine.gates
        if how := state.delegation:
            for key, child in how.machines.items():
                yield from _safeguards(child, how.prefix(prefix + name, key), in_a_gate=is_gate)
        elif state.kind == "manual":
            yield prefix + name, "the person"
        elif state.kind == "run" and is_gate:
            yield prefix + name, "the gate's command"


def require_doers(machine: Machine, handled: Collection[str] = ()) -> None:
    """Refuse a machine with a state that nothing would do."""
    done = ("manual", "children")
    idle = [path for path, s in machine.paths().items() if not (s.executor or s.kind in done or path in handled)]
    if idle:
        raise InvalidArgument(
            f"Nothing would do {', '.join(idle)} in the machine {machine.name}.",
            "Give each a `run`, `agent` or `manual` key, or a handler in Python; "
            "or report its steps yourself with `phasegate start`, `next` and `report`.",
        )


def by_state(machine: Machine, given: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """A caller's mapping of states by their paths, refused if it names one that the machine lacks."""
    if given and not isinstance(given, Mapping):
        raise InvalidArgument(f"Expected a mapping of states to functions, not {type(given).__name__}.")
    paths = machine.paths() if given else {}
    for state in given or ():
        if state not in paths:
            advice = suggestion(str(state), paths)
            raise InvalidArgument(f"The machine {machine.name} has no working state {state!r}.", advice)
    return given or {}


def _functions(given: Any, what: str) -> tuple[Any, ...]:
    functions = tuple(given) if isinstance(given, Iterable) and not callable(given) else (given,)
    for function in functions:
        if not callable(function):
            raise InvalidArgument(f"A {what} must be a function, not {type(function).__name__}.")
    return functions
