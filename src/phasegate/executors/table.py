"""One executor for each kind of state. It does the work, and says what was reported."""

from phasegate.contract.events import Result
from phasegate.execution.attempt import Attempt
from phasegate.executors.handler import call_handler


async def execute(attempt: Attempt) -> Result:
    """Do the step with its handler, or else as its kind of state is done."""
    if report := attempt.context.position.files.unjudged:  # Git failed, and the work is not paid for twice.
        return Result(report.outcome, author=report.author, by=report.by)
    if attempt.context.machine.is_landing(attempt.state.name):
        from phasegate.backlog.landing import land_task

        return await attempt.runner.at_length(lambda: land_task(attempt))
    if handler := attempt.context.host.handlers.get(attempt.step.path):
        result = await call_handler(attempt, handler)
        result.replaced = attempt.state.kind != "agent"
        return result
    from phasegate.executors.command import run_agent, run_tool

    executor = {"agent": run_agent, "run": run_tool}[attempt.state.kind]
    return await attempt.runner.at_length(lambda: executor(attempt.workspace))
