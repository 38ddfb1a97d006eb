"""Open the store's file, refuse one that is not ours, and give threads and processes their turns at it."""

import os
import sqlite3
import stat
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import TracebackType
from typing import Any
from weakref import WeakSet

from phasegate.contract.exceptions import StoreError
from phasegate.storage.advice import RESTORE, storage_error
from phasegate.storage.folder import make_private_folder
from phasegate.storage.locks import StoreLocks
from phasegate.storage.sql import database, outlook
from phasegate.storage.sqlite.schema import APPLICATION_ID, FORMAT, migrate

BUSY_SECONDS = 60

_ELSEWHERE = "Name another path with --store or PHASEGATE_STORE."


def _identity(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


class Database(database.Database):
    """One connection that threads take in turn. `with database as connection` gives a turn."""

    def __init__(self, path: Path) -> None:
        self.path, self.where = path, str(path)
        self._lock = threading.RLock()
        self._locks = StoreLocks(path, BUSY_SECONDS)
        self._turns = 0
        """How many nested turns the thread that holds the lock has taken."""
        self._is_connected = self._is_closed = False
        with _forking:
            _databases.add(self)
        try:
            if path.is_dir():
                raise StoreError(f"The store {path} is a folder.", f"Name a file, such as {path / 'runs.db'}.")
            make_private_folder(path.parent)
            with self._lock:
                self._open()
        except (sqlite3.Error, OSError) as error:
            raise storage_error(path, error) from error

    def _open(self) -> None:
        try:
            self._mend_side_files()
            self._locks.take_turn()
            version = self._probe() if self.path.exists() else 0
            self._connection = self._connect("rwc")
            self._is_connected, self._file = True, _identity(self.path)
            self._connection.execute("PRAGMA synchronous = FULL")
            # On macOS, a plain fsync leaves data in the disk's cache.
            self._connection.execute("PRAGMA fullfsync = ON")
            if not version:
                self._use_a_log(self._connection)
            if version < FORMAT:
                self._migrate(self._connection)
            self._locks.pin()
            self._locks.end_turn()
        except BaseException:
            self._disconnect()
            raise

    def _disconnect(self) -> None:
        if self._is_connected:
            # The last connection deletes the log as it closes, so that takes a turn too.
            with suppress(OSError):
                self._locks.take_turn()
            self._locks.unpin()
            self._connection.close()
            self._is_connected = False
        self._locks.close()

    def _connect(self, mode: str) -> sqlite3.Connection:
        uri = f"{self.path.as_uri()}?mode={mode}"
        return sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)

    def _mend_side_files(self) -> None:
        """While a store is read-only, SQLite makes its side files read-only too, and they outlast the mending."""
        for side in (Path(f"{self.path}-wal"), Path(f"{self.path}-shm")):
            with suppress(OSError):
                if not side.stat().st_mode & stat.S_IWUSR:
                    side.chmod(stat.S_IMODE(self.path.stat().st_mode))

    def _probe(self) -> int:
        # A connection that can write would, on closing, fold another program's log into its file.
        has_log = Path(f"{self.path}-wal").exists()
        if 0 < self.path.stat().st_size < 512:
            raise StoreError(f"{self.path} is damaged, or is not a phasegate store.", RESTORE)
        with closing(self._connect("ro" if has_log else "rw")) as connection:
            return self._format_of(connection)

    def _format_of(self, connection: sqlite3.Connection) -> int:
        """0 if the file has nothing in it yet. Raises unless it is empty or a store that we can read."""
        application, version, tables = connection.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if not (application or version or tables):
            return 0
        if application != APPLICATION_ID:
            raise StoreError(f"{self.path} is some other program's database, not a phasegate store.", _ELSEWHERE)
        if not 0 < version <= FORMAT:
            raise StoreError(
                f"{self.path} has store format {version}, and this phasegate reads up to format {FORMAT}.",
                "Upgrade phasegate to open it.",
            )
        return int(version)

    def _use_a_log(self, connection: sqlite3.Connection) -> None:
        deadline = time.monotonic() + BUSY_SECONDS
        # SQLite does not wait for its lock when several processes switch a new file to WAL at once.
        while True:
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _migrate(self, connection: sqlite3.Connection) -> None:
        """Migrate in one transaction, so a kill leaves the old format whole, and a rival finds nothing to do."""
        try:
            connection.execute("BEGIN IMMEDIATE")
            self._migrate_tables(connection)
            connection.execute("COMMIT")
        except sqlite3.OperationalError as error:
            connection.rollback()
            if not error.sqlite_errorname.startswith("SQLITE_READONLY") or not self._format_of(connection):
                raise
            # An older store that cannot be written is read from a migrated copy in memory.
            copy = self._connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
            with closing(connection):
                connection.backup(copy)
            self._migrate_tables(copy)
            copy.execute("PRAGMA query_only = ON")

    def _migrate_tables(self, connection: sqlite3.Connection) -> None:
        migrate(connection, version := self._format_of(connection))
        if version < FORMAT:
            self._turns += 1  # Its queries are part of the turn in which the store is opened.
            try:
                outlook.fill_in(self)
            finally:
                self._turns -= 1

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A turn that is one transaction, or a part of the one that this thread has begun."""
        with self as connection:
            is_outermost = not connection.in_transaction
            if is_outermost:
                connection.execute("BEGIN IMMEDIATE")
            yield connection
            if is_outermost:
                connection.execute("COMMIT")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A turn in which no writer comes between the queries."""
        with self as connection:
            connection.execute("SAVEPOINT reading")
            yield connection
            connection.execute("RELEASE reading")

    def rows(self, query: str, *arguments: object, **named: object) -> list[Any]:
        with self as connection:
            return connection.execute(query, named or arguments).fetchall()

    def __enter__(self) -> sqlite3.Connection:
        self._lock.acquire()
        self._turns += 1
        try:
            if self._is_closed:
                raise StoreError(f"The store {self.path} is closed.", "Open it again.")
            if _identity(self.path) != self._file:
                raise self._rescue()
            if not self._is_connected:
                self._open()
            if self._turns == 1:
                self._locks.take_turn()
        except BaseException as error:
            self._end_turn()
            if isinstance(error, sqlite3.Error | OSError):
                raise storage_error(self.path, error) from error
            raise
        return self._connection

    def _end_turn(self) -> None:
        try:
            self._turns -= 1
            if not self._turns:
                self._locks.end_turn()
        finally:
            self._lock.release()

    def _rescue(self) -> StoreError:
        """SQLite would go on writing to a deleted file. Put back what it holds, and stop."""
        fate = "was deleted or replaced while it was in use"
        with suppress(sqlite3.Error, OSError):
            if self._is_connected and not (self._connection.in_transaction or self.path.exists()):
                make_private_folder(self.path.parent)
                with closing(self._connect("rwc")) as copy:
                    self._connection.backup(copy)
                fate = "was deleted while it was in use, and has been put back without its logs"
        return StoreError(
            f"The store {self.path} {fate}.",
            "If a command such as `git clean -x` did that, move the store out of its reach and name it with --store.",
        )

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        try:
            if error is not None and self._is_connected and self._connection.in_transaction:
                self._connection.rollback()
        finally:
            self._end_turn()
        if isinstance(error, sqlite3.Error):
            raise storage_error(self.path, error) from error

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._disconnect()

    def __del__(self) -> None:
        # Our own locks would keep a connection that nobody closed from folding its log into the store.
        self._locks.close()

    def _before_fork(self) -> None:
        """SQLite cannot carry a connection into a child, not even to close it. The child connects when it needs to."""
        self._lock.acquire()
        _after_fork.callback(self._lock.release)
        if self._is_connected and not self._turns and _identity(self.path) == self._file:
            self._disconnect()
            _after_fork.callback(self._reconnect, os.getpid())

    def _reconnect(self, parent: int) -> None:
        # Only an open store can be rescued. If this fails, the next turn tries again and says why.
        if os.getpid() == parent:
            with suppress(StoreError), self:
                pass


_databases: WeakSet[Database] = WeakSet()
_forking = threading.RLock()
_after_fork = ExitStack()


def _prepare_to_fork() -> None:
    _forking.acquire()
    for each in list(_databases):
        each._before_fork()


def _finish_forking() -> None:
    try:
        _after_fork.close()
    finally:
        _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare_to_fork, after_in_parent=_finish_forking, after_in_child=_finish_forking)
