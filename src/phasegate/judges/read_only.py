"""`read_only`: the files must stay as the first read-only state in a row found them.

Each scan lists the paths that differ from that state's seal, and `engine/objections.py` overrules from the list.
"""

from collections.abc import Iterator

from phasegate.execution.context import Context
from phasegate.judges.judge import Judge


class ReadOnly(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        if is_read_only(context):
            yield "Change no file: a SUCCESS is overruled if one changes. If one needs to, report FAILURE and say how."


def is_read_only(context: Context) -> bool:
    """Whether the run's state, or that of a run above it, is read-only. Then no other rule for the files is told."""
    states = (run.machine.states.get(run.state) for run in context.tree.lineage(context.run))
    return any(state and state.read_only for state in states)
