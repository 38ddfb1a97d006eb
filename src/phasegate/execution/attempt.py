"""One attempt at a step, up to the decision: do the work, read the reply, verify it, mask it."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from attrs import evolve

from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import ChecksRequired, PhasegateError, StaleStep
from phasegate.contract.faults import Fault, classify, shortened
from phasegate.contract.outcomes import NO_CHECKPOINT, Success, Timeout
from phasegate.contract.step import Step
from phasegate.execution.runners import Abandoned, Bridge, OutOfTime
from phasegate.replies.reader import read_reply
from phasegate.runtime.live import Core
from phasegate.text.phrases import clip, duration

if TYPE_CHECKING:
    from phasegate.execution.workspace import Workspace

Handler = Callable[[Step], Any]
Echo = Callable[[bytes], None]
"""Gets a command's output as it arrives, with secrets masked."""


class Overtaken(BaseException):
    """Someone else answered the step or cancelled the run. No `except Exception` may take it for a fault."""


class Attempt:
    """Use as a context manager. Nothing here changes the run: it gives a `Result` to apply."""

    __slots__ = ("_bridge", "_own_bridge", "_workspace", "core", "echo", "step")

    def __init__(self, core: Core, step: Step, bridge: Bridge | None = None, echo: Echo | None = None) -> None:
        self.core, self.step, self._bridge, self.echo = core, step, bridge, echo
        self._own_bridge = False
        self._workspace: Workspace | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if self._own_bridge:
            self.bridge.__exit__()
        if self._workspace:
            cut_off = error is not None and not isinstance(error, Overtaken | StaleStep)
            # If its checkpoint cannot be committed, the file stays for the next driver.
            self._workspace.close(keep=cut_off and not self._commit_checkpoint(self._workspace))
        if isinstance(error, Overtaken):
            raise StaleStep(f"The step {self.step.id} is no longer the current one.", "Open the run again.") from None

    def _commit_checkpoint(self, workspace: Workspace) -> bool:
        try:
            if text := workspace.new_checkpoint():
                self.step.save_checkpoint(text)
        except PhasegateError:
            return False
        return True

    @property
    def bridge(self) -> Bridge:
        if self._bridge is None:
            self._bridge, self._own_bridge = Bridge(), True
        return self._bridge

    @property
    def workspace(self) -> Workspace:
        """The files and variables for this attempt's commands, made when the first one needs them."""
        if self._workspace is None:
            from phasegate.execution.workspace import Workspace

            self._workspace = Workspace(self.core, self.step, self.watch, self.echo)
        return self._workspace

    def watch(self) -> None:
        if self.bridge.abandoned:
            raise Abandoned
        if self.core.is_overtaken(self.step):
            raise Overtaken

    def perform(self, handler: Handler | None) -> Result:
        """Do the step with its handler, or else with its state's command."""
        if handler is None:
            from phasegate.execution.commands import run_state_command

            return self.settle(run_state_command(self.workspace))
        step = self.step
        try:
            reply = self.bridge.call(handler, step, limit=step.timeout, watch=self.watch)
        except OutOfTime as late:
            if not isinstance((result := read_reply(late.result, step)).content, Fault):
                return self.settle(result)
            doing = f"The handler was cancelled at its time limit of {duration(step.timeout or 0)}."
            return self.settle(timed_out(step, doing, self.core.clock.now()))
        except Exception as error:
            return self.settle(Result(classify(error)))
        return self.settle(read_reply(reply, step))

    def settle(self, result: Result) -> Result:
        """Verify a SUCCESS, then mask the result. Every result passes through here."""
        core, content = self.core, result.content
        if isinstance(content, Success):
            state = core.machine.states[self.step.state]
            require_checks(core, state.name)
            if state.name in core.checks or (not core.dry and (state.verify or state.verify_deliverables)):
                from phasegate.execution.verification import objections

                self.watch()
                result.objections = objections(self, content)
        core.secrets().result(result, core.machine.states)
        if isinstance(result.content, Fault):
            result.content = shortened(result.content)
        elif isinstance(result.content, Timeout) and result.author is Author.ENGINE:
            kept = result.checkpoint or core.position.handoff.checkpoints.get(self.step.state)
            result.content = evolve(result.content, checkpoint=clip(kept or NO_CHECKPOINT, 50_000))
        if self._workspace:
            result.log = self._workspace.log_name
        return result


def require_checks(core: Core, state: str) -> None:
    if state in core.brief.checked and not core.checks.get(state):
        raise ChecksRequired(
            f"The run was started with Python checks on {state}, and was opened without them.",
            "Open it from Python with the same `checks=`.",
        )


def timed_out(step: Step, doing: str, now: float) -> Result:
    """The engine's own TIMEOUT. `Attempt.settle` puts the checkpoint in."""
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now))
    remaining = [clip(item, 1_000) for item in step.remaining[:50]] or [f"The rest of the {step.state} step"]
    return Result(Timeout(doing, when, remaining, NO_CHECKPOINT), author=Author.ENGINE)
