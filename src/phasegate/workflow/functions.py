"""A typed function as a handler: what its annotations say, and the SUCCESS that a returned value stands for."""

import dataclasses
import inspect
from collections import abc
from collections.abc import Awaitable, Callable, Iterator
from functools import cache, wraps
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

import attrs

from phasegate.contract.faults import Fault, PermanentError
from phasegate.contract.outcomes import Success
from phasegate.contract.replies import Reply
from phasegate.contract.step import Step, briefing_of
from phasegate.replies.reader import read_reply
from phasegate.text.phrases import counted, one_line

_REPLIES = {Any, object, dict, *(get_origin(kind) or kind for kind in get_args(Reply))}
_SDKS = ("openai", "anthropic", "langchain_core")
"""The packages whose response objects are read as replies."""


class Unfit(Exception):
    """A declaration cannot be part of a machine. The text is the cause and the remedy."""


def name_of(thing: Any) -> str:
    return str(thing) if get_origin(thing) else getattr(thing, "__name__", type(thing).__name__)


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    try:
        return get_type_hints(function) if inspect.isroutine(function) else {}
    except Exception as error:  # Annotations are evaluated here, and can raise anything.
        raise Unfit(
            f"the annotations of {name_of(function)} cannot be read ({one_line(str(error))}). "
            "Define or import those types at the top of the module."
        ) from None


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # A built-in such as `bool` has no signature to hold against it.
        return True
    return True


def parameter_type(function: Callable[..., Any], place: int) -> Any:
    """The annotation of a parameter, or `Any`."""
    hints = annotations_of(function)
    return hints.get(list(inspect.signature(function).parameters)[place], Any) if hints else Any


def returned_type(function: Callable[..., Any]) -> Any:
    """The one type in a function's return annotation that is no reply, or None."""
    kinds = [kind for kind in _members(annotations_of(function).get("return", Any)) if not _is_reply(kind)]
    if NoneType in kinds:
        raise Unfit("it may return None, which says nothing of how the step went. Return data or an outcome.")
    if len(kinds) > 1:
        raise Unfit(f"it returns {' or '.join(map(name_of, kinds))}, and a state has one type of data. Keep one.")
    return kinds[0] if kinds else None


def _members(kind: Any) -> Iterator[Any]:
    if get_origin(kind) in (Union, UnionType):
        for member in get_args(kind):
            yield from _members(member)
    elif get_origin(kind) in (abc.Awaitable, abc.Coroutine):
        yield from _members(get_args(kind)[-1])
    else:
        yield kind


def _is_reply(kind: Any) -> bool:
    if get_origin(kind) is abc.Sequence:
        return kind in get_args(Reply)
    return (get_origin(kind) or kind) in _REPLIES or getattr(kind, "__module__", "").partition(".")[0] in _SDKS


def is_list(kind: Any) -> bool:
    return (get_origin(kind) or kind) is list


def is_record(kind: Any) -> bool:
    cls = get_origin(kind) or kind
    return isinstance(cls, type) and (
        dataclasses.is_dataclass(cls) or attrs.has(cls) or is_typeddict(cls) or hasattr(cls, "model_fields")
    )


@cache
def as_object(kind: Any) -> Any:
    """The class of a SUCCESS's `data`. That is always an object, so a list stands under the key `items`."""
    if is_list(kind):
        return dataclasses.make_dataclass("Items", [("items", kind)], namespace={"holds_a_list": True})
    if not is_record(kind):
        raise Unfit(
            f"{name_of(kind)} cannot be a state's data. "
            "Use a dataclass, an attrs class, a TypedDict, a Pydantic model or a list."
        )
    return kind


def handler_of(function: Callable[..., Any], kind: Any, item_type: Any = None) -> Callable[[Step], Any]:
    """The function as a handler. With an `item_type`, it is also given the step's item, as that type."""
    declared = {get_origin(each) or each for each in _members(annotations_of(function).get("return", Any))}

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
    if kind and (get_origin(kind) or kind) in declared:
        raise PermanentError(f"{name} returned a {what}, and is declared to return {name_of(kind)}. Return that.")
    hint = f"If {name} means this {what} as its result, have it return a dataclass that holds it, and annotate that."
    result.content = attrs.evolve(fault, message=f"{fault.message} {hint}")
    return result


def _success(step: Step, value: Any, kind: Any) -> Success | None:
    """A value of the state's type as a SUCCESS that claims only what was seen."""
    cls = get_origin(kind) or kind
    if is_typeddict(cls):
        is_data = isinstance(value, dict) and ("code" not in value or "code" in cls.__annotations__)
    else:
        is_data = kind is not None and isinstance(value, cls)
    if not is_data:
        return None
    what, data = (counted(len(value), "item"), {"items": value}) if cls is list else (f"its {cls.__name__}", value)
    return Success(f"{step.state} returned {what}.", (), (f"The function returned {what}.",), (), data=data)
