"""The validators of the class that a state's `data` was declared with."""

from phasegate.contract.events import Author
from phasegate.contract.outcomes import Success
from phasegate.contract.step import briefing_of
from phasegate.definition.machine import DEFAULT_TIMEOUT, State
from phasegate.execution.attempt import Attempt
from phasegate.execution.runners import OutOfTime, in_thread
from phasegate.judges.judge import Judge, Trial
from phasegate.text.phrases import duration


class DataClass(Judge):
    """Judges a SUCCESS that the engine wrote, such as a join's. Anyone else's is rejected earlier."""

    def may_object(self, state: State, has_checks: bool) -> bool:
        return bool(state.data)

    async def examine(self, trial: Trial) -> None:
        attempt, claim = trial.attempt, trial.claim
        is_engines = trial.result.author is Author.ENGINE and not attempt.context.tree.dry
        if claim and is_engines and not briefing_of(attempt.step).requirements.data_problems(claim.data):
            trial.object("data", await class_refusals(attempt, claim))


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
