"""`follow(progress=True)`: a run's entries, with what its steps emit in its place among them."""

from collections import deque
from collections.abc import Sequence

from phasegate.contract.progress import KEPT, Progress
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS
from phasegate.runtime.following import BaseFollower
from phasegate.runtime.live import LiveTree
from phasegate.storage.backend import PAGE


class ProgressFollower(BaseFollower[Entry | Progress]):
    def __init__(self, live: LiveTree, run_id: str, after: int) -> None:
        super().__init__(live, run_id, after)
        self._start = self._place
        """The place of the last entry that the reader already had. What was sent before that is left out too."""
        self._number = 0
        """That of the last value that has been read from the store."""
        self._early: deque[Progress] = deque(maxlen=KEPT)
        """Values that have been read, and wait for the entries that come before them."""

    def _next(self) -> Sequence[Entry | Progress] | None:
        live, found = self._live, list[Entry | Progress]()
        live.refresh()
        run = (tree := live.tree)[self._run_id]
        # An attempt's values are stored before its last entry, so reading them second misses none.
        for number, progress in live.backend.progress(tree, self._number):
            self._number = number
            if f"{progress.run_id}/".startswith(f"{run.id}/"):
                self._early.append(progress)
        while not found and self._place < tree.version:
            page = live.backend.placed_entries(tree, run, range(self._place + 1, tree.version + 1), PAGE)
            for place, entry in page:
                if self._to_pass:
                    self._to_pass, self._start = self._to_pass - 1, place
                else:
                    found += [*self._sent_before(place), entry]
            self._place = page[-1][0] if len(page) == PAGE else tree.version
        found += self._sent_before(self._place + 1)
        return None if not found and run.state in STOPS else found

    def _sent_before(self, place: int) -> list[Progress]:
        due = []
        while self._early and self._early[0].place < place:
            due.append(self._early.popleft())
        return [progress for progress in due if progress.place >= self._start]
