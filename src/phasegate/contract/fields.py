"""What a report's fields may hold. Each rule returns the problem in words for an agent, or None."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

Rule = Callable[[Any], str | None]

ABSENT: Any = object()
"""Stands for a required field that a report left out."""

_KINDS = {str: "text", bool: "true or false", int: "a number", float: "a number", type(None): "null"}


def kind_of(value: object) -> str:
    if isinstance(value, Mapping):
        return "an object"
    if isinstance(value, list | tuple):
        return "a list"
    return _KINDS.get(type(value)) or f"a {type(value).__name__}"


def is_record(value: object) -> bool:
    """Whether it is a dataclass, an attrs class or a Pydantic model, which `typed.py` can write as JSON."""
    return any(hasattr(type(value), mark) for mark in ("__dataclass_fields__", "__attrs_attrs__", "model_dump"))


def _expected(what: str, value: object) -> str:
    return f"is missing: give {what}" if value is ABSENT else f"must be {what}, not {kind_of(value)}"


def text(value: object) -> str | None:
    if not isinstance(value, str):
        return _expected("text", value)
    return None if value and not value.isspace() else "must not be blank"


def optional_text(value: object) -> str | None:
    return None if value is None else text(value)


def texts(value: object) -> str | None:
    """A list of text that may be empty."""
    if not isinstance(value, tuple):
        return _expected("a list of text ([] for none)", value)
    try:
        return None if all(map(str.strip, value)) else "must not hold a blank item"
    except TypeError:
        return f"must hold only text, not {kind_of(next(item for item in value if not isinstance(item, str)))}"


def some_texts(value: object) -> str | None:
    """A list of text with at least one item."""
    if not isinstance(value, tuple):
        return _expected("a list of text", value)
    return texts(value) if value else "must list at least one item"


def percentage(value: object) -> str | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return _expected("a number from 0 to 100", value)
    return None if 0 <= value <= 100 else "must be from 0 to 100"


def one_of(choices: Iterable[str]) -> Rule:
    names = tuple(choices)
    wanted = f"one of {', '.join(names)}"

    def rule(value: object) -> str | None:
        if not isinstance(value, str):
            return _expected(wanted, value)
        return None if value in names else f"must be {wanted}, not {value[:40]!r}"

    return rule


def problems(record: object, rules: Iterable[tuple[str, Rule]]) -> list[str]:
    """A sentence for each field of the record that breaks its rule."""
    found = []
    for name, rule in rules:
        if problem := rule(getattr(record, name)):
            found.append(f"`{name}` {problem}.")
    return found


# Converters pass a wrong value through untouched, so that the rules can name every problem at once.


def as_tuple(value: Iterable[str]) -> tuple[str, ...]:
    return tuple(value) if isinstance(value, list) else value  # type: ignore[return-value]


def as_optional_tuple(value: Iterable[str] | None) -> tuple[str, ...]:
    return () if value is None or value == "" else as_tuple(value)


def as_optional_text(value: str | None) -> str | None:
    return (value.strip() or None) if isinstance(value, str) else value
