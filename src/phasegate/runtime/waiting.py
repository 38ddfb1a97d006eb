"""Let a driver stay with a run while a person acts on it from elsewhere."""

from __future__ import annotations

import heapq
import threading

from phasegate.definition.machine import RESUMABLE
from phasegate.runtime.approvals import is_for_a_person
from phasegate.runtime.callbacks import tell
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.system.changes import POLL


def awaits_a_person(run: Run) -> bool:
    return run.state in RESUMABLE or is_for_a_person(run)


def wait_for_an_act(run: Run) -> None:
    """Block until someone else has committed to the run's tree. Its listeners hear what they did."""
    live, woken = run._live.root, threading.Event()
    moved: list[tuple[LiveRun, int]] = []
    with live.waking(woken.set):
        while not moved:
            if woken.wait(POLL):
                woken.clear()
                moved = live.refresh()
    tell(live.listeners, heapq.merge(*(member.entries(seen) for member, seen in moved), key=lambda entry: entry.at))
