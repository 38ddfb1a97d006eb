"""Check a claimed SUCCESS. A check that cannot run, or does not finish in time, has failed."""

from __future__ import annotations

import inspect
import os
import time
from collections.abc import Iterator
from pathlib import Path

from phasegate.contract.faults import describe
from phasegate.contract.outcomes import Success
from phasegate.definition.machine import DEFAULT_TIMEOUT, Command
from phasegate.execution.attempt import Attempt
from phasegate.execution.runners import OutOfTime, in_thread, wait_for
from phasegate.runtime.live import Check
from phasegate.text.phrases import clip, duration


def objections(attempt: Attempt, claim: Success) -> tuple[str, ...]:
    """What each failed check found. All of them run, so that the agent hears of everything at once."""
    core = attempt.core
    state = core.machine.states[attempt.step.state]
    limit = state.timeout or DEFAULT_TIMEOUT
    found: list[str | None] = []
    if not core.dry:
        if state.verify_deliverables:
            found += _deliverables(claim, Path(core.cwd), state.cwd)
        found += (_command(attempt, command, limit) for command in state.verify)
    found += (_function(attempt, check, claim, limit) for check in core.checks.get(state.name, ()))
    secrets = core.secrets()
    return tuple(clip(secrets.text(objection), 5_000) for objection in found if objection)[:100]


def _deliverables(claim: Success, cwd: Path, state_cwd: str | None) -> Iterator[str]:
    base = cwd / (state_cwd or "")
    homes, has_file = (cwd.resolve(), base.resolve()), False
    for name in claim.deliverables:
        try:
            path = Path(os.path.realpath(base / name, strict=True))
        except (OSError, ValueError):
            yield f"The deliverable `{name}` does not exist as a path in the working directory."
            continue
        if not any(path.is_relative_to(home) for home in homes):
            yield f"The deliverable `{name}` is outside the working directory."
        elif path.is_file():
            has_file = True
    if not has_file:
        yield "No deliverable is a file. List the files that you wrote."


def _command(attempt: Attempt, command: Command, limit: float) -> str | None:
    ended = attempt.workspace.execute(command, limit)
    return None if ended.status == 0 else ended.account()


def _function(attempt: Attempt, check: Check, claim: Success, limit: float) -> str | None:
    name, deadline = getattr(check, "__name__", type(check).__name__), time.monotonic() + limit

    def watch() -> None:
        attempt.watch()
        if time.monotonic() > deadline:
            raise OutOfTime

    try:
        # Nothing can cancel a plain function, so it runs in a thread that can be left behind.
        verdict = wait_for(in_thread(lambda: check(attempt.step, claim)), watch)
        if inspect.isawaitable(verdict):
            verdict = attempt.bridge.finish(verdict, limit, watch)
    except OutOfTime:
        return f"The check {name} did not finish within {duration(limit)}."
    except Exception as error:
        return f"The check {name} raised {describe(error)}"
    if verdict is None or (isinstance(verdict, str) and verdict.strip()):
        return verdict
    return f"The check {name} returned {verdict!r}. A check passes only by returning None."
