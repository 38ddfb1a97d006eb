"""One driver at a time, across hosts.

A driver has a row with a token of its own, and a time at which that expires. A thread puts the time off while the
process lives. Once it has passed, by the database's clock, another may take the row. Each commit of a driver first
looks for its token, under the same lock that a taker needs, so one that has been replaced commits nothing.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from phasegate.contract.exceptions import StoreError
from phasegate.storage.postgres.batch import Batch
from phasegate.storage.postgres.database import LOCK, Database

SECONDS = 15.0
DRIVING = 0
"""In the place of a notice's number, for a lease on the tree itself."""

_EXPIRY = "clock_timestamp() + make_interval(secs => :seconds)"
_TAKE = f"""
    INSERT INTO leases VALUES (:root, :notice, :token, :holder, {_EXPIRY}) ON CONFLICT (root, notice)
    DO UPDATE SET (token, holder, expires) = (:token, :holder, {_EXPIRY})
    WHERE leases.expires < clock_timestamp() OR leases.token = :token RETURNING 1
"""
_RENEW = f"UPDATE leases SET expires = {_EXPIRY} WHERE token = ANY(string_to_array(:tokens, ' '))"
_DRIVERS = f"""
    SELECT root, CASE WHEN expires < clock_timestamp() THEN 'died' ELSE 'running' END
    FROM leases WHERE notice = {DRIVING}
"""


def take(connection: Batch, root: int, notice: int, token: str) -> Batch:
    """Its result has a row if the lease was free, or already had this token."""
    holder = f"Process {os.getpid()} on {socket.gethostname()}"
    lease = {"root": root, "notice": notice, "token": token, "holder": holder, "seconds": SECONDS}
    return connection.execute(_TAKE, lease)


class Leases:
    """Those that one process holds."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock, self._is_renewing = database, threading.Lock(), False
        self._tokens: dict[tuple[str, int], str] = {}

    @contextmanager
    def holding(self, root_id: str, root: int, notice: int, taken: str | None = None) -> Iterator[bool]:
        """False if someone else has it. `taken` is its token, if the caller has already stored it."""
        key, token, process = (root_id, notice), taken or uuid.uuid4().hex, os.getpid()

        def try_to_take() -> bool:
            with self._database.writing() as connection:
                return bool(take(connection.execute(LOCK, [root_id]), root, notice, token).commit().fetchall())

        if key in self._tokens or not self._database.patiently(try_to_take):
            yield False
            return
        try:
            with self._lock:
                self._tokens[key] = token
                if not self._is_renewing:
                    threading.Thread(target=self._renew, name="phasegate-leases", daemon=True).start()
                    self._is_renewing = True
            yield True
        finally:
            if os.getpid() == process:  # A forked child comes this way too, as it exits.
                with self._lock:
                    del self._tokens[key]
                with suppress(StoreError):  # It then expires.
                    self._database.rows("DELETE FROM leases WHERE token = ?", token)

    def _renew(self) -> None:
        while True:
            time.sleep(SECONDS / 5)
            with self._lock:
                if not (tokens := " ".join(self._tokens.values())):
                    self._is_renewing = False
                    return
            with suppress(StoreError):
                self._database.rows(_RENEW, seconds=SECONDS, tokens=tokens)

    def token(self, root_id: str) -> str | None:
        """That of this process's lease on the tree, if it drives it."""
        return self._tokens.get((root_id, DRIVING))

    def is_replaced(self, root_id: str) -> bool:
        """Whether this process drives the tree, and its lease has gone to another. It locks the tree."""
        token, found = self.token(root_id), self._database.lock(root_id)
        return token is not None and not (found and found[0] == token)

    def holder(self, root: int) -> str:
        found = self._database.value("SELECT holder FROM leases WHERE root = ? AND notice = ?", root, DRIVING)
        return str(found or "Another process")

    def driver(self, root: int) -> str | None:
        return dict(self._database.rows(f"{_DRIVERS} AND root = ?", root)).get(root)

    def drivers(self) -> dict[int, str]:
        return dict(self._database.rows(_DRIVERS))
