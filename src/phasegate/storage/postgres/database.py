"""Connections to the server: each thread's transaction, the locks on trees, and waiting out a lost connection.

Nothing is kept on a connection between transactions, so a pooler may hand each of them to another.
"""

import logging
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool

from phasegate.contract.exceptions import StoreError
from phasegate.storage.postgres import dialect, schema
from phasegate.storage.postgres.advice import store_error, will_pass
from phasegate.storage.postgres.batch import Batch
from phasegate.storage.postgres.url import Url, wrong_url
from phasegate.storage.sql import database
from phasegate.storage.sql.reading import HEAD
from phasegate.system.passwords import withhold

log = logging.getLogger("phasegate")

T = TypeVar("T")
Connection = psycopg.Connection[Any]

PATIENCE = 300
"""For how many seconds a lost connection is waited out."""

_DEFAULTS = {"application_name": "phasegate", "connect_timeout": 10, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
_FIXED = {"client_encoding": "utf8", "autocommit": True, "prepare_threshold": None}
# The server ends the transaction of a process that was paused in it, which would otherwise keep its tree locked.
_TO_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'"
_TO_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
LOCK = "SELECT pg_advisory_xact_lock(hashtext('phasegate'), hashtext(?))"
_LOCKED = f"SELECT (SELECT token FROM leases WHERE root = number AND notice = 0), head.* FROM ({HEAD}) AS head"


class _Thread(threading.local):
    batch: Batch | None = None
    """It has one only while it is in a transaction."""
    locked: tuple[str, Any] | None = None
    """The id of the root that it has locked, and what `lock` found."""
    is_patient = keeps_locks = False


class Database(database.Database):
    def __init__(self, url: Url) -> None:
        """A server that cannot be reached now is an error at once, since the URL may be wrong."""
        self.where, self.is_closed, self._thread = url.shown, False, _Thread()
        self._pools: dict[int, ConnectionPool[Connection]] = {}
        self._outage: dict[str, object] = {}
        """It has an entry during one. Its methods are atomic, so one thread logs the start and one the end."""
        self._close_pool = weakref.finalize(self, _close_own, self._pools)
        withhold(url.passwords or [os.environ.get("PGPASSWORD", "")])
        try:
            self._options: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(url.whole), **_FIXED}
        except (psycopg.Error, ValueError):
            raise wrong_url() from None  # Its message can quote the password.
        try:
            with self.connect() as connection:
                if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
                    raise StoreError(f"{url} is in {encoding}, which cannot hold all text.", "Name a UTF8 database.")
                self.id = schema.migrate(connection, self.where)
        except psycopg.Error as error:
            raise store_error(self.where, error) from None

    def connect(self) -> Connection:
        """A connection outside the pool."""
        return psycopg.connect(**self._options)

    @property
    def _pool(self) -> ConnectionPool[Connection]:
        """A forked child makes its own, and leaves its parent's connections alone."""
        if self.is_closed:
            raise StoreError(f"The store {self.where} is closed.", "Open it again.")
        if (pool := self._pools.get(os.getpid())) is None:
            # The pool's own tries come ever more slowly, so it gives up soon, and `patiently` asks again.
            limits: dict[str, Any] = {"min_size": 1, "max_size": 10, "timeout": 2, "reconnect_timeout": 2}
            pool = ConnectionPool(kwargs=self._options, configure=dialect.configure, open=False, **limits)
            pool = self._pools.setdefault(os.getpid(), pool)
        if pool.closed:
            pool.open()
        return pool

    def patiently(self, work: Callable[[], T]) -> T:
        """Do the work, and do it again from its start each time that the connection is lost."""
        thread, deadline, pause = self._thread, time.monotonic() + PATIENCE, 0.01
        if thread.is_patient:
            return work()
        thread.is_patient = True
        try:
            while True:
                try:
                    result = work()
                    if self._outage.pop("noticed", None):
                        log.warning("Regained the database %s.", self.where)
                    return result
                except psycopg.Error as error:
                    self._end()
                    # The first try may only have met a stale connection, or a transaction that the server ended.
                    is_lasting = pause > 0.01 and time.monotonic() > deadline - PATIENCE + 1 and will_pass(error)
                    if is_lasting and self._outage.setdefault("noticed", error) is error:
                        log.warning("Lost the database %s. Waiting for up to %d s.", self.where, PATIENCE)
                    if not will_pass(error) or time.monotonic() > deadline:
                        raise store_error(self.where, error) from None
                time.sleep(pause := min(pause * 1.5, 1))
        finally:
            thread.is_patient = False
            if not thread.keeps_locks:
                self._end()

    def rows(self, query: str, *arguments: object, **named: object) -> list[Any]:
        def ask() -> list[Any]:
            if self._thread.batch:
                return self._thread.batch.execute(query, named or arguments).fetchall()
            with self._pool.connection() as connection:
                return Batch(connection).execute(query, named or arguments).fetchall()

        return self.patiently(ask)

    @contextmanager
    def keeping_locks(self) -> Iterator[None]:
        """A lock that is taken in here lasts until a commit, or until the end."""
        before, self._thread.keeps_locks = self._thread.keeps_locks, True
        try:
            yield
        finally:
            self._thread.keeps_locks = before
            if not before:
                self._end()

    @property
    def keeps_locks(self) -> bool:
        return self._thread.keeps_locks

    # The next three are for work that is done `patiently`.

    def lock(self, root_id: str) -> Any:
        """Keep the tree's other writers waiting until this transaction ends. Those of other trees go on.

        Gives what none of them can change meanwhile: its driver's token, and then its `HEAD`. None if it is not there.
        """
        thread = self._thread
        if thread.locked is None or thread.locked[0] != root_id:
            batch = self._begin(_TO_WRITE).execute(LOCK, [root_id])
            thread.locked = root_id, batch.execute(_LOCKED, [root_id]).fetchone()
        return thread.locked[1]

    @contextmanager
    def writing(self) -> Iterator[Batch]:
        """It is committed at the end, unless the caller has done that to get a result in the same round trip."""
        try:
            yield (batch := self._begin(_TO_WRITE))
            if not batch.is_committed:
                batch.commit()
        finally:
            self._end()

    @contextmanager
    def reading(self) -> Iterator[None]:
        is_outermost = self._thread.batch is None
        try:
            self._begin(_TO_READ)
            yield
        finally:
            if is_outermost:
                self._end()

    def _begin(self, how: str) -> Batch:
        if self._thread.batch is None:
            self._thread.batch = Batch(self._pool.getconn()).execute(how)
        return self._thread.batch

    def _end(self) -> None:
        """Undo what this thread has not committed, and give its connection back."""
        batch, self._thread.batch, self._thread.locked = self._thread.batch, None, None
        if batch:
            if not batch.is_committed:
                with suppress(psycopg.Error):
                    batch.connection.rollback()
            self._pools[os.getpid()].putconn(batch.connection)

    def close(self) -> None:
        self.is_closed = True
        self._close_pool()


def _close_own(pools: dict[int, ConnectionPool[Connection]]) -> None:
    if pool := pools.get(os.getpid()):
        pool.close()
