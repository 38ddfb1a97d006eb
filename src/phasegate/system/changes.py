"""Wake the threads that wait for a change, so that they need not poll."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL = 0.1
"""How often a thread that is blocked checks whether it should stop, in seconds."""

Wake = Callable[[], object]


class Changes:
    def __init__(self) -> None:
        self._waiting: set[Wake] = set()

    @contextmanager
    def waking(self, wake: Wake) -> Iterator[None]:
        """Call `wake` at once, and then at each change, from the thread that makes it."""
        self._waiting.add(wake)
        try:
            wake()
            yield
        finally:
            self._waiting.discard(wake)

    def announce(self) -> None:
        for wake in list(self._waiting):
            wake()
