"""`Backend` on PostgreSQL. Whatever takes several queries is done `patiently`, so it must be safe to do again."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path

from attrs import evolve

from phasegate.contract.exceptions import RunBusy, RunNotFound
from phasegate.contract.progress import Progress
from phasegate.storage.folder import RunFolder
from phasegate.storage.postgres.database import Database
from phasegate.storage.postgres.leases import DRIVING, Leases
from phasegate.storage.postgres.lookout import CHANNEL, Lookout
from phasegate.storage.postgres.url import Url
from phasegate.storage.sql import progress, writing
from phasegate.storage.sql.backend import SqlBackend
from phasegate.storage.sql.rows import row_of
from phasegate.system.changes import Wake
from phasegate.tree.change import Change
from phasegate.tree.tree import Tree


class PostgresBackend(SqlBackend):
    _database: Database

    def __init__(self, url: Url) -> None:
        database = Database(url)
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        super().__init__(database, Path(home, "phasegate", database.id, "runs").absolute())
        self._by_process: dict[int, tuple[Leases, Lookout]] = {}

    def _own(self) -> tuple[Leases, Lookout]:
        """A forked child has neither the threads of its parent nor its leases."""
        own = self._by_process.get(os.getpid())
        return own or self._by_process.setdefault(os.getpid(), (Leases(self._database), Lookout(self._database)))

    @property
    def _leases(self) -> Leases:
        return self._own()[0]

    def writing(self) -> AbstractContextManager[object]:
        """It locks only the tree that is refreshed in it. A commit in it is final at once."""
        return self._database.keeping_locks()

    def commit(self, change: Change) -> None:
        root_id, was_sent = change.tree.root_id, False

        def commit() -> None:
            nonlocal was_sent
            # With the lock, an earlier try has ended one way or the other, and the trail says which.
            found = self._database.lock(root_id)
            if was_sent and self._is_stored(change):
                return
            if self._leases.is_replaced(root_id):
                message = f"Another driver took the run {root_id} over while this one was paused or cut off."
                raise RunBusy(message, "Leave the run to that driver. Nothing more of this one's was committed.")
            with self._database.writing() as connection:
                writing.write(connection, change, found and found[1:])
                connection.execute(f"NOTIFY {CHANNEL}")
                was_sent = True

        self._database.patiently(commit)

    def _is_stored(self, change: Change) -> bool:
        tree, entries = change.tree, change.entries
        with suppress(RunNotFound):
            found = self.placed_entries(tree, tree.root, range(change.version_before + 1, 2**62), len(entries))
            return [(each.run_id, row_of(each)) for _, each in found] == [(e.run_id, row_of(e)) for e in entries]
        return False

    def load(self, run_id: str) -> Tree:
        return self._database.patiently(partial(super().load, run_id))

    def refresh(self, tree: Tree) -> Tree:
        def refresh() -> Tree:
            found = self._database.keeps_locks and self._database.lock(tree.root_id)
            return tree if found and found[2:4] == (tree.started, tree.version) else SqlBackend.refresh(self, tree)

        return self._database.patiently(refresh)

    def check_hashes(self, run_id: str) -> None:
        self._database.patiently(partial(super().check_hashes, run_id))

    def add_progress(self, tree: Tree, batch: Sequence[Progress]) -> None:
        """Progress may be lost, so a batch whose commit got no answer is not sent again."""
        was_sent = False

        def add() -> None:
            nonlocal was_sent
            self._database.lock(tree.root_id)
            if not (was_sent or self._leases.is_replaced(tree.root_id)):
                with self._database.writing() as connection:
                    progress.add(connection, self._root(tree)[0], batch)
                    connection.execute(f"NOTIFY {CHANNEL}")
                    was_sent = True

        self._database.patiently(add)

    def remove(self, tree: Tree) -> None:
        def remove() -> None:
            self._database.lock(tree.root_id)
            with suppress(RunNotFound):  # An earlier try removed it.
                self._database.rows("DELETE FROM leases WHERE root = ?", self._root(tree)[0])
                SqlBackend.remove(self, tree)

        self._database.patiently(remove)

    @contextmanager
    def claim(self, tree: Tree) -> Iterator[None]:
        root = self._root(tree)[0]
        with self._leases.holding(tree.root_id, root, DRIVING) as is_ours:
            if not is_ours:
                raise RunBusy(
                    f"{self._leases.holder(root)} is driving the run {tree.root_id}.",
                    "Wait for it, or cancel the run. If it has died, the run is free within 15 seconds.",
                )
            yield

    def driver(self, tree: Tree) -> str | None:
        return self._leases.driver(self._root(tree)[0])

    def _drivers(self) -> Mapping[int, str | None]:
        return self._leases.drivers()

    def _sending(self, folder: RunFolder, notice: int) -> AbstractContextManager[bool]:
        return self._leases.holding(folder.run_id, folder.number, notice)

    def folder(self, tree: Tree, run_id: str) -> RunFolder:
        return evolve(super().folder(tree, run_id), url=self._database.where)

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return self._own()[1].waking(wake)

    def mark(self) -> str:
        commits = self._database.rows("SELECT count(*), max(run), sum(seq) FROM heads")
        return f"{commits} {hash(frozenset(self._drivers().items()))}"
