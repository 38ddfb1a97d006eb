"""A backlog's tasks, each with its run, and how many stand where."""

from collections import Counter
from collections.abc import Sequence

from attrs import frozen

from phasegate.contract.tasks import Status
from phasegate.definition.backlog import LAND
from phasegate.definition.graph import reachable
from phasegate.runtime.run import Run, Task, node_of


@frozen
class Row:
    task: Task
    run: Run | None
    """The task's run, or None if it was never started."""

    @property
    def commit(self) -> str | None:
        landed = node_of(self.run).position.handoff.outcomes.get(LAND) if self.run else None
        return landed.data.get("commit") if landed else None


def rows(run: Run) -> list[Row]:
    children = {child.name: child for child in run.children if child.machine.is_task}
    return [Row(task, children.get(task.id)) for task in run.tasks]


def counts(statuses: Sequence[str], is_cancelled: bool = False) -> str:
    """Such as `3 done, 1 stopped, 2 left`. A cancelled run has nothing left."""
    found = Counter(statuses)
    done, stopped, skipped = found[Status.DONE], found[Status.STOPPED], found[Status.SKIPPED]
    if is_cancelled:
        return f"{done} done, {len(statuses) - done} not done"
    left = len(statuses) - done - stopped - skipped
    return f"{done} done, {stopped} stopped{f', {skipped} skipped' if skipped else ''}, {left} left"


def blocked_by(row: Row, listed: Sequence[Row]) -> list[str]:
    """The tasks that wait for this one, directly or through others."""
    needed_by: dict[str, list[str]] = {}
    for other in listed:
        for need in other.task.needs if other.task.status == Status.BLOCKED else ():
            needed_by.setdefault(need, []).append(other.task.id)
    waiting = reachable(needed_by.get(row.task.id, ()), lambda task: needed_by.get(task, ()))
    return [other.task.id for other in listed if other.task.id in waiting]
