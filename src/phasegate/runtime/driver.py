"""The loop that does a run's steps. `drive`, `adrive`, the CLI and the adapters all use this one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from attrs import frozen

from phasegate.contract.clock import SYSTEM_CLOCK
from phasegate.contract.events import Begin, Event, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped, StaleStep
from phasegate.contract.step import Step
from phasegate.engine.actions import Action, next_action
from phasegate.execution.context import Echo
from phasegate.execution.executors import perform
from phasegate.execution.runners import Abandoned, OutOfTime, Runner, blocking
from phasegate.execution.settling import require_checks
from phasegate.runtime.callbacks import Handlers, Listener, checked_handlers, require_doers
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.storage.folder import log_name

Wanted = Callable[[Step], bool]

_LONGEST_SLEEP = 10.0
"""A timer stands still while a laptop sleeps, so a long wait looks at the wall clock this often."""


def is_command(step: Step) -> bool:
    """Whether the step is a `run` state's, which a driver does even for an agent that works outside."""
    return step.kind == "run"


def drive(run: Run, handlers: Handlers | None = None) -> Run:
    """Do the run's steps until it stops or reaches a manual state, and return it.

    `handlers` maps a state to a function of the `Step`; the other states use their commands. A coroutine
    handler is cancelled at its state's time limit. A plain function cannot be.
    """
    return blocking(lambda runner: _drive(run, handlers, runner))


async def adrive(run: Run, handlers: Handlers | None = None) -> Run:
    """`drive` for async code. Coroutine handlers run on the caller's event loop, and all that blocks off it."""
    from phasegate.execution.async_runner import on_loop

    return await on_loop(lambda runner: _drive(run, handlers, runner))


async def _drive(run: Run, handlers: Handlers | None, runner: Runner) -> Run:
    if not isinstance(run, Run):
        raise InvalidArgument(f"Expected a Run, not {type(run).__name__}.", "Make one with `Run.start`.")
    with ExitStack() as stack:
        driver = await run._live.unblocked(runner, lambda: stack.enter_context(driving(run, handlers)))
        require_doers(run.machine, driver.handlers)
        await driver.advance(runner)
    return run


@contextmanager
def driving(
    run: Run, handlers: Handlers | None = None, *, listeners: Iterable[Listener] = (), echo: Echo | None = None
) -> Iterator[Driver]:
    """Take the run as its only driver, and end whatever a dead one left running. `listeners` join its own."""
    live = run._live
    driver = Driver(live, checked_handlers(live.machine, handlers), echo)
    with live.driving():
        own, live.listeners = live.listeners, (*live.listeners, *listeners)
        try:
            live.refresh()
            live.clear_leftovers()
            yield driver
        finally:
            live.listeners = own


@frozen
class Driver:
    _live: LiveRun
    handlers: Handlers
    echo: Echo | None

    async def advance(self, runner: Runner, wanted: Wanted = lambda _: True) -> None:
        """Do steps for as long as the next one is wanted and has a handler or a command."""
        live = self._live
        while (step := live.step()) and wanted(step):
            try:
                if not await self.attempt(runner, step):
                    return
            except (StaleStep, RunStopped):
                await live.unblocked(runner, live.refresh)
            await runner.give_way()

    async def attempt(self, runner: Runner, step: Step) -> bool:
        """Carry out what is due for the step, up to one commit of how it ended. False if that is someone else's."""
        live, handler = self._live, self.handlers.get(step.state)
        if (action := next_action(live.machine, live.position, self.handlers)) is Action.IDLE:
            return False
        require_checks(live.assignment, step.state, live.checks.get(step.state))
        live.require_own_folder(step.state, handled=handler is not None)
        if action is Action.WAIT:
            await self._wait(runner, step)
            action = next_action(live.machine, live.position, self.handlers, waited=True)
        if runner.abandoned:
            raise Abandoned
        if action is Action.WITHHOLD:
            await self._apply(runner, Withhold(), step)
            return True
        log = log_name(live.position) if live.folder and not handler else None
        if begun := await self._apply(runner, Begin(log=log), step):
            async with live.attempt(begun, runner, self.echo) as attempt:
                await self._apply(runner, await perform(attempt, handler), begun)
        return True

    def require_own_folder(self) -> None:
        """Refuse now what any later step would, in a project that was moved or copied."""
        for state in self._live.machine.states:
            self._live.require_own_folder(state, handled=state in self.handlers)

    async def _apply(self, runner: Runner, event: Event, step: Step) -> Step | None:
        """Commit an event, and give the step that the run is then at."""

        def commit() -> Step | None:
            self._live.apply(event, step)
            return self._live.step()

        return await self._live.unblocked(runner, commit)

    async def _wait(self, runner: Runner, step: Step) -> None:
        from concurrent.futures import Future

        clock = self._live.clock
        if clock is not SYSTEM_CLOCK:
            return await runner.call(clock.sleep, step.wait)
        until = min(clock.now() + step.wait, self._live.position.attempts.not_before)
        async with self._live.attempt(step, runner) as waiting:
            while (left := until - clock.now()) > 0:
                with suppress(OutOfTime):
                    await runner.wait(Future(), min(left, _LONGEST_SLEEP), waiting.watch)
        return None
