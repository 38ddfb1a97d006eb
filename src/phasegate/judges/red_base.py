"""Tell a backlog's worker that `verify` failed before any task, since its work cannot land until that is mended."""

from collections.abc import Iterator

from phasegate.contract.scans import RED_BASE
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge
from phasegate.judges.read_only import is_read_only
from phasegate.replies.prompt import quoted_list


class RedBase(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        if context.tree.root.position.plan.finished or is_read_only(context):
            return
        for run in context.tree.lineage(context.run):
            if red := run.position.files.memory.get(RED_BASE):
                yield "No work can land while this fails. If it is not your task's to mend, report MISSING."
                yield quoted_list([red])
