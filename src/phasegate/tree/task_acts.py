"""A person's changes to the list of a backlog's tasks: adding some, and skipping one that has not started.

Each is checked against the tree that it is committed to, so it cannot cross with another, or with the run's end.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from attrs import evolve, frozen

from phasegate.contract.events import Add, ChildResumed, Drop
from phasegate.contract.exceptions import InvalidArgument, RunNotFound
from phasegate.contract.tasks import GivenTask, Status, TaskSpec, checked_tasks
from phasegate.engine.acts import require_open_backlog
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.text.phrases import one_line, suggestion
from phasegate.tree.change import Change
from phasegate.tree.node import Node


@frozen
class AddTasks:
    tasks: tuple[GivenTask, ...]
    first: bool = False


@frozen
class DropTask:
    task_id: str
    note: str


def add(change: Change, run: Node, act: AddTasks) -> None:
    from phasegate.tasks.marks import refuse_named_needs

    require_open_backlog(run.machine, run.position)
    refuse_named_needs(act.tasks)
    own, statuses = run.task_specs(), _statuses(change, run)
    named = (task.get("id") if isinstance(task, Mapping) else getattr(task, "id", None) for task in act.tasks)
    numbers = _free_numbers(len(own), {*statuses, *map(str, named)})
    new = checked_tasks([*own, *(_with_id(task, numbers) for task in act.tasks)])[len(own) :]
    if not new:
        raise InvalidArgument("There is no task to add.", "Give at least one.")
    for task in new:
        if need := next((need for need in task.needs if statuses.get(need) == Status.SKIPPED), None):
            needed = next(other for other in own if other.id == need)
            message = (
                f"The new task {_quoted(task)} needs task {need}, {_quoted(needed)}, which is skipped, "
                "so it would never start."
            )
            raise InvalidArgument(message, "Remove that need, or add the work again under another id.")
    change.decide(run.id, Add(new, act.first))
    if is_stopped_by_a_child(run.position):  # If none of them can start, it stops again.
        change.decide(run.id, ChildResumed())


def drop(change: Change, run: Node, act: DropTask) -> None:
    require_open_backlog(run.machine, run.position)
    statuses, name = _statuses(change, run), act.task_id
    if name not in statuses:
        raise RunNotFound(f"The run {run.id} has no task {one_line(name)!r}.", suggestion(name, statuses))
    if statuses[name] not in (Status.PENDING, Status.BLOCKED):
        remedy = "`phasegate status` shows the run's tasks. One that is under way can be cancelled."
        raise InvalidArgument(f"Task {name} is already {statuses[name]}.", remedy)
    change.decide(run.id, Drop(list(statuses).index(name) + 1, act.note))


def lacking(own: Sequence[TaskSpec], listed: Sequence[TaskSpec]) -> list[TaskSpec]:
    """Those of a file's tasks that a run does not have, with their ids and needs as the run is to know them.

    A task is known by its text, since one with no id of its own is numbered by its place, which an edit may change.
    """
    unmatched, ids = {task.id: task.text for task in own}, dict[str, str]()
    for task in sorted(listed, key=lambda task: unmatched.get(task.id) != task.text):
        same = (name for name in (task.id, *unmatched) if unmatched.get(name) == task.text)
        if name := next(same, None):
            ids[task.id] = name
            del unmatched[name]
    new, taken = [task for task in listed if task.id not in ids], {task.id for task in own}
    numbers = _free_numbers(len(own), taken | {task.id for task in new})
    for place, task in enumerate(listed, 1):
        if task.id in taken and task.id not in ids:
            if task.id.partition("-")[0] != str(place):
                message = f"The run already has a task {task.id!r}, with another text than {_quoted(task)}."
                raise InvalidArgument(message, "Give the new one another id. `resume --skip` leaves the old one out.")
            ids[task.id] = next(numbers)
    return [evolve(t, id=ids.get(t.id, t.id), needs=tuple(ids.get(need, need) for need in t.needs)) for t in new]


def _quoted(task: TaskSpec) -> str:
    """A new task's id may be a number that it was given just now, which nobody has seen."""
    return repr(one_line(task.text, 70))


def _statuses(change: Change, run: Node) -> dict[str, str]:
    return dict(zip((task.id for task in run.task_specs()), change.tree.task_statuses(run), strict=True))


def _free_numbers(after: int, taken: set[str]) -> Iterator[str]:
    return (name for name in map(str, count(after + 1)) if name not in taken)


def _with_id(task: GivenTask, numbers: Iterator[str]) -> GivenTask:
    if isinstance(task, Mapping):
        return {**task, "id": next(numbers)} if task.get("id") is None else task
    return task if isinstance(task, TaskSpec) else {"text": task, "id": next(numbers)}
