"""Do one job in this process, from its wait to the commit of what came of it."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from attrs import evolve

from phasegate.contract.clock import SYSTEM_CLOCK, read
from phasegate.contract.events import Begin, Spend
from phasegate.contract.exceptions import ChecksRequired, PhasegateError, RunStopped, StaleStep, WrongFolder
from phasegate.contract.trail import Kind
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.runners import Abandoned, OutOfTime, Runner
from phasegate.executors.perform import perform, require_means
from phasegate.runtime.live import LiveTree
from phasegate.storage.folder import log_name
from phasegate.tree.apply import and_begun, taken_up
from phasegate.tree.change import Change
from phasegate.tree.node import Node
from phasegate.tree.schedule import Job, Work, chores, step_job
from phasegate.tree.totals import may_attempt

_LONGEST_SLEEP = 10.0
"""A timer stands still while a laptop sleeps, so a long wait looks at the wall clock this often."""


async def do(live: LiveTree, job: Job, runner: Runner, *, goes_on: bool = False) -> Change | None:
    """None if an attempt was not to be made after all. Raises `StaleStep` or `RunStopped` if the job is overtaken.

    With `goes_on`, the commit that ends an attempt may begin the run's next one, which is then made too.
    """
    attempt = Attempt(job, live, runner)
    require_means(job, attempt.context)
    if job.is_drivers:
        live.update(lambda tree: taken_up(tree, job.run_id, read(live.clock)))
    if job.wait is not None:
        await _wait(live, attempt, job.wait)
    if runner.abandoned and (job.is_drivers or job.wait):
        raise Abandoned
    if runner.is_leaving and (job.work is Work.ATTEMPT or job.wait):
        return None
    if job.work is not Work.ATTEMPT:
        return await _perform(live, attempt)
    is_logged = live.folder(job.run_id) and attempt.step.path not in live.handlers
    begin = Begin(log=log_name(job.run.position) if is_logged else None)
    change = await live.unblocked(runner, partial(live.commit, job.run_id, begin, attempt.step))
    if not change.tree[job.run_id].under_way:
        return None
    try:
        while True:
            change = await _perform(live, Attempt(evolve(job, tree=change.tree), live, runner), goes_on)
            if not (goes_on and change.tree[job.run_id].under_way and change.entries[-1].kind is Kind.ATTEMPT):
                return change
    finally:
        if used := live.meter(job.run_id).used:
            with suppress(PhasegateError):  # Whatever cut the attempt off is the error to raise.
                await live.unblocked(runner, partial(live.commit, job.run_id, Spend(used), anywhere=True))


async def _perform(live: LiveTree, attempt: Attempt, goes_on: bool = False) -> Change:
    async with attempt:
        event = await perform(attempt)
        if goes_on and not live.backend.is_shared:  # A commit in memory would give other tasks no turn.
            await attempt.runner.give_way()
        extend = partial(_with_next_begun, live, attempt) if goes_on else None
        commit = partial(live.commit, attempt.job.run_id, event, attempt.any_step, extend=extend)
        return await live.unblocked(attempt.runner, commit)


def _with_next_begun(live: LiveTree, ended: Attempt, change: Change) -> Change:
    """Save a commit between two steps of handlers, unless anything else could come between them.

    A listener or a notice must find the run between its steps, a command leaves files to clear, and children take
    turns.
    """
    tree, now = change.tree, read(live.clock)
    if live.listeners or change.notices or ended.opened or tree.present or len(change.commits) != 1:
        return change
    if ended.runner.abandoned or ended.runner.is_leaving:
        return change
    if tree.root.path_of(tree.root.state) not in live.handlers:
        return change
    job = step_job(tree, tree.root, now)
    if job is None or job.work is not Work.ATTEMPT or job.wait is not None:
        return change
    try:
        require_means(job, Context.of(live, tree, tree.root_id))
    except PhasegateError:  # It is raised again as the job's turn comes, with the result stored.
        return change
    return and_begun(change, now)


async def _wait(live: LiveTree, attempt: Attempt, seconds: float) -> None:
    from concurrent.futures import Future

    clock, runner, run_id = live.clock, attempt.runner, attempt.job.run_id
    if clock is not SYSTEM_CLOCK:
        return await runner.call(clock.sleep, seconds)
    until = min(clock.now() + seconds, attempt.job.run.position.attempts.not_before)
    async with attempt:
        while (left := until - clock.now()) > 0 and may_attempt(live.tree, live.tree[run_id], read(clock)):
            if runner.is_leaving:
                break
            with suppress(OutOfTime):
                await runner.wait(Future(), min(left, _LONGEST_SLEEP), attempt.watch)
    return None


async def do_unless_overtaken(live: LiveTree, job: Job, runner: Runner, *, goes_on: bool = False) -> None:
    try:
        await do(live, job, runner, goes_on=goes_on)
    except (StaleStep, RunStopped):
        await live.unblocked(runner, live.refresh)


def next_chore(live: LiveTree) -> Job | None:
    tree = live.tree
    may_have_one = tree.present or tree.root.machine.watches
    return next(iter(chores(tree, read(live.clock))), None) if may_have_one else None


async def do_chores(live: LiveTree, runner: Runner, *, as_driver: bool = False) -> None:
    """Do all the chores that are due. If the tree has another driver, those that take any work are left to it."""
    while job := next_chore(live):
        is_ours = as_driver or job.work is Work.ADVANCE
        if not is_ours and await live.unblocked(runner, partial(live.driver, job.run)) == "running":
            return
        await do_unless_overtaken(live, job, runner)


async def do_chores_after_a_commit(live: LiveTree, runner: Runner) -> None:
    """The commit stands, so a join that this caller cannot check is left for the next one."""
    if next_chore(live):
        with suppress(ChecksRequired, WrongFolder):
            await do_chores(live, runner)


def clear_leftovers(live: LiveTree, runs: Iterable[Node]) -> None:
    """End the commands that a dead driver left running, and keep their checkpoints and what they had used."""
    for run_id in (run.id for run in runs if (folder := live.folder(run.id)) and folder.logs.exists()):
        from phasegate.execution.leftovers import Leftovers

        leftovers, run = Leftovers(live.context(run_id)), live.tree[run_id]
        text = leftovers.checkpoint() if run.state in run.machine.states else None
        if text and text != (step := live.step(live.tree, run)).checkpoint:
            step.save_checkpoint(text)
        if used := leftovers.usage(partial(live.entries, run)):
            live.commit(run_id, Spend(used))
        leftovers.clear()
