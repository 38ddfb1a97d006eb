"""Call users' functions, plain or async, from the one blocking driver.

There is no second, async engine. An async call runs the blocking code in a thread, and that thread
hands each coroutine back to the caller's event loop. asyncio is imported only when it is needed.
"""

from __future__ import annotations

import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")

POLL = 0.1
"""How often a long wait looks up to see whether it should end, in seconds."""

Watch = Callable[[], None]
"""Called during a long wait. It raises to end the wait."""


class OutOfTime(Exception):
    """A function passed its time limit. `result` is what a coroutine returned on being cancelled."""

    def __init__(self, result: object = None) -> None:
        self.result = result


class Abandoned(BaseException):
    """The async call that this thread works for was cancelled."""


class Bridge:
    """Use as a context manager. With no `loop`, it starts one of its own for the first coroutine."""

    __slots__ = ("_close", "_loop", "abandoned", "blocked")

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._close: Callable[[], None] | None = None
        self.abandoned = False
        self.blocked = False
        """Whether a plain function is running, which nothing can cancel."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._close:
            self._close()

    def call(self, function: Callable[..., Any], *arguments: object, limit: float | None, watch: Watch) -> Any:
        """The function's result. A coroutine is cancelled at the limit; a plain function runs to its end."""
        self.blocked = True
        try:
            result = function(*arguments)
        finally:
            self.blocked = False
        return self.finish(result, limit, watch) if inspect.isawaitable(result) else result

    def finish(self, awaitable: Awaitable[T], limit: float | None, watch: Watch) -> T:
        import asyncio

        ended = threading.Event()

        async def limited() -> T:
            try:
                async with asyncio.timeout(limit) as timer:
                    result = await awaitable
            except Exception:
                if timer.expired():
                    raise OutOfTime from None
                raise
            finally:
                ended.set()
            if timer.expired():
                raise OutOfTime(result)
            return result

        future = asyncio.run_coroutine_threadsafe(limited(), self._loop or self._start_loop())
        try:
            return wait_for(future, watch)
        finally:
            if future.cancel():
                # Let the coroutine clean up before the run is handed to anyone else.
                ended.wait(5)

    def _start_loop(self) -> asyncio.AbstractEventLoop:
        import asyncio

        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        loop = self._loop = runner.get_loop()
        closing = loop.create_future()

        async def serve() -> None:
            await closing

        def run() -> None:
            with runner:
                runner.run(serve())

        served = in_thread(run)

        def close() -> None:
            with suppress(RuntimeError, TimeoutError):
                loop.call_soon_threadsafe(closing.set_result, None)
                served.exception(5)

        self._close = close
        return loop


def in_thread(work: Callable[[], T]) -> Future[T]:
    """Start work in a thread of its own. A pool would let long drives starve everything else."""
    from concurrent.futures import Future

    future: Future[T] = Future()
    future.set_running_or_notify_cancel()
    context = contextvars.copy_context()

    def run() -> None:
        try:
            future.set_result(context.run(work))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="phasegate", daemon=True).start()
    return future


def wait_for(future: Future[T], watch: Watch) -> T:
    done = threading.Event()
    future.add_done_callback(lambda _: done.set())
    while not done.wait(POLL):
        watch()
    return future.result()


async def off_loop(work: Callable[[Bridge], T]) -> T:
    """Do blocking work without blocking the event loop. Cancelling it ends any command or coroutine."""
    import asyncio

    bridge = Bridge(asyncio.get_running_loop())
    done = asyncio.wrap_future(in_thread(lambda: work(bridge)))
    try:
        await asyncio.wait([done])
    except asyncio.CancelledError:
        bridge.abandoned = True
        done.add_done_callback(lambda future: future.cancelled() or future.exception())
        while not (done.done() or bridge.blocked):
            await asyncio.wait([done], timeout=POLL)
        raise
    return done.result()
