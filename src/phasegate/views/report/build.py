"""Work out a run's report. It reads the whole trail and calls git, so it is not for each poll of a page."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from phasegate.contract.events import added
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.tasks import Status
from phasegate.contract.trail import Entry
from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE
from phasegate.engine.metrics import Tally
from phasegate.runtime.backlog_view import commit_sizes
from phasegate.runtime.diffs import Diffs, Span
from phasegate.runtime.figures import time_worked
from phasegate.runtime.run import Run, Task, node_of
from phasegate.runtime.view import Trails, manual_steps, tree_of
from phasegate.text.phrases import counted, dollars, duration, one_line
from phasegate.tree.totals import uncollected
from phasegate.views import backlog
from phasegate.views.advice import Commands
from phasegate.views.names import title
from phasegate.views.report.given_up import given_up
from phasegate.views.report.merging import branch_advice
from phasegate.views.report.model import Line, Report
from phasegate.views.report.remarks import remarks

_MOST_MEASURED = 60
"""A change that has no commit costs calls to git of its own."""


def report_of(run: Run, commands: Commands | None, trails: Trails | None = None) -> Report:
    """Without `commands`, it is for a reader on another computer, and its commands name no folder or store."""
    trails = Trails() if trails is None else trails
    if node_of(run).position.branch:
        rows = backlog.rows(run)
        lines, branch = list(_backlog_lines(run, rows, trails)), list(branch_advice(run, trails[run], rows, commands))
    else:
        lines, branch = list(_lines_in_turn(run, trails[run])), []
    return Report(lines, _total(run, lines), [*remarks(run, trails), *given_up(run, trails)], branch)


def _backlog_lines(run: Run, rows: Sequence[backlog.Row], trails: Trails) -> Iterator[Line]:
    sizes, unlanded = commit_sizes(run), 0
    for row in rows:
        task, change, cost, time = row.task, "-", "-", "-"
        if row.run:
            metrics = row.run.metrics
            cost, time = _cost(metrics.cost, metrics.cost_is_partial), _time(metrics.time_worked.values())
            if row.commit in sizes:
                change = _change(sizes[row.commit])
            elif task.status != Status.DONE and (unlanded := unlanded + 1) <= _MOST_MEASURED:
                change = _measured(diffs := Diffs(row.run, trails[row.run]), diffs.span)
        commit = (row.commit or "")[:7] or ("none" if task.status == Status.DONE else "-")
        result = _result(run, task, row.run)
        yield Line(one_line(task.id, 30), result, commit, change, cost, time, title(task.id, task.text), task.status)


def _lines_in_turn(run: Run, trail: Sequence[Entry]) -> Iterator[Line]:
    """A run with no backlog does its tasks itself. One that has no tasks is a single line."""
    if run.machine.is_task or len(tasks := run.tasks) <= 1:
        yield _whole_run(run, trail)
        return
    tallies, diffs = defaultdict[int | None, Tally](Tally), Diffs(run, trail)
    below: dict[int | None, list[float]] = defaultdict(list)
    task_at = {entry.step: entry.task for entry in trail if entry.step}
    current, number = node_of(run).position.plan.current, None
    for entry in trail:
        number = entry.task or (None if entry.target else number)
        tallies[number].add([entry])
    for child in run.children if run.machine.has_children else ():
        below[task_at.get(node_of(child).link.step, current)] += child.metrics.time_worked.values()
    for number, task in enumerate(tasks, 1):
        change = cost = time = "-"
        if number in tallies:
            usage = added(tallies[number].usage, uncollected(tree_of(run), node_of(run)) if number == current else None)
            own = time_worked(node_of(run), tallies[number]).values()
            cost, time = _cost(usage.cost, usage.unpriced > 0), _time([*own, *below[number]])
            change = _measured(diffs, partial(diffs.span, task=number)) if number <= _MOST_MEASURED else "-"
        result = _result(run, task, run if task.status == Status.ACTIVE else None)
        yield Line(one_line(task.id, 30), result, "-", change, cost, time, title(task.id, task.text), task.status)


def _whole_run(run: Run, trail: Sequence[Entry]) -> Line:
    metrics, diffs = run.metrics, Diffs(run, trail)
    status = Status.DONE if run.state == COMPLETED else Status.ACTIVE
    task = next(iter(run.tasks), None) or Task(run.goal, status, "1", ())
    name = run.name or task.id
    cost, time = _cost(metrics.cost, metrics.cost_is_partial), _time(metrics.time_worked.values())
    commit = (backlog.Row(task, run).commit or "-")[:7]
    result, change = _result(run, task, run), _measured(diffs, diffs.span)
    return Line(one_line(name, 30), result, commit, change, cost, time, title(name, task.text), task.status)


def _result(top: Run, task: Task, run: Run | None) -> str:
    """Never the name of a working state, since a task that is in DONE is not done."""
    if task.status == Status.DONE:
        return task.status
    if top.state == CANCELLED:
        return "cancelled" if run else "not started"
    if task.status == Status.SKIPPED or not run:
        return task.status
    return run.state if run.state in RESUMABLE else "needs approval" if manual_steps(run) else "unfinished"


def _total(run: Run, lines: Sequence[Line]) -> str:
    m = run.metrics
    tasks = backlog.counts([line.status for line in lines], run.state == CANCELLED)
    overruled = f", {m.overruled} overruled" if m.overruled else ""
    cost = "" if m.cost is None else f", for {dollars(m.cost, m.cost_is_partial)}"
    work = f"{counted(m.steps, 'step')}{overruled}, in {_time(m.time_worked.values())} of work{cost}."
    return f"{tasks}. {work}" if run.machine.has_backlog else work


def _measured(diffs: Diffs, span: Callable[[], Span]) -> str:
    with suppress(PhasegateError):  # The machine watches no files, or the repository is not at hand.
        return _change([file.counts or (0, 0) for file in diffs.stat(span())])
    return "-"


def _change(files: Sequence[tuple[int, int]]) -> str:
    plus, minus = sum(lines[0] for lines in files), sum(lines[1] for lines in files)
    return f"+{plus:,} -{minus:,}, {counted(len(files), 'file')}" if files else "none"


def _cost(cost: float | None, is_partial: bool) -> str:
    return "-" if cost is None else dollars(cost, is_partial)


def _time(seconds: Iterable[float]) -> str:
    return duration(sum(seconds))
