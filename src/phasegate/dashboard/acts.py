"""What the dashboard's buttons do. Each names what was on the screen, and does nothing if the run has moved on."""

import threading
from collections import defaultdict

from phasegate.contract.exceptions import InvalidArgument, StaleStep
from phasegate.dashboard.site import Site
from phasegate.runtime.run import Run, carry_out, node_of, parse_act
from phasegate.text.phrases import one_line

_DONE = {
    "approve": "Approved {}.",
    "reject": "Sent back {}.",
    "resume": "Resumed {}.",
    "skip": "Skipped the task in {}.",
    "note": "The next steps of {} will be told your note.",
    "cancel": "Cancelled {}.",
}
_turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
"""A second click waits for the first, and then finds that the run has moved on."""


def mark_of(run: Run) -> str:
    """Names the step or the stop that a run is at. A person's act changes it, and an attempt's start does not."""
    position = node_of(run).position
    return f"stop {position.seq}" if position.stop else f"step {position.step}, {len(position.handoff.notes)} notes"


def act(site: Site, run_id: str, name: str, seen: str, note: str, to: str) -> str:
    """Do it, and say what came of it. `to` is the target that an answer picks, or empty."""
    if name not in _DONE:
        raise InvalidArgument(f"There is no act {one_line(name)!r}.")
    with _turns[run_id]:
        run = site.open(run_id)
        if mark_of(run) != seen:
            raise StaleStep(f"{run.id} has moved on since you looked, so nothing was changed.", "Look at it again.")
        answer = {"by": site.person, "to": to or None} if name in ("approve", "reject") else {}
        act = parse_act(run, "resume", note=note, skip=True) if name == "skip" else None
        decision = carry_out(run, act or parse_act(run, name, note=note, **answer))
    if decision and decision.overruled:
        return f"Your approval did not stand. {decision.reason}"
    return _DONE[name].format(run.id)
