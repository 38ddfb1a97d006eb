"""A run's tasks as a board."""

from __future__ import annotations

from collections.abc import Collection

from attrs import frozen

from phasegate.runtime.run import Run, Task

_COLUMNS = {
    "To do": ("pending", "blocked"),
    "At work": ("active",),
    "Needs you": ("stopped",),
    "Done": ("done", "skipped"),
}
_MOST_CARDS = 8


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
