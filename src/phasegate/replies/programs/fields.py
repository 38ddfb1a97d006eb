"""Read an event's fields, any of which may be absent or of the wrong type."""

from collections.abc import Mapping
from typing import Any

from phasegate.contract.events import Usage

Event = Mapping[str, Any]

ANTHROPIC_CACHE = ("cache_creation_input_tokens", "cache_read_input_tokens")


def part(event: Event, key: str) -> Event:
    return value if isinstance(value := event.get(key), Mapping) else {}


def objects(value: object) -> list[Event]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def amount(value: object) -> float | None:
    """A finite number that is not negative."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53:
        return value
    return None


def total(*counts: object) -> int | None:
    known = [count for count in map(amount, counts) if count is not None]
    return int(sum(known)) if known else None


def http_status(value: object) -> int | None:
    return value if isinstance(value, int) and 400 <= value < 600 else None


def usage(cost: object, inputs: int | None, outputs: int | None) -> Usage | None:
    """The usage that these figures make, or None if none of them is known."""
    known = Usage(amount(cost), inputs, outputs)
    return None if known == Usage() else known


def tokens(counts: Event, *also_input: str) -> Usage | None:
    """The usage in `input_tokens` and `output_tokens`. `also_input` are the keys of input that is counted apart."""
    return usage(None, total(*map(counts.get, ("input_tokens", *also_input))), total(counts.get("output_tokens")))
