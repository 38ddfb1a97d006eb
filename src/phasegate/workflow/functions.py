"""A typed function as a handler: a value that it returns stands for a SUCCESS."""

import inspect
from collections import abc
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Any, is_typeddict

import attrs

from phasegate.contract.faults import Fault, PermanentError
from phasegate.contract.outcomes import Success
from phasegate.contract.step import Step, briefing_of
from phasegate.replies.reader import read_reply
from phasegate.text.phrases import counted
from phasegate.workflow.signatures import class_of, name_of, returnable


def handler_of(function: Callable[..., Any], kind: Any, item_type: Any = None) -> Callable[[Step], Any]:
    """The function as a handler. With an `item_type`, it is also given the step's item, as that type."""
    declared = set(map(class_of, returnable(function)))

    def reply(step: Step, value: Any) -> Any:
        if success := _success(step, value, kind):
            if problems := briefing_of(step).requirements.data_problems(success.data):
                raise PermanentError(f"{name_of(function)} returned a wrong {name_of(kind)}. {' '.join(problems)}")
            return success
        return _explained(step, value, name_of(function), kind, declared)

    def call(step: Step) -> Any:
        if item_type is None:
            return function(step)
        from phasegate.contract.typed import as_type

        return function(step, as_type(step.item, item_type))

    async def awaited(step: Step, value: Awaitable[Any]) -> Any:
        return reply(step, await value)

    async def coroutine(step: Step) -> Any:
        return await awaited(step, call(step))

    def plain(step: Step) -> Any:
        value = call(step)
        return awaited(step, value) if inspect.isawaitable(value) else reply(step, value)

    return wraps(function)(coroutine if inspect.iscoroutinefunction(function) else plain)


def _explained(step: Step, value: Any, name: str, kind: Any, declared: set[Any]) -> Any:
    """A value for the reader. If that would reject it, the function's author may be the one who must hear why."""
    if not isinstance(value, str | dict | list) or (kind and declared & {Any, object, str, dict, abc.Mapping}):
        return value
    result, what = read_reply(value, step), type(value).__name__
    if not (isinstance(fault := result.content, Fault) and fault.problems):
        return value
    if kind and class_of(kind) in declared:
        raise PermanentError(f"{name} returned a {what}, and is declared to return {name_of(kind)}. Return that.")
    hint = f"If {name} means this {what} as its result, have it return a dataclass that holds it, and annotate that."
    result.content = attrs.evolve(fault, message=f"{fault.message} {hint}")
    return result


def _success(step: Step, value: Any, kind: Any) -> Success | None:
    """A value of the state's type as a SUCCESS that claims only what was seen."""
    cls = class_of(kind)
    if is_typeddict(cls):
        is_data = isinstance(value, dict) and ("code" not in value or "code" in cls.__annotations__)
    else:
        is_data = kind is not None and isinstance(value, cls)
    if not is_data:
        return None
    what, data = (counted(len(value), "item"), {"items": value}) if cls is list else (f"its {cls.__name__}", value)
    return Success(f"{step.state} returned {what}.", (), (f"The function returned {what}.",), (), data=data)
