"""One run's rows in a store. A commit costs the same however long the run is, and however many tasks it has."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Generator, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar, cast

from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import RunExists, RunNotFound, StaleStep, StoreError
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine, machine_from_text
from phasegate.engine.notices import Notice
from phasegate.engine.position import Position
from phasegate.storage import lookout, rows
from phasegate.storage.codec import from_data, to_data
from phasegate.storage.database import Database
from phasegate.storage.folder import RunFolder
from phasegate.storage.journal import PAGE, Commit, KeptRun
from phasegate.storage.positions import StoredPosition, read_position
from phasegate.storage.schema import child_key
from phasegate.system.changes import Wake
from phasegate.text.json_data import dumps
from phasegate.text.phrases import one_line

T = TypeVar("T")

_COLUMNS = ", ".join(rows.COLUMNS)
_APPEND = f"INSERT INTO trail (run, {_COLUMNS}, hash) VALUES (?, {'?, ' * len(rows.COLUMNS)}?)"
_MOVE = (
    "UPDATE heads SET (seq, hash, state, updated, machine, position) = (?, ?, ?, ?, ?, ?) WHERE run = ? AND hash = ?"
)
_LINEAGE = """
    WITH RECURSIVE way (run) AS (
        SELECT coalesce((SELECT number FROM runs WHERE id = :id), (SELECT min(run) FROM children WHERE id = :id))
        UNION SELECT parent FROM children JOIN way USING (run))
    SELECT coalesce(children.id, runs.id), number, brief
    FROM way JOIN runs ON number = way.run LEFT JOIN children USING (run) ORDER BY number
"""
_VERSION = "SELECT coalesce(max(version), 0) FROM children WHERE root = ?"
_MOVED = """
    SELECT child.id, parent.id FROM children AS child LEFT JOIN children AS parent ON parent.run = child.parent
    WHERE child.root = ? AND child.version > ?
"""
# Rows are only ever added, so their ids give the order of the commits.
_OF_TREE = f"""
    WITH RECURSIVE tree (run) AS (SELECT ? UNION ALL SELECT children.run FROM children JOIN tree ON parent = tree.run)
    SELECT (SELECT id FROM children WHERE children.run = trail.run), {_COLUMNS} FROM trail
    WHERE rowid IN (SELECT rowid FROM trail WHERE run IN tree ORDER BY rowid LIMIT {PAGE} OFFSET ?) ORDER BY rowid
"""


class RunDamaged(StoreError):
    """The file is sound, and one run's rows are not."""


class BrokenChain(Exception):
    """The trail does not match its hashes, from the entry `seq` on."""

    def __init__(self, seq: int, message: str) -> None:
        self.seq, self.message = seq, message


class SqliteJournal:
    is_shared = True

    def __init__(self, database: Database, run_id: str, number: int, root: SqliteJournal | None = None) -> None:
        self._database, self._id, self._number, self._root = database, run_id, number, root or self
        # The run as this object last saw it and, for a root, the latest commit to its descendants.
        self._hash, self._digest, self._seen, self._version = b"", "", StoredPosition(Position(run_id, "")), 0
        self._task: tuple[int, StoredTask | None] = (0, None)
        self._briefs: dict[str, Assignment] = {}
        """Its descendants' assignments by their text, since a wide tree is listed again and again."""

    @classmethod
    def create(cls, database: Database, assignment: Assignment, first: Commit) -> KeptRun:
        with database.writing() as connection:
            return cls._create(connection, database, first.position.run_id, assignment, first)

    def start_child(self, assignment: Assignment, first: Commit) -> KeptRun:
        assert assignment.link
        number, step = self._number, assignment.link.step
        with self._database.writing() as connection:
            key = child_key(number, step, assignment.link.name)
            child = self._create(connection, self._database, key, assignment, first, self._root)
            assert child.folder
            row = child.folder.number, child.id, number, step, self._root._number, self._root._version
            connection.execute("INSERT INTO children VALUES (?, ?, ?, ?, ?, ?)", row)
        return child

    @classmethod
    def _create(
        cls,
        connection: sqlite3.Connection,
        database: Database,
        key: str,
        assignment: Assignment,
        first: Commit,
        root: SqliteJournal | None = None,
    ) -> KeptRun:
        run_id, text = first.position.run_id, dumps(to_data(assignment))
        added = connection.execute(
            "INSERT INTO runs (id, started, brief) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            (key, first.entries[0].at, text),
        )
        if not added.rowcount:
            raise RunExists(f"The store already has a run {run_id!r}.", "Open that run, or choose another id.")
        journal = cls(database, run_id, added.lastrowid or 0, root)
        journal._hash = rows.first_hash(run_id, text, first.tasks)
        connection.execute("INSERT INTO heads VALUES (?, 0, ?, '', 0, '', '')", (journal._number, journal._hash))
        journal._commit(connection, first)
        return journal._kept(assignment)

    @classmethod
    def find(cls, database: Database, run_id: str) -> list[KeptRun]:
        """The run with this id, after its ancestors. A root's id wins over a child's."""
        found = []
        if isinstance(run_id, str) and run_id.isprintable():
            with database as connection:
                found = connection.execute(_LINEAGE, {"id": run_id}).fetchall()
        if not found:
            message = f"There is no run {one_line(str(run_id))!r} in {database.path}."
            raise RunNotFound(message, "`phasegate list` shows its runs.")
        (root_id, number, brief), *below = found
        root = cls(database, root_id, number)
        root._version = root._value(_VERSION)
        return [root._kept(root._decode(brief, Assignment)), *(root._descendant(*row) for row in below)]

    def children(self, since: int) -> Sequence[KeptRun]:
        query = "SELECT children.id, run, brief FROM children JOIN runs ON number = run WHERE parent = ? AND step >= ?"
        return [self._descendant(*row) for row in self._rows(f"{query} ORDER BY run", since)]

    def _descendant(self, run_id: str, number: int, brief: str) -> KeptRun:
        journal = SqliteJournal(self._database, run_id, number, self._root)
        if brief not in self._briefs:
            self._briefs[brief] = journal._decode(brief, Assignment)
        return journal._kept(self._briefs[brief])

    def _kept(self, assignment: Assignment) -> KeptRun:
        root = None if self._root is self else self._root._number
        return KeptRun(self._id, assignment, self, RunFolder(self._database.path, self._number, self._id, root))

    def moved_below(self) -> Sequence[tuple[str, str]]:
        with self.reading():
            moved, self._version = self._rows(_MOVED, self._version), self._value(_VERSION)
        return [(child, parent or self._id) for child, parent in moved]

    def writing(self) -> AbstractContextManager[object]:
        return self._database.writing()

    def append(self, commit: Commit) -> None:
        before = self._hash, self._digest, self._seen
        try:
            with self._database.writing() as connection:
                self._commit(connection, commit)
        except BaseException:
            self._hash, self._digest, self._seen = before
            raise

    def _commit(self, connection: sqlite3.Connection, commit: Commit) -> None:
        position, machine, number = commit.position, commit.machine, self._number
        last, new = self._hash, []
        for row in map(rows.row_of, commit.entries):
            last = rows.chained(last, row)
            new.append((number, *row, last))
        stored = self._seen.after(position, commit.entries)
        head = position.seq, last, position.state, commit.entries[-1].at, machine.digest, stored.text()
        if not connection.execute(_MOVE, (*head, number, self._hash)).rowcount:
            raise StaleStep(
                f"Another writer has moved the run {self._id} on.", "Open it again to get its current step."
            )
        connection.executemany(_APPEND, new)
        for error in self._seen.changed_errors(position.ledger):
            connection.execute("INSERT OR REPLACE INTO errors VALUES (?, ?, ?)", (number, *error))
        for place, task in enumerate(commit.tasks, 1):
            connection.execute("INSERT INTO tasks VALUES (?, ?, ?)", (number, place, dumps(to_data(task))))
        for notice in commit.notices:
            connection.execute("INSERT INTO notices VALUES (NULL, ?, ?)", (self._root._number, dumps(to_data(notice))))
        if machine.digest != self._digest:
            definition = machine.digest, machine.name, machine.text
            connection.execute("INSERT OR IGNORE INTO machines VALUES (?, ?, ?)", definition)
        if self._root is not self:
            self._root._version = self._root._value(_VERSION) + 1
            connection.execute("UPDATE children SET version = ? WHERE run = ?", (self._root._version, number))
        self._hash, self._digest, self._seen = last, machine.digest, stored

    def unsent(self) -> Generator[Notice, None, None]:
        """A sender locks a file for each notice, so the claim ends with its process."""
        for (number,) in self._rows("SELECT number FROM notices WHERE root = ? ORDER BY number"):
            import fcntl

            claim = RunFolder(self._database.path, self._number, self._id).make_logs() / f"{number}.notice"
            with claim.open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                if text := self._value("SELECT notice FROM notices WHERE root = ? AND number = ?", number):
                    yield self._decode(text, Notice)
                    self._rows("DELETE FROM notices WHERE root = ? AND number = ?", number)
                claim.unlink(missing_ok=True)

    def is_stale(self) -> bool:
        with self._database:  # This keeps out a commit of our own, which changes both.
            now = self._rows(f"SELECT hash, ({_VERSION}) FROM heads WHERE run = ?", self._number)
            return now != [(self._hash, self._version)]

    def waking(self, wake: Wake) -> AbstractContextManager[None]:
        return lookout.waking(self._database, wake)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """One read transaction, so that no writer comes between the queries in it."""
        with self._database as connection:
            connection.execute("SAVEPOINT reading")
            yield
            connection.execute("RELEASE reading")

    def load(self) -> tuple[Machine, Position]:
        with self.reading():
            heads = self._rows("SELECT hash, position, machine FROM heads WHERE run = ?")
            errors = [text for (text,) in self._rows("SELECT entry FROM errors WHERE run = ? ORDER BY number")]
        if not heads:
            raise self._damaged("its position is gone")
        (last, text, digest), query = heads[0], "SELECT outcome FROM trail WHERE run = ? AND seq = ?"
        machine = self.machine(digest)
        try:
            stored = read_position(text, errors, lambda seq: self._value(query, seq))
        except ValueError as error:
            raise self._damaged(str(error)) from error
        self._hash, self._digest, self._seen = last, digest, stored
        return machine, stored.position

    def machine(self, digest: str) -> Machine:
        """One of the machines that the run has followed."""
        with self._database as connection:
            row = connection.execute("SELECT definition, name FROM machines WHERE digest = ?", (digest,)).fetchone()
        try:
            if (machine := machine_from_text(*row)).digest == digest:
                return machine
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise self._damaged("its machine was changed or removed")

    def task(self, number: int) -> StoredTask | None:
        if (known := self._task)[0] != number:
            text = self._value("SELECT task FROM tasks WHERE run = ? AND number = ?", number)
            known = self._task = number, None if text is None else self._decode_task(text)
        return known[1]

    def tasks(self) -> Sequence[StoredTask]:
        found = self._rows("SELECT task FROM tasks WHERE run = ? ORDER BY number")
        return tuple(self._decode_task(text) for (text,) in found)

    def _decode_task(self, text: str) -> StoredTask:
        return self._decode(text, cast("type[StoredTask]", StoredTask))

    def entries(self, after: int, upto: int) -> Iterator[Entry]:
        return (self._entry(self._id, row[:-1]) for row in self._trail(after, upto))

    def entries_of_tree(self, skip: int) -> Sequence[Entry]:
        return [self._entry(child or self._id, row) for child, *row in self._rows(_OF_TREE, skip)]

    def _entry(self, run_id: str, row: Sequence[Any]) -> Entry:
        try:
            return rows.entry_of(run_id, row)
        except ValueError as error:
            raise self._damaged(f"entry {row[0]} cannot be read: {error}") from error

    def checked_entries(self) -> Iterator[Entry]:
        """The whole trail, each entry once it has matched its hash. Raises `BrokenChain`."""
        seq, last = 0, b""
        for seq, (*row, recorded) in enumerate(self._trail(-(2**62), 2**62), 1):
            if row[0] != seq:
                raise BrokenChain(seq, f"Entry {seq} is missing from the trail.")
            try:
                entry = rows.entry_of(self._id, row)
            except ValueError:
                raise BrokenChain(seq, f"Entry {seq} cannot be read.") from None
            if seq == 1:
                text = self._value("SELECT brief FROM runs WHERE number = ?")
                last = rows.first_hash(self._id, text, self.tasks() if entry.tasks else ())
            if (last := rows.chained(last, row)) != recorded:
                what = "It, or the run's goal, inputs or tasks," if seq == 1 else "It"
                raise BrokenChain(seq, f"Entry {seq} does not match its hash. {what} was edited or moved.")
            yield entry
        if last != self._value("SELECT hash FROM heads WHERE run = ? AND seq = ?", seq):
            raise BrokenChain(seq + 1, f"The trail ends at entry {seq}, and not where the run does.")

    def _trail(self, after: int, upto: int) -> Iterator[tuple[Any, ...]]:
        """The trail's rows, each ending with its hash. They are read by the page, so no lock is held meanwhile."""
        query = f"SELECT {_COLUMNS}, hash FROM trail WHERE run = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT {PAGE}"
        while page := self._rows(query, after, upto):
            yield from page
            after = page[-1][0]

    def _rows(self, query: str, *arguments: object) -> list[Any]:
        """The rows of a query whose first parameter is this run."""
        with self._database as connection:
            return connection.execute(query, (self._number, *arguments)).fetchall()

    def _value(self, query: str, *arguments: object) -> Any:
        return next((row[0] for row in self._rows(query, *arguments)), None)

    def _decode(self, text: str, cls: type[T]) -> T:
        try:
            return from_data(json.loads(text), cls)
        except (ValueError, TypeError) as error:
            raise self._damaged(str(error)) from error

    def _damaged(self, cause: str) -> RunDamaged:
        message = f"The run {self._id} in {self._database.path} is damaged ({one_line(cause)})."
        return RunDamaged(message, "Restore the store from a backup. Its other runs are not affected.")
