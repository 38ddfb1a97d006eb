"""A stored run in one line of a list. It costs about the same however long the run is."""

from __future__ import annotations

from attrs import frozen

from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import Watchlist, cost_of, held_up
from phasegate.storage.backend import RunDamaged
from phasegate.storage.store import Store
from phasegate.views.attention import reason_of


@frozen
class Summary:
    run: Run | None
    """The run, or None if it is damaged. That must not hide the others."""
    reason: str | None
    """Why it has stopped, or what it waits for."""
    held_up: tuple[Run, ...] = ()
    tasks_done: int = 0
    tasks_total: int = 0
    cost: float | None = None
    cost_is_partial: bool = False
    goal: str = ""
    """The run's goal or, if it was given only tasks, the one that it has reached."""


def summary_of(store: Store, run_id: str, watchlist: Watchlist | None = None) -> Summary:
    try:
        return summarized((watchlist or Watchlist(store)).look_at(run_id))
    except RunDamaged as error:
        return Summary(None, error.message)


def summarized(run: Run) -> Summary:
    plan, waiting = node_of(run).position.plan, held_up(run)
    first = min(waiting, key=lambda each: each.error is None, default=run)
    whose = "" if first == run else f"{first.id}: "
    reason = whose + reason_of(first) if waiting or run.error else None
    done = plan.finished - len(plan.skipped)
    goal = run.goal or (node_of(run).task(plan.started or 1) if plan.total else "")
    return Summary(run, reason, tuple(waiting), done, plan.total, *cost_of(run), goal)
