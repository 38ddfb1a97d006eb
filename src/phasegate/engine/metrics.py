"""A run's figures, and what each task achieved. Both are read from the trail when asked for, so a step pays nothing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import Factory, asdict, define, evolve, frozen

from phasegate.contract.events import CUT_OFF, Usage, added
from phasegate.contract.outcomes import Code, Success
from phasegate.contract.scans import FILES_CHANGED
from phasegate.contract.tasks import Status, TaskSpec
from phasegate.contract.trail import RETRY_RULES, Entry, Kind
from phasegate.definition.machine import COMPLETED, STOPS
from phasegate.engine.position import Position
from phasegate.text.phrases import clip

_MOST_ITEMS, _LONGEST_ITEM = 100, 500


@frozen
class Metrics:
    steps: int
    """The accepted outcomes. Like every figure but those of the tasks, `run.metrics` counts its children's too."""
    by_code: dict[str, int]
    by_state: dict[str, dict[str, int]]
    """For each state, its outcomes by code."""
    retries: int
    overruled: int
    cost: float | None
    """US dollars. None if no attempt reported a cost."""
    input_tokens: int | None
    output_tokens: int | None
    time_in_state: dict[str, float]
    """Seconds, with those of any waiting there. Time spent stopped is not counted."""
    tasks_done: int
    tasks_skipped: int
    tasks_total: int
    success_rate: float | None
    """The share of steps whose SUCCESS stood. None before the first."""
    time_left: float | None
    """Seconds, at the pace of the tasks finished so far. None until one has finished."""
    cost_is_partial: bool = False
    """Whether `cost` is only a lower bound, because an agent's attempt stated no cost or was cut off."""
    time_worked: dict[str, float] = Factory(dict)
    """For each state, the seconds of its finished attempts: no waiting for a person, a driver or a retry."""

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, as `status --json` prints it."""
        return asdict(self)


@define
class Tally:
    """The sums up to one entry of the trail. A snapshot carries it in place of the trail."""

    seq: int = 0
    at: float = 0
    state: str | None = None
    counts: dict[str, dict[str, int]] = Factory(dict)
    seconds: dict[str, float] = Factory(dict)
    retries: int = 0
    overruled: int = 0
    usage: Usage = Factory(Usage)
    task_seconds: float = 0
    """The time spent on tasks that are finished."""
    since_pass: float | None = None
    """The time spent since the controller's last pass."""
    deliverables: tuple[str, ...] = ()
    checks_passed: tuple[str, ...] = ()
    resolves: tuple[str, ...] = ()
    """The codes of the errors that its reports have resolved, which may be a parent's."""
    woken: float = 0
    """When a person last moved the run on."""

    statuses: Mapping[int, Status] = Factory(dict)
    """How each of a backlog's tasks stands, by its number."""
    added: tuple[TaskSpec, ...] = ()
    """The tasks that people have added to a backlog. Their numbers follow those of its own."""
    first: tuple[str, ...] = ()
    """The ids of those that are to start ahead of the rest, in that order."""
    dropped: tuple[int, ...] = ()
    """The numbers of the tasks that people have skipped before they started."""

    worked: dict[str, float] = Factory(dict)
    began: float | None = None
    """When the present attempt did. For an agent that reports with no driver, that is when its step became ready."""

    def after(self, entries: Iterable[Entry]) -> Tally:
        """A new tally, with these entries added."""
        counts = {state: dict(own) for state, own in self.counts.items()}
        tally = evolve(self, counts=counts, seconds=dict(self.seconds), worked=dict(self.worked))
        tally.add(entries)
        return tally

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            if self.state and self.state not in STOPS and entry.at > self.at and entry.kind is not Kind.FORK:
                self.seconds[self.state] = self.seconds.get(self.state, 0) + entry.at - self.at
                if self.since_pass is not None:
                    self.since_pass += entry.at - self.at
            self.seq, self.at, self.state = entry.seq, entry.at, entry.target or self.state
            self._time_the_attempt(entry)
            self.retries += entry.rule in RETRY_RULES
            # A person who edits the files before approving them has claimed nothing false.
            self.overruled += entry.withheld or (entry.claim is not None and entry.rule != FILES_CHANGED)
            if isinstance(entry.outcome, Success):
                self.deliverables = gathered([*self.deliverables, *entry.outcome.deliverables])
                self.checks_passed = gathered([*self.checks_passed, *entry.outcome.checks_passed])
            if (report := entry.claim or entry.outcome) and report.resolves and not entry.objections:
                self.resolves = gathered([*self.resolves, *report.resolves])
            if entry.by or entry.kind is Kind.RESUME:
                self.woken = entry.at
            if entry.usage:
                self.usage = added(self.usage, entry.usage)
            if entry.unpriced and not (entry.usage and entry.usage.unpriced):
                self.usage = added(self.usage, CUT_OFF)
            if entry.source and entry.code and entry.steps:
                counts = self.counts.setdefault(entry.source, {})
                counts[entry.code.value] = counts.get(entry.code, 0) + 1
            elif entry.kind is Kind.ADD:
                self.added += entry.added
                self.first = (*(task.id for task in entry.added if entry.first), *self.first)
            elif entry.kind is Kind.DROP and entry.task:
                self.dropped += (entry.task,)
            elif entry.kind is Kind.TASK:
                if entry.task and entry.status:
                    self.statuses = {**self.statuses, entry.task: entry.status}
                self.task_seconds = self.seconds.get(self.state or "", 0)
            elif entry.kind is Kind.TRANSITION and entry.code is Code.SUCCESS:
                self.task_seconds, self.since_pass = self.task_seconds + (self.since_pass or 0), 0

    def _time_the_attempt(self, entry: Entry) -> None:
        """An attempt that is begun again is timed afresh, since nothing tells when its driver died."""
        has_ended = bool(entry.steps or entry.fault)
        if has_ended and entry.source and self.began is not None and not (entry.by or entry.withheld):
            self.worked[entry.source] = self.worked.get(entry.source, 0) + max(entry.at - self.began, 0)
        if has_ended or entry.target or entry.kind in (Kind.ATTEMPT, Kind.LOOK, Kind.FORK):
            self.began = entry.at + (entry.wait or 0)

    def metrics(self, position: Position, now: float, below: Usage | None = None) -> Metrics:
        """`below` is what the run's children have used, and its trail does not have yet."""
        plan, seconds, usage = position.plan, dict(self.seconds), added(self.usage, below)
        running = 0.0 if position.state in STOPS else max(now - self.at, 0)
        if position.state not in STOPS:
            seconds[position.state] = seconds.get(position.state, 0) + running
        by_code = {code.value: sum(counts.get(code, 0) for counts in self.counts.values()) for code in Code}
        steps, time_left = sum(by_code.values()), None
        if position.state == COMPLETED:
            time_left = 0.0
        elif plan.finished:
            pace = self.task_seconds / plan.finished
            time_left = pace * (plan.total - plan.started)
            time_left += max(pace - (self.since_pass or 0) - running, 0) if plan.current else 0
        return Metrics(
            steps=steps,
            by_code=by_code,
            by_state={state: dict(counts) for state, counts in self.counts.items()},
            retries=self.retries,
            overruled=self.overruled,
            cost=usage.cost,
            cost_is_partial=usage.cost is not None and usage.unpriced > 0,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            time_in_state=seconds,
            time_worked=dict(self.worked),
            tasks_done=plan.done,
            tasks_skipped=len(plan.skipped),
            tasks_total=plan.total,
            success_rate=by_code[Code.SUCCESS] / steps if steps else None,
            time_left=time_left,
        )


def gathered(items: Iterable[str]) -> tuple[str, ...]:
    """Distinct items, few and short enough to fit in one outcome. Gathering them again changes nothing."""
    short = (item if len(item) <= _LONGEST_ITEM + 50 else clip(item, _LONGEST_ITEM) for item in items)
    return tuple(dict.fromkeys(short))[-_MOST_ITEMS:]


@frozen
class TaskResult:
    """A SUCCESS that stood during a task."""

    task: int
    state: str
    outcome: Success


@define
class TaskResults:
    seq: int = 0
    """The last entry that has been read."""
    by_task: dict[int, dict[str, Success]] = Factory(dict)
    """For each task's number, each state's latest SUCCESS."""

    @classmethod
    def of(cls, results: Iterable[TaskResult]) -> TaskResults:
        """The results from the entries that a restored run no longer has."""
        known = cls()
        known.add(results)
        return known

    def read(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(results_in([entry]))
            self.seq = entry.seq

    def add(self, results: Iterable[TaskResult]) -> None:
        for result in results:
            self.by_task.setdefault(result.task, {})[result.state] = result.outcome

    def listed(self) -> tuple[TaskResult, ...]:
        return tuple(TaskResult(task, *pair) for task, outcomes in self.by_task.items() for pair in outcomes.items())


def results_in(entries: Iterable[Entry]) -> list[TaskResult]:
    return [
        TaskResult(entry.task, entry.source, entry.outcome)
        for entry in entries
        if entry.task and entry.source and isinstance(entry.outcome, Success)
    ]
