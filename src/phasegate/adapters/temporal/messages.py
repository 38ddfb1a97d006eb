"""What clients, the workflow and activities send to one another. Histories keep these, so no field is renamed."""

import json
from enum import StrEnum
from typing import Any, TypeVar

from attrs import Factory, define, evolve
from temporalio.api.common.v1 import Payload
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError

from phasegate.adapters.temporal.server import NoWorker
from phasegate.contract import exceptions
from phasegate.contract.assignment import Assignment
from phasegate.contract.events import Cancel, Result, Resume, Scanned, Usage
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError, RunBusy
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import machine_from_text
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Position
from phasegate.storage.codec import from_data, to_data
from phasegate.storage.snapshot import nodes_from
from phasegate.text.json_data import dumps
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

T = TypeVar("T")

WORKFLOW = "phasegate"
ID_PREFIX = "phasegate:"
"""A workflow's id is this and the run's id, so that it meets no other workflow of the namespace."""
CHILD_WORKFLOW = "phasegate-child"
CHILD_ID_PREFIX = "phasegate-child:"
"""A root's id may hold `/` too, so a child's workflow has a prefix of its own."""


def queue_of(task_queue: str, digest: str) -> str:
    """Each machine's activities have a queue of their own, so they reach only the workers that know it."""
    return f"{task_queue}:{digest}"


def express_of(queue: str) -> str:
    """Where a machine's reports are verified and its notifications sent, so that neither waits behind long steps."""
    return f"{queue}:express"


@define
class Offer:
    """What the workers add to a machine: the states that have Python handlers, and those that have checks."""

    handled: tuple[str, ...] = ()
    checked: tuple[str, ...] = ()


@define
class Duty:
    """What a child run's workflow has been told, and has not yet answered."""

    progress: int | None = None
    """While it has a call: how far the run had come when that was given."""
    is_ending: bool = False
    checkpoint: str | None = None
    """What a lost worker left for the next start of the attempt."""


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
    children: list[Any] = Factory(list)
    """The child runs that its present step needs, as a snapshot holds them."""
    below: int = 0
    """How many entries its descendants have made."""
    duties: dict[str, Duty] = Factory(dict)
    """Each descendant that has a workflow, by its id."""
    clocks: dict[str, float] = Factory(dict)
    """For each run of the tree that is at work, since when its time has not been counted."""
    rules: int = 1
    """The version of the rules that it was started with. It keeps them, since Temporal replays its history."""
    entered: float | None = None
    """When it came to its present step, if that has a deadline."""

    @property
    def count(self) -> int:
        """How many entries the whole tree has."""
        return self.below + (self.position.seq if self.position else 0)

    def tree(self) -> Tree:
        assert self.position
        machine = machine_from_text(self.machine, self.name)
        tally = self.tally or Tally()
        root = Node(machine, self.brief, self.position, self.tasks, tally=tally, entered=self.entered or tally.at)
        runs = [root, *(run for child in self.children for run in nodes_from(child, None, root))]
        called = {run_id for run_id, duty in self.duties.items() if duty.progress is not None}
        return Tree(self.id, version=self.count, handled=self.handled, rules=self.rules).with_nodes(
            evolve(
                run, under_way=run.id in called and run.position.attempts.starts > 0, timed_from=self.clocks.get(run.id)
            )
            for run in runs
        )


@define
class Pulse:
    """The least that tells a client whether to look again."""

    seq: int
    """How many entries the run and its descendants have."""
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
    """Some of the entries that one execution made. They are counted through the whole tree of runs."""

    first: int
    """The number of that execution's first entry."""
    previous: str | None
    """The execution that made the entries before it."""
    entries: tuple[Entry, ...]
    machines: tuple[tuple[str, str], ...] = ()
    """The definition and the name of each machine that the root takes up in them."""
    children: tuple[tuple[str, Any], ...] = ()
    """The machine's digest and the snapshot of each child run whose latest entry is among them."""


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
    run: str | None = None
    """The child run that it is for, if not the root."""


@define
class Ancestor:
    brief: Assignment
    position: Position


@define
class Job:
    """What an activity is told. It names no machine, command or folder: the worker has its own."""

    brief: Assignment
    position: Position
    task: str | None = None
    handled: bool = False
    """Whether a handler is to do the step."""
    result: Result | None = None
    """A report from outside or a joined outcome, to verify."""
    above: tuple[Ancestor, ...] = ()
    """A child run's ancestors, from the root down."""


@define
class Call:
    activity: str
    queue: str
    job: Job


@define
class Order:
    """What the root's workflow tells a child's, whose input is the first one."""

    root_id: str
    run_id: str
    call: Call | None = None
    stopped_in: str | None = None
    """Given once the child run has stopped. Its workflow then takes back any call, and ends."""


@define
class Looked:
    """What a worker's look at the files came to. It has neither if nothing has changed."""

    look: Scanned | None = None
    fault: Result | None = None


class AnswerKind(StrEnum):
    CALLED = "called"
    """The call is over. It has a result, unless its worker was lost."""
    ENDED = "ended"
    CANCELLED = "cancelled"
    """Someone has cancelled the child's workflow through Temporal."""
    IDLE = "idle"


@define
class Answer:
    """What a child's workflow tells the root's."""

    run_id: str
    kind: AnswerKind
    result: Result | None = None
    checkpoint: str | None = None
    usage: Usage | None = None
    """What an attempt that gave no result had used."""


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
            cls = NoWorker if failure.type == NoWorker.__name__ else getattr(exceptions, failure.type or "", None)
            if isinstance(cls, type) and issubclass(cls, PhasegateError):
                return cls(*failure.details)
        failure = failure.__cause__
    return None
