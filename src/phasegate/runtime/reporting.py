"""Take a report, or a fault, from outside the driver."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from attrs import evolve

from phasegate.contract.arguments import checked_cost, checked_text
from phasegate.contract.events import Author, Result, Usage
from phasegate.contract.exceptions import PersonRequired, RunBusy, StaleStep
from phasegate.contract.faults import Fault, classify
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.engine.recorded import decision_of
from phasegate.engine.stops import refuse_if_stopped
from phasegate.execution.runners import Runner, blocking
from phasegate.execution.settling import read, settle
from phasegate.runtime.attempts import attempt_at, require_own_folder
from phasegate.runtime.children import tending
from phasegate.runtime.children.tree import ready
from phasegate.runtime.live import LiveRun
from phasegate.runtime.steps import owner_of, step_of
from phasegate.text.phrases import one_line


async def report(
    live: LiveRun, runner: Runner, reply: object, step_id: str | None, by: str | None = None, cost: float | None = None
) -> Decision:
    step = await _step_to_answer(live, runner, step_id)
    if owner_of(step).machine.is_landing(step.state):
        raise PersonRequired(
            f"Only the engine does {step.state}, so it takes no report.", "`phasegate resume` drives the run on."
        )
    if by is None and step.kind != "agent":
        raise PersonRequired(
            f"{step.path} is done by {'a person' if step.kind == 'manual' else 'its command'}, "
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
    return await _submit(runner, step, result)


async def fault(live: LiveRun, runner: Runner, exception: BaseException) -> Decision:
    return await _submit(runner, await _step_to_answer(live, runner, None), Result(classify(exception)))


async def _submit(runner: Runner, step: Step, result: Result) -> Decision:
    live = owner_of(step)
    require_own_folder(live, step.state, handled=True)
    async with attempt_at(live, step, runner) as attempt:
        settled = await settle(attempt, result)
        entries = await live.unblocked(runner, lambda: live.apply(settled, step))
    await tending.after_a_commit(live, runner)
    return decision_of(entries)


def ready_steps(live: LiveRun) -> Iterator[Step]:
    """The steps that a run hands out, its children's among them. A stopped run hands out none."""
    if tending.needs_tending(live) and not live.root.passive:
        blocking(partial(tending.catch_up, live))
    return iter(()) if live.position.stop else steps_below(live)


def steps_below(live: LiveRun) -> Iterator[Step]:
    """Each step that could be answered. A child that waits for a person has one even under a stopped ancestor."""
    return filter(None, (step_of(run) for run in (ready(live) if live.is_in_a_tree else [live])))


def step_named(live: LiveRun, step_id: str | None) -> Step:
    """The step with that id, or else the first. It is refused if the run has stopped, or has no such step ready."""
    first = next(ready_steps(live), None)
    if step := first if step_id is None else next((s for s in steps_below(live) if s.id == step_id), None):
        return step
    if first is None:
        for run in reversed(live.lineage):
            refuse_if_stopped(run.position)
        raise RunBusy(f"The run {live.position.run_id} has no step ready.", "Wait for its driver, or resume it.")
    raise StaleStep(
        f"The report is for the step {one_line(str(step_id))}, and the run is at {first.id} ({first.path}).",
        "Take the current step, and report that.",
    )


async def _step_to_answer(live: LiveRun, runner: Runner, step_id: str | None) -> Step:
    """A reply that names no step must not land on one that a driver has moved to, and is doing."""

    def look() -> Step:
        step = step_named(live, step_id)
        is_for_a_person = step.kind == "manual" and not owner_of(step).position.attempts.starts
        if step_id is None and not is_for_a_person and live.driver() == "running":
            raise RunBusy(
                f"A driver is at work on {step.path} in the run {live.position.run_id}.",
                "Wait for it, or name the step that this answers with `step_id`.",
            )
        return step

    await tending.catch_up(live, runner)
    return await live.unblocked(runner, look)
