"""Which acts fit a run as it stands, and what each would take with it. Both the buttons and their acts ask here."""

import zlib
from collections.abc import Callable, Collection, Sequence
from functools import cached_property

from attrs import define

from phasegate.contract.concerns import UNREVIEWED, Concern
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.tasks import Status
from phasegate.engine.acts import require_open_backlog, resume_choices
from phasegate.engine.concerns import still_open
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import tree_of
from phasegate.tree.concerns import to_review
from phasegate.views import advice
from phasegate.views.backlog import dependants_among


@define(slots=False)
class Offers:
    """For the runs of one tree, at one moment."""

    root: Run

    can_resume = staticmethod(advice.can_resume)
    can_skip = staticmethod(advice.can_skip)
    errors_in_the_way = staticmethod(advice.errors_in_the_way)
    ways_to_unprotect = staticmethod(advice.ways_to_unprotect)

    @cached_property
    def takes_tasks(self) -> bool:
        """Whether it is a backlog to which tasks can be added, and whose waiting tasks can be skipped."""
        try:
            require_open_backlog(self.root.machine, node_of(self.root).position)
        except PhasegateError:
            return False
        return True

    @cached_property
    def _dependants(self) -> Callable[[str], Collection[str]]:
        return dependants_among(task for task in self.root.tasks if task.status != Status.SKIPPED)

    def going_with(self, task_id: str | None) -> list[str]:
        """The backlog's tasks that are left out if this one is, since they need it, directly or through others."""
        return [] if task_id is None else sorted(self._dependants(task_id), key=_short_first)

    @staticmethod
    def token(task_id: str | None, others: Sequence[str]) -> str:
        """Names a task and those that go with it, as the person was told them. No task's id has a slash."""
        return f"{task_id or ''}/{zlib.crc32('/'.join(others).encode()) if others else ''}"

    @staticmethod
    def task_of(run: Run) -> str | None:
        return run.name if run.machine.is_task else None

    @staticmethod
    def concerns(run: Run) -> tuple[Concern, ...]:
        """Those that a person accepts by letting the run go on."""
        if run.error:
            return still_open(node_of(run).position.files) if run.error.error_code == UNREVIEWED else ()
        return to_review(tree_of(run), node_of(run))

    @staticmethod
    def earlier_states(run: Run) -> list[str]:
        """Where a stopped run can be sent back to, in the order in which it came to them."""
        return [state for state in resume_choices(node_of(run).position) if state in run.machine.states]


def _short_first(task_id: str) -> tuple[int, str]:
    return len(task_id), task_id
