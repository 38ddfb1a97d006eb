"""One executor for each kind of state. It does the work, and says what was reported."""

from phasegate.contract.events import Result
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Handler
from phasegate.execution.executors.handler import call_handler
from phasegate.execution.settling import settle


async def perform(attempt: Attempt, handler: Handler | None) -> Result:
    """Do the step with its handler, or else as its kind of state is done. The result is ready to be decided."""
    if report := attempt.context.position.files.unjudged:  # Git failed, and the work is not paid for twice.
        return await settle(attempt, Result(report.outcome, author=report.author, by=report.by))
    if attempt.context.machine.is_landing(attempt.state.name):
        from phasegate.execution.landing import land_task

        return await settle(attempt, await attempt.runner.at_length(lambda: land_task(attempt)))
    if handler:
        result = await call_handler(attempt, handler)
        result.replaced = attempt.state.kind != "agent"
        return await settle(attempt, result)
    from phasegate.execution.executors.command import run_agent, run_tool

    executor = {"agent": run_agent, "run": run_tool}[attempt.state.kind]
    return await settle(attempt, await attempt.runner.at_length(lambda: executor(attempt.workspace)))
