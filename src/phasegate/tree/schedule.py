"""What is due next in a tree.

There are three kinds of thing. A *move*, such as starting a child or stopping its parent, needs no work, so `apply`
makes it along with the event that led to it. A *chore* needs files or commands but is nobody's step: a join to check,
files to scan, a clone to remove. Whoever has the run does it, driver or not. A *step* is for a handler, a command, a
person or an outside agent.

All three are worked out from the tree alone, each time. So nothing is queued, and a crash at any point leaves only a
tree in which the same things are still due.
"""

import math
from collections.abc import Collection, Iterator
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from attrs import frozen

from phasegate.contract.clock import Now
from phasegate.contract.events import Author, ChildResumed, ChildStopped, Conclude, Event, Result, Withhold
from phasegate.contract.outcomes import Outcome
from phasegate.definition.machine import STOPS
from phasegate.engine.children import is_stopped_by_a_child
from phasegate.engine.notices import child_needs_a_person
from phasegate.engine.position import Attempts
from phasegate.engine.routing import is_withheld
from phasegate.engine.watching import is_scan_due, wants_scan
from phasegate.tree.children import Children, NewChild
from phasegate.tree.node import Node
from phasegate.tree.tasks import Tasks
from phasegate.tree.totals import collection, errors_of, may_attempt, may_spend
from phasegate.tree.tree import Tree


class Work(StrEnum):
    ADVANCE = "advance"
    """Make the moves that have come due with no event, as when time runs out."""
    SCAN = "scan"
    """Make the files ready for a step, and record how they stand."""
    WITHHOLD = "withhold"
    """Do not start the state's command: it may commit or deploy, and could not pass."""
    ATTEMPT = "attempt"
    CHECK = "check"
    """Judge a report that came from outside. This is never due: the report's sender makes the job."""
    JOIN = "join"
    """Judge what the children come to."""
    REMOVE = "remove"
    """Remove the clones of a backlog's tasks that are over."""


@frozen(eq=False, slots=False)
class Job:
    """A piece of work for one run, with the tree as it stood when that was due."""

    work: Work
    tree: Tree
    run_id: str
    wait: float | None = None
    """Before a retry, the seconds to wait."""
    result: Result | None = None
    """What is to be judged, for a CHECK or a JOIN."""
    is_chore: bool = False

    @property
    def run(self) -> Node:
        return self.tree[self.run_id]

    @property
    def is_drivers(self) -> bool:
        """Whether it is part of a step that a handler or a command does."""
        return not (self.is_chore or self.work is Work.CHECK)


class Move(NamedTuple):
    run_id: str
    event: Event | NewChild


def due(tree: Tree, busy: Collection[str], now: Now) -> list[Job]:
    """The jobs for a driver that is at work on the `busy` runs: at most one for each run, the chores first."""
    # A child that has just been cancelled may still be ending its command.
    taken = {*busy, *(tree[run_id].parent for run_id in busy if tree[run_id].position.stop)}
    jobs = {job.run_id: job for job in chores(tree, now, taken)}
    for run in ready(tree, tree.root, now):
        if run.id not in jobs and run.id not in taken and (job := step_job(tree, run, now)):
            jobs[run.id] = job
    return list(jobs.values())


def chores(tree: Tree, now: Now, taken: Collection[str | None] = ()) -> list[Job]:
    found: list[Node] = []
    if next_move(tree, tree.root, now, found):
        return [] if tree.root_id in taken else [Job(Work.ADVANCE, tree, tree.root_id, is_chore=True)]
    return [_chore(tree, run, now) for run in found if run.id not in taken]


def _chore(tree: Tree, run: Node, now: Now) -> Job:
    if must_scan(tree, run):
        # Making a clone can fail for a while, as when a filter's server is down.
        left = wait_left(run.position.attempts, now.time) if run.machine.backlog else 0
        return Job(Work.SCAN, tree, run.id, left or None, is_chore=True)
    if isinstance(children := tree.present[run.id], Tasks):
        return Job(Work.REMOVE, tree, run.id, is_chore=True)
    outcome = children.verdict(partial(errors_of, tree))
    assert isinstance(outcome, Outcome)
    objections = (
        text for child in children.in_order(children.stopped.values()) for text in child.position.handoff.sent_back
    )
    return Job(
        Work.JOIN,
        tree,
        run.id,
        result=Result(outcome, author=Author.ENGINE, sent_back=tuple(objections)),
        is_chore=True,
    )


def step_job(tree: Tree, run: Node, now: Now) -> Job | None:
    """What a driver does next about the run's step. None if that is for children, a person or an outside agent."""
    machine, at = run.machine, run.position
    state, is_handled = machine.states.get(at.state), run.path_of(at.state) in tree.handled
    if state is None or state.delegation or not (state.executor or is_handled):
        return None
    # A retry's wait comes once, before the first of its jobs.
    left, is_scanned = wait_left(at.attempts, now.time), run.scanned_at == at.seq
    wait = left if at.attempt > 1 and (left or not is_scanned) else None
    if must_scan(tree, run) or (wants_scan(machine, at, watched=tree.is_watched(run)) and not is_scanned):
        return Job(Work.SCAN, tree, run.id, wait)
    is_held = state.kind == "run" and not is_handled and is_withheld(machine, at)
    return Job(Work.WITHHOLD if is_held else Work.ATTEMPT, tree, run.id, wait)


def wait_left(attempts: Attempts, now: float) -> float:
    """What is left of a retry's wait, in whole seconds, so that a restart neither skips nor repeats it."""
    if not attempts.wait or attempts.starts:
        return 0.0
    return min(attempts.wait, max(0, math.ceil(attempts.not_before - now - 1e-6)))


def must_scan(tree: Tree, run: Node) -> bool:
    """Whether the files are to be scanned before anyone, a child run included, starts on the run's step."""
    return not tree.dry and is_scan_due(run.machine, run.position, watched=tree.is_watched(run))


def next_move(tree: Tree, run: Node, now: Now, with_chores: list[Node]) -> Move | None:
    """The first move that is due at or below the run, the deepest first. It lists each run on its way with a chore."""
    if must_scan(tree, run):
        with_chores.append(run)
        return None
    if (children := tree.present.get(run.id)) is None:
        return None
    for child in (*children.queue(), *children.stopped.values()):
        if move := next_move(tree, child, now, with_chores):
            return move
    event = _next_event(tree, run, children, now, with_chores)
    return None if event is None else Move(run.id, event)


def _next_event(
    tree: Tree, run: Node, children: Children, now: Now, with_chores: list[Node]
) -> Event | NewChild | None:
    at_work = [child for child in children.active.values() if not _only_awaits_approval(tree, child)]
    have_news = isinstance(children, Tasks) and children.have_news
    if run.position.stop:
        goes_on = is_stopped_by_a_child(run.position) and (at_work or have_news or not children.need_a_person)
        return ChildResumed() if goes_on else None
    if isinstance(children, Tasks):
        if any(child.is_over for child in children.untold.values()):
            with_chores.append(run)  # A clone is removed before its task's end is recorded, so a crash leaves none.
            return None
        if child := next(iter(children.untold.values()), None):
            return children.news_of(child, partial(errors_of, tree))
        if have_news:
            return children.next_skip()
    elif not children.are_started and _is_withheld(run):
        return Withhold()
    name = children.next_to_start()
    if name is None and not at_work:
        return _conclusion(tree, run, children, now, with_chores)
    if not may_spend(tree, run, now):
        # The attempts under way finish first, so that the stop has their cost. So do a backlog's free steps.
        is_busy = any(below.under_way or below in with_chores for below in tree.unfinished(run))
        has_steps = (not awaits_approval(tree, below) for below, _ in _ready_below(tree, run, now, 0, allowed=False))
        return None if is_busy or any(has_steps) else collection(tree, run, now)
    if name is not None and len(at_work) < children.jobs and may_attempt(tree, run, now):
        return children.new_child(name)
    return None


def _is_withheld(run: Node) -> bool:
    return run.machine.delegations[run.state].runs_commands and is_withheld(run.machine, run.position)


def _conclusion(tree: Tree, run: Node, children: Children, now: Now, with_chores: list[Node]) -> Event | None:
    """What is due once the children can do no more by themselves."""
    if not (children.need_a_person or children.active):
        if isinstance(children, Tasks):
            return Conclude()
        with_chores.append(run)
    elif run.timed_from is not None:
        return collection(tree, run, now)  # The time that a person takes is not the driver's.
    elif children.need_a_person and isinstance(stopped := children.verdict(partial(errors_of, tree)), ChildStopped):
        return stopped
    return None


def progress_of(tree: Tree, run: Node) -> int:
    """Within one step of the run, a number that rises whenever it or one of its children moves."""
    children = tree.present.get(run.id)
    return run.position.seq + (sum(child.position.seq for child in children.started) if children else 0)


def ready(tree: Tree, run: Node, now: Now) -> list[Node]:
    """The runs at or below this one that have a step for someone to do, in the order in which they are handed out.

    The children come as written, each to its rest. One that a person has woken comes behind those at work. A step that
    must wait, and then a manual one, comes only when no other is ready.
    """
    if not tree.present and not run.parent:
        return [] if run.state in STOPS else [run]

    def rank(found: tuple[Node, float]) -> tuple[int, float]:
        below, woken = found
        return 2 if awaits_approval(tree, below) else 1 if below.position.attempts.wait else 0, woken

    return [below for below, _ in sorted(_ready_below(tree, run, now, 0, may_attempt(tree, run, now)), key=rank)]


def _ready_below(tree: Tree, run: Node, now: Now, woken: float, allowed: bool) -> Iterator[tuple[Node, float]]:
    if (children := tree.present.get(run.id)) is None:
        if run.state not in STOPS and (
            allowed or run.under_way or awaits_approval(tree, run) or may_attempt(tree, run, now)
        ):
            yield run, woken
        return
    jobs, allowed = children.jobs, allowed and may_spend(tree, run, now)
    for child in children.queue():
        waits = _only_awaits_approval(tree, child)
        if waits or jobs > 0:
            yield from _ready_below(tree, child, now, max(woken, child.tally.woken), allowed)
        jobs -= not waits


def awaits_approval(tree: Tree, run: Node) -> bool:
    """Whether the run is at a manual state that the driver has no handler for."""
    state = run.machine.states.get(run.state)
    return state is not None and state.kind == "manual" and run.path_of(run.state) not in tree.handled


def _only_awaits_approval(tree: Tree, run: Node) -> bool:
    """Whether manual steps are all that the run and its children have left to do. Meanwhile it takes up no job."""
    if children := tree.present.get(run.id):
        return bool(children.active) and all(_only_awaits_approval(tree, child) for child in children.active.values())
    return awaits_approval(tree, run)


def waiting(tree: Tree, run: Node) -> list[Node]:
    """The runs at or below this one that wait for a person on their own account, in the order written.

    One that has a `stop` waits to be resumed, and any other for an approval.
    """
    if run.is_over:
        return []
    unfinished = children.in_order(children.unfinished) if (children := tree.present.get(run.id)) else ()
    at, below = run.position, [each for child in unfinished for each in waiting(tree, child)]
    if not at.stop:
        is_own = awaits_approval(tree, run) and not at.attempts.starts  # Else another process's handler has it.
    elif run.parent:
        is_own = child_needs_a_person(run.machine, at)
    else:
        is_own = not (is_stopped_by_a_child(at) and any(each.position.stop for each in below))
    return [run, *below] if is_own else below
