"""A run in one line: what it is at, and what it needs. The dashboard, the run page and `list` give the same answer."""

import json

from attrs import frozen

from phasegate.contract.outcomes import Failure
from phasegate.contract.trail import Entry
from phasegate.definition.machine import ESCALATED, FAILED, RESUMABLE
from phasegate.engine.notices import reason_at
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import Watchlist, cost_of, held_up, refusal_of, task_text, tree_of
from phasegate.storage.backend import RunDamaged
from phasegate.storage.store import Store
from phasegate.text.phrases import one_line
from phasegate.views.names import without_id


@frozen
class Summary:
    run: Run | None
    """The run, or None if it is damaged. That must not hide the others."""
    reason: str | None
    """Why it has stopped, or what it waits for."""
    held_up: tuple[Run, ...] = ()
    tasks_done: int = 0
    tasks_total: int = 0
    cost: float | None = None
    cost_is_partial: bool = False
    goal: str = ""
    """The run's goal or, if it was given only tasks, how many and the first."""


def summary_of(store: Store, run_id: str, watchlist: Watchlist | None = None) -> Summary:
    try:
        return summarized((watchlist or Watchlist(store)).look_at(run_id))
    except RunDamaged as error:
        return Summary(None, error.message)


def summarized(run: Run) -> Summary:
    plan, waiting = node_of(run).position.plan, held_up(run)
    first = min(waiting, key=lambda each: each.error is None, default=run)
    whose = "" if first == run else f"{first.id}: "
    reason = whose + reason_of(first) if waiting or run.error else None
    reason = worker_wanted(run) or reason
    goal = run.goal
    if plan.total and not goal:
        goal = task_text(run, 1) if plan.total == 1 else f"{plan.total:,} tasks: {task_text(run, 1)}, ..."
    return Summary(run, reason, tuple(waiting), plan.done, plan.total, *cost_of(run), goal)


def worker_wanted(run: Run) -> str | None:
    """A sentence, if the run waits for a worker that can do it."""
    return f"It waits for a worker that can do it. {one_line(why, 600)}" if (why := refusal_of(run)) else None


def reason_of(run: Run) -> str:
    return reason_at(node_of(run).position)


def reason_and_note(entry: Entry) -> str:
    """The engine's sentence, and then a person's own words, marked as such."""
    return " ".join(filter(None, (entry.reason or entry.checkpoint, entry.note and f"Note: {entry.note}")))


def label_of(run: Run) -> str:
    """What a run that is held up needs, in a word."""
    return run.state if run.state in RESUMABLE else "approval"


def complaint_of(run: Run) -> str:
    """What a run that has stopped on a FAILURE found wrong. Its error says only which rule stopped it."""
    last = node_of(run).position.handoff.last
    return "; ".join(last.blocking_issues) if run.state in (FAILED, ESCALATED) and isinstance(last, Failure) else ""


def about(child: Run) -> str:
    """What stands beside a child's name: its work, and why it stopped if it did."""
    subject = without_id(child.name or "", subject_of(child)) if child.machine.is_task else subject_of(child)
    trouble = "" if child.machine.is_task or not child.error else complaint_of(child) or reason_of(child)
    return ": ".join(filter(None, (subject, trouble)))


def subject_of(run: Run) -> str:
    """What a run is working on. A child that only shares its parent's work has nothing of its own."""
    node, link = node_of(run), node_of(run).assignment.link
    if link and not run.machine.is_task:
        item = json.loads(link.item or '""')
        return tree_of(run).masked(item if isinstance(item, str) else link.item or "")
    number = 1 if run.machine.is_task else node.position.plan.current
    return task_text(run, number) if number else run.goal
