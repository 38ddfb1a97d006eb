"""The loop that does a run's steps. `drive`, `adrive`, the CLI and the adapters all use this one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from attrs import frozen

from phasegate.contract.clock import SYSTEM_CLOCK
from phasegate.contract.events import Begin, Spend, Withhold
from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.contract.step import Step
from phasegate.engine.actions import Action
from phasegate.engine.watching import wants_look
from phasegate.execution.context import Echo, Handler
from phasegate.execution.debugging import raising_errors
from phasegate.execution.executors import perform
from phasegate.execution.runners import Abandoned, OutOfTime, Runner, Work, blocking
from phasegate.execution.settling import require_checks
from phasegate.runtime.attempts import attempt_at, clear_leftovers, require_own_folder
from phasegate.runtime.callbacks import Handlers, Listener, checked_handlers, require_doers
from phasegate.runtime.children import tending, tree
from phasegate.runtime.children.backlog_chores import tidy
from phasegate.runtime.children.jobs import Jobs
from phasegate.runtime.file_looks import look_before
from phasegate.runtime.live import LiveRun
from phasegate.runtime.reporting import steps_below
from phasegate.runtime.run import Run
from phasegate.runtime.steps import owner_of, step_of
from phasegate.storage.folder import log_name

Wanted = Callable[[Step], bool]

_LONGEST_SLEEP = 10.0
"""A timer stands still while a laptop sleeps, so a long wait looks at the wall clock this often."""


def is_command(step: Step) -> bool:
    """Whether the step is a `run` state's, which a driver does even for an agent that works outside."""
    return step.kind == "run"


def drive(
    run: Run, handlers: Handler | Handlers | None = None, *, replace: Iterable[str] = (), raise_errors: bool = False
) -> Run:
    """Do the run's steps until it stops or reaches a manual state, and return it.

    `handlers` is one function of the `Step`, for every state that has no command and no person, or a mapping of states'
    paths to such functions. One may do a manual state, or a gate that has a command, only if `replace` names it.

    A coroutine handler is cancelled at its state's time limit. A plain function cannot be. Child runs are done at
    once, each in a thread. Driving a child drives its whole tree.

    An exception in a handler or a check is logged and taken as a fault. `raise_errors` lets it through, for tests.
    """
    with raising_errors(raise_errors):
        return blocking(lambda runner: _drive(run, handlers, replace, runner))


async def adrive(
    run: Run, handlers: Handler | Handlers | None = None, *, replace: Iterable[str] = (), raise_errors: bool = False
) -> Run:
    """`drive` for async code. Coroutine handlers run on the caller's event loop, and all that blocks off it."""
    from phasegate.execution.async_runner import on_loop

    with raising_errors(raise_errors):
        return await on_loop(lambda runner: _drive(run, handlers, replace, runner))


async def _drive(run: Run, handlers: Handler | Handlers | None, replace: Iterable[str], runner: Runner) -> Run:
    if not isinstance(run, Run):
        raise InvalidArgument(f"Expected a Run, not {type(run).__name__}.", "Make one with `Run.start`.")
    with ExitStack() as stack:
        driver = await run._live.unblocked(runner, lambda: stack.enter_context(driving(run, handlers, replace=replace)))
        require_doers(run._live.root.machine, driver.handlers)
        await driver.advance(runner)
    return run


@contextmanager
def driving(
    run: Run,
    handlers: Handler | Handlers | None = None,
    *,
    replace: Iterable[str] = (),
    listeners: Iterable[Listener] = (),
    echo: Echo | None = None,
) -> Iterator[Driver]:
    """Take the run's tree as its only driver, and end whatever a dead one left running. `listeners` join its own."""
    live = run._live.root
    driver = Driver(live, checked_handlers(live.machine, handlers, replace), echo)
    with live.driving(driver.handlers):
        own, live.listeners = live.listeners, (*live.listeners, *listeners)
        try:
            live.refresh()
            for member in tree.unfinished(live):
                clear_leftovers(member)
            live.send_notices()
            yield driver
            tidy(live)
        finally:
            live.listeners = own


@frozen
class Driver:
    _root: LiveRun
    handlers: Handlers
    echo: Echo | None

    async def advance(self, runner: Runner, wanted: Wanted = lambda _: True) -> None:
        """Do steps for as long as any is ready, is wanted, and has a handler or a command."""
        root = self._root
        async with Jobs(root, runner) as jobs:
            while True:
                due = (
                    await root.unblocked(runner, lambda: self._due(wanted)) if root.is_in_a_tree else self._due(wanted)
                )
                if not await jobs.do(due):
                    return
                await runner.give_way()

    def _due(self, wanted: Wanted) -> dict[LiveRun, Work]:
        """The work that each run of the tree has for a driver: a look, a join, or an attempt."""
        root = self._root
        due: dict[LiveRun, Work] = {run: partial(tending.see_to, run, echo=self.echo) for run in tending.tend(root)}
        for step in steps_below(root):
            if wanted(step) and tree.action_for(owner_of(step)) is not Action.IDLE:
                due.setdefault(owner_of(step), partial(self._attempt, step))
        return due

    async def do_one(self, runner: Runner) -> bool:
        """Do the first join or attempt that is due, and make the moves that follow. False if none is due."""
        if work := next(iter(self._due(lambda _: True).values()), None):
            await work(runner)
            await tending.catch_up(self._root, runner, as_driver=True)
        return work is not None

    async def _attempt(self, step: Step, runner: Runner) -> None:
        """Carry out what is due for the step, up to one commit of how it ended."""
        live, handler = owner_of(step), self.handlers.get(step.path)
        if (action := tree.action_for(live)) is Action.IDLE:
            return
        require_checks(step.path, live.checks_of(step.state))
        require_own_folder(live, step.state, handled=handler is not None)
        tending.start_clocks(live)
        if action is Action.WAIT:
            await self._wait(runner, step)
        if wants_look(live.machine, live.position) and not await look_before(live, runner, step, self.echo):
            return
        if runner.abandoned:
            raise Abandoned
        if tree.action_for(live, waited=True) is Action.WITHHOLD:
            await live.unblocked(runner, lambda: live.apply(Withhold(), step))
        elif begun := await live.unblocked(runner, lambda: _begin(live, step, logged=not handler)):
            try:
                async with attempt_at(live, begun, runner, self.echo) as attempt:
                    result = await perform(attempt, handler)
                    await live.unblocked(runner, lambda: live.apply(result, begun))
            finally:
                if live.meter.used:
                    await live.unblocked(runner, lambda: _count_what_was_cut_off(live))

    def require_own_folder(self) -> None:
        """Refuse now what any later step would, in a project that was moved or copied."""
        for live in tree.unfinished(self._root):
            for state in live.machine.states:
                require_own_folder(live, state, handled=live.path_of(state) in self.handlers)

    async def _wait(self, runner: Runner, step: Step) -> None:
        from concurrent.futures import Future

        live = owner_of(step)
        if (clock := live.clock) is not SYSTEM_CLOCK:
            return await runner.call(clock.sleep, step.wait)
        until = min(clock.now() + step.wait, live.position.attempts.not_before)
        async with attempt_at(live, step, runner) as waiting:
            while (left := until - clock.now()) > 0 and await live.unblocked(runner, partial(tree.may_attempt, live)):
                with suppress(OutOfTime):
                    await runner.wait(Future(), min(left, _LONGEST_SLEEP), waiting.watch)
        return None


def _count_what_was_cut_off(live: LiveRun) -> None:
    with suppress(PhasegateError):  # Whatever cut the attempt off is the error to raise.
        live.refresh()
        if used := live.meter.used:
            live.apply(Spend(used))


def _begin(live: LiveRun, step: Step, *, logged: bool) -> Step | None:
    """Commit that an attempt begins, and give its step as that leaves it. None if it is not to be made."""
    with live.changing():
        if not tree.may_attempt(live):
            return None
        live.apply(Begin(log=log_name(live.position) if live.folder and logged else None), step)
    return step_of(live)
