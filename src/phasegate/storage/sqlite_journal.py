"""One run's rows. A commit costs the same however long the run is, and however many tasks it has."""

from __future__ import annotations

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from phasegate.contract.arguments import Brief
from phasegate.contract.exceptions import RunExists, RunNotFound, StaleStep, StoreError
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine, machine_from_text
from phasegate.engine.position import Position
from phasegate.storage import positions, rows
from phasegate.storage.codec import from_data, to_data
from phasegate.storage.database import Database
from phasegate.storage.folder import RunFolder
from phasegate.text.json_data import dumps
from phasegate.text.phrases import one_line

T = TypeVar("T")

_COLUMNS = ", ".join(rows.COLUMNS)
_APPEND = f"INSERT INTO trail (run, {_COLUMNS}, hash) VALUES (?, {'?, ' * len(rows.COLUMNS)}?)"
_MOVE = "UPDATE heads SET (seq, hash, state, updated, position) = (?, ?, ?, ?, ?) WHERE run = ? AND hash = ?"
_PAGE = 500


class StoredRun:
    __slots__ = ("_head", "_task", "database", "id", "number")

    def __init__(self, database: Database, run_id: str, number: int = 0) -> None:
        self.database, self.id, self.number = database, run_id, number
        self._head = positions.Head(b"", Position(run_id, ""), {})
        """The run as this object last saw it."""
        self._task: tuple[int, str | None] = (0, None)

    @classmethod
    def create(
        cls,
        database: Database,
        machine: Machine,
        brief: Brief,
        tasks: Sequence[str],
        position: Position,
        entries: Sequence[Entry],
    ) -> StoredRun:
        run, text = cls(database, position.run_id), dumps(to_data(brief))
        with database as connection:
            connection.execute("BEGIN IMMEDIATE")
            added = connection.execute(
                "INSERT INTO runs (id, started, brief) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                (run.id, entries[0].at, text),
            )
            if not added.rowcount:
                raise RunExists(f"The store already has a run {run.id!r}.", "Open that run, or choose another id.")
            run.number, run._head.hash = added.lastrowid or 0, rows.first_hash(run.id, text, tasks)
            connection.execute("INSERT INTO heads VALUES (?, 0, ?, '', 0, '', '')", (run.number, run._head.hash))
            run._write(connection, position, entries, tasks, machine)
        return run

    @classmethod
    def find(cls, database: Database, run_id: str) -> tuple[StoredRun, Brief]:
        row = None
        if isinstance(run_id, str) and run_id.isprintable():
            with database as connection:
                row = connection.execute("SELECT number, brief FROM runs WHERE id = ?", (run_id,)).fetchone()
        if row is None:
            raise RunNotFound(
                f"There is no run {one_line(str(run_id))!r} in {database.path}.",
                "`phasegate list` shows its runs.",
            )
        run = cls(database, run_id, row[0])
        return run, run._decode(row[1], Brief)

    @property
    def folder(self) -> RunFolder:
        return RunFolder(self.database.path, self.number, self.id)

    def commit(
        self,
        position: Position,
        entries: Sequence[Entry],
        tasks: Sequence[str] = (),
        machine: Machine | None = None,
    ) -> None:
        """Add entries and move the head, all or nothing. `tasks` and `machine` are given when they are new."""
        with self.database as connection:
            connection.execute("BEGIN IMMEDIATE")
            self._write(connection, position, entries, tasks, machine)

    def _write(
        self,
        connection: sqlite3.Connection,
        position: Position,
        entries: Sequence[Entry],
        tasks: Sequence[str],
        machine: Machine | None,
    ) -> None:
        seen = self._head
        if seen.position.seq != entries[0].seq - 1:
            raise self.stale()
        last, new = seen.hash, []
        for entry in entries:
            row = rows.row_of(entry)
            last = rows.chained(last, row)
            new.append((self.number, *row, last))
        text, places = seen.encode(position, entries)
        now = position.seq, last, position.state, entries[-1].at, text
        moved = connection.execute(_MOVE, (*now, self.number, seen.hash))
        if not moved.rowcount:
            raise self.stale()
        connection.executemany(_APPEND, new)
        if position.ledger is not seen.position.ledger:
            changed = ((self.number, *error) for error in seen.changed_errors(position.ledger))
            connection.executemany("INSERT OR REPLACE INTO errors VALUES (?, ?, ?)", changed)
        if tasks:
            numbered = ((self.number, number, dumps(task)) for number, task in enumerate(tasks, 1))
            connection.executemany("INSERT INTO tasks VALUES (?, ?, ?)", numbered)
        if machine:
            connection.execute(
                "INSERT OR IGNORE INTO machines VALUES (?, ?, ?)",
                (machine.digest, machine.name, machine.text),
            )
            connection.execute("UPDATE heads SET machine = ? WHERE run = ?", (machine.digest, self.number))
        connection.execute("COMMIT")
        self._head = positions.Head(last, position, places)

    def stale(self) -> StaleStep:
        return StaleStep(f"Another writer has moved the run {self.id} on.", "Open it again to get its current step.")

    def is_stale(self) -> bool:
        return bool(self.value("SELECT hash FROM heads WHERE run = ?") != self._head.hash)

    def load(self) -> tuple[Machine, Position]:
        """The run as it now stands."""
        with self.database as connection:
            # One read transaction, so that no writer comes between the two queries.
            connection.execute("SAVEPOINT reading")
            row = connection.execute(
                "SELECT hash, position, machine FROM heads WHERE run = ?", (self.number,)
            ).fetchone()
            errors = self._texts("SELECT entry FROM errors WHERE run = ? ORDER BY number")
            connection.execute("RELEASE reading")
        if row is None:
            raise self.damaged("its position is gone")
        machine, query = self.machine(row[2]), "SELECT outcome FROM trail WHERE run = ? AND seq = ?"
        try:
            self._head = positions.decode(row[0], row[1], errors, lambda seq: self.value(query, seq))
        except ValueError as error:
            raise self.damaged(str(error)) from error
        return machine, self._head.position

    def machine(self, digest: str) -> Machine:
        with self.database as connection:
            row = connection.execute("SELECT definition, name FROM machines WHERE digest = ?", (digest,)).fetchone()
        try:
            if (machine := machine_from_text(*row)).digest == digest:
                return machine
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise self.damaged("its machine was changed or removed")

    def task(self, number: int) -> str | None:
        if (known := self._task)[0] != number:
            text = self.value("SELECT task FROM tasks WHERE run = ? AND number = ?", number)
            known = self._task = number, None if text is None else self._decode(text, str)
        return known[1]

    def tasks(self) -> tuple[str, ...]:
        return tuple(
            self._decode(text, str) for text in self._texts("SELECT task FROM tasks WHERE run = ? ORDER BY number")
        )

    def _texts(self, query: str) -> list[str]:
        with self.database as connection:
            return [text for (text,) in connection.execute(query, (self.number,))]

    def rows(self, after: int, upto: int) -> Iterator[tuple[Any, ...]]:
        """The trail's rows, each ending with its hash. They are read by the page, so no lock is held meanwhile."""
        query = f"SELECT {_COLUMNS}, hash FROM trail WHERE run = ? AND seq > ? AND seq <= ? ORDER BY seq LIMIT {_PAGE}"
        while True:
            with self.database as connection:
                page = connection.execute(query, (self.number, after, upto)).fetchall()
            yield from page
            if len(page) < _PAGE:
                return
            after = page[-1][0]

    def entries(self, after: int, upto: int) -> Iterator[Entry]:
        for row in self.rows(after, upto):
            try:
                yield rows.entry_of(self.id, row[:-1])
            except ValueError as error:
                raise self.damaged(f"entry {row[0]} cannot be read: {error}") from error

    def value(self, query: str, *arguments: object) -> Any:
        """The one value of a query whose first parameter is this run."""
        with self.database as connection:
            row = connection.execute(query, (self.number, *arguments)).fetchone()
        return row and row[0]

    def _decode(self, text: str, cls: type[T]) -> T:
        try:
            return from_data(json.loads(text), cls)
        except (ValueError, TypeError) as error:
            raise self.damaged(str(error)) from error

    def damaged(self, cause: str) -> RunDamaged:
        message = f"The run {self.id} in {self.database.path} is damaged ({one_line(cause)})."
        return RunDamaged(message, "Restore the store from a backup. Its other runs are not affected.")


class RunDamaged(StoreError):
    """The file is sound, and one run's rows are not."""
