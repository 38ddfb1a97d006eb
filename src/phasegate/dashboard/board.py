"""The dashboard's lists: the store's runs in groups, a run's tasks as a board, and its children."""

import time
from collections.abc import Collection, Iterator

from attrs import frozen

from phasegate.definition.machine import CANCELLED, COMPLETED
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import Watchlist, beside, descendants, tree_of
from phasegate.storage.backend import Filter, Standing
from phasegate.storage.store import Store, backend_of
from phasegate.views.backlog import Row, rows
from phasegate.views.summary import Summary, summary_of

_COLUMNS = {
    "pending": "To do",
    "blocked": "To do",
    "active": "At work",
    "waiting": "Waiting",
    "stopped": "Needs you",
    "done": "Done",
    "skipped": "Skipped",
}
_RARE_COLUMNS = ("Waiting", "Skipped")
"""These are left out while they are empty."""
_MOST_CARDS, _MOST_CHILDREN = 8, 20


@frozen
class Column:
    title: str
    cards: list[Row]
    """Each task, with the run that is at it or has done it."""
    total: int


def columns(
    run: Run, held_up: Collection[Run], waits: Collection[str], *, is_driven: bool, whole: bool
) -> list[Column]:
    """A run whose only task is its goal has no board, and nor has a backlog's task."""
    tasks = run.tasks
    if run.machine.is_task or [task.text for task in tasks] in ([], [run.goal]):
        return []
    at_work = run if run.state != CANCELLED else None
    cards = rows(run) if run.machine.backlog else [Row(t, at_work if t.status == "active" else None) for t in tasks]
    waiting = {above for each in held_up for above in beside(run, tree_of(run).lineage(node_of(each)))}
    by_title: dict[str, list[Row]] = {title: [] for title in _COLUMNS.values()}
    for card in cards:
        is_left = card.task.status == "active" and card.run is None
        status = "stopped" if card.run in waiting else "pending" if is_left else card.task.status
        if status == "active" and card.run and (card.run.id in waits or not is_driven):
            status = "waiting"
        by_title[_COLUMNS[status]].append(card)
    by_title["Done"].reverse()
    shown = {title: own for title, own in by_title.items() if own or title not in _RARE_COLUMNS}
    return [Column(title, own if whole else own[:_MOST_CARDS], len(own)) for title, own in shown.items()]


def children(run: Run, *, whole: bool) -> tuple[list[Run], int]:
    """The child runs that are no tasks, and how many are left out. Those of the latest step come first."""
    if not run.machine.delegations:
        return [], 0
    found = [child for child in run.children if not child.machine.is_task]
    found.sort(key=lambda child: -node_of(child).link.step)
    below = [each for child in found for each in (child, *(() if child.state == COMPLETED else descendants(child)))]
    if whole or len(below) <= _MOST_CHILDREN:
        return below, 0
    return sorted(below, key=lambda child: child.state == COMPLETED)[:_MOST_CHILDREN], len(below) - _MOST_CHILDREN


TITLES = {"needs": "Needs you", "going": "Under way", "over": "Finished"}
_PAGE = 20


@frozen
class Group:
    name: str
    total: int
    runs: list[tuple[Standing, Summary]]
    """One page of them."""
    later: int
    """How many come after that page."""


def groups(store: Store, watchlist: Watchlist, only: str | None, page: int, wanted: Filter) -> Iterator[Group]:
    standings = sorted(backend_of(store).standings(wanted), key=lambda standing: not standing.is_waiting)
    for name in [only] if only else TITLES:
        own = [standing for standing in standings if _group_of(standing) == name]
        shown = [(each, summary_of(store, each.id, watchlist)) for each in own[(page - 1) * _PAGE : page * _PAGE]]
        yield Group(name, len(own), shown, max(len(own) - page * _PAGE, 0))


def _group_of(standing: Standing) -> str:
    if standing.is_over:
        return "over"
    return "going" if not standing.is_waiting and is_attended(standing.driver, standing.due) else "needs"


def is_attended(driver: str | None, due: float | None) -> bool:
    """Whether a driver has the run, or a worker has put it off and will come back to it."""
    return driver == "running" or (due or 0) > time.time()
