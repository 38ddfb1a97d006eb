"""Yield the entries of a run and of its descendants as they are committed, by this process or another."""

from __future__ import annotations

import threading
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import suppress
from itertools import islice

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS
from phasegate.runtime.live import LiveRun
from phasegate.storage.journal import PAGE


class Follower:
    def __init__(self, live: LiveRun, after: int) -> None:
        if type(after) is not int or not 0 <= after < 2**62:
            raise InvalidArgument(f"`after` must be the number of entries that you already have, not {after!r}.")
        self._live, self._seen = live, after

    def blocking(self) -> Generator[Entry, None, None]:
        woken = threading.Event()
        with self._live.waking(woken.set):
            while (entries := self._next()) is not None:
                yield from entries
                if not entries:
                    woken.wait()
                    woken.clear()

    async def on_loop(self) -> AsyncGenerator[Entry, None]:
        import asyncio

        from phasegate.execution.async_runner import on_loop

        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # The loop has closed, and left this generator unfinished.
                loop.call_soon_threadsafe(woken.set)

        with self._live.waking(wake):
            while (entries := await on_loop(lambda runner: runner.briefly(self._next))) is not None:
                for entry in entries:
                    yield entry
                if not entries:
                    await woken.wait()
                    woken.clear()

    def _next(self) -> Sequence[Entry] | None:
        """Some of the entries that are new. None once the run has stopped, and there are no more."""
        live = self._live
        with live.reading():
            if live.root.journal.is_stale():
                live.refresh()
            if live.machine.has_children or live.journal.children(0):
                entries = live.journal.entries_of_tree(self._seen)
                self._seen += len(entries)
            elif entries := list(islice(live.entries(self._seen), PAGE)):
                self._seen = entries[-1].seq
            return None if not entries and live.position.state in STOPS else entries
