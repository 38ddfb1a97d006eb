"""What starting, resuming and ending a run mean if it has a backlog. Any other run loads no git code for these."""

from __future__ import annotations

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Backlog, Machine
from phasegate.runtime.live import LiveTree
from phasegate.storage.backend import Backend


def refuse_backlog(machine: Machine) -> None:
    """For a front end whose runs are not in a store."""
    if machine.backlog:
        raise InvalidArgument(
            "A machine with `backlog` needs a store and a repository on this host, since its tasks' worktrees are kept "
            "beside the store. So it cannot run in memory, on Temporal or in LangGraph.",
            "Start it with `phasegate run` or `Run.start(..., store=...)`, or take `backlog` out of the machine.",
        )


def placed(backlog: Backlog, assignment: Assignment, run_id: str, backend: Backend) -> tuple[Assignment, str]:
    """A new run's assignment with the commit that it starts from, and the name of its branch."""
    from phasegate.evidence.branch import branch_name
    from phasegate.execution import site

    assignment = site.at_head(assignment, backlog)
    if not backend.has(run_id):  # A used id is refused as such, and not for its branch.
        site.require_free_branch(assignment.cwd, run_id)
    return assignment, branch_name(run_id)


def remove_worktrees(live: LiveTree) -> None:
    """Remove those that a COMPLETED or CANCELLED root still has. No driver may be at work on it."""
    root = live.tree.root
    if root.is_over and (site := live.site(live.tree, root)):
        from phasegate.execution.checkouts import put_away

        for run in (*live.children(root), root) if site.has_worktrees() else ():
            if run.machine.backlog and (context := live.context(run.id)).site and context.site.top.exists():
                put_away(context)
        if site.of_landing.top.exists():
            site.of_landing.worktree.remove()
