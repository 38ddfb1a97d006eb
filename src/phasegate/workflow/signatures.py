"""What a function's parameters and annotations say, and which types can be a state's data."""

import dataclasses
import inspect
from collections import abc
from collections.abc import Callable, Iterator
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints, is_typeddict

import attrs

from phasegate.contract.replies import Reply
from phasegate.text.phrases import one_line

_REPLIES = {Any, object, dict, *(get_origin(kind) or kind for kind in get_args(Reply))}
_SDKS = ("openai", "anthropic", "langchain_core")
"""The packages whose response objects are read as replies."""


class Unfit(Exception):
    """A declaration cannot be part of a machine. The text is the cause and the remedy."""


def name_of(thing: Any) -> str:
    return str(thing) if get_origin(thing) else getattr(thing, "__name__", type(thing).__name__)


def class_of(kind: Any) -> Any:
    """A type without its parameters: `list` for `list[str]`."""
    return get_origin(kind) or kind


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


def returnable(function: Callable[..., Any]) -> Iterator[Any]:
    """Each type that a function is declared to return, once awaited."""
    return _members(annotations_of(function).get("return", Any))


def returned_type(function: Callable[..., Any]) -> Any:
    """The one type in a function's return annotation that is no reply, or None."""
    kinds = [kind for kind in returnable(function) if not _is_reply(kind)]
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
    return class_of(kind) in _REPLIES or getattr(kind, "__module__", "").partition(".")[0] in _SDKS


def is_list(kind: Any) -> bool:
    return class_of(kind) is list


def is_record(kind: Any) -> bool:
    cls = class_of(kind)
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
