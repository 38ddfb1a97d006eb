"""What a person's resume or cancel means for a tree. Each is one change, however many runs it moves."""

import itertools

from attrs import evolve, frozen

from phasegate.contract.events import Cancel, ChildResumed, Collect, Note, Resume
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.definition.machine import CANCELLED, HALTED, RESUMABLE, Machine
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.engine.decide import decide
from phasegate.tree.change import Change
from phasegate.tree.children import machine_for
from phasegate.tree.node import Node
from phasegate.tree.task_acts import AddTasks, DropTask
from phasegate.tree.totals import uncollected, unjoined_errors
from phasegate.tree.tree import Tree


@frozen
class ResumeWith:
    """A resume that gives the run another machine."""

    resume: Resume
    machine: Machine


Act = Resume | ResumeWith | Cancel | Note | AddTasks | DropTask


def resume(change: Change, run: Node, event: Resume, machine: Machine | None) -> None:
    """Resume the run or, if a child stopped it, the descendant that did."""
    tree = change.tree
    _refuse_if_joined(tree, run, "resumed")
    if machine and bool(machine.backlog) != bool(run.machine.backlog):
        raise InvalidArgument("A mended machine cannot add a `backlog`, or take it away.", "Start a new run for that.")
    if event.cwd and tree.root.position.branch:
        raise InvalidArgument(
            "A backlog cannot be moved, since its clones know the repository by its path.",
            f"Put the project back at {tree.root.assignment.cwd}, or start a new run from the branch.",
        )
    if machine and machine.has_backlog and run.parent and run.machine.is_task:
        _resume_below(change, tree[run.parent], [run], event, machine)
    elif event.fresh and run.machine.is_task:
        _resume_itself(change, run, event, machine)
    elif is_stopped_by_a_child(run.position) and (below := _meant(tree, run, event)):
        _resume_below(change, run, below, event, machine)
    else:
        _resume_itself(change, run, event, machine)


def _resume_itself(change: Change, run: Node, event: Resume, machine: Machine | None) -> None:
    if children := change.tree.present.get(run.id):
        after, _ = decide(machine or run.machine, run.position, event, change.now.time)
        if after.step != run.position.step:
            _give_up_children(change, run.id, event.note)
        elif machine:
            for child in children.started:
                _part_of(machine, child)
    change.decide(run.id, event, machine)


def _meant(tree: Tree, run: Node, event: Resume) -> list[Node]:
    """The descendants that a resume of this run is for. None if it only makes sense for the run itself."""
    stopped = list(tree.stopped_below(run))
    if event.fresh:
        tasks = [child for child in tree.present_children(run) if child.machine.is_task and child.state in RESUMABLE]
        return tasks if len(tasks) == 1 else []
    if event.skip or event.to:
        fitting = [c for c in stopped if (c.position.plan.current if event.skip else event.to in c.machine.states)]
        return fitting if len(stopped) == 1 else []
    meant = stopped if len(stopped) == 1 else [child for child in stopped if child.state == HALTED]
    if stopped and not meant:
        message = f"{len(stopped)} child runs of {run.id} are {' or '.join(sorted({c.state for c in stopped}))}."
        raise InvalidArgument(message, f"Resume each by its id: {', '.join(child.id for child in stopped)}.")
    return meant


def _resume_below(change: Change, top: Node, below: list[Node], event: Resume, machine: Machine | None) -> None:
    """Resume these descendants. Each run on the way down takes its own part of a mended machine for `top`."""
    mended = {top: machine}
    for run in below:
        lineage = change.tree.lineage(run)
        for parent, child in itertools.pairwise(lineage[lineage.index(top) :]):
            mended[child] = _part_of(above, child) if (above := mended[parent]) else None
    for run in (*below, *reversed([run for run in mended if run not in below])):
        its = mended[run]
        digest = its.digest if its else None
        if run in below:
            _resume_itself(change, run, evolve(event, machine=digest, cwd=None, store=None), its)
        elif is_stopped_by_a_child(run.position):
            change.decide(run.id, ChildResumed(digest), its)
    if event.cwd:
        change.decide(top.id, Resume(event.note, cwd=event.cwd, store=event.store))


def _part_of(machine: Machine, child: Node) -> Machine:
    is_task = child.machine.is_task and machine.backlog
    if part := machine.of_one_task if is_task else machine_for(machine, child.link.state, child.link.name):
        return part
    raise InvalidArgument(
        f"The mended machine has no place for the child run {child.id}.",
        "Keep its state and its branch, or name another state to go on in.",
    )


def cancel(change: Change, run: Node, event: Cancel) -> None:
    """End the run and its descendants."""
    _refuse_if_joined(change.tree, run, "cancelled")
    _cancel(change, run, event)
    # An ancestor's stop may have named this run. If it still has cause, it stops again.
    for ancestor in reversed(change.tree.ancestors(run)):
        if is_stopped_by_a_child(ancestor.position):
            change.decide(ancestor.id, ChildResumed())


def _cancel(change: Change, run: Node, event: Cancel) -> None:
    if not run.is_over:
        _give_up_children(change, run.id, event.note)
    change.decide(run.id, event)


def _give_up_children(change: Change, run_id: str, note: str) -> None:
    """The run is leaving its children's step with no join. What they used and found stays on its record."""
    if (children := change.tree.present.get(run_id)) and children.are_started:
        for child in children.unfinished:
            if child.state != CANCELLED:
                _cancel(change, child, Cancel(note))
        tree, run = change.tree, change.tree[run_id]
        change.decide(run_id, Collect(uncollected(tree, run), errors=unjoined_errors(tree, run), final=True))


def _refuse_if_joined(tree: Tree, run: Node, verb: str) -> None:
    for parent, child in itertools.pairwise(tree.lineage(run)):
        if child.link.step != parent.position.step or parent.state == CANCELLED:
            raise RunStopped(
                f"The run {parent.id} has gone on from {child.id}, so that cannot be {verb}.",
                f"Act on {tree.root_id}, which stands for the whole tree.",
            )
