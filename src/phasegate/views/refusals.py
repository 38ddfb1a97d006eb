"""Why a report was overruled, for whoever has just made it."""

from collections.abc import Iterator

from phasegate.contract.outcomes import Failure
from phasegate.contract.step import Step
from phasegate.runtime.run import Run
from phasegate.runtime.view import latest_entries, run_of

_LATEST = 30
"""How far back to look. A driver may have moved the run on already."""


def objections_to(run: Run, step: Step) -> Iterator[str]:
    """All that was held against the answer to a step of the run or of one below it, with each failed check's output."""
    own = run if step.run_id == run.id else run_of(step)
    for entry in latest_entries(own, _LATEST):
        if f"{entry.run_id}:{entry.step}" == step.id and entry.claim and isinstance(entry.outcome, Failure):
            yield entry.outcome.reason
            yield from entry.outcome.blocking_issues
