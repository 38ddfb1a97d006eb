"""`verify_deliverables`: each deliverable must be a path inside the working directory, and one must be a file.

When the files are watched, each must instead be a path that the task added, changed or removed.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from phasegate.contract.outcomes import Success
from phasegate.definition.machine import State
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial

if TYPE_CHECKING:
    from phasegate.judges.watcher import Watcher


class Deliverables(Judge):
    def may_object(self, state: State, has_checks: bool) -> bool:
        return state.verify_deliverables

    def briefing(self, context: Context) -> Iterator[str]:
        if context.machine.states[context.position.state].verify_deliverables:
            yield "List as deliverables only paths that this task added, changed or removed. A removed file counts."

    async def examine(self, trial: Trial) -> None:
        context, state, claim = trial.attempt.context, trial.attempt.state, trial.claim
        if not (claim and state.verify_deliverables) or context.tree.dry:
            return
        is_inside = (context.cwd / (state.cwd or "")).resolve().is_relative_to(context.cwd.resolve())
        if (watcher := trial.watcher) and is_inside:
            trial.object("verify_deliverables", await trial.blocking(lambda: list(_untouched(claim, watcher))))
        else:
            problems = await trial.attempt.runner.at_length(lambda: list(_problems(claim, context.cwd, state.cwd)))
            trial.object("verify_deliverables", problems)


def _untouched(claim: Success, watcher: Watcher) -> Iterator[str]:
    from phasegate.evidence.patterns import composed

    context = watcher.context
    top = (context.clone.top if context.clone else context.cwd).resolve()
    changed = [top / composed(change.path) for change in watcher.since(watcher.files.start)]
    for name in claim.deliverables:
        path = context.cwd / (watcher.state.cwd or "") / composed(name).replace("\0", "?")
        real = Path(os.path.realpath(path))
        link = Path(os.path.realpath(path.parent), path.name)
        if not real.is_relative_to(context.cwd.resolve()):
            yield f"The deliverable `{name}` is outside the working directory."
        elif not any(file.is_relative_to(real) or file == link for file in changed):
            yield f"The deliverable `{name}` is no path that this task added, changed or removed, or git ignores it."
    if not claim.deliverables:
        yield "No deliverable is a file. List the files that you added, changed or removed."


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
