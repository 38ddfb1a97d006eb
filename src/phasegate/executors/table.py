"""The executors, by the name that a state has in `executor`. Each runs in a thread, and gives what was reported."""

from collections.abc import Callable

from phasegate.contract.events import Result
from phasegate.execution.attempt import Attempt
from phasegate.executors.command import run_agent, run_tool


def _land(attempt: Attempt) -> Result:
    from phasegate.backlog.landing import land_task  # Only a backlog loads its git code.

    return land_task(attempt)


EXECUTORS: dict[str, Callable[[Attempt], Result]] = {"agent": run_agent, "run": run_tool, "land": _land}
