"""As much of `Backend` as is the same on SQLite and on PostgreSQL, and the queries over all of a store's runs."""

import json
from abc import abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from attrs import evolve

from phasegate.contract.progress import Progress
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.notices import Notice
from phasegate.storage.backend import EVERY_RUN, Backend, Filter, OpenRun, RunSummary, Standing, lost_machine, not_found
from phasegate.storage.codec import from_data
from phasegate.storage.folder import RunFolder
from phasegate.storage.sql import outlook, overview, progress, reading, writing
from phasegate.storage.sql.database import Database
from phasegate.storage.sql.reading import HEAD, VERSION, TreeReader
from phasegate.storage.sql.tables import IS_ROOT, SUBTREE
from phasegate.tree.change import Change
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_LINEAGE = """
    WITH RECURSIVE way (run) AS (
        SELECT coalesce((SELECT number FROM runs WHERE id = ?), (SELECT min(run) FROM children WHERE id = ?))
        UNION SELECT parent FROM children JOIN way USING (run))
    SELECT number, id FROM way JOIN runs ON number = run ORDER BY number
"""
_MEMBERS = f"""{SUBTREE}
    SELECT number, coalesce(children.id, runs.id)
    FROM tree JOIN runs ON number = tree.run LEFT JOIN children USING (run) ORDER BY number
"""
_KEYS = dict.fromkeys(["trail", "errors", "tasks", "heads", "children", "tags"], "run")
_KEYS |= {"notices": "root", "progress": "root", "runs": "number"}


class SqlBackend(Backend):
    is_shared = True

    def __init__(self, database: Database, files: Path) -> None:
        """The runs' folders are beside `files`, and named after it."""
        self._database, self._files = database, files

    @abstractmethod
    def _drivers(self) -> Mapping[int, str | None]:
        """What `driver` says of each root that may have one, by its number."""

    @abstractmethod
    def _sending(self, folder: RunFolder, notice: int) -> AbstractContextManager[bool]:
        """Claim one of a root's notices. False if someone else is sending it."""

    @abstractmethod
    def mark(self) -> str:
        """A text that changes with each commit, and when a driver comes or goes."""

    def close(self) -> None:
        self._database.close()

    def commit(self, change: Change) -> None:
        with self._database.writing() as connection:
            writing.write(connection, change, connection.execute(HEAD, (change.tree.root_id,)).fetchone())

    def load(self, run_id: str) -> Tree:
        with self._database.reading():
            lineage = self._lineage(run_id)
            root_id = lineage[0][1]
            [(_, started, version)] = self._database.rows(VERSION, root_id)
            reader = reading.read_tree(self._database, root_id, (number for number, _ in lineage))
        return Tree(root_id, version=version, started=started).with_nodes(reader.nodes())

    def _lineage(self, run_id: str) -> list[tuple[int, str]]:
        """The number and key of each run from a root down to this one."""
        could_be_an_id = isinstance(run_id, str) and run_id.isprintable()
        if could_be_an_id and (found := self._database.rows(_LINEAGE, run_id, run_id)):
            return found
        raise not_found(run_id, self._database.where)

    def refresh(self, tree: Tree) -> Tree:
        if self._root(tree)[1] == tree.version:
            return tree
        reader = TreeReader(self._database, tree.root_id, tree.nodes)
        with self._database.reading():
            root, version = self._root(tree)
            reader.read("number = ?", root, with_children=False)
            reader.read("child.root = ? AND child.version > ?", root, tree.version, with_children=False)
        return tree.with_nodes(reader.nodes(), version=version)

    def _root(self, tree: Tree) -> tuple[int, int]:
        """The number of the tree's root, and the version that is stored."""
        for number, started, version in self._database.rows(VERSION, tree.root_id):
            if started == tree.started:
                return number, version
        raise not_found(tree.root_id, self._database.where)

    def _number(self, tree: Tree, run_id: str) -> int:
        root, query = self._root(tree)[0], "SELECT run FROM children WHERE id = ? AND +root = ?"
        return root if run_id == tree.root_id else int(self._database.value(query, run_id, root))

    def with_earlier_children(self, tree: Tree, run: Node) -> Tree:
        arguments, query = (self._number(tree, run.id), run.children_since), "parent = ? AND step < ?"
        earlier = self._database.rows(f"SELECT id, run FROM children WHERE {query} ORDER BY run", *arguments)
        reader = TreeReader(self._database, tree.root_id, tree.nodes)
        for run_id, number in earlier:
            if run_id not in tree.nodes:
                reader.read("number = ?", number)
        tree, ids = tree.with_nodes(reader.nodes()), [run_id for run_id, _ in earlier]
        return evolve(tree, below={**tree.below, run.id: tuple(dict.fromkeys([*ids, *tree.below.get(run.id, ())]))})

    def entries(self, tree: Tree, run: Node, after: int = 0) -> Iterable[Entry]:
        return reading.entries_of(self._database, self._number(tree, run.id), run, after)

    def placed_entries(self, tree: Tree, run: Node, places: range, most: int) -> Sequence[tuple[int, Entry]]:
        return overview.placed_entries(self._database, self._number(tree, run.id), places, most)

    def add_progress(self, tree: Tree, batch: Sequence[Progress]) -> None:
        with self._database.writing() as connection:
            progress.add(connection, self._root(tree)[0], batch)

    def progress(self, tree: Tree, after: int = 0) -> Sequence[tuple[int, Progress]]:
        return progress.read(self._database, self._root(tree)[0], after)

    def machine(self, digest: str) -> Machine:
        if machine := reading.machine_of(self._database, digest):
            return machine
        raise lost_machine()

    def check_hashes(self, run_id: str) -> None:
        for number, member in self._database.rows(_MEMBERS, top=self._lineage(run_id)[-1][0]):
            with self._database.reading():
                reading.check_hashes(self._database, number, member)

    def unsent(self, tree: Tree) -> Generator[Notice, None, None]:
        database, folder = self._database, self.folder(tree, tree.root_id)
        for (number,) in database.rows("SELECT number FROM notices WHERE root = ? ORDER BY number", folder.number):
            with self._sending(folder, number) as is_ours:
                if is_ours and (text := database.value("SELECT notice FROM notices WHERE number = ?", number)):
                    with reading.reading_run(database, tree.root_id):
                        notice = from_data(json.loads(text), Notice)
                    yield notice
                    database.rows("DELETE FROM notices WHERE number = ?", number)

    def folder(self, tree: Tree, run_id: str) -> RunFolder:
        root = None if run_id == tree.root_id else self._root(tree)[0]
        return RunFolder(self._files, self._number(tree, run_id), run_id, root)

    def find(self, wanted: Filter) -> list[RunSummary]:
        """The roots that pass the filter, the oldest first."""
        return overview.runs(self._database, wanted, self._drivers())

    def standings(self, wanted: Filter = EVERY_RUN) -> list[Standing]:
        """The same roots, the one that moved last first."""
        return overview.standings(self._database, wanted, self._drivers())

    def due_runs(self, machine: str, by: float, most: int, *, or_waiting: bool = False) -> list[OpenRun]:
        """The oldest roots of the machine with this name that may have work by that time, or have notices unsent.

        `or_waiting` adds those at a manual state, for a worker that has a handler for one.
        """
        return outlook.due_runs(self._database, machine, by, most, or_waiting)

    def put_off(self, run: OpenRun, until: float) -> None:
        """Leave the run out of `due_runs` until that time, which may be infinite, or until its next commit."""
        outlook.put_off(self._database, run, until)

    def refuse(self, run: OpenRun, reason: str) -> None:
        """Keep why a worker cannot do the run, until its next commit. Other workers still find it due."""
        outlook.refuse(self._database, run, reason)

    def due(self, tree: Tree) -> float | None:
        query = "SELECT due FROM heads JOIN runs ON run = number WHERE id = ? AND version = ?"
        found: float | None = self._database.value(query, tree.root_id, tree.version)
        return found

    def refusal(self, tree: Tree) -> str | None:
        query = "SELECT refusal FROM heads JOIN runs ON run = number WHERE id = ? AND version = ?"
        found: str | None = self._database.value(query, tree.root_id, tree.version)
        return found

    def remove(self, tree: Tree) -> None:
        """Delete the tree. Its files go first, so that a crash leaves none without a run to delete."""
        import shutil

        members = self._database.rows(_MEMBERS, top=self._root(tree)[0])
        for number, run_id in members:
            if (logs := RunFolder(self._files, number, run_id).logs).exists():
                shutil.rmtree(logs)
        with self._database.writing() as connection:
            for table, key in _KEYS.items():
                connection.executemany(f"DELETE FROM {table} WHERE {key} = ?", [row[:1] for row in members])

    def ids_from(self, prefix: str, most: int) -> list[str]:
        """The first of the roots' ids that begin so, in their sorted order."""
        query = "SELECT id FROM runs WHERE id >= ? AND id < ? ORDER BY id LIMIT ?"
        return [run_id for (run_id,) in self._database.rows(query, prefix, f"{prefix}\U0010ffff", most)]

    def newest(self) -> str | None:
        found: str | None = self._database.value(f"SELECT id FROM runs WHERE {IS_ROOT} ORDER BY number DESC LIMIT 1")
        return found

    def has(self, run_id: str) -> bool:
        return bool(self._database.rows(_LINEAGE, run_id, run_id))

    def moves(self, tree: Tree, runs: Sequence[Node]) -> list[tuple[Entry, int]]:
        numbers = {run_id: number for number, run_id in self._database.rows(_MEMBERS, top=self._root(tree)[0])}
        return overview.moves(self._database, [numbers[run.id] for run in runs])
