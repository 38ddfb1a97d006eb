"""A worker's loop: list the runs that are due, and give a turn to each that has moved or whose time has come.

Nothing is queued. What is due follows from the stored run alone, so a worker that dies loses nothing, and the claim
that every driver takes keeps two workers off one run.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple

from attrs import evolve

from phasegate.contract.clock import read
from phasegate.contract.exceptions import PhasegateError, RunBusy, RunNotFound
from phasegate.definition.machine import STOPS
from phasegate.execution.async_runner import on_loop
from phasegate.execution.debugging import log_exception
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Runner
from phasegate.runtime.callbacks import Listener, log
from phasegate.runtime.deadlines import next_deadline
from phasegate.runtime.driver import driving
from phasegate.runtime.live import LiveTree
from phasegate.runtime.run import Run, live_of
from phasegate.service.offer import Offer
from phasegate.storage.backend import OpenRun
from phasegate.storage.store import Store, backend_of
from phasegate.tree.schedule import due

_TICK = 1.0
"""The longest sleep, in seconds, and how soon a run that another driver has is looked at again."""
_AFTER_AN_ERROR = 15.0


class _Rest(NamedTuple):
    """A run is left alone until this time, or until it is no longer as it was seen."""

    until: float
    seen: OpenRun | None = None


class Dispatcher:
    def __init__(self, store: Store, offer: Offer, listeners: Sequence[Listener], concurrency: int) -> None:
        self._store, self._backend, self._offer = store, backend_of(store), offer
        self._listeners, self._concurrency = listeners, concurrency
        self._open: dict[str, OpenRun] = {}
        self._turns: dict[str, asyncio.Task[None]] = {}
        self._runners: dict[str, Runner] = {}
        self._is_leaving = False
        self._rests: dict[str, _Rest] = {}
        self._refusals: dict[str, str] = {}
        self._woken, self._is_stale, self._listed_at = asyncio.Event(), True, 0.0
        self._does_manual_states = any(offer.machine.paths()[path].kind == "manual" for path in offer.handlers)

    @asynccontextmanager
    async def working(self, grace: float) -> AsyncIterator[None]:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            self._is_stale = True
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(self._woken.set)

        with self._backend.waking(wake):
            dispatching = asyncio.create_task(self._dispatch())
            try:
                yield
            finally:
                dispatching.cancel()
                try:
                    await self._leave(grace)
                finally:
                    for task in (turns := list(self._turns.values())):
                        task.cancel()
                    await asyncio.gather(dispatching, *turns, return_exceptions=True)

    async def _leave(self, grace: float) -> None:
        """Wait for the steps under way. Each turn ends with its own, and so frees its run for another worker."""
        self._is_leaving = True
        for runner in self._runners.values():
            runner.is_leaving = True
        if self._turns and grace:
            await asyncio.wait(self._turns.values(), timeout=grace)
            for run_id in self._turns:
                log.warning("A step of the run %s outlasted the worker's grace, and may be done again.", run_id)

    async def _dispatch(self) -> None:
        while True:
            self._woken.clear()
            if self._is_stale or time.monotonic() >= self._listed_at + _TICK:
                await self._list()
            sleep = self._start_turns()
            with suppress(TimeoutError):
                async with asyncio.timeout(sleep):
                    await self._woken.wait()

    async def _list(self) -> None:
        """List what comes due before the next listing: enough to fill the slots, even if all that rest come first."""
        self._is_stale, self._listed_at = False, time.monotonic()
        name, most = self._offer.machine.name, len(self._rests) + 2 * self._concurrency
        listing = partial(self._backend.due_runs, name, time.time() + _TICK, most, or_waiting=self._does_manual_states)
        try:
            self._open = {run.id: run for run in await on_loop(lambda runner: runner.briefly(listing))}
        except Exception as error:
            log.warning("The worker cannot list the runs, and will try again. %s", error)
            self._is_stale = True
        self._rests = {key: rest for key, rest in self._rests.items() if key in self._open}
        self._refusals = {key: reason for key, reason in self._refusals.items() if key in self._open}

    def _start_turns(self) -> float:
        """Fill the free slots, the oldest run first. Gives the seconds until it should be done again."""
        now, sleep = time.time(), self._listed_at + _TICK - time.monotonic()
        for run in self._open.values():
            if len(self._turns) >= self._concurrency:
                break
            rest = self._rests.get(run.id)
            if rest and rest.until > now and rest.seen in (None, run):
                sleep = min(sleep, rest.until - now)
            elif run.id not in self._turns:
                self._turns[run.id] = asyncio.create_task(self._turn(run))
        return sleep

    async def _turn(self, run: OpenRun) -> None:
        try:
            self._rests[run.id] = _Rest(await on_loop(partial(self._drive, run)), run)
        except (RunBusy, RunNotFound):
            self._rests[run.id] = _Rest(time.time() + _TICK)
        except Exception as error:  # One run must not stop the others.
            secrets = secrets_of(self._offer.machine)
            if self._refusals.get(run.id) != (said := secrets.text(str(error))):
                self._refusals[run.id], message = said, f"The run {run.id} waits for a worker that can do it. {said}"
                if isinstance(error, PhasegateError):
                    log.warning("%s", message)
                else:
                    log_exception(logging.WARNING, message, error, secrets)
            self._rests[run.id] = _Rest(time.time() + _AFTER_AN_ERROR, run)
            reason = said if isinstance(error, PhasegateError) else f"See its log: {type(error).__name__}."
            with suppress(PhasegateError):
                await on_loop(lambda runner: runner.briefly(partial(self._backend.refuse, run, reason)))
        finally:
            del self._turns[run.id]
            self._runners.pop(run.id, None)
            self._is_stale = True
            self._woken.set()

    async def _drive(self, found: OpenRun, runner: Runner) -> float:
        """Do what is due in the run. Gives the time at which more will be, if no one acts on it."""
        offer, self._runners[found.id], runner.is_leaving = self._offer, runner, self._is_leaving
        run = await runner.briefly(partial(Run.open, self._store, found.id, listeners=self._listeners))
        offer.machine.lend_to(run.machine)
        live, handlers = live_of(run), offer.handlers_for(run.machine)
        offer.require_fit(live.tree)
        live.checks = offer.checks
        live.update(lambda tree: evolve(tree, handled=handlers))
        next_work = partial(_next_work, live)
        version, until = await runner.briefly(next_work)
        if found.owes_notices or until <= time.time():
            replace = [path for path in offer.replace if path in handlers]
            with ExitStack() as stack:
                claim = driving(run, handlers, replace=replace, vet=offer.require_fit)
                driver = await runner.at_length(lambda: stack.enter_context(claim))
                await driver.advance(runner, sits_out_waits=False)
                version, until = await runner.briefly(next_work)
                await runner.at_length(stack.close)
        if until > time.time() and live.tree.root.state not in STOPS:
            await runner.briefly(partial(self._backend.put_off, found._replace(version=version), until))
        return until


def _next_work(live: LiveTree) -> tuple[int, float]:
    """A version of the tree, and when that has work due."""
    jobs = due(tree := live.tree, (), read(live.clock))
    times = (job.run.position.attempts.not_before if job.wait else 0 for job in jobs)
    return tree.version, min([next_deadline(live), *times])
