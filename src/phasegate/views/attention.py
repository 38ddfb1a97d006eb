"""What needs a person, and why. The dashboard, the run page and `list` give the same answer."""

from __future__ import annotations

import json

from phasegate.definition.machine import RESUMABLE
from phasegate.engine.notices import reason_at
from phasegate.runtime.run import Run, node_of


def reason_of(run: Run) -> str:
    return reason_at(node_of(run).position)


def label_of(run: Run) -> str:
    """What a run that is held up needs, in a word."""
    return run.state if run.state in RESUMABLE else "approval"


def subject_of(run: Run) -> str:
    """What a run is working on. A child that only shares its parent's work has nothing of its own."""
    node, link = node_of(run), node_of(run).assignment.link
    if link and not run.machine.is_task:
        item = json.loads(link.item or '""')
        return item if isinstance(item, str) else link.item or ""
    number = 1 if run.machine.is_task else node.position.plan.current
    return node.task(number) if number else run.goal
