"""In a backlog, no file that an agent wrote is deleted unnamed. This overrules nothing: it keeps and lists them."""

from phasegate.definition.backlog import LAND
from phasegate.evidence.unlanded import Unlanded
from phasegate.evidence.work import Work
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher, trees_of


class KeepIgnored(Judge):
    async def examine(self, trial: Trial) -> None:
        if (watcher := trial.watcher) and watcher.context.clone:
            await trial.blocking(lambda: _account_for_files(watcher))


def _account_for_files(watcher: Watcher) -> None:
    context, work = watcher.context, watcher.trees
    assert context.clone
    assert isinstance(work, Work)
    unlanded = Unlanded.of(context.trees_folder, context.clone.name)
    if watcher.state.kind == "run" or context.position.state == LAND:
        work.disown()
    else:
        unlanded.keep(work)
    if watcher.tree != watcher.files.tree:
        unlanded.note_large(work, (c.path for c in watcher.since(watcher.files.checkout.start) if c.is_new))


def keep_ignored(context: Context) -> None:
    """Keep with the run what has been written in its clone, and is not in the tree that was just taken."""
    if context.clone and isinstance(work := trees_of(context), Work):
        Unlanded.of(context.trees_folder, context.clone.name).keep(work)
