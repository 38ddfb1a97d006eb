"""What the views read of a backlog: its tasks, its clones and its branch. Nothing here writes.

Every run's status asks here, so git code is imported only once a run is known to have a clone.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from phasegate.contract.exceptions import PhasegateError
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import tree_of
from phasegate.tree.tasks import Tasks

if TYPE_CHECKING:
    from phasegate.backlog.clone import Clone
    from phasegate.evidence.unlanded import Unlanded


def backlog_tasks(run: Run) -> Tasks | None:
    """Its tasks, while it rests at the controller of its backlog."""
    return tasks if isinstance(tasks := tree_of(run).present.get(run.id), Tasks) else None


def clone_of(run: Run) -> Clone | None:
    return live_of(run).clone(tree_of(run), node_of(run))


def clone_folder_of(run: Run) -> Path | None:
    """Its working directory in a backlog's clone, for as long as that is there."""
    clone = clone_of(run)
    return clone.cwd if clone and clone.top.is_dir() else None


def kept_ref_of(run: Run) -> str | None:
    """The ref that keeps what a cancelled run of a backlog left unfinished."""
    if clone := clone_of(run):
        with suppress(PhasegateError):
            return clone.last_kept_ref()
    return None


def failing_on_tip(run: Run) -> list[str]:
    """The tests that `verify` reported as failed on the tip of a backlog that has `known_failures`."""
    backlog = node_of(run).machine.backlog
    if not (backlog and backlog.known_failures and (clone := clone_of(run))):
        return []
    from phasegate.evidence.reports import failures
    from phasegate.judges.suites import reports_of

    tip, reports = clone.landed_range()[1], reports_of(live_of(run).context(run.id))
    return failures([case for command in backlog.verify for case in reports.load(tip, command)])


def moved_branch_of(run: Run) -> str | None:
    """The name of the user's branch, if it has moved so that it can no longer fast-forward to the backlog's."""
    if clone := clone_of(run):
        from phasegate.backlog.history import moved_branch

        with suppress(PhasegateError):
            return moved_branch(clone.repository, clone.landed_range()[1])
    return None


def commit_sizes(run: Run) -> dict[str, list[tuple[int, int]]]:
    """For each commit that a backlog has landed, the lines added to and removed from each of its files."""
    if clone := clone_of(run):
        from phasegate.backlog.sizes import line_counts

        with suppress(PhasegateError):
            return line_counts(clone.repository, *clone.landed_range())
    return {}


def tasks_in_head(run: Run) -> dict[str, bool]:
    """By id, a backlog's tasks that came to the user's HEAD, going by their trailers. A reverted one is False."""
    if clone := clone_of(run):
        from phasegate.backlog.history import in_head
        from phasegate.backlog.message import hash_of_task

        with suppress(PhasegateError):
            hashes = in_head(clone.repository, run.id, clone.branch.base)
            return {task.id: hashes[its] for task in node_of(run).task_specs() if (its := hash_of_task(task)) in hashes}
    return {}


def unlanded_of(run: Run) -> Unlanded | None:
    """The record of the files that were written in its clone and do not land."""
    if clone := clone_of(run):
        from phasegate.evidence.unlanded import Unlanded

        return Unlanded.of(live_of(run).context(run.id).trees_folder, clone.name)
    return None
