"""Take a report, or a fault, from outside the driver."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.arguments import checked_cost, checked_text
from phasegate.contract.events import Author, Result, Usage
from phasegate.contract.exceptions import PersonRequired, RunBusy, StaleStep
from phasegate.contract.faults import Fault, classify
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.engine.recorded import decision_of
from phasegate.engine.stops import refuse_if_stopped
from phasegate.execution.runners import Runner
from phasegate.execution.settling import read, settle
from phasegate.runtime.live import LiveRun
from phasegate.text.phrases import one_line


async def report(
    live: LiveRun, runner: Runner, reply: object, step_id: str | None, by: str | None = None, cost: float | None = None
) -> Decision:
    step = await live.unblocked(runner, lambda: _step_to_answer(live, step_id))
    if by is None and step.kind != "agent":
        raise PersonRequired(
            f"{step.state} is done by {'a person' if step.kind == 'manual' else 'its command'}, "
            "so it takes no report from an agent.",
            "A person can report it by giving their name (`by=`, or --by).",
        )
    result = await read(runner, reply, step)
    if by is not None:
        result.by, result.author = checked_text(by, "The person's name"), Author.PERSON
        if isinstance(result.content, Fault):
            raise result.content.as_exception(live.clock.now())
    if cost is not None:
        result.usage = evolve(result.usage or Usage(), cost=checked_cost(cost))
    return await _submit(live, runner, step, result)


async def fault(live: LiveRun, runner: Runner, exception: BaseException) -> Decision:
    return await _submit(live, runner, _step_to_answer(live, None), Result(classify(exception)))


async def _submit(live: LiveRun, runner: Runner, step: Step, result: Result) -> Decision:
    live.require_own_folder(step.state, handled=True)
    async with live.attempt(step, runner) as attempt:
        settled = await settle(attempt, result)
        return decision_of(await live.unblocked(runner, lambda: live.apply(settled, step)))


def step_named(live: LiveRun, step_id: str | None) -> Step:
    """The current step. It is refused if the run has stopped, or if `step_id` names another."""
    if (step := live.step()) is None:
        refuse_if_stopped(live.position)
        return step_named(live, step_id)  # It has been resumed since.
    if step_id is not None and step_id != step.id:
        raise StaleStep(
            f"The report is for the step {one_line(str(step_id))}, and the run is at {step.id} ({step.state}).",
            "Take the current step, and report that.",
        )
    return step


def _step_to_answer(live: LiveRun, step_id: str | None) -> Step:
    """A reply that names no step must not land on one that a driver has moved to, and is doing."""
    step = step_named(live, step_id)
    is_for_a_person = step.kind == "manual" and not live.position.attempts.starts
    if step_id is None and not is_for_a_person and live.driver() == "running":
        raise RunBusy(
            f"A driver is at work on {step.state} in the run {step.run_id}.",
            "Wait for it, or name the step that this answers with `step_id`.",
        )
    return step
