"""Read a tree of runs: which of them have a step ready, and what the children have used and found."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import NamedTuple

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Collect, Usage, added, less
from phasegate.contract.ledger import Ledger
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS
from phasegate.engine import budgets
from phasegate.engine.actions import Action, next_action
from phasegate.engine.controller import rests
from phasegate.engine.decide import decide
from phasegate.engine.delegation import is_stopped_by_a_child
from phasegate.runtime.children.backlog import Tasks
from phasegate.runtime.children.brood import Brood
from phasegate.runtime.children.delegates import Delegates
from phasegate.runtime.live import LiveRun


def brood_of(live: LiveRun) -> Brood | None:
    """The children of the state that the run is in, or was stopped in."""
    position = live.position
    has_tasks = rests(live.machine, position)
    if not has_tasks and position.working_state not in live.machine.delegations:
        return None
    with live.reading():
        if not isinstance(live.brood, Brood) or live.brood.step != live.position.step:
            live.brood = Tasks(live) if has_tasks else Delegates(live, position.working_state, live.root.rules)
        return live.brood


def task_statuses(live: LiveRun) -> list[str]:
    """How each of the run's tasks stands, in their order."""
    with live.reading():
        if not isinstance(tasks := brood_of(live), Tasks):
            plan = live.position.plan
            return [plan.status(number) for number in range(1, plan.total + 1)]
        return [status.value for status in tasks.statuses().values()]


def unfinished(live: LiveRun) -> list[LiveRun]:
    """The run and those of its present descendants that have not completed, each before its own children."""
    brood = brood_of(live)
    return [live, *(run for child in (brood.unfinished if brood else ()) for run in unfinished(child))]


def stopped_below(live: LiveRun) -> Iterator[LiveRun]:
    """The descendants that need a person on their own account."""
    if brood := brood_of(live):
        for child in sorted(brood.stopped.values(), key=brood.order_of):
            if is_stopped_by_a_child(child.position):
                yield from stopped_below(child)
            elif child.position.state in brood.STOPPING:
                yield child


def present_children(live: LiveRun) -> list[LiveRun]:
    """The children that the run's step depends on, those kept from before a resume too."""
    brood = brood_of(live)
    return list((brood.kept | brood.children).values()) if brood else []


def action_for(live: LiveRun, *, waited: bool = False) -> Action:
    """What the tree's driver does about the run's own step. One that children do is left to `tending`."""
    state = live.position.state
    handled = [state] if live.path_of(state) in live.root.handled else []
    return Action.IDLE if brood_of(live) else next_action(live.machine, live.position, handled, waited=waited)


class _Due(NamedTuple):
    run: LiveRun
    woken: float


def ready(live: LiveRun) -> list[LiveRun]:
    """The runs at or below this one that have a step for someone to do, in the order in which they are handed out.

    The children come as written, each to its rest. One that a person has woken comes behind those at work. A step that
    must wait, and then a manual one, comes only when no other is ready.
    """
    with live.reading():
        found = _due_below(live, 0, may_attempt(live))
        return [due.run for due in sorted(found, key=lambda due: (_rank(due.run), due.woken))]


def _due_below(live: LiveRun, woken: float, allowed: bool) -> Iterator[_Due]:
    if (brood := brood_of(live)) is None:
        if live.position.state not in STOPS and (allowed or live.began or waits_for_a_person(live)):
            yield _Due(live, woken)
        return
    jobs, allowed = brood.jobs, allowed and may_spend(live)
    for child in brood.in_line():
        waits = waits_for_a_person(child)
        if waits or jobs > 0:
            yield from _due_below(child, max(woken, child.tally().woken), allowed)
        jobs -= not waits


def _rank(live: LiveRun) -> int:
    return 2 if waits_for_a_person(live) else 1 if live.position.attempts.wait else 0


def waits_for_a_person(live: LiveRun) -> bool:
    """Whether all that the run has left to do is a manual step. Meanwhile it holds no job."""
    if brood := brood_of(live):
        return bool(brood.active) and all(map(waits_for_a_person, brood.active.values()))
    return live.is_at_a_manual_step


def may_attempt(live: LiveRun) -> bool:
    """Whether no ancestor has stopped, or reached a budget."""
    return all(map(may_spend, live.lineage[:-1]))


def may_spend(live: LiveRun) -> bool:
    """Whether the run would go on if all that its children have used were counted now. Its own rules say."""
    if live.position.stop or not budgets.rules_for(live.machine.limits):
        return not live.position.stop
    return decide(live.machine, live.position, collection(live), live.clock.now())[0].stop is None


def collection(live: LiveRun) -> Collect:
    """The event that would put on the run's own trail all that its children have used."""
    return Collect(uncollected(live), seconds=live.seconds_at_work())


def uncollected(live: LiveRun) -> Usage | None:
    """What the run's descendants have used, and its trail does not have yet."""
    with live.reading():
        if (brood := brood_of(live)) is None:
            return None
        own = (child.tally().usage for child in brood.unfinished)
        used = added(brood.used_by_completed(), *own, *map(uncollected, brood.unfinished))
        return less(used, live.position.visit_to(live.position.working_state).collected)


def unjoined_errors(live: LiveRun) -> tuple[ErrorReport, ...]:
    """The open errors of the run's descendants that its ledger does not have yet."""
    with live.reading():
        brood, position = brood_of(live), live.position
        if brood is None or position.visit_to(position.working_state).given_up:
            return ()
        reports = [
            report
            for child in sorted(brood.unjoined, key=brood.order_of)
            for report in (*brood.errors_of(child), *brood.passed_up(child, unjoined_errors(child)))
        ]
    return tuple(entry.as_report() for entry in Ledger().after(reports, origin=position.working_state))


def whole_ledger(live: LiveRun) -> Ledger:
    """The run's ledger as it would be if its children were joined now."""
    errors = unjoined_errors(live)
    return live.position.ledger.after(errors) if errors else live.position.ledger


def entries_of_tree(live: LiveRun) -> Iterator[Entry]:
    """The trails of the run and of all the descendants that it has had, merged by time."""
    return heapq.merge(live.entries(), *map(entries_of_tree, live.children()), key=lambda entry: entry.at)
