"""What needs a person, and why. The dashboard and `list` give the same answer."""

from __future__ import annotations

from phasegate.definition.machine import RESUMABLE
from phasegate.runtime.run import Run
from phasegate.runtime.waiting import awaits_a_person


def held_up(run: Run) -> list[Run]:
    """The runs at or below this one that wait for a person on their own account."""
    return [run] if awaits_a_person(run) else []


def reason_of(run: Run) -> str:
    """Why a run that is held up, or has stopped, does not go on."""
    if run.error:
        return run.error.message.partition("\n")[0]
    return f"{run.state} waits for a person's approval."


def label_of(run: Run) -> str:
    """What a run that is held up needs, in a word."""
    return run.state if run.state in RESUMABLE else "approval"
