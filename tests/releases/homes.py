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


def places_in(folder):
    """The environment that keeps a backlog's clones, and a PostgreSQL store's files, in a fixture's home."""
    return {"PHASEGATE_WORK": str(folder / "work"), "XDG_STATE_HOME": str(folder / "state")}


@contextmanager
def home(name):
    """The empty home, for this process alone. What is left there stays until the next use, to be looked at."""
    HOMES.mkdir(exist_ok=True)
    with (HOMES / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        shutil.rmtree(HOMES / name, ignore_errors=True)
        (HOMES / name).mkdir()
        yield HOMES / name
