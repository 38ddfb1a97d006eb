"""Notice commits to a store. SQLite announces none, so one thread looks out for all who wait."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from phasegate.contract.exceptions import StoreError
from phasegate.storage.sqlite.database import Database
from phasegate.system.changes import Wake

POLL = 0.025
"""The seconds between looks. An approval waits half as long, on average, for a worker to notice it."""

_waiting: dict[Database, dict[Wake, object]] = {}
"""For each store that has a lookout, the version of it that each waiter was last woken for."""
_lock = threading.Lock()


@contextmanager
def waking(database: Database, wake: Wake) -> Iterator[None]:
    """Call `wake` soon, and then soon after each commit, from another thread."""
    with _lock:
        if database not in _waiting:
            threading.Thread(target=_look_out, args=[database], name="phasegate-lookout", daemon=True).start()
        waiters = _waiting.setdefault(database, {})
        waiters[wake] = None
    try:
        yield
    finally:
        with _lock:
            del waiters[wake]


def _look_out(database: Database) -> None:
    while True:
        time.sleep(POLL)
        version = object()
        with suppress(StoreError), database as connection:
            version = connection.execute("PRAGMA data_version").fetchone(), connection.total_changes
        with _lock:
            if not (waiters := _waiting[database]):
                del _waiting[database]
                return
            behind = [wake for wake, seen in waiters.items() if seen != version]
            waiters.update(dict.fromkeys(behind, version))
        for wake in behind:
            wake()
