"""A trail as rows in folds, and its lines of PARTIALs. No fold has so many items that opening it is slow."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby
from typing import Any
from urllib.parse import quote

from attrs import frozen

from phasegate.contract.events import Author
from phasegate.contract.outcomes import Code, Partial, gist
from phasegate.contract.scans import FILES_CHANGED
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, STOPS
from phasegate.engine import budgets
from phasegate.engine.metrics import Metrics
from phasegate.runtime.run import Run
from phasegate.views import backlog
from phasegate.views.names import name_of, without_id
from phasegate.views.summary import about, reason_and_note
from phasegate.views.terminal import is_plain_look

_MOST_ITEMS = 100


@frozen
class Row:
    entry: Entry
    seconds: float | None
    """How long its attempt took."""
    before: Entry | None
    """The outcome before it."""
    place: str = ""
    """The name of the child whose entry it is. Empty for the run that is shown."""

    @property
    def anchor(self) -> str:
        child = self.entry.run_id.partition("/")[2]
        return f"{quote(child)}/e{self.entry.seq}" if self.place else f"e{self.entry.seq}"

    @property
    def badge(self) -> str:
        entry = self.entry
        if entry.claim or entry.withheld:
            return "edited" if entry.rule == FILES_CHANGED else "overruled"
        if entry.outcome:
            return str(entry.code)
        names = {Kind.REJECTION: "rejected", Kind.ATTEMPT: "restarted", Kind.TRANSITION: "next"}
        if entry.kind is Kind.TASK:
            return str(entry.status)
        return "budget" if entry.rule in budgets.RULES else names.get(entry.kind, str(entry.kind))

    @property
    def author(self) -> str:
        return str(self.entry.author or (Author.AGENT if self.entry.kind is Kind.CHECKPOINT else Author.ENGINE))

    @property
    def gist(self) -> str:
        entry = self.entry
        if entry.objections:
            return f"Claimed SUCCESS, but: {entry.objections[0]}"
        if entry.outcome:
            return gist(entry.outcome)
        if entry.fault:
            return " ".join(entry.fault.problems) or entry.fault.message
        if entry.kind is Kind.ATTEMPT:
            return "The attempt was cut off, and started again."
        if entry.unprotect or entry.fresh or entry.kind is Kind.DROP:
            return reason_and_note(entry)
        return entry.note or entry.reason or entry.checkpoint or f"The run starts in {entry.target}."

    @property
    def counters(self) -> str:
        entry, counts = self.entry, []
        if entry.streak and entry.code in (Code.FAILURE, Code.TIMEOUT):
            counts.append(f"{entry.code.lower()}s {entry.streak:,}")
        if entry.code is Code.PARTIAL:
            counts.append(f"stalls {entry.stalls or 0:,}")
        if entry.steps:
            counts.append(f"steps {entry.steps:,}")
        if entry.attempt and (entry.fault or entry.attempt > 1):
            counts.append(f"attempt {entry.attempt}")
        if entry.fallback:
            counts.append("by the fallback")
        return ", ".join(counts)


@frozen
class Fold:
    name: str
    text: str
    status: str
    rows: Sequence[Row]
    """Every row in it, at any depth."""
    folds: Sequence[Fold] = ()
    """The folds inside this one. If there are any, they hold its rows."""
    metrics: Metrics | None = None
    """For a child run, its own figures, which cover its children."""

    @property
    def steps(self) -> list[Row]:
        return [row for row in self.rows if row.entry.steps]

    @property
    def count(self) -> int:
        return self.metrics.steps if self.metrics else len(self.steps)

    @property
    def seconds(self) -> float:
        if self.metrics:
            return sum(self.metrics.time_worked.values())
        return sum(row.seconds or 0 for row in self.rows if not row.entry.by)

    def holds_any(self, anchors: Container[str]) -> bool:
        return any(row.anchor in anchors for row in self.rows)


def rows_of(trail: Sequence[Entry], place: str = "") -> Iterator[Row]:
    began, before = None, None
    for entry in trail:
        if _is_worth_a_row(entry):
            is_attempt = began is not None and bool(entry.steps or entry.fault)
            yield Row(entry, max(entry.at - (began or 0), 0) if is_attempt else None, before, place)
        if entry.kind not in (Kind.CHECKPOINT, Kind.NOTE, Kind.ADD, Kind.DROP):
            began = entry.at
        before = entry if entry.outcome else before


def _is_worth_a_row(entry: Entry) -> bool:
    if entry.kind is Kind.LOOK:
        return not is_plain_look(entry)
    return entry.interrupted if entry.kind is Kind.ATTEMPT else entry.kind is not Kind.COLLECT or bool(entry.warning)


def child_folds(children: Sequence[tuple[Run, Sequence[Row]]], top: Run) -> Sequence[Fold]:
    """One for each child, with its own rows, and one for each task of a backlog that was never started."""
    folds = [
        Fold(name_of(child.id, top), about(child), _status_of(child), rows, _bundled(rows, _stretch), child.metrics)
        for child, rows in children
    ]
    if top.machine.backlog:
        folds = _in_the_tasks_order(folds, [child for child, _ in children], top)
    return _bundled(folds, _bundle) or folds


def _in_the_tasks_order(folds: Sequence[Fold], children: Sequence[Run], top: Run) -> list[Fold]:
    """A task's own children stay under it, and the backlog's other children stay before or after the tasks."""
    tasks = backlog.rows(top)
    numbers = {row.run.id: number for number, row in enumerate(tasks) if row.run}
    placed, outside = [], -1
    for fold, child in zip(folds, children, strict=True):
        number = numbers.get(f"{top.id}/{child.id.removeprefix(f'{top.id}/').partition('/')[0]}")
        outside = outside if number is None else len(tasks)
        placed.append((outside if number is None else number, fold))
    waiting = ((number, row.task) for number, row in enumerate(tasks) if not row.run)
    placed += ((number, Fold(task.id, without_id(task.id, task.text), task.status, ())) for number, task in waiting)
    return [fold for _, fold in sorted(placed, key=lambda pair: pair[0])]


def _status_of(child: Run) -> str:
    if child.machine.is_task and child.state in (CANCELLED, COMPLETED):
        return "skipped" if child.state == CANCELLED else "done"
    return child.state if child.state in STOPS else f"in {child.state}"


def folds_of(run: Run, rows: Sequence[Row]) -> Sequence[Fold]:
    if run.machine.backlog:
        return [Fold("The run", "", "", rows, _bundled(rows, _stretch))]
    tasks, folds, seen = run.tasks, [], 0
    for number, group in groupby(rows, lambda row: row.entry.task):
        own = list(group)
        if number:
            seen, task = number, tasks[number - 1]
            status = run.state if task.status == "active" and run.state in STOPS else task.status
            name, text = f"Task {number:,}", task.text
        else:
            name = ("After the tasks" if seen else "Before the tasks") if run.machine.controller else "The run"
            text = status = ""
        folds.append(Fold(name, text, status, own, _bundled(own, _stretch)))
    folds += (Fold(f"Task {n:,}", t.text, t.status, ()) for n, t in enumerate(tasks, 1) if t.status == "pending")
    parts = [list(group) for _, group in groupby(folds, lambda fold: bool(fold.status))]
    return [fold for alike in parts for fold in _bundled(alike, _bundle) or alike]


def _bundled(items: Sequence[Any], fold: Callable[[Sequence[Any]], Fold]) -> list[Fold]:
    """Folds that each hold some of the items, or none if there are few."""
    starts = range(0, len(items), _MOST_ITEMS) if len(items) > _MOST_ITEMS else ()
    return [fold(items[start : start + _MOST_ITEMS]) for start in starts]


def _bundle(folds: Sequence[Fold]) -> Fold:
    name = " to ".join(dict.fromkeys((folds[0].name, folds[-1].name))).replace("to Task", "to task")
    return Fold(name, "", "", [row for fold in folds for row in fold.rows], folds)


def _stretch(rows: Sequence[Row]) -> Fold:
    steps = [row.entry.step for row in rows if row.entry.step]
    return Fold(f"Steps {steps[0]:,} to {steps[-1]:,}" if steps else "The rest", "", "", rows)


def partial_lines(trail: Sequence[Entry]) -> list[list[Entry]]:
    """The PARTIALs of each state in each task, the latest line first."""
    lines: dict[tuple[int | None, str | None], list[Entry]] = {}
    for entry in trail:
        if isinstance(entry.outcome, Partial):
            lines.setdefault((entry.task, entry.source), []).append(entry)
    return sorted(lines.values(), key=lambda line: -line[-1].seq)
