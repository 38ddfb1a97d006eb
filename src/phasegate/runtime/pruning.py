"""Delete the runs that are over, and never work that did not land."""

import time
from datetime import timedelta
from pathlib import Path

from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.definition.machine import CANCELLED, COMPLETED
from phasegate.runtime.backlogs import remove_clones
from phasegate.runtime.callbacks import log
from phasegate.runtime.run import Run, live_of
from phasegate.storage.backend import RunSummary
from phasegate.storage.store import Store, backend_of


def over_since(store: Store, before: float) -> list[RunSummary]:
    """The runs that were completed or cancelled by then."""
    return [run for run in store.runs() if run.state in (COMPLETED, CANCELLED) and run.updated <= before]


def prune_older(self: Store, older_than: timedelta) -> list[str]:
    """Delete the runs that were completed or cancelled that long ago, and give their ids.

    One that cannot be deleted is kept, and the reason is logged.
    """
    if not isinstance(older_than, timedelta) or older_than < timedelta(0):
        raise InvalidArgument(f"`older_than` must be an age, such as timedelta(days=14), not {older_than!r}.")
    deleted = []
    for run in over_since(self, time.time() - older_than.total_seconds()):
        try:
            if moved := prune(self, run.id):
                log.warning("The ignored files that the tasks of %s wrote are now in %s", run.id, moved)
            deleted.append(run.id)
        except PhasegateError as error:
            log.warning("The run %s was kept. %s", run.id, error)
    return deleted


def prune(store: Store, run_id: str) -> Path | None:
    """Delete one of those. Raises `RunBusy` while its driver is still at its last commands.

    Gives the folder to which its tasks' ignored files were moved, since they have no other copy.
    """
    live, moved = live_of(Run.open(store, run_id)), None
    with live.backend.claim(live.tree):
        remove_clones(live)
        if (clone := live.clone(live.tree, live.tree.root)) and (left := clone.first_left()):
            raise InvalidArgument(
                f"The clone {left} holds work that did not land, and no ref could be made for it.",
                "Save what you want of it, delete that folder, and prune again.",
            )
        if clone and (folder := live.folder(run_id)):
            kept = folder.logs / "ignored"
            if any(kept.glob("**/files/*")) or any(kept.glob("**/earlier-*")):
                moved = kept.rename(f"{folder.logs}-ignored-{int(time.time())}")
        backend_of(store).remove(live.tree)
    return moved
