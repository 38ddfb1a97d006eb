"""Open an attempt at a run's step: where it may work, what ends it early, and what an earlier one has left behind."""

from __future__ import annotations

from contextlib import AbstractContextManager

from attrs import frozen

from phasegate.contract.events import Spend
from phasegate.contract.step import Step
from phasegate.execution.attempt import Attempt, Overtaken
from phasegate.execution.context import Echo
from phasegate.execution.runners import Abandoned, Runner
from phasegate.runtime.live import LiveRun
from phasegate.runtime.steps import step_of
from phasegate.storage import location
from phasegate.system.changes import Wake


def attempt_at(live: LiveRun, step: Step, runner: Runner, echo: Echo | None = None) -> Attempt:
    return Attempt(live.context(echo), step, runner, _StepWatch(live, step, runner))


def require_own_folder(live: LiveRun, state: str, *, handled: bool = False) -> None:
    """Refuse to use a working directory that is gone, or is that of the project which this one is a copy of."""
    spec = live.machine.states[state]
    if live.folder and (
        live.machine.watches or spec.verify or spec.verify_deliverables or (spec.command and not handled)
    ):
        placed = live.placed()
        location.require_own_folder(placed.cwd, placed.store, live.folder)


def clear_leftovers(live: LiveRun) -> None:
    """End the commands that a dead driver left running, and keep their checkpoint and what they had used."""
    if live.folder and live.folder.logs.exists():
        from phasegate.execution.leftovers import Leftovers

        leftovers = Leftovers(live.context())
        if (text := leftovers.checkpoint()) and (step := step_of(live)) and text != step.checkpoint:
            step.save_checkpoint(text)
        if used := leftovers.usage(live.entries):
            live.apply(Spend(used))
        leftovers.clear()


@frozen
class _StepWatch:
    """Ends an attempt's waits once its caller has left, or anyone else has answered the step or stopped the run."""

    live: LiveRun
    step: Step
    runner: Runner

    def __call__(self) -> None:
        if self.runner.abandoned:
            raise Abandoned
        if not (self.live.keep_up() and self.live.is_current(self.step)):
            raise Overtaken

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return self.live.waking(wake)
