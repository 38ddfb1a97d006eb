"""`Backend` on PostgreSQL. Whatever takes several queries is done `patiently`, so it must be safe to do again."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from attrs import evolve

from phasegate.contract.exceptions import RunBusy, RunNotFound
from phasegate.contract.progress import Progress
from phasegate.storage.backend import not_found
from phasegate.storage.folder import RunFolder
from phasegate.storage.postgres.database import Database
from phasegate.storage.postgres.dialect import Json, json_row
from phasegate.storage.postgres.leases import DRIVING, Leases, take
from phasegate.storage.postgres.lookout import CHANNEL, Lookout
from phasegate.storage.postgres.schema import SCHEMA
from phasegate.storage.postgres.url import Url
from phasegate.storage.sql import progress, writing
from phasegate.storage.sql.backend import SqlBackend
from phasegate.storage.sql.database import Connection
from phasegate.storage.sql.reading import HEAD
from phasegate.storage.sql.rows import row_of
from phasegate.system.changes import Wake
from phasegate.text.json_data import dumps
from phasegate.tree.change import Change
from phasegate.tree.tree import Tree


def _put(connection: Connection, entries: Sequence[Sequence[Any]], head: Sequence[Any]) -> None:
    rows = [json_row(writing.TRAIL_COLUMNS, entry) for entry in entries], json_row(writing.HEAD_COLUMNS, head)
    connection.execute(f"SELECT {SCHEMA}.put(?, ?)", [Json(dumps(part)) for part in rows])


class PostgresBackend(SqlBackend):
    _database: Database

    def __init__(self, url: Url) -> None:
        database = Database(url)
        home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        super().__init__(database, Path(home, "phasegate", database.id, "runs").absolute())
        self._by_process: dict[int, tuple[Leases, Lookout]] = {}
        self._heads: dict[str, Sequence[Any]] = {}
        """The `HEAD` of each tree that this process drives, as it last saw it."""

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

    def commit_claimed(self, change: Change) -> AbstractContextManager[object]:
        self.commit(change, lease := uuid.uuid4().hex)
        claim = ExitStack()
        claim.enter_context(self.claim(change.tree, lease))
        return claim

    def commit(self, change: Change, lease: str | None = None) -> None:
        """A driver knows its tree's head, so it first tries in one round trip, in which the server makes the checks.

        `lease` is the token of a driver's lease that is stored with the change.
        """
        root_id, was_sent = change.tree.root_id, False
        token, known = self._leases.token(root_id), self._heads.get(root_id)
        is_known = token and known and known[1:3] == (change.tree.started, change.version_before)

        def commit() -> None:
            nonlocal was_sent
            if is_blind := is_known and not (was_sent or self._database.keeps_locks):
                head, was_sent = known, True
            else:
                # With the lock, an earlier try has ended one way or the other, and the trail says which.
                head = (found := self._database.lock(root_id)) and found[1:]
                if was_sent and self._is_stored(change):
                    return
                if self._leases.is_replaced(root_id):
                    message = f"Another driver took the run {root_id} over while this one was paused or cut off."
                    raise RunBusy(message, "Leave the run to that driver. Nothing more of this one's was committed.")
            with self._database.writing() as connection:
                if is_blind:  # If it fails, `patiently` tries again.
                    connection.execute(
                        f"SELECT {SCHEMA}.lock_if_unmoved(?, ?, ?)", (root_id, change.version_before, token)
                    )
                head = writing.write(connection, change, head, _put)
                if lease:
                    take(connection, head[0], DRIVING, lease)
                connection.execute(f"NOTIFY {CHANNEL}")
                was_sent = True
            if root_id in self._heads:
                self._heads[root_id] = head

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
    def claim(self, tree: Tree, lease: str | None = None) -> Iterator[None]:
        heads = [head for head in self._database.rows(HEAD, tree.root_id) if head[1] == tree.started]
        if not heads:
            raise not_found(tree.root_id, self._database.where)
        with self._leases.holding(tree.root_id, root := heads[0][0], DRIVING, lease) as is_ours:
            if not is_ours:
                raise RunBusy(
                    f"{self._leases.holder(root)} is driving the run {tree.root_id}.",
                    "Wait for it, or cancel the run. If it has died, the run is free within 15 seconds.",
                )
            self._heads[tree.root_id] = heads[0]
            try:
                yield
            finally:
                del self._heads[tree.root_id]

    def _number(self, tree: Tree, run_id: str) -> int:
        known = self._heads.get(run_id) if run_id == tree.root_id else None
        return int(known[0]) if known and known[1] == tree.started else super()._number(tree, run_id)

    def driver(self, tree: Tree, folder: RunFolder | None = None) -> str | None:
        return self._leases.driver(folder.number if folder else self._root(tree)[0])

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
