"""Play a script through a real run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from phasegate.contract.events import Cancel, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.step import Step
from phasegate.definition.machine import RESUMABLE
from phasegate.execution.attempt import Attempt
from phasegate.execution.runners import Bridge
from phasegate.runtime.live import Checks, Listener
from phasegate.runtime.run import Run
from phasegate.testing.clock import FakeClock
from phasegate.testing.items import MachineSource, Resumption, checked_script, machine_of, result_of


def simulate(
    machine: MachineSource,
    script: Iterable[object],
    *,
    goal: str = "",
    tasks: Iterable[str] = (),
    inputs: Mapping[str, Any] | None = None,
    listeners: Iterable[Listener] = (),
    checks: Checks | None = None,
    clock: FakeClock | None = None,
) -> Run:
    """Start a run in memory, play each item of the script, and return the run.

    An item is a code, an outcome, an agent's raw reply, an exception, or one of `overruled`, `rejected`,
    `withheld`, `attempt`, `resume` and `cancel`. No command is run, and nothing sleeps. A report after a
    stop raises `RunStopped`.
    """
    if not isinstance(clock, FakeClock | None):
        raise InvalidArgument("A simulation never sleeps, so its clock must be a `FakeClock`.")
    items, clock = checked_script(script), clock or FakeClock()
    run = Run.start(
        machine_of(machine), goal=goal, tasks=tasks, inputs=inputs, listeners=listeners, checks=checks, clock=clock
    )
    run._core.dry = True
    with Bridge() as bridge:
        for number, item in enumerate(items, 1):
            if isinstance(item, Resumption):
                run.resume(item.note, to=item.to, skip=item.skip, resolves=item.resolves, machine=item.machine)
            elif isinstance(item, Cancel):
                run.cancel(item.note)
            elif step := run.step:
                _answer(run, step, item, bridge)
            else:
                why = f" ({run.error.error_code})" if run.error else ""
                raise RunStopped(
                    f"The script goes on at item {number}, and the run is already {run.state}{why}.",
                    f"End the script there{', or resume the run first' if run.state in RESUMABLE else ''}.",
                )
    return run


def _answer(run: Run, step: Step, item: object, bridge: Bridge) -> None:
    core = run._core
    if step.attempt > 1:
        core.clock.sleep(step.wait)
    if isinstance(item, Withhold):
        core.apply(item, step)
        return
    result = result_of(item, step)
    scripted = result.objections
    with Attempt(core, step, bridge) as attempt:
        attempt.settle(result)
    # Python checks that pass do not undo an objection that the script makes.
    result.objections = result.objections or scripted
    core.apply(result, step)
