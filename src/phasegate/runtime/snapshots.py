"""Take a snapshot of a live run with the children that its step still needs, and bring one back to life."""

from __future__ import annotations

from typing import Any

from attrs import evolve

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument, StoreError
from phasegate.contract.tasks import packed
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine.counters import Counters
from phasegate.engine.handoff import Handoff
from phasegate.engine.task_results import TaskResult, TaskResults
from phasegate.runtime.children.delegates import machine_for
from phasegate.runtime.children.tree import present_children
from phasegate.runtime.live import LiveRun
from phasegate.storage.journal import KeptRun, MemoryJournal
from phasegate.storage.snapshot import Snapshot
from phasegate.text.json_data import EMPTY


def snapshot_of(live: LiveRun) -> Snapshot:
    if live.parent:
        raise InvalidArgument(f"{live.position.run_id} is a child run.", "Its root's snapshot holds it.")
    with live.reading():
        tasks, children = packed(live.tasks()), _children_of(live)
        return Snapshot(live.assignment, tasks, live.position, live.tally(), children, results=_results_of(live))


def _results_of(live: LiveRun) -> tuple[TaskResult, ...]:
    """The tasks' results. They grow with the tasks, so they are kept only for a state that comes after those."""
    is_wanted = live.machine.has_steps_after_tasks and not (live.parent and live.position.state == COMPLETED)
    return live.task_results().listed() if is_wanted else ()


def _children_of(live: LiveRun) -> tuple[Snapshot, ...]:
    return tuple(
        evolve(of_child_alone(child), children=_children_of(child), results=_results_of(child))
        for child in present_children(live)
    )


def of_child_alone(child: LiveRun) -> Snapshot:
    """A child run without its own children, or the results of its tasks."""
    assert child.parent
    position = child.position
    if position.state == COMPLETED:  # Only its result is needed.
        position = evolve(position, handoff=Handoff(last=position.handoff.last), counters=Counters(), visited={})
    is_mended = child.machine != machine_for(child.parent.machine, child.link.state, child.link.name)
    mended = child.machine if is_mended else None
    return Snapshot(own_assignment(child), packed(child.tasks()), position, child.tally(), mended=mended)


def own_assignment(live: LiveRun) -> Assignment:
    """The run's assignment, less what a child inherits."""
    if live.parent is None:
        return live.assignment
    goal = live.assignment.goal
    return evolve(live.assignment, inputs=EMPTY, goal="" if goal == live.parent.assignment.goal else goal)


def restored(machine: Machine, saved: Snapshot, **options: Any) -> LiveRun:
    options |= {"tally": saved.tally, "results": TaskResults.of(saved.results)}
    return LiveRun(machine, saved.assignment, saved.position, _journal(machine, saved), **options)


def _journal(machine: Machine, saved: Snapshot, parent: MemoryJournal | None = None) -> MemoryJournal:
    journal = MemoryJournal(machine, saved.position, saved.tasks, parent=parent)
    for child in saved.children:
        link, run_id = child.assignment.link, child.position.run_id
        if not (its := child.mended or (link and machine_for(machine, link.state, link.name))):
            raise StoreError(
                f"The snapshot is damaged: its machine has no place for {run_id}.", "Restore an earlier one."
            )
        own = _journal(its, child, journal)
        journal.started.append(KeptRun(run_id, child.assignment, own, tally=child.tally, results=child.results))
    return journal
