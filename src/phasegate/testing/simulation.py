"""Play a script through a real run."""

from collections.abc import Iterable
from typing import Any

from attrs import evolve

from phasegate.analysis.samples import BROKEN_SEAL
from phasegate.contract.arguments import checked_inputs
from phasegate.contract.events import Cancel, Scanned, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.outcomes import Data, Success
from phasegate.contract.step import Step, briefing_of
from phasegate.contract.tasks import GivenTask
from phasegate.definition.machine import RESUMABLE
from phasegate.engine.routing import is_withheld
from phasegate.execution.attempt import Attempt
from phasegate.execution.runners import Runner, blocking
from phasegate.executors.settling import judge_and_mask
from phasegate.runtime.callbacks import Checks, Listener
from phasegate.runtime.jobs import do_chores
from phasegate.runtime.live import LiveTree
from phasegate.runtime.run import Run, live_of, start_run
from phasegate.testing.clock import FakeClock
from phasegate.testing.items import Answer, MachineSource, Resumption, checked_script, machine_of
from phasegate.testing.made_up import data_for, inputs_for
from phasegate.testing.results import result_of
from phasegate.tree.schedule import Job, Work


def simulate(
    machine: MachineSource,
    script: Iterable[object],
    *,
    goal: str = "",
    tasks: Iterable[GivenTask] = (),
    inputs: Data | None = None,
    listeners: Iterable[Listener] = (),
    checks: Checks | None = None,
    clock: FakeClock | None = None,
) -> Run:
    """Start a run in memory, play each item of the script, and return the run.

    An item is a code, an outcome, an agent's raw reply, an exception, or one of `overruled`, `rejected`,
    `withheld`, `attempt`, `resume` and `cancel`. No command is run, and nothing sleeps. A report after a
    stop raises `RunStopped`. A list that an `each` takes from the inputs is made up, if it is not given.
    """
    if not isinstance(clock, FakeClock | None):
        raise InvalidArgument("A simulation never sleeps, so its clock must be a `FakeClock`.")
    items, clock, machine = checked_script(script), clock or FakeClock(), machine_of(machine)
    inputs = {**inputs_for(machine), **checked_inputs(inputs)}
    given: dict[str, Any] = {"goal": goal, "tasks": tasks, "inputs": inputs, "listeners": listeners, "checks": checks}
    return play(start_run(machine, **given, clock=clock, dry=True), items)


def play(run: Run, items: Iterable[object]) -> Run:
    """Go on with a simulation."""
    live = live_of(run)
    live.update(lambda tree: evolve(tree, dry=True))

    async def each_item(runner: Runner) -> Run:
        for number, item in enumerate(items, 1):
            if isinstance(item, Resumption):
                run.resume(item.note, to=item.to, skip=item.skip, resolves=item.resolves, machine=item.machine)
            elif isinstance(item, Cancel):
                run.cancel(item.note)
            elif step := run.step:
                await _answer(live, runner, step, item)
                await do_chores(live, runner)
            else:
                why = f" ({run.error.error_code})" if run.error else ""
                raise RunStopped(
                    f"The script goes on at item {number}, and the run is already {run.state}{why}.",
                    f"End the script there{', or resume the run first' if run.state in RESUMABLE else ''}.",
                )
        return run

    return blocking(each_item)


async def _answer(live: LiveTree, runner: Runner, step: Step, item: object) -> None:
    if step.attempt > 1:
        live.clock.sleep(step.wait)
    run = live.tree[step.run_id]
    state = run.machine.states[step.state]
    if isinstance(item, Answer) and item.by and item.by not in state.file_keys:
        raise InvalidArgument(
            f"{step.state} has no `{item.by}`, so that cannot overrule it.", "Check the script's order."
        )
    if isinstance(item, Withhold):
        if state.read_only and not is_withheld(run.machine, run.position):
            live.commit(run.id, Scanned(BROKEN_SEAL), step)
        live.commit(run.id, item, step)
        return
    result = result_of(item, step)
    scripted = result.objections
    made_up = isinstance(result.content, Success) and result.content.data == data_for(briefing_of(step).requirements)
    async with Attempt(Job(Work.CHECK, live.tree, run.id), live, runner) as attempt:
        await judge_and_mask(attempt, result, made_up=made_up)
    # Python checks that pass do not undo an objection that the script makes.
    result.objections = result.objections or scripted
    live.commit(run.id, result, step)
