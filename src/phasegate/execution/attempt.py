"""One attempt at a step: what its executor and its checks share."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Self

from phasegate.contract.events import CUT_OFF, Author, Result, Usage
from phasegate.contract.exceptions import PhasegateError, StaleStep
from phasegate.contract.outcomes import NO_CHECKPOINT, Timeout
from phasegate.contract.step import Step, source_of
from phasegate.execution.context import Context
from phasegate.execution.meter_file import MeterFile
from phasegate.execution.runners import Runner, Watch
from phasegate.text.phrases import clip

if TYPE_CHECKING:
    from phasegate.execution.workspace import Workspace


class Overtaken(BaseException):
    """Someone else answered the step or cancelled the run. No `except Exception` may take it for a fault."""


class Attempt:
    """Use as an async context manager. Nothing here changes the run: an attempt ends in a `Result` to apply."""

    def __init__(self, context: Context, step: Step, runner: Runner, watch: Watch) -> None:
        self.context, self.step, self.runner, self.watch = context, step, runner, watch
        self.state = context.machine.states[step.state]
        self.opened: Workspace | None = None
        """The workspace, once a command has needed it."""
        self.meter = source_of(step).meter
        self._meter_file: MeterFile | None = None

    @property
    def workspace(self) -> Workspace:
        """The files and variables for this attempt's commands."""
        if self.opened is None:
            from phasegate.execution.workspace import Workspace

            self.opened = Workspace(self.context, self.step, self.watch)
        return self.opened

    async def __aenter__(self) -> Self:
        if self.context.driven:
            self.meter.on_change = self._keep_usage
        return self

    def _keep_usage(self, usage: Usage) -> None:
        if self.context.folder:
            self._meter_file = MeterFile(self.context.folder)
            self._meter_file.write(self.context.position.seq, usage)

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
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
    """The engine's own TIMEOUT. `settle` puts the checkpoint in."""
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
    remaining = [clip(item, 1_000) for item in step.remaining[:50]] or [f"The rest of the {step.state} step"]
    usage = CUT_OFF if step.kind == "agent" else None
    return Result(Timeout(doing, when, remaining, NO_CHECKPOINT), usage, Author.ENGINE)
