"""`step.history` on a worker. No job has room for it, so the workflow is asked for the entries that are new here.

A plain handler has a thread, and waits for them there when it reads its history. A coroutine cannot wait inside a
property: it would block the loop on which this very worker may have to answer. So they are fetched before it starts.
"""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from functools import wraps

from attrs import Factory, define, frozen
from temporalio import activity

from phasegate.adapters.temporal.remote import Remote
from phasegate.contract.exceptions import PhasegateError, StoreError
from phasegate.contract.history import PastStep, begins_history, past_steps
from phasegate.contract.replies import Reply
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry
from phasegate.engine.position import Position
from phasegate.execution.host import Handler

_MOST_TREES = 200


@frozen
class Known:
    """What a worker has read of one tree."""

    count: int = 0
    last: Entry | None = None
    by_run: dict[str, list[Entry]] = Factory(dict)
    """For each run, the entries with the outcomes of its present task."""


@define
class HistoryReader:
    """Reads the history for one activity. Make it on the worker's loop."""

    trees: dict[str, Known]
    """What the worker knows, by root id, the last used last."""
    root_id: str
    position: Position
    _remote: Remote = Factory(lambda self: Remote(activity.client(), self.root_id), takes_self=True)
    _loop: asyncio.AbstractEventLoop = Factory(asyncio.get_running_loop)
    _thread: int = Factory(threading.get_ident)
    _found: tuple[PastStep, ...] | PhasegateError | None = None

    def __call__(self) -> tuple[PastStep, ...]:
        if self.position.step == 1:
            return ()
        if self._found is None and threading.get_ident() != self._thread:
            asyncio.run_coroutine_threadsafe(self._fetch(), self._loop).result()
        if isinstance(self._found, tuple):
            return self._found
        raise self._found or StoreError("On Temporal, an async check has no `step.history`.", "Use a plain function.")

    def serving(self, handler: Handler) -> Handler:
        """The handler, with the history fetched before anything of it runs on the loop."""

        async def after_fetching(reply: Awaitable[Reply]) -> Reply:
            await self._fetch()
            return await reply

        @wraps(handler)
        def plain(step: Step) -> Reply | Awaitable[Reply]:
            reply = handler(step)
            return after_fetching(reply) if inspect.isawaitable(reply) else reply

        return plain

    async def _fetch(self) -> None:
        if self._found is not None or self.position.step == 1:
            return
        try:
            entries = (await self._caught_up()).by_run.get(self.position.run_id, ())
            self._found = tuple(past_steps(entry for entry in entries if entry.seq <= self.position.seq))
        except PhasegateError as error:  # Only a handler that reads its history is to fail for want of it.
            self._found = error

    async def _caught_up(self) -> Known:
        known, standing = self.trees.pop(self.root_id, Known()), await self._remote.standing()
        new = (await self._remote.trail(standing, max(known.count - 1, 0))).entries
        if known.last and new[:1] != [known.last]:  # The id has been given to another run since.
            known, new = Known(), (await self._remote.trail(standing)).entries
        by_run = {run_id: list(entries) for run_id, entries in known.by_run.items()}
        for entry in new[bool(known.last) :]:
            if begins_history(entry):
                by_run.pop(entry.run_id, None)
            elif entry.outcome:
                by_run.setdefault(entry.run_id, []).append(entry)
        known = self.trees[self.root_id] = Known(standing.run.count, new[-1], by_run)
        if len(self.trees) > _MOST_TREES:
            del self.trees[next(iter(self.trees))]
        return known
