"""Where a run stands: all that the next decision and the next step depend on.

These records are replaced, never changed in place. They are not frozen only because several are
built on every step, and a frozen one takes five times as long to build.
"""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

from attrs import define, fields

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import Ledger
from phasegate.contract.outcomes import Code, Failure, Outcome, Partial, Success, Timeout
from phasegate.text.json_data import EMPTY

_NONE: Any = EMPTY


@define(weakref_slot=False)
class Line:
    """One state's latest outcomes."""

    code: Code | None = None
    count: int = 0
    percent: float | None = None
    """The highest in its line of PARTIALs. None outside such a line."""
    remaining: int = 0
    """The fewest items in that line."""
    stalls: int = 0

    def after(self, outcome: Outcome) -> Line:
        code = outcome.code
        count = self.count + 1 if code is self.code else 1
        if isinstance(outcome, Timeout):
            return Line(code, count, self.percent, self.remaining, self.stalls)
        if not isinstance(outcome, Partial):
            return Line(code, count)
        percent, remaining = outcome.percent, len(outcome.remaining)
        if self.percent is None:
            return Line(code, count, percent, remaining)
        stalls = 0 if percent > self.percent or remaining < self.remaining else self.stalls + 1
        return Line(code, count, max(percent, self.percent), min(remaining, self.remaining), stalls)


_NO_LINE = Line()


@define(weakref_slot=False)
class Counters:
    steps: int = 0
    code: Code | None = None
    count: int = 0
    """How many of the run's latest outcomes in a row had `code`."""
    lines: Mapping[str, Line] = _NONE

    def after(self, state: str, outcome: Outcome) -> Counters:
        code, line = outcome.code, self.lines.get(state, _NO_LINE).after(outcome)
        return Counters(self.steps + 1, code, self.count + 1 if code is self.code else 1, {**self.lines, state: line})

    def streak(self, state: str, code: Code) -> int:
        """The longer of the state's own streak of the code and the run's."""
        line = self.lines.get(state, _NO_LINE)
        return max(line.count if line.code is code else 0, self.count if self.code is code else 0)

    def stalls(self, state: str) -> int:
        return self.lines.get(state, _NO_LINE).stalls


@define(weakref_slot=False)
class Plan:
    """Progress through the tasks, which are known here by their numbers alone."""

    total: int = 0
    """0 until the tasks are known."""
    started: int = 0
    finished: int = 0
    skipped: tuple[int, ...] = ()

    @property
    def current(self) -> int | None:
        return self.started if self.started > self.finished else None

    @property
    def has_next(self) -> bool:
        """Whether a controller pass would start a task. With no tasks known, the goal becomes one."""
        return self.started < (self.total or 1)

    @property
    def all_skipped(self) -> bool:
        return len(self.skipped) == self.total > 0

    def status(self, number: int) -> str:
        if number in self.skipped:
            return "skipped"
        return "done" if number <= self.finished else "active" if number <= self.started else "pending"


@define(weakref_slot=False)
class Handoff:
    """What the next step is told."""

    outcomes: Mapping[str, Success] = _NONE
    before_tasks: Mapping[str, Success] = _NONE
    last: Outcome | None = None
    failures: Mapping[str, Failure] = _NONE
    """Each FAILURE whose state has not passed since, the newest last."""
    checkpoints: Mapping[str, str] = _NONE
    note: str | None = None
    remaining: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What people have said during this task. `note` is the latest resume's, until a step succeeds."""


@define(weakref_slot=False)
class Attempts:
    """The attempts at the current step."""

    errors: tuple[str, ...] = ()
    """The message of each fault so far."""
    starts: int = 0
    """How often a driver has started the current attempt."""
    wait: float = 0
    not_before: float = 0
    rejected: Fault | None = None
    held: tuple[ErrorReport, ...] = ()
    """The errors of rejected reports, until an accepted outcome or a stop takes them to the ledger."""


@define(weakref_slot=False)
class Stop:
    error: ErrorReport
    exit_code: int
    resumes_in: str


NO_COUNTERS, NO_PLAN, NO_HANDOFF, NO_ATTEMPTS, NO_ERRORS = Counters(), Plan(), Handoff(), Attempts(), Ledger()


@define(weakref_slot=False)
class Position:
    run_id: str
    state: str
    seq: int = 0
    """That of the trail's last entry."""
    step: int = 1
    counters: Counters = NO_COUNTERS
    plan: Plan = NO_PLAN
    handoff: Handoff = NO_HANDOFF
    attempts: Attempts = NO_ATTEMPTS
    ledger: Ledger = NO_ERRORS
    visited: Mapping[str, int] = _NONE
    """For each state that has reported, how many tasks had started when it last did."""
    spent: float = 0
    """The cost reported since the start or the last resume."""
    stop: Stop | None = None
    """Set in every stop but COMPLETED."""
    cwd: str | None = None
    """The working directory, if a resume has changed it."""
    store: str | None = None
    """Where the store was at that resume."""

    @property
    def attempt(self) -> int:
        return len(self.attempts.errors) + 1

    def copy(self) -> Position:
        return Position(*_values(self))


_values = attrgetter(*(field.name for field in fields(Position)))
