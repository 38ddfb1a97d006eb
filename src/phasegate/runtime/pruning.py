"""Delete the runs that are over, and never work that did not land."""

from __future__ import annotations

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import CANCELLED, COMPLETED
from phasegate.runtime.children import backlog_chores
from phasegate.runtime.run import Run
from phasegate.storage.removal import remove_tree
from phasegate.storage.store import RunSummary, Store


def over_since(store: Store, before: float) -> list[RunSummary]:
    """The runs that were completed or cancelled by then."""
    return [run for run in store.runs() if run.state in (COMPLETED, CANCELLED) and run.updated <= before]


def prune(store: Store, run_id: str) -> None:
    """Delete one of those. Raises `RunBusy` while its driver is still at its last commands."""
    live = Run.open(store, run_id)._live
    assert live.folder
    with live.folder.driving():
        backlog_chores.tidy(live)
        if live.site and live.site.has_worktrees():
            raise InvalidArgument(
                f"A worktree in {live.folder.logs} holds work that did not land, and no ref could be made for it.",
                "Save what you want of it, delete that worktree's folder, and prune again.",
            )
        remove_tree(store, live.folder)
