"""The records of a run: an entry of its trail, and the decision that a report comes back as."""

from enum import StrEnum
from functools import cache
from typing import Any

import attrs
from attrs import frozen

from phasegate.contract.events import Author, Usage
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Code, Outcome, Success
from phasegate.contract.quick import quick


class Kind(StrEnum):
    START = "start"
    ATTEMPT = "attempt"
    CHECKPOINT = "checkpoint"
    REJECTION = "rejection"
    FAULT = "fault"
    TRANSITION = "transition"
    RESUME = "resume"
    CANCEL = "cancel"


class _Details:
    """The fields that few entries have. An `Entry` inherits them as constants, so they take no memory."""

    __slots__ = ()

    by: str | None = None
    usage: Usage | None = None
    exit_code: int | None = None
    """What a command's exit status was read as."""
    checkpoint: str | None = None
    log: str | None = None
    claim: Success | None = None
    """The SUCCESS that was overruled."""
    objections: tuple[str, ...] = ()
    withheld: bool = False
    """Whether a command was not started, because its SUCCESS would have been overruled."""
    fault: Fault | None = None
    wait: float | None = None
    interrupted: bool = False
    note: str | None = None
    to: str | None = None
    skip: bool = False
    resolves: tuple[str, ...] = ()
    cwd: str | None = None
    store: str | None = None


@frozen(repr=False, weakref_slot=False)
class Entry(_Details):
    """One thing that happened to a run. A field that does not apply to its kind is None or empty."""

    run_id: str
    seq: int
    at: float
    """Seconds since the epoch."""
    kind: Kind
    source: str | None = None
    step: int | None = None
    """The step's number in the run. `Step.id` ends with it."""
    attempt: int | None = None
    task: int | None = None
    """The task's number, from 1."""
    code: Code | None = None
    target: str | None = None
    rule: str | None = None
    reason: str | None = None
    outcome: Outcome | None = None
    """The outcome as it was routed."""
    author: Author | None = None
    streak: int | None = None
    stalls: int | None = None
    steps: int | None = None
    stop_code: int | None = None
    """The run's exit code, if this entry stops it."""
    machine: str | None = None
    """The digest of the machine that the run follows from here on."""
    name: str | None = None
    """The machine's name, at a start or a resume."""
    tasks: int | None = None
    """How many tasks the run was started with."""

    def __repr__(self) -> str:
        names = ("source", "code", "target", "rule")
        shown = "".join(f", {name}={str(value)!r}" for name in names if (value := getattr(self, name)))
        return f"Entry(seq={self.seq}, kind={str(self.kind)!r}{shown})"

    def __reduce__(self) -> tuple[Any, ...]:
        return entry_with, (attrs.asdict(self, recurse=False),)


DETAILS: dict[str, Any] = {name: getattr(_Details, name) for name in _Details.__annotations__}
"""Each one's default."""

plain_entry = quick(Entry)


@cache
def detailed_entry() -> type[Entry]:
    """The subclass in which the details are real fields."""
    fields = {name: attrs.field(default=DETAILS[name], type=kind) for name, kind in _Details.__annotations__.items()}
    return attrs.make_class("Entry", fields, bases=(Entry,), slots=True, frozen=True, weakref_slot=False, repr=False)


def entry_with(fields: dict[str, Any]) -> Entry:
    """The entry with these fields, as small as they allow."""
    if not DETAILS.keys().isdisjoint(fields):
        fields = {name: value for name, value in fields.items() if name not in DETAILS or value != DETAILS[name]}
    return plain_entry(**fields) if DETAILS.keys().isdisjoint(fields) else detailed_entry()(**fields)


@frozen(weakref_slot=False)
class Decision:
    """What the machine made of a report or a fault."""

    accepted: bool
    """Whether the report was a valid outcome. An overruled SUCCESS is accepted, as a FAILURE."""
    overruled: bool
    source: str
    code: Code | None
    """The code as it was routed. None on a retry."""
    target: str
    """Where the run is now, after any controller pass."""
    rule: str
    reason: str
