"""Commit the looks at the files that are due before a step. Only a machine that watches them loads any git code."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from phasegate.contract.events import Look, Result
from phasegate.contract.step import Step
from phasegate.definition.machine import Machine
from phasegate.engine.watching import is_look_due
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Echo
from phasegate.execution.runners import Runner
from phasegate.runtime.attempts import attempt_at, require_own_folder
from phasegate.runtime.live import LiveRun


def require_repository(machine: Machine, cwd: str) -> None:
    """Refuse a working directory in which the machine could see no file."""
    if machine.watches:
        from phasegate.evidence.git import Repository

        Repository.find(Path(cwd))


def must_look(live: LiveRun) -> bool:
    """Whether the files are to be looked at before anyone, a child run included, starts on the run's step."""
    return is_look_due(live.machine, live.position) and (live.root.has_workers or not live.root.dry)


async def look_before(live: LiveRun, runner: Runner, step: Step, echo: Echo | None = None) -> bool:
    """Look at the files, and take any baseline. False if git failed, which is a fault of the step's attempt."""
    require_own_folder(live, step.state)
    while True:
        async with attempt_at(live, step, runner, echo) as attempt:
            event = await runner.at_length(partial(_look_once, live, attempt))
        if event and not isinstance(event, Look):
            return False
        if not must_look(live):
            return True


def _look_once(live: LiveRun, attempt: Attempt) -> Look | Result | None:
    """A look can make a backlog's worktree anew, so two processes must not both make the same one."""
    from phasegate.execution.checkouts import readying
    from phasegate.execution.looks import look

    site = attempt.context.site if must_look(live) else None
    with readying(attempt) if site else nullcontext():
        if site and live.keep_up() and live.position.seq != attempt.context.position.seq:
            return None
        if event := look(attempt):
            live.apply(event, attempt.step)
        return event
