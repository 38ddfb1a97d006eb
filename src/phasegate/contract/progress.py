"""What a step sends with `step.emit`. It is no part of the trail: nothing is decided by it, and it may be lost."""

import json
from typing import Any

from attrs import field, frozen

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.fields import is_record

KEPT = 2_000
"""How many values a tree of runs keeps for its readers. The oldest go first."""
_LONGEST = 65_536


@frozen
class Progress:
    run_id: str
    step_id: str
    state: str
    attempt: int
    value: Any = field(hash=False)
    place: int = field(repr=False)
    """How many entries the run's tree had when it was sent, which is where it stands among them."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data. Its `kind`, `progress`, tells it from an entry's."""
        names = ("run_id", "step_id", "state", "attempt", "value")
        return {"kind": "progress"} | {name: getattr(self, name) for name in names}


def checked_progress(value: object) -> Any:
    """A copy of the value, which its sender may go on changing."""
    try:
        text = json.dumps(value, allow_nan=False, default=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidArgument(
            f"`emit` takes JSON data: {error}.", "Send text, a number, a list, a dict or a dataclass."
        ) from None
    if len(text) > _LONGEST:
        raise InvalidArgument(f"`emit` takes up to {_LONGEST:,} characters of JSON at once.", "Send it in parts.")
    return json.loads(text)


def _plain(value: object) -> Any:
    """A dataclass, an attrs class or a Pydantic model, wherever it stands in the value."""
    if not is_record(value):
        raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
    from phasegate.contract.typed import json_of

    return json_of(value)
