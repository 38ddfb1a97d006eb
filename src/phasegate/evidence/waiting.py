"""Let whoever wants git's answer stop waiting for it. A filter, such as that of Git LFS, can block git for ever."""

import fcntl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from phasegate.system.changes import POLL
from phasegate.system.process import Watch

T = TypeVar("T")

_LOCK_POLL = 0.01
_watch: ContextVar[Watch] = ContextVar("watch", default=lambda: None)


@contextmanager
def ended_by(watch: Watch) -> Iterator[None]:
    """While this thread waits for git or for a lock, `watch` is called now and then. It raises to end the wait."""
    before = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(before)


def raise_if_ended() -> None:
    _watch.get()()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a file's lock against other threads and processes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            raise_if_ended()
            time.sleep(_LOCK_POLL)
        yield


def at_once(first: Callable[[], T], second: Callable[[], T]) -> tuple[T, T]:
    """Make two calls to git side by side. Whatever ends this thread's wait ends both."""
    left = threading.Event()

    def watch() -> None:
        if left.is_set():
            raise InterruptedError

    with ThreadPoolExecutor(1) as pool:
        try:
            other = pool.submit(ended_by(watch)(second))
            answer = first()
            while wait([other], POLL).not_done:
                raise_if_ended()
            return answer, other.result()
        finally:
            left.set()
