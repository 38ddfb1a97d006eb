"""`must_change`: the files must differ from those with which the task first entered the state.

Each scan has git's id for the files, so `engine/objections.py` needs only to compare two ids.
"""

from collections.abc import Iterator

from phasegate.contract.scans import IF_NOTHING_TO_DO
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge
from phasegate.judges.read_only import is_read_only


class MustChange(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        at = context.position
        if context.machine.states[at.state].must_change and not (at.files.waived or is_read_only(context)):
            yield f"A SUCCESS stands only if a file has changed. {IF_NOTHING_TO_DO}"
