"""Python checks: each function that the run was given for the state must return None."""

import inspect
import time

from phasegate.contract.faults import describe
from phasegate.contract.outcomes import Success
from phasegate.definition.machine import State
from phasegate.execution.attempt import Attempt
from phasegate.execution.debugging import noticed
from phasegate.execution.host import Check
from phasegate.execution.runners import OutOfTime, in_thread
from phasegate.judges.judge import Judge, Trial
from phasegate.text.phrases import duration


class Checks(Judge):
    def may_object(self, state: State, has_checks: bool) -> bool:
        return has_checks

    def runs_code(self, attempt: Attempt) -> bool:
        return bool(attempt.context.checks)

    async def examine(self, trial: Trial) -> None:
        if claim := trial.claim:
            checks = trial.attempt.context.checks or ()
            verdicts = [await _objection(trial.attempt, check, claim, trial.time_limit) for check in checks]
            trial.object("checks", filter(None, verdicts))


async def _objection(attempt: Attempt, check: Check, claim: Success, limit: float) -> str | None:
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
