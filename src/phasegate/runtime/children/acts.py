"""What a person's resume or cancel means for a tree of runs. Each is one change, however many runs it moves."""

from __future__ import annotations

import itertools
import shlex

from attrs import evolve

from phasegate.contract.events import Cancel, Collect, Lift, Resume
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.definition.machine import CANCELLED, COMPLETED, HALTED, Machine
from phasegate.engine.decide import decide
from phasegate.engine.delegation import is_stopped_by_a_child
from phasegate.runtime.children.tending import tend
from phasegate.runtime.children.tree import brood_of, stopped_below, uncollected, unfinished, unjoined_errors
from phasegate.runtime.live import LiveRun


def resume(live: LiveRun, event: Resume, machine: Machine | None) -> None:
    """Resume the run or, if a child stopped it, the descendant that did."""
    if site := live.root.site:
        site.offer_tip()
    with live.changing():
        refuse_if_joined(live, "resumed")
        _refuse_in_a_backlog(live, event, machine)
        if machine and machine.has_backlog and live.parent and live.machine.is_task:
            _resume_below(live.parent, [live], event, machine)
        elif is_stopped_by_a_child(live.position) and (below := _meant(live, event)):
            _resume_below(live, below, event, machine)
        else:
            _resume_itself(live, event, machine)
        tend(live)


def _refuse_in_a_backlog(live: LiveRun, event: Resume, machine: Machine | None) -> None:
    if machine and bool(machine.backlog) != bool(live.machine.backlog):
        raise InvalidArgument("A mended machine cannot add a `backlog`, or take it away.", "Start a new run for that.")
    if event.cwd and live.root.position.branch:
        raise InvalidArgument(
            "A backlog cannot be moved, since git knows its worktrees by their paths.",
            f"Put the project back at {live.root.assignment.cwd}, or start a new run from the branch.",
        )


def _resume_itself(live: LiveRun, event: Resume, machine: Machine | None) -> None:
    if brood := brood_of(live):
        after, _ = decide(machine or live.machine, live.position, event, live.clock.now())
        if after.step != live.position.step:
            _give_up_children(live, event.note)
        elif machine:
            for child in brood.children.values():
                _part_of(machine, child)
    live.apply(event, machine=machine)


def _meant(live: LiveRun, event: Resume) -> list[LiveRun]:
    """The descendants that a resume of this run is for. None if it only makes sense for the run itself."""
    stopped = list(stopped_below(live))
    if event.skip or event.to:
        fitting = [
            run for run in stopped if (run.position.plan.current if event.skip else event.to in run.machine.states)
        ]
        return fitting if len(stopped) == 1 else []
    meant = stopped if len(stopped) == 1 else [run for run in stopped if run.position.state == HALTED]
    if stopped and not meant:
        commands = (f'  phasegate resume {shlex.quote(run.position.run_id)} --note "..."' for run in stopped)
        states = " or ".join(sorted({run.position.state for run in stopped}))
        message = f"{len(stopped)} child runs of {live.position.run_id} are {states}."
        raise InvalidArgument(message, "\n".join(["Resume each by its id:", *commands]))
    return meant


def _resume_below(top: LiveRun, below: list[LiveRun], event: Resume, machine: Machine | None) -> None:
    """Resume these descendants. Each run on the way down takes its own part of a mended machine for `top`."""
    mended = {top: machine}
    for run in below:
        for parent, child in itertools.pairwise(run.lineage[top.lineage.index(top) :]):
            mended[child] = _part_of(above, child) if (above := mended[parent]) else None
    for run in (*below, *reversed([run for run in mended if run not in below])):
        its = mended[run]
        digest = its.digest if its else None
        if run in below:
            _resume_itself(run, evolve(event, machine=digest, cwd=None, store=None), its)
        elif is_stopped_by_a_child(run.position):
            run.apply(Lift(digest), machine=its)
    if event.cwd:
        top.apply(Resume(event.note, cwd=event.cwd, store=event.store))


def _part_of(machine: Machine, child: LiveRun) -> Machine:
    brood = brood_of(child.parent) if child.parent else None
    if part := brood.machine_of(child.link.name, machine) if brood else None:
        return part
    raise InvalidArgument(
        f"The mended machine has no place for the child run {child.position.run_id}.",
        "Keep its state and its branch, or name another state to go on in.",
    )


def cancel(live: LiveRun, event: Cancel) -> list[LiveRun]:
    """End the run and its descendants, and give those that were ended."""
    with live.changing():
        refuse_if_joined(live, "cancelled")
        ended = unfinished(live)
        _cancel(live, event)
        # An ancestor's stop may have named this run. If it still has cause, it stops again.
        for ancestor in reversed(live.lineage[:-1]):
            if is_stopped_by_a_child(ancestor.position):
                ancestor.apply(Lift())
        tend(live)
    return ended


def _cancel(live: LiveRun, event: Cancel) -> None:
    if live.position.state not in (COMPLETED, CANCELLED):
        _give_up_children(live, event.note)
    live.apply(event)


def _give_up_children(live: LiveRun, note: str) -> None:
    """The run is leaving its children's step with no join. What they used and found stays on its record."""
    if (brood := brood_of(live)) and brood.children:
        for child in brood.unfinished:
            if child.position.state != CANCELLED:
                _cancel(child, Cancel(note))
        live.apply(Collect(uncollected(live), errors=unjoined_errors(live), final=True))


def refuse_if_joined(live: LiveRun, verb: str) -> None:
    for parent, child in itertools.pairwise(live.lineage):
        if child.link.step != parent.position.step or parent.position.state == CANCELLED:
            raise RunStopped(
                f"The run {parent.position.run_id} has gone on from {child.position.run_id}, so that cannot be {verb}.",
                f"Act on {live.root.position.run_id}, which stands for the whole tree.",
            )
