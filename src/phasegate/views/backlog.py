"""A backlog's tasks, each with its run, and how many stand where."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from attrs import frozen

from phasegate.contract.exceptions import PhasegateError, RunNotFound
from phasegate.contract.tasks import Status
from phasegate.definition.backlog import LAND
from phasegate.definition.graph import predecessors, reachable
from phasegate.engine.acts import require_open_backlog
from phasegate.runtime.run import Run, Task, node_of
from phasegate.views.advice import Commands
from phasegate.views.names import title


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


def not_started(run: Run, task_id: str, commands: Commands) -> RunNotFound | None:
    """Why this task of a backlog has no run of its own. None if there is no such task."""
    if not (task := next((task for task in run.tasks if task.id == task_id), None)):
        return None
    name = f'Task {task.id} "{title(task.id, task.text)}"'
    try:
        require_open_backlog(run.machine, node_of(run).position)
    except PhasegateError:
        again = "To have it done, give it to a new run: this one takes no more tasks."
    else:
        again = "To have it done, add it again: " + commands("add", '--task "..."')
    if task.status == Status.SKIPPED:
        return RunNotFound(f"{name} was skipped before it started.", again)
    return RunNotFound(f"{name} has not started, so it has no run of its own.", f"To see why: {commands('status')}")


def counts(statuses: Sequence[str], is_cancelled: bool = False) -> str:
    """Such as `3 done, 1 stopped, 2 left`. A cancelled run has nothing left."""
    found = Counter(statuses)
    done, stopped, skipped = found[Status.DONE], found[Status.STOPPED], found[Status.SKIPPED]
    if is_cancelled:
        return f"{done} done, {len(statuses) - done} not done"
    left = len(statuses) - done - stopped - skipped
    return f"{done} done, {stopped} stopped{f', {skipped} skipped' if skipped else ''}, {left} left"


def dependants_among(tasks: Iterable[Task]) -> Callable[[str], Collection[str]]:
    """A function from a task's id to the ids of those of `tasks` that need it, directly or through others of them."""
    needs = {task.id: task.needs for task in tasks}
    needed_by = predecessors(needs, needs.__getitem__)
    return lambda task_id: reachable(needed_by(task_id), needed_by)


def blocked_by(row: Row, listed: Sequence[Row]) -> list[str]:
    """The tasks that wait for this one, in the order listed."""
    blocked = [other.task for other in listed if other.task.status == Status.BLOCKED]
    waiting = dependants_among(blocked)(row.task.id)
    return [task.id for task in blocked if task.id in waiting]
