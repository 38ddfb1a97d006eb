"""The concern `undoes-task`: in a backlog, the work takes back what another task did, or drops a side of a conflict."""

from collections.abc import Iterator

from phasegate.evidence.commits import changes_to
from phasegate.evidence.objects import Change
from phasegate.evidence.patterns import LOCK_FILES, matches
from phasegate.judges.file_concern import FileConcern
from phasegate.judges.watcher import Watcher


class UndoesTask(FileConcern):
    name = "undoes-task"

    def evidence(self, watcher: Watcher, changes: list[Change]) -> Iterator[str]:
        checkout, first = watcher.files.checkout, watcher.context.tree.root.assignment.base
        if not (first and checkout.base) or checkout.base == first:
            return
        conflicts = [path for path in (*checkout.marked, *checkout.overridden) if not matches(LOCK_FILES, path)]
        for side, tree in (("this task's", checkout.own_side), ("the branch's", checkout.base)):
            if conflicts and tree and watcher.trees.has([tree]):
                differing = {change.path for change in watcher.since(tree)}
                kept = (path for path in conflicts if path not in differing)
                yield from (f"The conflict in {path} was settled by keeping only {side} side." for path in kept)
        now = {change.path: change.new for change in changes if not matches(LOCK_FILES, change.path)}
        for title, landed in changes_to(now.keys(), watcher.trees.objects, first, checkout.base) if now else ():
            if now.get(landed.path) == landed.old:
                yield f"{landed.path} is back as it was before the task `{title}`."
