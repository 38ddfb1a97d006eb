"""What a run's commits have to tell: entries for its listeners, and calls of `on_stop` and `notify`."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext, suppress
from typing import NamedTuple, TypeVar

from phasegate.contract.trail import Entry
from phasegate.engine.notices import Notice
from phasegate.execution.context import Context
from phasegate.runtime.callbacks import Listener, tell

T = TypeVar("T")


class Announcement(NamedTuple):
    root: Context
    """The root as it then stood."""
    notice: Notice | None = None
    """What `notify` is told. With none, it is `on_stop` that is due."""


News = Entry | Announcement


class Outbox:
    """News that waits until the run's lock is released, so a listener may act on the run."""

    def __init__(self) -> None:
        self._entries: deque[Entry] = deque()
        self._announcements: deque[Announcement] = deque()
        self._telling = threading.RLock()

    def add(self, news: Iterable[News]) -> None:
        for item in news:
            self._entries.append(item) if isinstance(item, Entry) else self._announcements.append(item)

    def deliver(self, listeners: Collection[Listener], *, in_turn: bool) -> None:
        """`in_turn` has threads wait for each other, so that the listeners hear one entry at a time, in order."""
        with self._telling if in_turn else nullcontext():
            tell(listeners, _taken(self._entries))
        # A listener that acts on a stop comes through here first, and so keeps the stops in their order.
        for root, notice in _taken(self._announcements):
            from phasegate.execution.announcing import run_notify, run_on_stop

            run_notify(root, notice) if notice else run_on_stop(root)


def _taken(queue: deque[T]) -> Iterator[T]:
    with suppress(IndexError):  # Another thread took the last.
        while queue:
            yield queue.popleft()
