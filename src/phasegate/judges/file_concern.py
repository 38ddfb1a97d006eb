"""The base of the judges whose concern follows from the task's change alone."""

from collections.abc import Iterable

from phasegate.engine.files import Due
from phasegate.evidence.objects import Change
from phasegate.execution.attempt import Attempt
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher


class FileConcern(Judge):
    """It looks whenever the files have changed, even between attempts, so that the next reviewer is shown it."""

    name: str

    def evidence(self, watcher: Watcher, changes: list[Change]) -> Iterable[str]:
        raise NotImplementedError

    def prepare(self, attempt: Attempt, watcher: Watcher) -> None:
        files = watcher.files  # A task that is measured afresh, or has lost its first tree, has no change yet.
        if watcher.tree != files.tree and files.due is not Due.AFRESH and watcher.trees.has([files.start]):
            self._look(watcher)

    async def examine(self, trial: Trial) -> None:
        if (watcher := trial.watcher) and (trial.claim or watcher.tree != watcher.files.tree):
            await trial.blocking(lambda: self._look(watcher))

    def _look(self, watcher: Watcher) -> None:
        run = watcher.context.run
        if run.machine.is_task or not run.parent:  # A child's work is its parent's.
            watcher.concern(self.name, self.evidence(watcher, watcher.since(watcher.files.start)))
