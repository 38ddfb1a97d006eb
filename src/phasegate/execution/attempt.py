"""One job while it is being done: what its executor and its judges share."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import TYPE_CHECKING, Self

from attrs import frozen

from phasegate.contract.events import CUT_OFF, Author, Result, Usage
from phasegate.contract.exceptions import PhasegateError, StaleStep
from phasegate.contract.outcomes import NO_CHECKPOINT, Timeout
from phasegate.contract.step import Step
from phasegate.definition.machine import State
from phasegate.execution.context import Context
from phasegate.execution.host import Host
from phasegate.execution.meter_file import MeterFile
from phasegate.execution.runners import Abandoned, Runner
from phasegate.system.changes import Wake
from phasegate.text.phrases import clip
from phasegate.tree.schedule import Job, Work
from phasegate.tree.tree import Tree

if TYPE_CHECKING:
    from phasegate.execution.workspace import Workspace


class Overtaken(BaseException):
    """Someone else answered the step or cancelled the run. No `except Exception` may take it for a fault."""


@frozen(slots=False)
class Watching:
    """Ends a wait once its caller has left, or the tree is no longer as `holds` wants it."""

    host: Host
    runner: Runner
    holds: Callable[[Tree], bool]

    def __call__(self) -> None:
        if self.runner.abandoned:
            raise Abandoned
        if not (self.host.keep_up() and self.holds(self.host.tree)):
            raise Overtaken

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return self.host.waking(wake)


class Attempt:
    """Use as an async context manager. Nothing here changes the run: a job ends in an event, for its host to commit."""

    def __init__(self, job: Job, host: Host, runner: Runner) -> None:
        self.job, self.runner, self.context = job, runner, Context.of(host, job.tree, job.run_id)
        step = self.any_step = None if job.work in (Work.ADVANCE, Work.REMOVE) else host.step(job.tree, job.run)
        """None if the job is for no step."""
        self.watch = Watching(host, runner, lambda tree: step is None or tree.is_current(step))
        self.meter = host.meter(job.run_id)
        self.opened: Workspace | None = None
        """The workspace, once a command has needed it."""
        self._meter_file: MeterFile | None = None
        self._held: ExitStack | None = None

    @property
    def step(self) -> Step:
        assert self.any_step
        return self.any_step

    @property
    def state(self) -> State:
        return self.context.machine.states[self.step.state]

    def hold(self, lock: AbstractContextManager[object]) -> None:
        """Enter a context, and stay in it until the job's event has been committed."""
        self._held = self._held or ExitStack()
        self._held.enter_context(lock)

    @property
    def workspace(self) -> Workspace:
        """The files and variables for this attempt's commands."""
        if self.opened is None:
            from phasegate.execution.workspace import Workspace

            self.opened = Workspace(self.context, self.step, self.watch)
        return self.opened

    async def __aenter__(self) -> Self:
        if self.context.host.is_driver:
            self.meter.on_change = self._keep_usage
        return self

    def _keep_usage(self, usage: Usage) -> None:
        if on_usage := self.context.host.on_usage:
            on_usage(self.job.run_id, usage)
        if self.context.folder:
            self._meter_file = MeterFile(self.context.folder)
            self._meter_file.write(self.context.position.seq, usage)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._held:
            self._held.close()
        if self.meter.on_change == self._keep_usage:
            self.meter.on_change = None
        if self._meter_file and error is None:
            self._meter_file.remove()
        if workspace := self.opened:
            cut_off = error is not None and not isinstance(error, Overtaken | StaleStep)
            # If its checkpoint cannot be committed, the file stays for the next driver.
            await self.runner.briefly(lambda: workspace.close(keep=cut_off and not self._commit_checkpoint(workspace)))
        if isinstance(error, Overtaken):
            raise StaleStep(f"The step {self.step.id} is no longer the current one.", "Open the run again.") from None

    def _commit_checkpoint(self, workspace: Workspace) -> bool:
        try:
            if text := workspace.new_checkpoint():
                self.step.save_checkpoint(text)
        except PhasegateError:
            return False
        return True


def timed_out(step: Step, doing: str, now: float) -> Result:
    """The engine's own TIMEOUT. `judge_and_mask` puts the checkpoint in."""
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
    remaining = [clip(item, 1_000) for item in step.remaining[:50]] or [f"The rest of the {step.state} step"]
    usage = CUT_OFF if step.kind == "agent" else None
    return Result(Timeout(doing, when, remaining, NO_CHECKPOINT), usage, Author.ENGINE)
