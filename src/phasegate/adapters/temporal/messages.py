"""What clients, the workflow and activities send to one another. Histories keep these, so no field is renamed."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any, TypeVar

from attrs import define
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from phasegate.contract import exceptions
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import SYSTEM_CLOCK, Clock
from phasegate.contract.events import Cancel, Result, Resume
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError, RunBusy
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import machine_from_text
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Position
from phasegate.runtime.live import LiveRun
from phasegate.storage.codec import from_data, to_data
from phasegate.storage.journal import MemoryJournal
from phasegate.text.json_data import dumps

T = TypeVar("T")

WORKFLOW = "phasegate"
ID_PREFIX = "phasegate:"
"""A workflow's id is this and the run's id, so that it meets no other workflow of the namespace."""


def queue_of(task_queue: str, digest: str) -> str:
    """Each machine's activities have a queue of their own, so they reach only the workers that know it."""
    return f"{task_queue}:{digest}"


@define
class Offer:
    """What the workers add to a machine: the states that have Python handlers, and those that have checks."""

    handled: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()


@define
class Saved:
    """A run without its trail: the workflow's input, at the start and whenever it continues as new."""

    id: str
    machine: str
    """The whole definition. It decides; the commands in it are never run."""
    brief: Assignment
    tasks: list[StoredTask]
    handled: tuple[str, ...] = ()
    position: Position | None = None
    """None until the run has started."""
    tally: Tally | None = None
    name: str | None = None
    """The machine's name, which its definition may not have."""

    def live(self, clock: Clock = SYSTEM_CLOCK, entries: Iterable[Entry] = ()) -> LiveRun:
        """The run in memory, set to start no command. `entries` are the part of its trail that it is to have."""
        assert self.position
        machine = machine_from_text(self.machine, self.name)
        journal = MemoryJournal(machine, self.position, self.tasks, list(entries))
        return LiveRun(machine, self.brief, self.position, journal, clock=clock, dry=True, tally=self.tally or Tally())


@define
class Pulse:
    """The least that tells a client whether to look again."""

    seq: int
    busy: bool
    """Whether the run will move on without a person: a step or `on_stop` is with the workers."""
    queue: str
    """Where its activities go."""


@define
class Standing:
    run: Saved
    busy: bool
    execution: str
    """Temporal's id for the execution that answered."""
    task_queue: str


@define
class Page:
    """Some of the entries that one execution made."""

    first: int
    """The number of that execution's first entry."""
    previous: str | None
    """The execution that made the entries before it."""
    entries: tuple[Entry, ...]


@define
class Act:
    """One of a report, a resume and a cancel from outside."""

    seq: int
    """How far the sender had seen the trail."""
    result: Result | None = None
    resume: Resume | None = None
    cancel: Cancel | None = None
    machine: str | None = None
    """A resume's mended machine."""
    handled: tuple[str, ...] = ()
    """At a resume, what the workers now offer."""
    name: str | None = None
    """The mended machine's name."""


@define
class Job:
    """What an activity is told. It names no machine, command or folder: the worker has its own."""

    brief: Assignment
    position: Position
    task: str | None = None
    handled: bool = False
    """Whether a handler is to do the step."""
    result: Result | None = None
    """A report from outside, to verify."""


def pack(message: object) -> RawValue:
    """Temporal's own converter sorts keys, and the order of ours has a meaning. This way the size is known too."""
    return RawValue(Payload(metadata={"encoding": b"json/plain"}, data=dumps(to_data(message)).encode()))


def unpack(value: RawValue, cls: type[T]) -> T:
    return from_data(json.loads(value.payload.data), cls)


def size_of(message: object) -> int:
    return len(pack(message).payload.data)


def busy(run_id: str) -> RunBusy:
    return RunBusy(f"A worker is driving the run {run_id}.", "Wait for it, or cancel the run.")


def refusal(error: PhasegateError) -> ApplicationError:
    """One of our exceptions in a form that reaches the client."""
    arguments: list[Any] = [error.problems] if isinstance(error, InvalidOutcome) else [error.message, error.recovery]
    return ApplicationError(str(error), *arguments, type=type(error).__name__, non_retryable=True)


def refused(failure: BaseException | None) -> PhasegateError | None:
    """The exception that `refusal` sent, wherever it is among a failure's causes."""
    while failure:
        if isinstance(failure, ApplicationError) and failure.details:
            cls = getattr(exceptions, failure.type or "", None)
            if isinstance(cls, type) and issubclass(cls, PhasegateError):
                return cls(*failure.details)
        failure = failure.__cause__
    return None
