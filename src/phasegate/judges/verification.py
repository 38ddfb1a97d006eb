"""Check a claimed SUCCESS. A check that cannot run, or does not finish in time, has failed."""

import inspect
import os
import time
from collections.abc import Iterator
from pathlib import Path

from phasegate.contract.faults import describe
from phasegate.contract.outcomes import Success
from phasegate.definition.machine import DEFAULT_TIMEOUT
from phasegate.execution.attempt import Attempt
from phasegate.execution.debugging import noticed
from phasegate.execution.host import Check
from phasegate.execution.runners import OutOfTime, in_thread
from phasegate.text.phrases import clip, duration


async def objections(attempt: Attempt, claim: Success) -> tuple[str, ...]:
    """What each failed check found. All of them run, so that the agent hears of everything at once."""
    context, state = attempt.context, attempt.state
    limit = state.timeout or DEFAULT_TIMEOUT
    found: list[str | None] = []
    if (state.verify or state.verify_deliverables) and not context.tree.dry:
        found += await attempt.runner.at_length(lambda: list(_of_the_machine(attempt, claim, limit)))
    for check in context.checks or ():
        found.append(await _of_a_function(attempt, check, claim, limit))
    return tuple(clip(context.secrets.text(objection), 5_000) for objection in found if objection)[:100]


async def class_refusals(attempt: Attempt, claim: Success) -> list[str]:
    """What the validators of the state's `data` classes refuse, if this process has those classes."""
    context, state = attempt.context, attempt.state
    root = context.tree.root.machine
    classes = [given.cls for given in root.classes if given.judges(attempt.step.path, state.data)] if state.data else []
    if not classes:
        return []
    from phasegate.contract.typed import refusals

    limit = state.timeout or DEFAULT_TIMEOUT
    work = in_thread(lambda: [problem for cls in classes for problem in refusals(claim.data, cls)])
    try:
        return list(map(context.secrets.text, await attempt.runner.wait(work, limit, attempt.watch)))
    except OutOfTime:
        return [f"The validators of `data` did not finish within {duration(limit)}."]


def _of_the_machine(attempt: Attempt, claim: Success, limit: float) -> Iterator[str]:
    attempt.watch()
    if attempt.state.verify_deliverables:
        yield from _deliverables(claim, attempt.context.cwd, attempt.state.cwd)
    for command in attempt.state.verify:
        if (ended := attempt.workspace.execute(command, limit)).status != 0:
            yield ended.account()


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


async def _of_a_function(attempt: Attempt, check: Check, claim: Success, limit: float) -> str | None:
    name, deadline = getattr(check, "__name__", type(check).__name__), time.monotonic() + limit
    try:
        if inspect.iscoroutinefunction(check):
            verdict: object = check(attempt.step, claim)
        else:
            # Nothing can cancel a plain function, so it runs in a thread that can be left behind.
            verdict = await attempt.runner.wait(in_thread(lambda: check(attempt.step, claim)), limit, attempt.watch)
        if inspect.isawaitable(verdict):
            verdict = await attempt.runner.finish(verdict, deadline - time.monotonic(), attempt.watch)
    except OutOfTime:
        return f"The check {name} did not finish within {duration(limit)}."
    except Exception as error:
        return f"The check {name} raised {describe(error)}{noticed(error, attempt.step, f'The check {name}')}"
    if verdict is None or (isinstance(verdict, str) and verdict.strip()):
        return verdict
    return f"The check {name} returned {verdict!r}. A check passes only by returning None."
