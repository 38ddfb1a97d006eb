"""A backlog in lines of plain text: how many tasks stand where, and what came of each."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import frozen

from phasegate.contract.tasks import Status
from phasegate.definition.backlog import LAND
from phasegate.definition.graph import reachable
from phasegate.runtime.run import Run, Task, node_of
from phasegate.runtime.view import backlog_tasks, entries_of, failing_on_tip, moved_branch_of, tasks_in_head
from phasegate.text.phrases import counted, dollars, duration, one_line
from phasegate.views.advice import Commands

_MOST_ROWS = 60


@frozen
class Row:
    task: Task
    run: Run | None
    """The task's run, or None if it was never started."""

    @property
    def commit(self) -> str | None:
        landed = node_of(self.run).position.handoff.outcomes.get(LAND) if self.run else None
        return landed.data.get("commit") if landed else None

    @property
    def flaky(self) -> Sequence[str]:
        """The tests that failed at LAND, and then passed on the same commit."""
        landed = node_of(self.run).position.handoff.outcomes.get(LAND) if self.run else None
        return landed.data.get("flaky", ()) if landed else ()

    @property
    def result(self) -> str:
        return self.run.state if self.run and self.task.status in (Status.STOPPED, Status.ACTIVE) else self.task.status

    def cells(self) -> list[str]:
        metrics = self.run.metrics if self.run else None
        commit = (self.commit or "")[:7] or ("none" if self.task.status == Status.DONE else "-")
        time = duration(round(sum(metrics.time_in_state.values()))) if metrics else "-"
        cost = "-" if metrics is None or metrics.cost is None else dollars(metrics.cost, metrics.cost_is_partial)
        return [one_line(self.task.id, 30), self.result, commit, time, cost, title(self.task.id, self.task.text)]


def title(task_id: str, text: str) -> str:
    """A task's first line, to stand beside its id."""
    return one_line(text.strip().partition("\n")[0].removeprefix(f"{task_id} "), 70)


def rows(run: Run) -> list[Row]:
    children = {child.name: child for child in run.children if child.machine.is_task}
    return [Row(task, children.get(task.id)) for task in run.tasks]


def counts(statuses: Sequence[str]) -> str:
    """Such as `3 done, 1 stopped, 2 left`."""
    found = Counter(statuses)
    left = found[Status.ACTIVE] + found[Status.PENDING] + found[Status.BLOCKED]
    skipped = f", {found[Status.SKIPPED]} skipped" if found[Status.SKIPPED] else ""
    return f"{found[Status.DONE]} done, {found[Status.STOPPED]} stopped{skipped}, {left} left"


def table(run: Run, listed: Sequence[Row]) -> Iterator[str]:
    """A line for each task. In a long backlog, those that need a person are sure of theirs."""
    if not listed:
        return
    urgent = sorted(listed, key=lambda row: row.task.status not in (Status.STOPPED, Status.ACTIVE))
    shown = listed if len(listed) <= _MOST_ROWS else urgent[:_MOST_ROWS]
    lines = [["TASK", "RESULT", "COMMIT", "TIME", "COST", ""], *(row.cells() for row in shown)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield from (f"  {'  '.join(map(str.ljust, line, widths))}".rstrip() for line in lines)
    if len(shown) < len(listed):
        yield f"  and {len(listed) - len(shown):,} more, which `status --json` lists"
    metrics = run.metrics
    cost = "" if metrics.cost is None else f", for {dollars(metrics.cost, metrics.cost_is_partial)}"
    yield f"{counts([row.task.status for row in listed])}{cost}."
    if flaky := dict.fromkeys(name for row in listed for name in row.flaky):
        yield f"Flaky, having failed and then passed on the same commit: {one_line(', '.join(flaky), 2_000)}"


def blocked_by(row: Row, listed: Sequence[Row]) -> list[str]:
    """The tasks that wait for this one, directly or through others."""
    needed_by: dict[str, list[str]] = {}
    for other in listed:
        for need in other.task.needs if other.task.status == Status.BLOCKED else ():
            needed_by.setdefault(need, []).append(other.task.id)
    waiting = reachable(needed_by.get(row.task.id, ()), lambda task: needed_by.get(task, ()))
    return [other.task.id for other in listed if other.task.id in waiting]


def branch_lines(run: Run, listed: Sequence[Row]) -> Iterator[str]:
    branch, base = node_of(run).position.branch or "", node_of(run).assignment.base or ""
    own = sum(bool(entry.findings and entry.findings.checkout and entry.outcome) for entry in entries_of(run))
    if advice := (tasks := backlog_tasks(run)) and tasks.red_base_advice:
        yield from (one_line(line, 1_000) for line in advice.splitlines())
    if failing := failing_on_tip(run):
        yield f"The branch still fails {counted(len(failing), 'test')}: {one_line(', '.join(failing), 1_000)}."
    if taken := tasks_in_head(run):
        if lacking := ", ".join(row.task.id for row in listed if row.commit and row.task.id not in taken):
            yield f"HEAD has {counted(len(taken), 'task')} of the branch {branch}, but not {one_line(lacking, 1_000)}."
        else:
            yield f"HEAD has every task that landed on the branch {branch}."
    elif commits := own + sum(row.commit is not None for row in listed):
        yield f"The branch {branch} has {counted(commits, 'new commit')}. To read and to merge it:"
        yield f"  git log --stat {base[:10]}..{shlex.quote(branch)}"
        yield f"  git merge {shlex.quote(branch)}"
    else:
        yield f"Nothing has landed on the branch {branch}."


def moved_branch_advice(run: Run, commands: Commands) -> Iterator[tuple[str, str]]:
    """A sentence and its command, if a merge of the run's branch would give files that nothing has tested."""
    if (moved := moved_branch_of(run)) and not tasks_in_head(run):
        name = (node_of(run).position.branch or "").removeprefix("phasegate/")
        yield (
            f"Your {one_line(moved)} has moved since the start, so that merge is untested. For a tested branch on it:",
            commands("branch", shlex.join([f"{name}-rebased", "--onto", moved])),
        )
