"""Tell a backlog's worker that `verify` failed before any task, since its work cannot land until that is mended."""

from collections.abc import Iterator

from phasegate.execution.context import Context
from phasegate.judges.judge import Judge
from phasegate.judges.read_only import is_read_only
from phasegate.replies.prompt import quoted_list
from phasegate.tree.tasks import red_base


class RedBase(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        tree, root = context.tree, context.tree.root
        # Mostly none of these is looked at, so no list is made of them.
        tasks = (tree[child] for child in tree.below.get(root.id, ()) if tree[child].machine.is_task)
        if root.machine.backlog and not is_read_only(context) and (red := red_base(root, tasks)):
            yield "No work can land while this fails. If it is not your task's to mend, report MISSING."
            yield quoted_list([red])
