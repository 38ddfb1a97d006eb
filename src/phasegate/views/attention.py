"""What needs a person, and why. The dashboard, the run page and `list` give the same answer."""

from __future__ import annotations

import json

from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE
from phasegate.engine.delegation import is_stopped_by_a_child
from phasegate.engine.notices import child_needs_a_person, reason_at
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of


def held_up(run: Run) -> list[Run]:
    """The runs at or below this one that wait for a person on their own account, in the order written."""
    if run.state in (COMPLETED, CANCELLED):
        return []
    view = view_of(run)
    position, below = view.position, [each for child in view.present_children for each in held_up(child)]
    if not position.stop:
        state = run.machine.states.get(run.state)
        is_own = state is not None and state.kind == "manual" and not position.attempts.starts
    elif run.parent:
        is_own = child_needs_a_person(run.machine, position)
    else:
        is_own = not (is_stopped_by_a_child(position) and any(each.error for each in below))
    return [run, *below] if is_own else below


def reason_of(run: Run) -> str:
    return reason_at(view_of(run).position)


def label_of(run: Run) -> str:
    """What a run that is held up needs, in a word."""
    return run.state if run.state in RESUMABLE else "approval"


def subject_of(run: Run) -> str:
    """What a run is working on. A child that only shares its parent's work has nothing of its own."""
    view = view_of(run)
    if view.link and not run.machine.is_task:
        item = json.loads(view.link.item or '""')
        return item if isinstance(item, str) else view.link.item or ""
    number = 1 if run.machine.is_task else view.position.plan.current
    return view.task(number) if number else run.goal
