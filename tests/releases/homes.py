"""Where a fixture lives while it is recorded or tested.

Stored runs hold absolute paths, and a backlog cannot be moved, so each fixture has one fixed home. A lock keeps the
tests that use it apart, even those of another checkout.
"""

import fcntl
import shutil
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
HOMES = Path("/tmp/phasegate-fixture")


@contextmanager
def home(name):
    """The empty home, for this process alone. What is left there stays until the next use, to be looked at."""
    HOMES.mkdir(exist_ok=True)
    with (HOMES / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOMES / name, ignore_errors=True)
        (HOMES / name).mkdir()
        yield HOMES / name
