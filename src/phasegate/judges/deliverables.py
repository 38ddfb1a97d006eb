"""`verify_deliverables`: each deliverable must be a path inside the working directory, and one must be a file."""

import os
from collections.abc import Iterator
from pathlib import Path

from phasegate.contract.outcomes import Success
from phasegate.definition.machine import State
from phasegate.judges.judge import Judge, Trial


class Deliverables(Judge):
    def may_object(self, state: State, has_checks: bool) -> bool:
        return state.verify_deliverables

    async def examine(self, trial: Trial) -> None:
        context, state, claim = trial.attempt.context, trial.attempt.state, trial.claim
        if claim and state.verify_deliverables and not context.tree.dry:
            problems = await trial.attempt.runner.at_length(lambda: list(_problems(claim, context.cwd, state.cwd)))
            trial.object("verify_deliverables", problems)


def _problems(claim: Success, cwd: Path, state_cwd: str | None) -> Iterator[str]:
    base = cwd / (state_cwd or "")
    homes, has_file = (cwd.resolve(), base.resolve()), False
    for name in claim.deliverables:
        try:
            path = Path(os.path.realpath(base / name, strict=True))
        except (OSError, ValueError):
            yield f"The deliverable `{name}` does not exist as a path in the working directory."
            continue
        if not any(path.is_relative_to(home) for home in homes):
            yield f"The deliverable `{name}` is outside the working directory."
        elif path.is_file():
            has_file = True
    if not has_file:
        yield "No deliverable is a file. List the files that you wrote."
