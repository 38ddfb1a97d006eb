"""The entries that a run's listeners have yet to hear."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress

from phasegate.contract.trail import Entry
from phasegate.runtime.callbacks import Listener, tell


class Outbox:
    """Entries wait here until the run's lock is released, so a listener may act on the run."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._telling = threading.RLock()

    def add(self, entries: Iterable[Entry]) -> None:
        self._entries += entries

    def deliver(self, listeners: Collection[Listener], *, in_turn: bool) -> None:
        """`in_turn` has threads wait for each other, so that the listeners hear one entry at a time, in order."""
        with self._telling if in_turn else nullcontext():
            tell(listeners, self._taken())

    def _taken(self) -> Iterator[Entry]:
        with suppress(IndexError):  # Another thread took the last.
            while self._entries:
                yield self._entries.popleft()
