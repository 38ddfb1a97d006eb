"""The loop that does a run's steps. `drive`, `adrive`, the CLI and the adapters all use this one."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext

from attrs import define

from phasegate.contract.clock import SYSTEM_CLOCK
from phasegate.contract.events import Begin, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped, StaleStep
from phasegate.contract.step import Step
from phasegate.definition.machine import Machine
from phasegate.engine.routing import is_withheld
from phasegate.execution.attempt import Attempt, Echo, Handler, require_checks
from phasegate.execution.runners import POLL, Bridge, off_loop
from phasegate.runtime.live import Core, by_state
from phasegate.runtime.run import Run

Handlers = Mapping[str, Handler]


def drive(run: Run, handlers: Handlers | None = None) -> Run:
    """Do the run's steps until it stops or reaches a manual state, and return it.

    `handlers` maps a state to a function of the `Step`; the other states use their commands. A coroutine
    handler is cancelled at its state's time limit. A plain function cannot be.
    """
    with Bridge() as bridge:
        return _drive(run, handlers, bridge)


async def adrive(run: Run, handlers: Handlers | None = None) -> Run:
    """`drive` for async code. Coroutine handlers run on the caller's event loop, and all else off it."""
    return await off_loop(lambda bridge: _drive(run, handlers, bridge))


def _drive(run: Run, handlers: Handlers | None, bridge: Bridge) -> Run:
    if not isinstance(run, Run):
        raise InvalidArgument(f"Expected a Run, not {type(run).__name__}.", "Make one with `Run.start`.")
    with driving(run._core, bridge, handlers) as driver:
        require_doers(run._core.machine, driver.handlers)
        driver.advance()
    return run


def require_doers(machine: Machine, handlers: Collection[str] = ()) -> None:
    """Refuse a machine with a state that nothing would do."""
    idle = [s.name for s in machine.states.values() if not (s.command or s.kind == "manual" or s.name in handlers)]
    if idle:
        raise InvalidArgument(
            f"Nothing would do {', '.join(idle)} in the machine {machine.name}.",
            "Give each a `run`, `agent` or `manual` key, or a handler in Python; "
            "or report its steps yourself with `phasegate start`, `next` and `report`.",
        )


@contextmanager
def driving(core: Core, bridge: Bridge, handlers: Handlers | None = None, echo: Echo | None = None) -> Iterator[Driver]:
    """Take the run as its only driver, and end whatever a dead one left running."""
    for state, handler in by_state(core.machine, handlers or {}).items():
        if not callable(handler):
            raise InvalidArgument(f"The handler for {state} must be a function, not {type(handler).__name__}.")
    with core.stored.folder.driving() if core.stored else nullcontext(), core.claim():
        core.refresh()
        if core.stored and core.stored.folder.logs.exists():
            _take_over(core)
        yield Driver(core, bridge, handlers or {}, echo)


def _take_over(core: Core) -> None:
    from phasegate.execution.workspace import Leftovers

    leftovers = Leftovers(core)
    if (text := leftovers.checkpoint()) and (step := core.step()) and text != step.checkpoint:
        step.save_checkpoint(text)
    leftovers.clear()


@define
class Driver:
    core: Core
    bridge: Bridge
    handlers: Handlers
    echo: Echo | None

    def advance(self, wanted: Callable[[Step], bool] = lambda _: True) -> None:
        """Do steps for as long as the next one is wanted and has a handler or a command."""
        core = self.core
        while (step := core.step()) and wanted(step):
            if step.state not in self.handlers and core.machine.states[step.state].command is None:
                return
            try:
                self.attempt(step)
            except (StaleStep, RunStopped):
                core.refresh()

    def attempt(self, step: Step) -> None:
        """Wait, record that the attempt starts, make it, and commit how it ended."""
        core, handler = self.core, self.handlers.get(step.state)
        require_checks(core, step.state)
        core.require_own_folder(step.state, handled=handler is not None)
        if step.attempt > 1 or self.bridge.abandoned:
            self._wait(step)
        if handler is None and is_withheld(core.machine, core.position):
            core.apply(Withhold(), step)
            return
        core.apply(Begin(log=self._log(handler)), step)
        if begun := core.step():
            with Attempt(core, begun, self.bridge, self.echo) as attempt:
                core.apply(attempt.perform(handler), begun)

    def _log(self, handler: Handler | None) -> str | None:
        if handler or not self.core.stored:
            return None
        from phasegate.execution.workspace import log_name

        return log_name(self.core)

    def _wait(self, step: Step) -> None:
        clock = self.core.clock
        with Attempt(self.core, step, self.bridge) as waiting:
            waiting.watch()
            if clock is not SYSTEM_CLOCK:
                clock.sleep(step.wait)
                return
            # By the wall clock, which goes on while a laptop sleeps, and in slices, so that a cancel ends it.
            until = min(clock.now() + step.wait, self.core.position.attempts.not_before)
            while (left := until - clock.now()) > 0:
                time.sleep(min(left, POLL))
                waiting.watch()
