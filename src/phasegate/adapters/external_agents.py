"""What the MCP server and the hook share. Their agent works outside: it may report its own steps, and no more."""

from phasegate.contract.trail import Decision
from phasegate.execution.runners import Runner
from phasegate.runtime.acts import Answer
from phasegate.runtime.driver import driving
from phasegate.runtime.run import Run, report_with
from phasegate.runtime.view import step_named


async def take_report(runner: Runner, run: Run, reply: object, step_id: str | None) -> Decision:
    """Report as an agent, and run the `run` states that follow, all as the run's only driver."""
    # Named before the lock is taken, so that the reply cannot land on a step that someone has moved to since.
    seen = step_named(run, step_id)
    with driving(run) as driver:
        decision = await report_with(run, Answer(reply, seen.id), runner)
        await driver.advance(runner, only_commands=True)
    return decision


async def run_commands(runner: Runner, run: Run) -> None:
    """If the run rests in a `run` state, as it does at its start or after a crash, take it past that."""
    if any(step.kind == "run" for step in run.steps):
        with driving(run) as driver:
            await driver.advance(runner, only_commands=True)


def verdict(decision: Decision) -> str:
    """What became of a report, for the agent."""
    if decision.overruled:
        return f"Your SUCCESS for {decision.source} was overruled. {decision.reason}"
    fate = "accepted" if decision.accepted else "not accepted"
    return f"Your report for {decision.source} was {fate}. {decision.reason}"
