"""Make the moves that are due in a tree of runs: starts, stops, joins, and looks at the files.

It is safe to repeat, and is done after each commit and before a step is handed out. So a crash between a child's last
step and its parent's join needs no special case.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import chain

from attrs import evolve

from phasegate.contract.clock import stopwatch
from phasegate.contract.events import Author, ChildStopped, Lift, Result, Withhold
from phasegate.contract.exceptions import ChecksRequired, RunStopped, StaleStep, WrongFolder
from phasegate.contract.outcomes import Outcome, Success
from phasegate.contract.step import Step, briefing_of
from phasegate.engine.actions import Action, next_action
from phasegate.engine.controller import rests
from phasegate.engine.delegation import is_stopped_by_a_child
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Echo
from phasegate.execution.runners import Runner
from phasegate.execution.settling import settle
from phasegate.runtime.attempts import attempt_at, require_own_folder
from phasegate.runtime.children.backlog_chores import keep_up_with_tasks
from phasegate.runtime.children.brood import Brood
from phasegate.runtime.children.tree import brood_of, collection, may_attempt, may_spend, unfinished, waits_for_a_person
from phasegate.runtime.file_looks import look_before, must_look
from phasegate.runtime.live import LiveRun
from phasegate.runtime.steps import step_of

Move = Callable[[], object]


def tend(live: LiveRun) -> list[LiveRun]:
    """Make each start, stop and lift that is due in the run's tree. Gives the runs that have a join or a look due.

    Those may run commands for long, so they are left to the caller, and to `see_to`.
    """
    joins: list[LiveRun] = []
    with live.reading():
        if _next_move(live.root, joins) is None:
            return joins
    with live.changing():
        while move := _next_move(live.root, joins := []):
            move()
    return joins


def _next_move(live: LiveRun, joins: list[LiveRun]) -> Move | None:
    """The first move that is due at or below the run, the deepest first. It adds each join it passes to `joins`."""
    if must_look(live):
        joins.append(live)
        return None
    if (brood := brood_of(live)) is None:
        return None
    for child in (*brood.in_line(), *brood.stopped.values()):
        if move := _next_move(child, joins):
            return move
    at_work = [child for child in brood.active.values() if not waits_for_a_person(child)]
    if live.position.stop:
        goes_on = is_stopped_by_a_child(live.position) and (at_work or brood.has_news or not brood.needs_a_person)
        return partial(live.apply, Lift()) if goes_on else None
    if not brood.children and next_action(live.machine, live.position) is Action.WITHHOLD:
        return partial(live.apply, Withhold())
    if brood.has_news:
        joins.append(live)
        return None
    name = brood.next_to_start()
    if name is None and not at_work:
        return _conclusion(live, brood, joins)
    if not may_spend(live):
        # The attempts under way finish first, so that the stop has their cost.
        is_busy = any(run.began or run in joins for run in unfinished(live))
        return None if is_busy else partial(live.apply, collection(live))
    if name is not None and len(at_work) < brood.jobs and may_attempt(live):
        return lambda: brood.sort(brood.start(name))
    return None


def _conclusion(live: LiveRun, brood: Brood, joins: list[LiveRun]) -> Move | None:
    """What is due once the children can do no more by themselves."""
    if not (brood.needs_a_person or brood.active):
        joins.append(live)
    elif live.began_at is not None:
        return partial(live.apply, collection(live))  # The time that a person takes is not the driver's.
    elif brood.needs_a_person and isinstance(stopped := brood.verdict(), ChildStopped):
        return partial(live.apply, stopped)
    return None


async def see_to(live: LiveRun, runner: Runner, echo: Echo | None = None) -> None:
    """Do what `tend` has left for this run."""
    if rests(live.machine, live.position):  # A backlog's tasks are not joined, but taken one by one as they end.
        await runner.at_length(partial(keep_up_with_tasks, live))
    elif not must_look(live):
        await make_join(live, runner)
    elif step := step_of(live):
        await look_before(live, runner, step, echo)


def start_clocks(live: LiveRun) -> None:
    """A driver takes up the run's step, so its ancestors' time runs."""
    for ancestor in live.lineage[:-1]:
        if ancestor.machine.limits.time and ancestor.began_at is None:
            ancestor.began_at = stopwatch(live.clock)


def joined(live: LiveRun) -> Result | None:
    """What the run's children come to, if they are ready to be joined. It has yet to be checked."""
    brood = brood_of(live)
    outcome = brood.verdict() if brood and not (brood.active or live.position.stop) else None
    if not (brood and isinstance(outcome, Outcome)):
        return None
    sent_back = (child.position.handoff.sent_back for child in sorted(brood.stopped.values(), key=brood.order_of))
    return Result(outcome, author=Author.ENGINE, sent_back=tuple(chain.from_iterable(sent_back)))


async def settle_join(attempt: Attempt, result: Result) -> Result:
    """Check a joined outcome. No child can be asked again for data that it lacks, so that is an objection."""
    outcome, settled = result.content, await settle(attempt, result)
    if isinstance(outcome, Success):
        settled.objections += tuple(briefing_of(attempt.step).requirements.data_problems(outcome.data))
    return settled


def route(live: LiveRun, result: Result) -> None:
    """Commit a join that has been checked, with all that the children have used."""
    if isinstance(result.content, Outcome):  # After a fault in checking it, the join is made again.
        used = collection(live)
        result = evolve(result, usage=used.usage, seconds=used.seconds)
    live.apply(result)


def progress_of(live: LiveRun) -> int:
    """Within one step of the run, a number that rises whenever it or one of its children moves."""
    brood = brood_of(live)
    return live.position.seq + (sum(child.position.seq for child in brood.children.values()) if brood else 0)


async def make_join(live: LiveRun, runner: Runner) -> None:
    """Join a run's children, and have the outcome checked and routed like any other."""

    def look() -> tuple[Step | None, Result | None, int]:
        with live.reading():
            return step_of(live), joined(live), progress_of(live)

    def commit(settled: Result) -> None:
        with live.changing():
            # A person may have resumed a child while the outcome was being checked.
            if step and live.is_current(step) and progress_of(live) == progress:
                route(live, settled)

    step, result, progress = await live.unblocked(runner, look)
    if step and result:
        require_own_folder(live, step.state)
        async with attempt_at(live, step, runner) as attempt:
            await live.unblocked(runner, partial(commit, await settle_join(attempt, result)))


def needs_tending(live: LiveRun) -> bool:
    return live.is_in_a_tree or must_look(live)


async def catch_up(live: LiveRun, runner: Runner, *, as_driver: bool = False) -> None:
    """Do all that is due in the run's tree. If it has another driver, the joins are left to that."""
    while needs_tending(live) and (joins := await live.unblocked(runner, lambda: tend(live))):
        if not as_driver and await live.unblocked(runner, joins[0].driver) == "running":
            return
        try:
            await see_to(joins[0], runner)
        except (StaleStep, RunStopped):
            await live.unblocked(runner, live.refresh)


async def after_a_commit(live: LiveRun, runner: Runner) -> None:
    """The commit stands, so a join that this caller cannot check is left for the next one."""
    with suppress(ChecksRequired, WrongFolder):
        await catch_up(live, runner)
