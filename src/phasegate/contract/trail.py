"""The records of a run: an entry of its trail, and the decision that a report comes back as."""

from enum import StrEnum
from typing import Any

import attrs
from attrs import frozen

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Author, Report, Usage
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Code, Outcome, Success
from phasegate.contract.scans import Findings
from phasegate.contract.tasks import Status, TaskSpec

RETRY_RULES = ("retry", "fallback")
"""The rules after which the same step is tried again."""

_TRANSITION_KEYS = ("source", "code", "target", "rule", "reason", "outcome")
_PRINTED_AS = {"has_resolved": "has_mended"}
"""The key in `log --json` of each field that is not printed under its own name."""


class Kind(StrEnum):
    START = "start"
    ATTEMPT = "attempt"
    CHECKPOINT = "checkpoint"
    REJECTION = "rejection"
    FAULT = "fault"
    TRANSITION = "transition"
    RESUME = "resume"
    CANCEL = "cancel"
    NOTE = "note"
    COLLECT = "collect"
    LOOK = "look"
    USAGE = "usage"
    TASK = "task"
    FORK = "fork"
    ADD = "add"
    DROP = "drop"


@frozen(repr=False, slots=False)
class Entry:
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
    by: str | None = None
    usage: Usage | None = None
    seconds: float | None = None
    """How long a driver worked on the attempt, if the run has a time limit."""
    warning: str | None = None
    """What a person should know, though it decides nothing."""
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
    """The working directory from here on."""
    store: str | None = None
    """Where the store was when the working directory was changed."""
    fallback: bool = False
    """Whether the attempt was made by the state's `fallback`, and not by its `agent`."""
    session: str | None = None
    """The agent program's session."""
    denied: tuple[str, ...] = ()
    """The tool calls that the agent program refused its agent."""
    tree: str | None = None
    """Git's id for the files after the attempt, or at the scan, if the machine watches them."""
    changed: tuple[str, ...] = ()
    """The first 200 paths that differ from the scan before."""
    findings: Findings | None = None
    unjudged: Report | None = None
    """What the attempt reported, if it is a fault only because git then failed."""
    unprotect: bool = False
    """Whether the resume lifted `protect` and the comparison of `keep_tests` for its task."""
    errors: tuple[ErrorReport, ...] = ()
    """The open errors of child runs that have ended with no join."""
    final: bool = False
    """On a `collect`, whether the child runs were given up. On a transition, whether a backlog's tasks have ended."""
    status: Status | None = None
    """How a backlog's task stands from here on."""
    branch: str | None = None
    """At the start, the branch that a backlog lands on."""
    replaced: bool = False
    """Whether a handler did the step in place of the state's person or command."""
    sent_back: tuple[str, ...] = ()
    """For a join, the objections with which people sent back its children's work."""
    unpriced: bool = False
    """Whether an agent's attempt stated no cost, or was cut off, so that the run's total is a lower bound."""
    rules: int | None = None
    """The version of the rules that decides from this entry on. A trail that names none follows version 1."""
    objectors: tuple[str, ...] = ()
    """The rules that overruled the `claim`, such as `protect` or `verify`. Older trails do not name them."""
    only_waits: bool = False
    """Whether a backlog's task has stopped without failing, so that it does not count among the stops in a row."""
    origin: str | None = None
    """At a fork, the id of the step that it stands before, in the run that the earlier entries were copied from."""
    inherited: Usage | None = None
    """In an entry that a fork copied, the `usage` that it had. It counts only in the run that spent it."""
    added: tuple[TaskSpec, ...] = ()
    """The tasks that a person added to a backlog. They are stored nowhere else."""
    first: bool = False
    """Whether the `added` tasks start ahead of those that were waiting."""
    fresh: bool = False
    """Whether the resume started a backlog's task again from the branch's tip."""

    def to_dict(self) -> dict[str, Any]:
        """As `log --json` prints it: without the fields that do not apply, but for a transition's six."""
        data: dict[str, Any] = _plain(self)
        return data | {key: data.get(key) for key in _TRANSITION_KEYS} if self.kind is Kind.TRANSITION else data

    def __repr__(self) -> str:
        names = ("source", "code", "target", "rule")
        shown = "".join(f", {name}={str(value)!r}" for name in names if (value := getattr(self, name)))
        return f"Entry(seq={self.seq}, kind={str(self.kind)!r}{shown})"


for _field in attrs.fields(Entry):
    if _field.default is not attrs.NOTHING:
        setattr(Entry, _field.name, _field.default)


def sparse_entry(fields: dict[str, Any]) -> Entry:
    """`Entry(**fields)` in a third of the time and memory: it reads the fields that it is not given from its class."""
    entry = object.__new__(Entry)
    vars(entry).update(fields)
    return entry


def _plain(value: Any) -> Any:
    if isinstance(value, Outcome | ErrorReport):
        return value.to_dict()
    if attrs.has(type(value)):
        given = ((field, getattr(value, field.name)) for field in attrs.fields(type(value)))
        return {_PRINTED_AS.get(f.name, f.name): _plain(part) for f, part in given if part not in (f.default, {})}
    if isinstance(value, tuple):
        return [_plain(part) for part in value]
    return str(value) if isinstance(value, StrEnum) else value


@frozen(slots=False)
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

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as `report --json` prints it."""
        return dict(_plain(self))
