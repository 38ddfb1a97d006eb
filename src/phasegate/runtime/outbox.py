"""What a run's commits have to tell: entries for its listeners, and stops for `on_stop`."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from typing import TypeVar

from phasegate.contract.trail import Entry
from phasegate.execution.context import Context
from phasegate.runtime.callbacks import Listener, tell

T = TypeVar("T")

News = Entry | Context
"""An entry, or the run as it stood at a stop."""


class Outbox:
    """It is emptied after the run's lock is released, so a listener may act on the run."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._stops: deque[Context] = deque()
        self._telling = threading.RLock()

    def add(self, news: Iterable[News]) -> None:
        for item in news:
            self._entries.append(item) if isinstance(item, Entry) else self._stops.append(item)

    def deliver(self, listeners: Collection[Listener], *, in_turn: bool) -> None:
        """`in_turn` has threads wait for each other, so that the listeners hear one entry at a time, in order."""
        with self._telling if in_turn else nullcontext():
            tell(listeners, _taken(self._entries))
        # A listener that acts on a stop comes through here first, and so keeps the stops in their order.
        for stop in _taken(self._stops):
            from phasegate.execution.on_stop import run_on_stop

            run_on_stop(stop)


def _taken(queue: deque[T]) -> Iterator[T]:
    with suppress(IndexError):  # Another thread took the last.
        while queue:
            yield queue.popleft()
