"""Yield the entries of a run and of its descendants as they are committed, by this process or another."""

import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Generic, TypeVar

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS
from phasegate.runtime.callbacks import tell
from phasegate.runtime.deadlines import expire, next_deadline
from phasegate.runtime.live import LiveTree
from phasegate.storage.backend import ALL_PLACES, PAGE
from phasegate.system.changes import POLL
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

T = TypeVar("T")


class BaseFollower(ABC, Generic[T]):
    """Waits for commits, and yields what `_next` finds after each."""

    def __init__(self, live: LiveTree, run_id: str, after: int) -> None:
        if type(after) is not int or not 0 <= after < 2**62:
            raise InvalidArgument(f"`after` must be the number of entries that you already have, not {after!r}.")
        self._live, self._run_id, self._seen = live, run_id, after
        # A root's entries are all of its tree's, so their count is a place. A child's are counted off from the first.
        self._place = after if run_id == live.tree.root_id else 0
        self._to_pass = after - self._place

    def blocking(self) -> Generator[T, None, None]:
        woken = threading.Event()
        with self._live.waking(woken.set):
            while (entries := self._next()) is not None:
                yield from entries
                if not entries:
                    woken.wait()
                    woken.clear()

    async def on_loop(self) -> AsyncGenerator[T, None]:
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

    @abstractmethod
    def _next(self) -> Sequence[T] | None:
        """Some of what is new. None once the run has stopped, and there is no more."""


class Follower(BaseFollower[Entry]):
    def _next(self) -> Sequence[Entry] | None:
        live = self._live
        live.refresh()
        run = (tree := live.tree)[self._run_id]
        if run.machine.has_children or live.children(run):
            entries = self._next_of_tree(tree, run)
        elif entries := list(islice(live.entries(run, self._seen), PAGE)):
            self._seen = entries[-1].seq
        return None if not entries and run.state in STOPS else entries

    def _next_of_tree(self, tree: Tree, run: Node) -> list[Entry]:
        while page := self._live.backend.placed_entries(tree, run, ALL_PLACES[self._place :], PAGE):
            self._place, entries = page[-1][0], [entry for _, entry in page[self._to_pass :]]
            self._to_pass = max(self._to_pass - len(page), 0)
            if entries:
                return entries
        return []


def wait_for_an_act(live: LiveTree) -> None:
    """Block until someone else has committed to the tree, or a person's time is up. Its listeners hear of it."""
    seen, woken, deadline = live.tree.version, threading.Event(), next_deadline(live)
    with live.waking(woken.set):
        while live.tree.version == seen:
            if live.clock.now() >= deadline and expire(live):
                return
            if woken.wait(POLL):
                woken.clear()
                live.refresh()
    tree = live.tree
    missed = live.backend.placed_entries(tree, tree.root, range(seen + 1, tree.version + 1), tree.version - seen)
    tell(live.listeners, (entry for _, entry in missed), live.tree.root.machine)
