"""Stored runs that are looked at again and again. A second look reads only what has moved, however wide the tree."""

from __future__ import annotations

from phasegate.runtime.run import Run
from phasegate.runtime.view import only_to_look_at
from phasegate.storage import overview
from phasegate.storage.store import Store

_MOST_RUNS = 100


class Watchlist:
    """For one thread at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, tuple[Run, float | None]] = {}
        """Each with the time of its start, the one that was looked at last at the end."""

    def look_at(self, run_id: str) -> Run:
        run, started = self._runs.pop(run_id, (None, None))
        # A run that was pruned may have left both its id and its number to a new one.
        if run and self._started(run) == started:
            if run._live.root.journal.is_stale():
                run._live.refresh()
        else:
            run = only_to_look_at(Run.open(self._store, run_id))
            started = self._started(run)
        self._runs[run_id] = run, started
        if len(self._runs) > _MOST_RUNS:
            del self._runs[next(iter(self._runs))]
        return run

    def _started(self, run: Run) -> float | None:
        assert run._live.folder
        return overview.started(self._store, run._live.folder.number)
