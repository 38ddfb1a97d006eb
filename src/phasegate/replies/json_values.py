"""JSON where it stands in a longer text, read by the standard parser in time linear in its own length."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

# A parsed item takes up to 40 times the room of its text, so a long text is parsed only as far as this many.
_LONG = 2**24
_MOST_ITEMS = 2_000_000
_ITEMS = re.compile(rf'(?:(?:[^",\[{{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{{]){{{_MOST_ITEMS}}}+', re.DOTALL)

_FIRST_WINDOW = 512
_LONGEST_TOKEN = len("\\ud83d\\ude00")


class _Repeating(dict[str, Any]):
    """An object that gives a key twice. A plain dict would let the later value win unseen."""

    pairs: list[tuple[str, Any]]


def pairs_of(mapping: Mapping[Any, Any]) -> Iterable[tuple[Any, Any]]:
    """A mapping's keys and values as they were written, repeats included."""
    return mapping.pairs if isinstance(mapping, _Repeating) else mapping.items()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        value = _Repeating(value)
        value.pairs = pairs
    return value


def _integer(digits: str) -> float:
    # Converting digits takes quadratic time, and no report can hold such a number anyway.
    return int(digits) if len(digits) < 400 else math.inf


# Models do put real line breaks inside strings, and the meaning is not in doubt.
_decode = json.JSONDecoder(object_pairs_hook=_object, parse_int=_integer, strict=False).raw_decode


class Parsed(NamedTuple):
    value: Any
    end: int
    """Where the value ends, or where it went wrong."""
    error: str | None = None


CUT_OFF = "it is cut off"
TOO_DEEP = "it is nested too deeply"
TOO_MANY = f"it has more than the limit of {_MOST_ITEMS:,} items"


def value_at(text: str, start: int, window: int = _FIRST_WINDOW) -> Parsed:
    """The object or array that opens at `start`.

    The parser's errors count lines from the top of what it is given, so it gets a window that grows.
    """
    while True:
        piece = text[start : start + window]
        crowded = _ITEMS.match(piece) if len(piece) > _LONG else None
        try:
            value, length = _decode(crowded[0] if crowded else piece)
        except RecursionError:
            return Parsed(None, len(text), TOO_DEEP)
        except json.JSONDecodeError as error:
            if crowded and error.pos >= crowded.end() - 1:
                return Parsed(None, len(text), TOO_MANY)
            in_string = error.msg.startswith("Unterminated")
            if start + window < len(text) and (in_string or error.pos >= len(piece) - _LONGEST_TOKEN):
                window *= 4
                continue
            if in_string or (start + window >= len(text) and not piece[error.pos :].strip()):
                return Parsed(None, len(text), CUT_OFF)
            return Parsed(None, start + max(error.pos, 1), f"{error.msg.lower()} on its line {error.lineno}")
        return Parsed(value, start + length)


def is_crowded(text: str) -> bool:
    """Whether a text opens with JSON that has too many items to be read."""
    return len(text) > _LONG and text.startswith(("{", "[")) and value_at(text, 0, len(text)).error == TOO_MANY


def whole_value(text: str) -> Any:
    """The object or array that is all of the text. None for anything else."""
    text = text.strip()
    if not (text.startswith(("{", "[")) and text.endswith(("}", "]"))):
        return None
    value, end, _ = value_at(text, 0, len(text))
    return value if end == len(text) else None
