"""Tell a backlog's worker that `verify` failed before any task, since its work cannot land until that is mended."""

from collections.abc import Iterator

from phasegate.execution.context import Context
from phasegate.judges.judge import Judge
from phasegate.judges.read_only import is_read_only
from phasegate.replies.prompt import quoted_list
from phasegate.tree.tasks import red_base


class RedBase(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        root = context.tree.root
        tasks = (run for run in context.tree.children(root) if run.machine.is_task)
        if root.machine.backlog and not is_read_only(context) and (red := red_base(root, tasks)):
            yield "No work can land while this fails. If it is not your task's to mend, report MISSING."
            yield quoted_list([red])
