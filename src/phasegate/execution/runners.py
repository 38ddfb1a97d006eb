"""How the one driver waits: the `Runner` that it is given, and the runner that blocks.

The driver is written once, as coroutines that leave all waiting to a runner. This file's runner simply blocks, so under
it they never suspend, and need no event loop. The one in `async_runner` awaits on the caller's loop.
"""

from __future__ import annotations

import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager, suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from phasegate.system.changes import POLL, Wake

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")

CLEAN_UP = 5.0
"""The seconds that a cancelled coroutine gets to clean up, before the run is handed to anyone else."""


Work = Callable[["Runner"], Coroutine[Any, Any, None]]


class OutOfTime(Exception):
    """A wait passed its time limit. `result` is what a coroutine returned on being cancelled."""

    def __init__(self, result: object = None) -> None:
        self.result = result


class Abandoned(BaseException):
    """The call that this work is for was cancelled."""


class Watch(Protocol):
    """What can end a wait early."""

    def __call__(self) -> None:
        """Raise if the wait should end."""

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        """Call `wake` whenever it is worth looking again."""


class Runner(Protocol):
    is_leaving: bool
    """Once it is set, a driver lets the attempts under way end, and begins no other."""

    @property
    def abandoned(self) -> bool: ...

    def abandon(self) -> None:
        """End the waits of all its work."""

    def start(self, work: Work) -> Future[None]:
        """Start work that goes on beside the caller's, with this same runner."""

    async def briefly(self, work: Callable[[], T]) -> T:
        """Do work that blocks for a moment, such as a commit."""

    async def at_length(self, work: Callable[[], T]) -> T:
        """Do work that blocks for long and ends when its watch raises, such as a command."""

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call a user's function, which nothing can cancel."""

    async def finish(self, awaitable: Awaitable[T], limit: float | None, watch: Watch) -> T:
        """Await a user's coroutine, and cancel it at the limit with `OutOfTime`."""

    async def wait(self, future: Future[T], limit: float | None, watch: Watch) -> T:
        """Wait for another thread, which is left behind at the limit with `OutOfTime`."""

    async def give_way(self) -> None:
        """Let the caller's other work go on."""


def blocking(work: Callable[[Runner], Coroutine[Any, Any, T]], abandoned: Callable[[], bool] = lambda: False) -> T:
    """Do the work in this thread. `abandoned` says when another thread no longer wants it."""
    runner = _BlockingRunner(abandoned)
    try:
        return _to_its_end(work(runner))
    finally:
        runner.close()


def _to_its_end(work: Coroutine[Any, Any, T]) -> T:
    try:
        work.send(None)
    except StopIteration as ended:
        result: T = ended.value
        return result
    raise RuntimeError("The work awaited something other than its runner.")


class _BlockingRunner:
    is_leaving = False

    def __init__(self, abandoned: Callable[[], bool]) -> None:
        self._abandoned = abandoned
        self._loop: _LoopThread | None = None
        self._starting_loop = threading.Lock()

    @property
    def abandoned(self) -> bool:
        return self._abandoned()

    def abandon(self) -> None:
        self._abandoned = lambda: True

    def start(self, work: Work) -> Future[None]:
        return in_thread(lambda: _to_its_end(work(self)))

    async def briefly(self, work: Callable[[], T]) -> T:
        return work()

    at_length = briefly

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        return function(*arguments)

    async def finish(self, awaitable: Awaitable[T], limit: float | None, watch: Watch) -> T:
        import asyncio

        ended = threading.Event()

        async def limited() -> T:
            try:
                return await within(asyncio.timeout(limit), awaitable)
            finally:
                ended.set()

        with self._starting_loop:
            self._loop = self._loop or _LoopThread()
        future = asyncio.run_coroutine_threadsafe(limited(), self._loop.loop)
        try:
            return await self.wait(future, None, watch)
        finally:
            if future.cancel():
                ended.wait(CLEAN_UP)

    async def wait(self, future: Future[T], limit: float | None, watch: Watch) -> T:
        done, deadline = threading.Event(), time.monotonic() + (float("inf") if limit is None else limit)
        future.add_done_callback(lambda _: done.set())
        while not done.wait(min(POLL, deadline - time.monotonic())):
            watch()
            if time.monotonic() >= deadline:
                raise OutOfTime
        return future.result()

    async def give_way(self) -> None:
        pass

    def close(self) -> None:
        if self._loop:
            self._loop.close()


class _LoopThread:
    """An event loop for the coroutines of one blocking call. The caller's thread may be running another."""

    def __init__(self) -> None:
        import asyncio

        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.loop = runner.get_loop()
        self._closing = self.loop.create_future()

        def serve() -> None:
            with runner:
                self.loop.run_until_complete(self._closing)

        self._served = in_thread(serve)

    def close(self) -> None:
        with suppress(RuntimeError, TimeoutError):
            self.loop.call_soon_threadsafe(self._closing.set_result, None)
            self._served.exception(CLEAN_UP)


async def within(timer: asyncio.Timeout, awaitable: Awaitable[T]) -> T:
    """Raises `OutOfTime` if the timer expires, whatever the coroutine makes of being cancelled."""
    try:
        async with timer:
            result = await awaitable
    except Exception:
        if timer.expired():
            raise OutOfTime from None
        raise
    if timer.expired():
        raise OutOfTime(result)
    return result


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread of its own. In a pool, long work would starve everything else."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(work))
        except StopIteration as error:  # asyncio would never hand this one on.
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="phasegate", daemon=True).start()
    return future
