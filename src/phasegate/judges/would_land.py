"""In a backlog, a file that a SUCCESS names as a deliverable must be one that lands."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from phasegate.evidence.patterns import composed
from phasegate.evidence.trees import is_under
from phasegate.evidence.work import Work
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher


class WouldLand(Judge):
    async def examine(self, trial: Trial) -> None:
        watcher, names = trial.watcher, trial.claim.deliverables if trial.claim else ()
        if names and watcher and isinstance(work := watcher.trees, Work) and not watcher.context.only_looks:
            trial.object("would_land", await trial.blocking(lambda: list(_problems(watcher, work, names))))


def _problems(watcher: Watcher, work: Work, names: Sequence[str]) -> Iterator[str]:
    folder, checkout = watcher.context.cwd / (watcher.state.cwd or ""), watcher.files.checkout
    files = {name: Path(os.path.realpath(folder / name)) for name in names if os.path.isfile(folder / name)}  # noqa: PTH113 (a name may be too long for a path)
    if not (ways := {name: way for name, file in files.items() if (way := work.repository.way_to(file))}):
        return
    spelled = (lambda path: composed(path).casefold()) if work.repository.ignores_case else composed
    held = set(map(spelled, work.objects.paths(watcher.tree)))
    from_setup = {change.path for change in work.objects.changes(checkout.base, checkout.start) if change.is_new}
    from_setup -= {change.path for change in watcher.since(checkout.start)}
    for name, way in ways.items():
        path, problem = composed(way.as_posix()), f"The deliverable `{name}` would not land"
        if is_under(path, work.copies):
            yield f"{problem}: it is a copy of the user's own file. Do not list it, and say what they must change."
        elif path in from_setup:
            yield f"{problem}: `setup` made it, and it has not changed. Do not list it."
        elif not is_under(spelled(path), held):
            yield f"{problem}: git ignores it. If it belongs in the commit, `git add -f` it. If not, do not list it."
