"""Drive the project's machine with no waiting: `fast_forward.py FOLDER`, beside the mock model server.

Waits pass on a fake clock, and the time limit falls once the mock has hung, however long the program took to start.
A stand-in does DONE, which saves a call of the program.
"""

import sys
import time
from pathlib import Path

import phasegate
from phasegate.testing import FakeClock

HUNG, monotonic = Path(sys.argv[1], "hung"), time.monotonic


def hurried():
    has_hung = HUNG.exists() and time.time() > HUNG.stat().st_mtime + 2  # The program's last event may be on its way.
    return monotonic() + 3600 * has_hung


time.monotonic = hurried
with phasegate.Store(".phasegate/runs.db") as store:
    machine = phasegate.load_machine("phasegate.yaml")
    run = phasegate.Run.start(machine, goal="Add the export", id="r", store=store, clock=FakeClock(time.time()))
    phasegate.drive(run, {"DONE": lambda step: phasegate.Success("Reviewed.", [], ["Read the change."], [])})
