"""What starting, resuming and ending a run mean if it has a backlog. Any other run loads no git code for these."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument, PhasegateError, RunStopped
from phasegate.definition.machine import Machine
from phasegate.runtime.live import LiveTree
from phasegate.storage.backend import Backend


def refuse_backlog(machine: Machine) -> None:
    """For a front end whose runs are not in a store."""
    if machine.backlog:
        raise InvalidArgument(
            "A machine with `backlog` needs a store and a repository on this host, since its tasks' clones are kept "
            "on its disk. So it cannot run in memory, on Temporal or in LangGraph.",
            "Start it with `phasegate run` or `Run.start(..., store=...)`, or take `backlog` out of the machine.",
        )


def begin(
    machine: Machine, assignment: Assignment, tasks: Iterable[object], run_id: str, backend: Backend, *, dry: bool
) -> tuple[Assignment, str | None]:
    """Check a new backlog. Gives the assignment with its base, and its branch, which a simulation does not have."""
    from phasegate.tasks.marks import refuse_named_needs

    refuse_named_needs(tasks)
    if dry:
        return assignment, None
    if not backend.is_shared:
        refuse_backlog(machine)
    from phasegate.backlog import start

    assert machine.backlog
    return start.with_branch(assignment, machine.backlog, run_id, is_new=not backend.has(run_id))


def accept_branch_head(live: LiveTree) -> None:
    """A person who resumes a run accepts wherever its branch now is."""
    if clone := live.clone(live.tree, live.tree.root):
        clone.accept_branch_head()


def record_landings(live: LiveTree) -> None:
    """Complete the tasks that landed just before their driver died."""
    if clone := live.clone(live.tree, live.tree.root):
        from phasegate.backlog.settling import unrecorded

        with suppress(PhasegateError), clone.branch.lock():  # If this fails, LAND fails too, and says why.
            clone.branch.finish_move()
        for run_id, event in unrecorded(clone.branch, live.tree.unfinished(live.tree.root)):
            live.commit(run_id, event)


@contextmanager
def giving_up(live: LiveTree, run_id: str, *, is_skip: bool) -> Iterator[None]:
    """Hold the branch still for a cancel or a skip. A task that has landed is completed, and cannot be given up."""
    if not (clone := live.clone(live.tree, live.tree.root)):
        yield
        return
    from phasegate.backlog.settling import refuse_if_landed, unrecorded

    with (branch := clone.branch).lock():
        branch.finish_move()
        live.refresh()
        run = live.tree[run_id]
        meant = [run, *(live.tree.stopped_below(run) if is_skip else ())]
        for task_id, event in unrecorded(branch, live.tree.unfinished(run)):
            with suppress(RunStopped):  # Its driver has just done the same.
                live.commit(task_id, event, anywhere=True)
        for each in meant:
            refuse_if_landed(branch, each)
        yield


def remove_clones(live: LiveTree) -> None:
    """Remove those that a COMPLETED or CANCELLED root still has. No driver may be at work on it."""
    root = live.tree.root
    if root.is_over and (clone := live.clone(live.tree, root)) and clone.has_any_left():
        from phasegate.backlog.lifecycle import remove_all

        remove_all([live.context(run.id) for run in (*live.children(root), root) if run.machine.backlog])
