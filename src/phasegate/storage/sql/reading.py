"""Read runs, their trails and their machines back from their rows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

from attrs import evolve

from phasegate.contract.assignment import Assignment
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine, machine_from_text
from phasegate.storage.backend import PAGE, BrokenChain, RunDamaged
from phasegate.storage.codec import from_data
from phasegate.storage.sql import rows
from phasegate.storage.sql.database import Database
from phasegate.text.phrases import one_line
from phasegate.tree.node import Node

VERSION = "SELECT number, started, coalesce(version, 0) FROM runs LEFT JOIN heads ON run = number WHERE id = ?"
"""A root's number, when it was started, and its tree's version."""
HEAD = "SELECT number, started, version, hash, position FROM runs LEFT JOIN heads ON run = number WHERE id = ?"
"""The same, and what its next entries follow on from."""

_RUNS = """
    SELECT number, coalesce(child.id, runs.id), child.run, parent.id, brief, machine, position
    FROM runs LEFT JOIN heads ON heads.run = number
    LEFT JOIN children AS child ON child.run = number LEFT JOIN children AS parent ON parent.run = child.parent
"""
_TRAIL = f"SELECT {', '.join(rows.COLUMNS)}, hash FROM trail WHERE run = ? AND seq > ? AND seq <= ? ORDER BY seq"
_TASK_COUNT = """
    SELECT started, (SELECT coalesce(max(number), 0) FROM tasks WHERE run = runs.number) FROM runs WHERE number = ?
"""
# SQLite may give a deleted run's number to a later one.
_TASKS = """
    SELECT task FROM tasks JOIN runs ON runs.number = run
    WHERE run = ? AND started = ? AND tasks.number > ? AND tasks.number <= ? ORDER BY tasks.number
"""


class TreeReader:
    """Reads runs of one tree that are new, or newer than the `known` ones."""

    def __init__(self, database: Database, root_id: str, known: Mapping[str, Node]) -> None:
        self._database, self._root_id, self._known = database, root_id, known
        self._machine = cache(partial(machine_of, database))
        self._read: dict[str, tuple[int, Node]] = {}

    def read(self, condition: str, *arguments: object, with_children: bool = True) -> None:
        """Read the runs that meet the condition, and the children that each still needs."""
        found = self._database.rows(f"{_RUNS} WHERE {condition} ORDER BY number", *arguments)
        for number, run_id, is_child, parent_id, *texts in found:
            parent = self._latest(parent_id or self._root_id) if is_child else None
            if run_id in self._read or (is_child and parent is None):
                continue
            with reading_run(self._database, run_id):
                run = self._node(number, self._known.get(run_id), parent, *texts)
            self._read[run_id] = number, run
            if with_children and (run.machine.has_children or run.position.visit):
                self.read("child.parent = ? AND child.step >= ?", number, run.children_since)

    def _latest(self, run_id: str) -> Node | None:
        return self._read[run_id][1] if run_id in self._read else self._known.get(run_id)

    def _node(self, number: int, known: Node | None, parent: Node | None, brief: str, digest: str, text: str) -> Node:
        database = self._database
        if text is None:
            raise ValueError("its position is gone")
        if (machine := self._machine(digest)) is None:
            raise ValueError("its machine was changed or removed")
        errors = [entry for (entry,) in database.rows("SELECT entry FROM errors WHERE run = ? ORDER BY number", number)]
        outcome_at = partial(database.value, "SELECT outcome FROM trail WHERE run = ? AND seq = ?", number)
        position = rows.read_position(text, errors, cache(outcome_at))
        tasks = known.tasks if known else ()
        if position.plan.total and not tasks:
            tasks = StoredTasks(database, number, position.run_id, at_hand=position.plan.current or 1)
        if known:
            under_way = known.is_still_under_way(position)
            return evolve(known, machine=machine, position=position, tasks=tasks, under_way=under_way, entered=None)
        own = from_data(json.loads(brief), Assignment)
        return Node(machine, parent.handed_down(own) if parent else own, position, tasks, parent.id if parent else None)

    def nodes(self) -> Iterator[Node]:
        """The runs that were read. Entries never change, so this needs no transaction, and keeps no writer waiting."""
        for number, run in self._read.values():
            new = entries_of(self._database, number, run, run.tally.seq) if run.is_tallied else None
            yield evolve(run, tally=run.tally.after(new)) if new else run


def read_tree(database: Database, root_id: str, lineage: Iterable[int]) -> TreeReader:
    """Read the runs with these numbers, the root first, and the children that they need."""
    reader = TreeReader(database, root_id, {})
    for number in lineage:
        reader.read("number = ?", number)
    return reader


@contextmanager
def reading_run(database: Database, run_id: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        message = f"The run {run_id} in {database.where} is damaged ({one_line(str(error))})."
        raise RunDamaged(message, "Restore the store from a backup. Its other runs are not affected.") from error


def machine_of(database: Database, digest: str) -> Machine | None:
    try:
        [(text, name)] = database.rows("SELECT definition, name FROM machines WHERE digest = ?", digest)
        machine = machine_from_text(text, name)
    except (ValueError, TypeError, KeyError, AttributeError):
        return None
    return machine if machine.digest == digest else None


class StoredTasks(Sequence[StoredTask]):
    """A run's tasks, which never change. They are read by the page, and at first only that with the task `at_hand`."""

    def __init__(self, database: Database, number: int, run_id: str, at_hand: int = 1) -> None:
        self._database, self._number, self._run_id = database, number, run_id
        self._pages: dict[int, Sequence[StoredTask]] = {}
        [(self._started, self._count)] = database.rows(_TASK_COUNT, number)
        if at_hand <= self._count:
            self._page((at_hand - 1) // PAGE)

    def __len__(self) -> int:
        return int(self._count)

    def __getitem__(self, index: Any) -> Any:
        page, place = divmod(range(self._count)[index], PAGE)
        return self._page(page)[place]

    def _page(self, page: int) -> Sequence[StoredTask]:
        if page not in self._pages:
            after, upto = page * PAGE, min((page + 1) * PAGE, self._count)
            texts = [text for (text,) in self._database.rows(_TASKS, self._number, self._started, after, upto)]
            with reading_run(self._database, self._run_id):
                if len(texts) != upto - after:
                    raise ValueError("some of its tasks are gone")
                self._pages[page] = from_data(json.loads(f"[{','.join(texts)}]"), tuple[StoredTask, ...])
        return self._pages[page]


def entries_of(database: Database, number: int, run: Node, after: int) -> Iterator[Entry]:
    with reading_run(database, run.id):
        for *row, _ in _trail(database, number, after, run.position.seq):
            yield rows.entry_of(run.id, row)


def _trail(database: Database, number: int, after: int, upto: int) -> Iterator[tuple[Any, ...]]:
    """The trail's rows, each ending with its hash. They are read by the page, so no lock is held meanwhile."""
    while after < upto and (page := database.rows(f"{_TRAIL} LIMIT {PAGE}", number, after, upto)):
        yield from page
        after = page[-1][0]


def check_hashes(database: Database, number: int, run_id: str) -> None:
    """Call it while `reading`."""
    seq, last = 0, b""
    for seq, (*row, recorded) in enumerate(_trail(database, number, -(2**62), 2**62), 1):
        if row[0] != seq:
            raise BrokenChain(run_id, seq, f"Entry {seq} is missing from the trail.")
        try:
            entry = rows.entry_of(run_id, row)
        except ValueError:
            raise BrokenChain(run_id, seq, f"Entry {seq} cannot be read.") from None
        if seq == 1:
            brief = database.value("SELECT brief FROM runs WHERE number = ?", number)
            with reading_run(database, run_id):
                last = rows.first_hash(run_id, brief, StoredTasks(database, number, run_id) if entry.tasks else ())
        if (last := rows.chained(last, row)) != recorded:
            what = "It, or the run's goal, inputs or tasks," if seq == 1 else "It"
            raise BrokenChain(run_id, seq, f"Entry {seq} does not match its hash. {what} was edited or moved.")
    if last != database.value("SELECT hash FROM heads WHERE run = ? AND seq = ?", number, seq):
        raise BrokenChain(run_id, seq + 1, f"The trail ends at entry {seq}, and not where the run does.")
