"""The runner that awaits on the caller's event loop. A run whose handlers are coroutines holds no thread."""

import asyncio
import contextvars
import inspect
import os
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

from phasegate.execution.runners import CLEAN_UP, OutOfTime, Runner, Watch, Work, blocking, in_thread, within
from phasegate.system.changes import Changes

T = TypeVar("T")

_POOL_THREADS = 8
_tasks: set[asyncio.Task[None]] = set()
"""asyncio keeps no hold on a task whose caller has left."""


async def on_loop(work: Callable[[Runner], Coroutine[Any, Any, T]]) -> T:
    """Do the work without blocking the event loop. Cancelling this ends its command or coroutine.

    The work is a task of its own, and is only asked to stop. So no commit is cut short, and a plain handler, which
    nothing can cancel, keeps the run until it returns.
    """
    runner, loop = _AsyncRunner(), asyncio.get_running_loop()
    result: asyncio.Future[T] = loop.create_future()

    async def run() -> None:
        try:
            value = await work(runner)
            if not result.done():
                result.set_result(value)
        except BaseException as error:
            if not result.done():
                result.set_exception(error)

    task = _keep(run())
    try:
        return await result
    except asyncio.CancelledError:
        runner.abandon()
        if not runner.plain_calls:
            await asyncio.wait([task], timeout=3 * CLEAN_UP)
        raise


def _keep(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    _tasks.add(task := asyncio.create_task(work))
    task.add_done_callback(_tasks.discard)
    return task


async def off_loop(work: Callable[[Runner], Coroutine[Any, Any, T]]) -> T:
    """Like `on_loop`, for work that also blocks by itself. All of it is done in a thread."""
    return await on_loop(lambda runner: runner.at_length(lambda: blocking(work, lambda: runner.abandoned)))


class _AsyncRunner:
    def __init__(self) -> None:
        self.abandoned, self.is_leaving, self.plain_calls = False, False, 0
        self._changes = Changes()

    def abandon(self) -> None:
        self.abandoned = True
        self._changes.announce()

    def start(self, work: Work) -> Future[None]:
        future: Future[None] = Future()
        future.set_running_or_notify_cancel()

        async def run() -> None:
            try:
                await work(self)
                future.set_result(None)
            except BaseException as error:
                future.set_exception(error)

        _keep(run())
        return future

    async def briefly(self, work: Callable[[], T]) -> T:
        return await self._to_its_end(_pool(os.getpid()).submit(contextvars.copy_context().run, work))

    async def at_length(self, work: Callable[[], T]) -> T:
        return await self._to_its_end(in_thread(work))

    async def _to_its_end(self, future: Future[T]) -> T:
        awaited = asyncio.wrap_future(future)
        try:
            return await asyncio.shield(awaited)
        except asyncio.CancelledError:
            # The loop is shutting down, and must leave no command running.
            self.abandon()
            await asyncio.gather(awaited, return_exceptions=True)
            raise

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        if any(map(inspect.iscoroutinefunction, (function, type(function).__call__))):
            return function(*arguments)
        self.plain_calls += 1
        try:
            return await asyncio.wrap_future(in_thread(partial(function, *arguments)))
        finally:
            self.plain_calls -= 1

    async def finish(self, awaitable: Awaitable[T], limit: float | None, watch: Watch) -> T:
        loop, timer = asyncio.get_running_loop(), asyncio.timeout(limit)
        reasons: list[BaseException] = []

        def cut_short() -> None:
            with suppress(RuntimeError):  # It has ended since.
                timer.reschedule(0)

        def look() -> None:
            try:
                watch()
            except BaseException as reason:
                reasons.append(reason)
                with suppress(RuntimeError):  # So has the loop.
                    loop.call_soon_threadsafe(cut_short)

        try:
            with watch.waking(look), self._changes.waking(lambda: look() if self.abandoned else None):
                return await within(timer, awaitable)
        except OutOfTime as late:
            raise (reasons[0] if reasons else late) from None

    async def wait(self, future: Future[T], limit: float | None, watch: Watch) -> T:
        return await self.finish(asyncio.wrap_future(future), limit, watch)

    async def give_way(self) -> None:
        await asyncio.sleep(0)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not cross a fork. Users' own work can fill asyncio's default pool."""
    return ThreadPoolExecutor(_POOL_THREADS, "phasegate")
