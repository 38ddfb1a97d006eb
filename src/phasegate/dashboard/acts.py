"""What the dashboard's buttons do. Each names what was on the screen, and does nothing if the run has moved on."""

from __future__ import annotations

import threading
from collections import defaultdict

from phasegate.contract.exceptions import InvalidArgument, StaleStep
from phasegate.contract.outcomes import Outcome
from phasegate.dashboard.site import Site
from phasegate.runtime.approvals import approval, manual_step, rejection
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.text.phrases import one_line

_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
"""A second click waits for the first, and then finds that the run has moved on."""


def mark_of(run: Run) -> str:
    """Names the step or the stop that a run is at. A person's act changes it, and an attempt's start does not."""
    position = view_of(run).position
    return f"stop {position.seq}" if position.stop else f"step {position.step}, {len(position.handoff.notes)} notes"


def act(site: Site, run_id: str, name: str, seen: str, note: str, to: str) -> str:
    """Do it, and say what came of it. `to` is the target that an answer picks, or empty."""
    with _turns[run_id]:
        run = site.open(run_id)
        if mark_of(run) != seen:
            raise StaleStep(f"{run.id} has moved on since you looked, so nothing was changed.", "Look at it again.")
        match name:
            case "approve":
                return _report(run, approval(site.person, note, to or None), site.person, "Approved")
            case "reject":
                return _report(run, rejection(site.person, note, to or None), site.person, "Sent back")
            case "resume":
                run.resume(note)
                return f"Resumed {run.id}."
            case "skip":
                run.resume(note, skip=True)
                return f"Skipped the task in {run.id}."
            case "note":
                run.note(note)
                return f"The next steps of {run.id} will be told your note."
            case "cancel":
                run.cancel(note)
                return f"Cancelled {run.id}."
        raise InvalidArgument(f"There is no act {one_line(name)!r}.")


def _report(run: Run, outcome: Outcome, by: str, did: str) -> str:
    decision = run.report(outcome, step_id=manual_step(run, None).id, by=by)
    return f"Your approval did not stand. {decision.reason}" if decision.overruled else f"{did} {run.id}."
