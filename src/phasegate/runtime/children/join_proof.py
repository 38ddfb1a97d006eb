"""Check a join that a trail records against the children's own trails."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.outcomes import Outcome
from phasegate.contract.tasks import Status
from phasegate.contract.trail import Entry
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine.position import Position
from phasegate.engine.rules import CHILD_STOPPED
from phasegate.runtime.children.delegates import Delegates
from phasegate.runtime.live import LiveRun


def problem_with_join(live: LiveRun, machine: Machine, before: Position, entry: Entry) -> str | None:
    """`machine` and `before` are the run's machine and position as the join was made."""
    brood = Delegates(evolve(live, machine=machine, position=before), before.state, entry.rules or before.rules)
    if entry.rule == CHILD_STOPPED:
        # A child may have been resumed since, so its trail is asked, and not its position.
        stops = (own.target for child in brood.children.values() for own in child.entries())
        return None if entry.target in stops else f"no child run was {entry.target}"
    joined, recorded = brood.verdict(), entry.claim or entry.outcome
    if not isinstance(joined, Outcome) or recorded is None or _substance(joined) != _substance(recorded):
        return "its child runs come to something else"
    return None


def first_untrue_task(live: LiveRun) -> Entry | None:
    """The first entry of a backlog's trail that has a task as done, although its run is not COMPLETED."""
    completed = {child.link.name for child in live.children() if child.position.state == COMPLETED}
    numbers = {number for number, task in enumerate(live.tasks(), 1) if task.id in completed}
    return next((entry for entry in live.entries() if entry.status is Status.DONE and entry.task not in numbers), None)


def _substance(outcome: Outcome) -> tuple[object, ...]:
    """An outcome without the sentences that the engine wrote."""
    errors = {(report.error_code, report.severity) for report in outcome.errors}
    return outcome.code, outcome.data, errors, set(outcome.resolves)
