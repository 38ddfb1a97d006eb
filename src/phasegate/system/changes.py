"""Wake the threads that wait for a change, so that they need not poll."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL = 0.1
"""How often a thread that is blocked checks whether it should stop, in seconds."""

Wake = Callable[[], object]


class Changes:
    def __init__(self) -> None:
        self._waiting: dict[Wake, None] = {}  # An empty set is three times the size, and each run has one.

    @contextmanager
    def waking(self, wake: Wake) -> Iterator[None]:
        """Call `wake` at once, and then at each change, from the thread that makes it."""
        self._waiting[wake] = None
        try:
            wake()
            yield
        finally:
            self._waiting.pop(wake, None)

    def announce(self) -> None:
        for wake in list(self._waiting):
            wake()
