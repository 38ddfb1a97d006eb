"""The store's runs in groups, with those that need a person first."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import frozen

from phasegate.runtime.view import Watchlist
from phasegate.storage.backend import Standing
from phasegate.storage.store import Store, backend_of
from phasegate.views.summary import Summary, summary_of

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


def groups(store: Store, watchlist: Watchlist, only: str | None, page: int) -> Iterator[Group]:
    standings = backend_of(store).standings()
    for name in [only] if only else TITLES:
        own = [standing for standing in standings if _group_of(standing) == name]
        shown = [(each, summary_of(store, each.id, watchlist)) for each in own[(page - 1) * _PAGE : page * _PAGE]]
        yield Group(name, len(own), shown, max(len(own) - page * _PAGE, 0))


def _group_of(standing: Standing) -> str:
    return "over" if standing.is_over else "needs" if standing.is_waiting or standing.driver == "died" else "going"
