"""A run's tasks as a board, and its children as a list."""

from __future__ import annotations

from collections.abc import Collection

from attrs import frozen

from phasegate.definition.machine import COMPLETED
from phasegate.runtime.run import Run, Task
from phasegate.runtime.view import view_of
from phasegate.views.timeline import descendants

_COLUMNS = {
    "To do": ("pending", "blocked"),
    "At work": ("active",),
    "Needs you": ("stopped",),
    "Done": ("done", "skipped"),
}
_MOST_CARDS, _MOST_CHILDREN = 8, 20


@frozen
class Card:
    task: Task
    run: Run | None
    """The run that is at this task."""
    is_held_up: bool


@frozen
class Column:
    title: str
    cards: list[Card]
    total: int


def columns(run: Run, held_up: Collection[Run], *, whole: bool) -> list[Column]:
    """A run whose only task is its goal has no board."""
    tasks, waiting = run.tasks, {each.id for each in held_up}
    if [task.text for task in tasks] in ([], [run.goal]):
        return []
    by_title: dict[str, list[Card]] = {title: [] for title in _COLUMNS}
    titles = {status: title for title, statuses in _COLUMNS.items() for status in statuses}
    for task in tasks:
        own = run if task.status == "active" else None
        is_held_up = own is not None and own.id in waiting
        status = "stopped" if is_held_up else "pending" if own and own.step is None else task.status
        by_title[titles[status]].append(Card(task, own, is_held_up))
    by_title["Done"].reverse()
    return [Column(title, cards if whole else cards[:_MOST_CARDS], len(cards)) for title, cards in by_title.items()]


def children(run: Run, *, whole: bool) -> tuple[list[Run], int]:
    """The child runs that are no tasks, and how many are left out. Those of the latest step come first."""
    if not run.machine.delegations:
        return [], 0
    found = sorted((child for child in run.children if not child.machine.is_task), key=lambda child: -_step_of(child))
    below = [each for child in found for each in (child, *(() if child.state == COMPLETED else descendants(child)))]
    if whole or len(below) <= _MOST_CHILDREN:
        return below, 0
    return sorted(below, key=lambda child: child.state == COMPLETED)[:_MOST_CHILDREN], len(below) - _MOST_CHILDREN


def _step_of(child: Run) -> int:
    link = view_of(child).link
    return link.step if link else 0
