"""Notice commits to a store. One thread polls for all who wait, and a notification only ends its pause early."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from phasegate.storage.postgres.database import Database
from phasegate.system.changes import Changes, Wake

CHANNEL = "phasegate"
POLL = 1.0
_REST = 0.02
"""The commits of this many seconds share one waking."""


class Lookout:
    def __init__(self, database: Database) -> None:
        self._database, self._changes, self._lock = database, Changes(), threading.Lock()
        self._waiters, self._is_on = 0, False

    @contextmanager
    def waking(self, wake: Wake) -> Iterator[None]:
        with self._lock:
            self._waiters += 1
            if not self._is_on:
                threading.Thread(target=self._look_out, name="phasegate-lookout", daemon=True).start()
                self._is_on = True
        try:
            with self._changes.waking(wake):
                yield
        finally:
            with self._lock:
                self._waiters -= 1

    def _look_out(self) -> None:
        while True:
            with suppress(psycopg.Error), self._database.connect() as connection:
                # A pooler greets us with a process id of its own. It would keep the LISTEN on a connection that it
                # shares out, and its other clients would get our notifications.
                if connection.execute("SELECT pg_backend_pid()").fetchone() == (connection.info.backend_pid,):
                    connection.execute(f"LISTEN {CHANNEL}")
                while self._wake_all():
                    time.sleep(_REST)
                    if not list(connection.notifies(timeout=0)):
                        list(connection.notifies(timeout=POLL, stop_after=1))
                return
            if not self._wake_all():
                return
            time.sleep(POLL)

    def _wake_all(self) -> bool:
        """False if no one waits any more."""
        self._changes.announce()
        with self._lock:
            self._is_on = self._waiters > 0 and not self._database.is_closed
            return self._is_on
