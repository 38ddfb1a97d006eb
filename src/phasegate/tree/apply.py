"""`apply`: the one function by which a tree changes."""

from collections.abc import Sequence
from functools import partial

from attrs import evolve, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Now
from phasegate.contract.events import Begin, Cancel, Collect, Conclude, Event, Result, Resume, Scanned
from phasegate.contract.outcomes import Outcome
from phasegate.contract.tasks import StoredTask
from phasegate.definition.machine import Machine
from phasegate.tree import acts, task_acts
from phasegate.tree.acts import Act, ResumeWith
from phasegate.tree.change import Change, Commit
from phasegate.tree.children import NewChild
from phasegate.tree.schedule import next_move, progress_of
from phasegate.tree.tasks import Tasks
from phasegate.tree.totals import collection, errors_of, may_attempt
from phasegate.tree.tree import Tree


@frozen
class Advanced:
    """Nothing has happened to any run, so only the moves that are due are made."""


@frozen
class Unchanged:
    """A scan of the files found nothing to record."""


@frozen
class Joined:
    """What the children came to has been judged."""

    result: Result
    progress: int
    """`progress_of` the run at the join. A person may have resumed a child since, which makes it void."""


@frozen
class Removed:
    """The clones of these tasks are gone."""

    names: Sequence[str]


TreeEvent = Event | Act | Advanced | Unchanged | Joined | Removed


def start(
    empty: Tree,
    machine: Machine,
    assignment: Assignment,
    tasks: Sequence[StoredTask],
    now: Now,
    branch: str | None = None,
) -> Change:
    """A new root, with any children that it starts at once. `empty` has its id, and how its host runs it."""
    change = Change(evolve(empty, started=now.time), now)
    change.start(empty.root_id, machine, assignment, tasks, branch=branch)
    return _with_moves(change)


def apply(tree: Tree, run_id: str, event: TreeEvent, now: Now) -> Change:
    """What follows from a job's event or a person's act, for the run and for the rest of its tree."""
    change, run = Change(tree, now), tree[run_id]
    match event:
        case Result():
            change.decide(run_id, event)
        case Advanced():
            pass
        case Begin() if not may_attempt(tree, run, now):
            pass
        case Scanned() | Unchanged():
            if isinstance(event, Scanned):
                change.decide(run_id, event)
            run = change.tree[run_id]
            change.tree = change.tree.with_nodes([evolve(run, scanned_at=run.position.seq)])
        case Joined(result, progress):
            if isinstance(result.content, Outcome):  # After a fault in judging it, the join is made again.
                used = collection(tree, run, now)
                result = evolve(result, usage=used.usage, seconds=used.seconds)
            if progress == progress_of(tree, run):
                change.decide(run_id, result)
        case Removed(names):
            if isinstance(tasks := tree.present.get(run_id), Tasks) and not run.position.stop:
                for name, child in tasks.untold.items():
                    if name in names or not child.is_over:
                        change.decide(run_id, tasks.news_of(child, partial(errors_of, tree)))
        case Resume():
            acts.resume(change, run, event, None)
        case ResumeWith(resume, machine):
            acts.resume(change, run, resume, machine)
        case task_acts.AddTasks():
            task_acts.add(change, run, event)
        case task_acts.DropTask():
            task_acts.drop(change, run, event)
        case Cancel():
            acts.cancel(change, run, event)
        case _:
            change.decide(run_id, event)
    return _with_moves(change)


def and_begun(change: Change, now: Now) -> Change:
    """One result of a run with no children at work, joined with the start of its next attempt if that just starts."""
    [ended], begun = change.commits, apply(change.tree, change.tree.root_id, Begin(), now)
    if begun.notices or not begun.tree.root.under_way:
        return change
    both = Commit(ended.before, begun.tree.root, [*ended.entries, *begun.entries])
    return evolve(change, tree=begun.tree, commits=[both])


def _with_moves(change: Change) -> Change:
    while change.tree.present and (move := next_move(change.tree, change.tree.root, change.now, [])):
        (run_id, event), run = move, change.tree[move.run_id]
        if isinstance(event, NewChild):
            change.start(event.id, event.machine, run.handed_down(event.assignment), event.tasks, parent=run_id)
            continue
        # A backlog has no join to count what its tasks have used, and counting that may stop it.
        if isinstance(event, Conclude) and (used := collection(change.tree, run, change.now)) != Collect():
            change.decide(run_id, used)
            if change.tree[run_id].position.stop:
                continue
        change.decide(run_id, event)
    return change


def taken_up(tree: Tree, run_id: str, now: Now) -> Tree:
    """The tree once a driver turns to the run's step. From then on, its ancestors' time runs."""
    idle = [run for run in tree.ancestors(tree[run_id]) if run.machine.limits.time and run.timed_from is None]
    return tree.with_nodes(evolve(run, timed_from=now.stopwatch) for run in idle) if idle else tree
