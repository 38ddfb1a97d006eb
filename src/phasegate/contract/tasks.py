"""A task as it is given to a run: its text, its id, and the tasks that it needs."""

import heapq
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from graphlib import CycleError, TopologicalSorter

from attrs import evolve, field, frozen

from phasegate.contract import sizes
from phasegate.contract.arguments import checked_text
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.fields import kind_of
from phasegate.text.phrases import one_line, suggestion

MAY_CHANGE_TESTS = "(may change tests)"
"""A person who ends a task with these words turns the objections of `keep_tests` into concerns."""

_KEYS = ("text", "id", "needs")
_LONGEST_ID = 100


class Status(StrEnum):
    """How a task stands. Only a backlog has tasks that are stopped or blocked."""

    PENDING = "pending"
    ACTIVE = "active"
    DONE = "done"
    SKIPPED = "skipped"
    STOPPED = "stopped"
    """The task's run is FAILED, ESCALATED or HALTED."""
    BLOCKED = "blocked"
    """The task needs another that is stopped or blocked."""


@frozen
class Origin:
    """Where in a tasks file a task is from."""

    file: str
    """The file's path from the top of its checkout."""
    hash: str
    """It stays the same when the task's box is ticked, or its line moves."""


@frozen
class TaskSpec:
    """A task to do, which may start once the tasks whose ids are in `needs` are done."""

    text: str
    id: str
    needs: tuple[str, ...] = ()
    origin: Origin | None = field(default=None, eq=False, repr=False)

    def to_dict(self) -> dict[str, object]:
        return {"text": self.text, "id": self.id, "needs": list(self.needs)}


GivenTask = str | TaskSpec | Mapping[str, object]

StoredTask = str | TaskSpec
"""A task that needs none, has no origin, and whose id is its number, is kept as its text alone."""


def packed(tasks: Iterable[TaskSpec]) -> tuple[StoredTask, ...]:
    numbered = enumerate(tasks, 1)
    return tuple(task.text if task == unpacked(task.text, n) and not task.origin else task for n, task in numbered)


def unpacked(task: StoredTask, number: int) -> TaskSpec:
    return TaskSpec(task, str(number)) if isinstance(task, str) else task


def checked_tasks(given: Iterable[GivenTask]) -> tuple[TaskSpec, ...]:
    """The tasks in the order given, each with an id: by default its number from 1. Raises `InvalidArgument`."""
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InvalidArgument(f"`tasks` must be a list of text, not {kind_of(given)}.")
    tasks: dict[str, TaskSpec] = {}
    for number, item in enumerate(given, 1):
        if number > sizes.TASKS:
            raise InvalidArgument(f"There are more tasks than the limit of {sizes.TASKS:,}.", "Use several runs.")
        task = _checked_task(item, number)
        if task.id in tasks:
            raise InvalidArgument(
                f"Tasks {list(tasks).index(task.id) + 1} and {number} both have the id {task.id!r}.",
                "Give each task an id of its own. A task with none has its number.",
            )
        tasks[task.id] = task
    for task in tasks.values():
        for need in task.needs:
            if need not in tasks:
                raise InvalidArgument(
                    f"Task {task.id!r} needs {need!r}, which is no task's id.", suggestion(need, tasks)
                )
    checked = tuple(tasks.values())
    if any(task.needs for task in checked):
        _sorter(checked)
    return checked


def in_order(tasks: Sequence[TaskSpec]) -> tuple[TaskSpec, ...]:
    """Checked tasks in the order of doing them: the next is always the first listed whose needs are done."""
    if not any(task.needs for task in tasks):
        return tuple(tasks)
    position = {task.id: index for index, task in enumerate(tasks)}
    sorter = _sorter(tasks)
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for task_id in sorter.get_ready():
            heapq.heappush(ready, position[task_id])
        task = tasks[heapq.heappop(ready)]
        ordered.append(task)
        sorter.done(task.id)
    return tuple(ordered)


def is_task_id(text: str) -> bool:
    """Whether the text can stand in a run's id, as the `ID` of `PARENT/ID`."""
    return bool(text.strip()) and len(text) <= _LONGEST_ID and text.isprintable() and "/" not in text


def _sorter(tasks: Sequence[TaskSpec]) -> TopologicalSorter[str]:
    """A sorter that is ready to hand out the tasks' ids. It refuses a cycle."""
    sorter = TopologicalSorter({task.id: task.needs for task in tasks})
    try:
        sorter.prepare()
    except CycleError as error:
        first, *others = map(repr, reversed(error.args[1]))
        chain = one_line(", which needs ".join(others), 500)
        raise InvalidArgument(f"There is a cycle: task {first} needs {chain}.", "Remove one of those needs.") from None
    return sorter


def _checked_task(item: object, number: int) -> TaskSpec:
    what = f"Task {number}"
    if isinstance(item, TaskSpec):
        return evolve(_checked_task(item.to_dict(), number), origin=item.origin)
    if not isinstance(item, Mapping):
        return TaskSpec(checked_text(item, what), str(number))
    for key in item:
        if key not in _KEYS:
            raise InvalidArgument(
                f"{what} has the unknown key {one_line(str(key), 60)!r}.", suggestion(str(key), _KEYS)
            )
    if "text" not in item:
        raise InvalidArgument(f"{what} has no `text`.", "Say there what is to be done.")
    task_id, needs = item.get("id"), item.get("needs")
    if not isinstance(needs, list | tuple | None):
        raise InvalidArgument(f"{what}'s `needs` must be a list of ids, not {kind_of(needs)}.")
    return TaskSpec(
        checked_text(item["text"], what),
        _checked_id(number if task_id is None else task_id, f"{what}'s id"),
        tuple(dict.fromkeys(_checked_id(need, f"{what}'s need") for need in needs or ())),
    )


def _checked_id(value: object, what: str) -> str:
    if isinstance(value, int) and not isinstance(value, bool) and abs(value) < 10**_LONGEST_ID:
        value = str(value)
    if not isinstance(value, str):
        raise InvalidArgument(f"{what} must be text or a whole number, not {kind_of(value)}.")
    if not is_task_id(value):
        raise InvalidArgument(
            f"{what} {value[:60]!r} cannot stand in a run's id.",
            f"Use one line of at most {_LONGEST_ID} printable characters, with no '/'.",
        )
    return value
