"""The parent's own work in a backlog: start it, take the news of its tasks, and put their worktrees away.

Only a run with a backlog loads any git code, so that is imported where it is used.
"""

from __future__ import annotations

from phasegate.contract.assignment import Assignment
from phasegate.contract.events import Collect, Conclude
from phasegate.contract.exceptions import InvalidArgument, RunNotFound
from phasegate.definition.machine import CANCELLED, COMPLETED, Backlog, Machine
from phasegate.runtime.children.backlog import Tasks
from phasegate.runtime.children.tree import brood_of, collection
from phasegate.runtime.live import LiveRun
from phasegate.storage.database import Database
from phasegate.storage.sqlite_journal import SqliteJournal


def refuse_backlog(machine: Machine) -> None:
    """For a front end whose runs are not in a store."""
    if machine.backlog:
        raise _needs_a_store()


def _needs_a_store() -> InvalidArgument:
    return InvalidArgument(
        "A machine with `backlog` needs a store and a repository on this host, since its tasks' worktrees are kept "
        "beside the store. So it cannot run in memory, on Temporal or in LangGraph.",
        "Start it with `phasegate run` or `Run.start(..., store=...)`, or take `backlog` out of the machine.",
    )


def placed(backlog: Backlog, assignment: Assignment, run_id: str, database: Database | None) -> tuple[Assignment, str]:
    """A new run's assignment with the commit that it starts from, and the name of its branch."""
    if database is None:
        raise _needs_a_store()
    from phasegate.evidence.branch import branch_name
    from phasegate.execution import site

    assignment = site.at_head(assignment, backlog)
    try:
        SqliteJournal.find(database, run_id)  # A used id is refused as such, and not for its branch.
    except RunNotFound:
        site.require_free_branch(assignment.cwd, run_id)
    return assignment, branch_name(run_id)


def keep_up_with_tasks(live: LiveRun) -> None:
    """Tell the run's trail how its tasks stand, and leave the controller once none is left.

    A worktree is put away before its task's end is committed, so a crash leaves none behind.
    """
    with live.reading():
        tasks = brood_of(live)
        over = [child for child in tasks.untold if _is_over(child)] if isinstance(tasks, Tasks) else []
    for child in over:
        _put_away(child)
    with live.changing():
        if not isinstance(tasks := brood_of(live), Tasks) or live.position.stop:
            return
        for child in tasks.untold:
            if child in over or not _is_over(child):
                live.apply(tasks.news_of(child))
        while news := tasks.next_skip():
            live.apply(news)
        if not (tasks.unjoined or tasks.next_to_start()):
            if (used := collection(live)) != Collect():
                live.apply(used)
            if not live.position.stop:
                live.apply(Conclude())


def tidy(live: LiveRun) -> None:
    """Put away the worktrees that a COMPLETED or CANCELLED root still has. No driver may be at work on it."""
    if live.position.branch and (site := live.site) and _is_over(live):
        for run in (*live.children(), live) if site.has_worktrees() else ():
            if run.machine.backlog and run.site and run.site.top.exists():
                _put_away(run)
        if site.of_landing.top.exists():
            site.of_landing.worktree.remove()


def _is_over(live: LiveRun) -> bool:
    return live.position.state in (COMPLETED, CANCELLED)


def _put_away(live: LiveRun) -> None:
    from phasegate.execution.checkouts import put_away

    put_away(live.context(), landed=live.position.state == COMPLETED)
