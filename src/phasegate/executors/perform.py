"""`perform`: do one job, whichever host it is on, and give the event that comes of it."""

from collections.abc import Awaitable, Callable

from phasegate.contract.events import Result, Withhold
from phasegate.contract.outcomes import Success
from phasegate.contract.step import briefing_of
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.executors.choosing import required_router
from phasegate.executors.handler import call_handler
from phasegate.executors.settling import judge_and_mask, masked, require_checks
from phasegate.storage.folder import require_own_folder
from phasegate.tree.apply import Advanced, Joined, Removed, TreeEvent
from phasegate.tree.schedule import Job, Work, progress_of
from phasegate.tree.tasks import Tasks


async def perform(attempt: Attempt) -> TreeEvent:
    """Commit the event before leaving the attempt, which until then keeps what a crash must not lose."""
    return await _WAYS[attempt.job.work](attempt)


def require_means(job: Job, context: Context) -> None:
    """Refuse a job that this host cannot do rightly, before anything is recorded of it."""
    if job.work in (Work.ADVANCE, Work.REMOVE):
        return
    state = context.run.state
    path = context.run.path_of(state)
    if job.is_drivers:
        require_checks(path, context.checks)
        if context.machine.states[state].guarded and not context.tree.dry:
            required_router(context)
    is_handled = job.work is Work.CHECK or path in context.host.handlers
    require_usable_folder(context, state, runs_command=not is_handled)


def require_usable_folder(context: Context, state: str, *, runs_command: bool) -> None:
    """Refuse to use a working directory that is gone, or is that of the project which this one is a copy of."""
    spec = context.machine.states[state]
    watches = context.tree.watches(context.run)
    uses_files = watches or spec.verify or spec.verify_deliverables or (spec.executor and runs_command)
    if uses_files and context.folder:
        require_own_folder(context.assignment.cwd, context.assignment.store, context.folder)


async def _advance(_: Attempt) -> Advanced:
    return Advanced()


async def _withhold(_: Attempt) -> Withhold:
    return Withhold()


async def _scan(attempt: Attempt) -> TreeEvent:
    from phasegate.executors.scanning import scan  # Only a machine that watches the files loads any git code.

    return await attempt.runner.at_length(lambda: scan(attempt))


async def _attempt(attempt: Attempt) -> Result:
    result = await _execute(attempt)
    if isinstance(result.content, Success) and attempt.context.machine.is_landing(attempt.step.state):
        # The branch has moved, which no judge could undo.
        return masked(result, attempt.step, attempt.context.secrets, attempt.context.machine)
    return await _finish(attempt, result)


async def _execute(attempt: Attempt) -> Result:
    """Do the step with its handler, or else with its state's executor."""
    if report := attempt.context.position.files.unjudged:  # Git failed, and the work is not paid for twice.
        return Result(report.outcome, author=report.author, by=report.by)
    if handler := attempt.context.host.handlers.get(attempt.step.path):
        result = await call_handler(attempt, handler)
        result.replaced = attempt.state.kind != "agent"
        return result
    from phasegate.executors.table import EXECUTORS  # A run with only handlers loads no process control.

    assert attempt.state.executor
    executor = EXECUTORS[attempt.state.executor]
    return await attempt.runner.at_length(lambda: executor(attempt))


async def _check(attempt: Attempt) -> Result:
    assert attempt.job.result
    return await _finish(attempt, attempt.job.result)


async def _join(attempt: Attempt) -> Joined:
    """No child can be asked again for data that it lacks, so that is an objection."""
    job = attempt.job
    assert job.result
    outcome, judged = job.result.content, await judge_and_mask(attempt, job.result)
    if isinstance(outcome, Success):
        judged.objections += tuple(briefing_of(attempt.step).requirements.data_problems(outcome.data))
    await _land_change(attempt, judged)
    return Joined(judged, progress_of(job.tree, job.run))


async def _finish(attempt: Attempt, result: Result) -> Result:
    result = await judge_and_mask(attempt, result)
    await _land_change(attempt, result)
    return result


async def _land_change(attempt: Attempt, result: Result) -> None:
    """Outside a backlog's task loop no LAND follows a state, so its change lands here, once all objections are in."""
    if attempt.context.clone and attempt.context.machine.has_backlog:
        from phasegate.backlog.landing import land_own_change

        await attempt.runner.at_length(lambda: land_own_change(attempt, result))


async def _remove(attempt: Attempt) -> Removed:
    from phasegate.backlog.lifecycle import remove_clone

    tree, tasks = attempt.job.tree, attempt.job.tree.present[attempt.job.run_id]
    assert isinstance(tasks, Tasks)
    over = {
        name: Context.of(attempt.context.host, tree, task.id) for name, task in tasks.untold.items() if task.is_over
    }
    await attempt.runner.at_length(lambda: list(map(remove_clone, over.values())))
    return Removed(list(over))


_WAYS: dict[Work, Callable[[Attempt], Awaitable[TreeEvent]]] = {
    Work.ADVANCE: _advance,
    Work.SCAN: _scan,
    Work.WITHHOLD: _withhold,
    Work.ATTEMPT: _attempt,
    Work.CHECK: _check,
    Work.JOIN: _join,
    Work.REMOVE: _remove,
}
