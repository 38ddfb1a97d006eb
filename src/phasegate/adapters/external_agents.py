"""What the MCP server and the hook share. Their agent works outside: it may report its own steps, and no more."""

from __future__ import annotations

from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.execution.runners import Bridge
from phasegate.runtime.driver import driving
from phasegate.runtime.run import Run


def _is_command(step: Step) -> bool:
    return step.kind == "run"


def take_report(run: Run, reply: object, step_id: str | None, bridge: Bridge) -> Decision:
    """Report as an agent, and run the `run` states that follow, all as the run's only driver."""
    # Named before the lock is taken, so that the reply cannot land on a step that someone has moved to since.
    seen = run._current(step_id)
    with driving(run._core, bridge) as driver:
        decision = run._report(reply, seen.id, None, None, bridge)
        driver.advance(_is_command)
    return decision


def run_commands(run: Run, bridge: Bridge) -> None:
    """If the run rests in a `run` state, as it does at its start or after a crash, take it past that."""
    if run.step and _is_command(run.step):
        with driving(run._core, bridge) as driver:
            driver.advance(_is_command)


def verdict(decision: Decision) -> str:
    """What became of a report, for the agent."""
    if decision.overruled:
        return f"Your SUCCESS for {decision.source} was overruled. {decision.reason}"
    fate = "accepted" if decision.accepted else "not accepted"
    return f"Your report for {decision.source} was {fate}. {decision.reason}"
