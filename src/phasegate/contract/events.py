"""What can happen to a run. An event holds all that a decision needs, so the trail can be replayed."""

from enum import StrEnum
from typing import Any

from attrs import astuple, define, frozen

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Failure, Missing, Outcome
from phasegate.contract.scans import Scan
from phasegate.contract.tasks import Status, TaskSpec


class Author(StrEnum):
    """Who wrote an outcome."""

    AGENT = "agent"
    ENGINE = "engine"
    PERSON = "person"


@frozen
class Usage:
    """What an attempt cost, in US dollars and in tokens. None is unknown."""

    cost: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    unpriced: int = 0
    """How many of the attempts counted here may have cost more than they stated. With any, `cost` is a lower bound."""


CUT_OFF = Usage(unpriced=1)
"""What is added to the figures of an attempt that was ended before it could state them all."""


def added(*usages: Usage | None) -> Usage:
    """The sum of each figure that any of them knows."""

    def total(figure: str) -> Any:
        known = [value for usage in usages if (value := getattr(usage, figure, None)) is not None]
        return round(sum(known), 9) if known else None

    return Usage(total("cost"), total("input_tokens"), total("output_tokens"), total("unpriced") or 0)


@frozen
class Report:
    """An outcome, and whose it is."""

    outcome: Outcome
    author: Author = Author.AGENT
    by: str | None = None


def less(usage: Usage, counted: Usage) -> Usage | None:
    """The part of `usage` that is not in `counted`. None if that is nothing."""
    taken = Usage(*(figure and -figure for figure in astuple(counted)))
    return None if usage == counted else added(usage, taken)


@define
class Result:
    """How an attempt ended. It is filled in as it is read and verified, and then decided."""

    content: Outcome | Fault
    usage: Usage | None = None
    author: Author = Author.AGENT
    by: str | None = None
    objections: tuple[str, ...] = ()
    """What the judges hold against a claimed SUCCESS."""
    exit_code: int | None = None
    """The exit code that a command's status was read as."""
    checkpoint: str | None = None
    """What the command left in its checkpoint file."""
    log: str | None = None
    session: str | None = None
    """The agent program's session, if it can be continued."""
    denied: tuple[str, ...] = ()
    """The tool calls that the agent program refused its agent."""
    last_words: str | None = None
    """What the agent last said, if a program's events were read. It is not recorded."""
    seconds: float | None = None
    """How long a driver worked on it, if the run has a time limit."""
    scan: Scan | None = None
    """The files after the attempt, if the machine watches them."""
    unjudged: Report | None = None
    """The attempt's report, if `content` is a fault only because git failed before the files could be judged."""
    replaced: bool = False
    """Whether a handler did the step in place of the state's person or command."""
    sent_back: tuple[str, ...] = ()
    """For a join, the objections with which people sent back its children's work."""
    objectors: tuple[str, ...] = ()
    """The rules that made the `objections`."""

    @property
    def facts(self) -> dict[str, Any]:
        """What the attempt's entry records, whether it gave an outcome or a fault."""
        facts = {name: value for name in FACTS if (value := getattr(self, name)) is not None}
        return facts | self.scan.facts if self.scan else facts


FACTS = ("usage", "checkpoint", "log", "session", "denied", "seconds", "unjudged", "replaced", "sent_back")
"""The fields of a `Result` that its entry has under the same names."""


@frozen
class Begin:
    """A driver is about to start an attempt."""

    checkpoint: str | None = None
    """What an interrupted attempt left in its checkpoint file."""
    log: str | None = None


@frozen
class Scanned:
    """A snapshot of the files was taken between attempts."""

    scan: Scan
    warning: str | None = None


@frozen
class Withhold:
    """A `run` command is not started, because an open P2, or files changed since a gate, would overrule its SUCCESS."""


@frozen
class Checkpoint:
    """Whoever does the step has saved how far it has got."""

    text: str


@frozen
class Spend:
    """What an attempt had used when it was cut off, so that no `Result` carries it."""

    usage: Usage


@frozen
class Resume:
    """A person lets a stopped run go on, or moves a run to another working directory or definition."""

    note: str
    """It is empty only in an upgrade, which gives a run that has not stopped a `machine`."""
    to: str | None = None
    skip: bool = False
    resolves: tuple[str, ...] = ()
    machine: str | None = None
    """The digest of the machine that replaces the run's own, if a person gave one."""
    cwd: str | None = None
    """The working directory from here on."""
    store: str | None = None
    """Where the store is, if there is a new working directory."""
    unprotect: bool = False
    fresh: bool = False
    """Whether a backlog's task starts again from the branch's tip, with none of its files."""


@frozen
class Cancel:
    note: str


@frozen
class Note:
    """A person's hint for the next steps. It leaves the attempt under way alone."""

    text: str


@frozen
class Add:
    """A person gives a backlog more tasks."""

    tasks: tuple[TaskSpec, ...]
    first: bool = False
    """Whether they start ahead of those that are waiting."""


@frozen
class Drop:
    """A person skips a backlog's task that has not started, and so has no run of its own to resume."""

    number: int
    note: str


@frozen
class Fork:
    """The entries so far were copied from another run, and this one goes its own way from here."""

    origin: str
    """The id of the other run's step that this one stands before."""
    machine: str | None = None
    note: str | None = None
    cwd: str | None = None
    """The working directory, and where the store was then, if a resume has moved the other run."""
    store: str | None = None


@frozen
class ChildStopped:
    """The children can do no more, and one needs a person: a FAILURE if one is ESCALATED, or else a MISSING."""

    outcome: Failure | Missing
    exit_code: int | None = None


@frozen
class ChildResumed:
    """A child whose stop had stopped its parent was resumed, so the parent waits for it again."""

    machine: str | None = None
    """The digest of the machine that replaces the run's own, if a person gave one."""


@frozen
class Collect:
    """Count what the children have used, ahead of their join or in place of it."""

    usage: Usage | None = None
    seconds: float | None = None
    errors: tuple[ErrorReport, ...] = ()
    final: bool = False
    """Whether the run gives the children up, so that no join will pass up their `errors`."""


@frozen
class TaskMoved:
    """A backlog's task has stopped, gone on again, landed or been skipped."""

    number: int
    status: Status
    reason: str
    errors: tuple[ErrorReport, ...] = ()
    """The open errors of a task that has ended."""
    resolves: tuple[str, ...] = ()
    only_waits: bool = False
    """Whether a task that has stopped has not failed, and only waits for an answer or for more budget."""


@frozen
class Conclude:
    """No task of a backlog is under way or stopped, and no further one may start."""


FromChildren = ChildStopped | ChildResumed | Collect | TaskMoved | Conclude
FromPeople = Resume | Cancel | Note | Add | Drop | Fork
Event = Result | Begin | Scanned | Withhold | Checkpoint | Spend | FromPeople | FromChildren
