"""`Backend` on a SQLite file."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from phasegate.storage.folder import RunFolder, marked_by_a_driver
from phasegate.storage.sql.backend import SqlBackend
from phasegate.storage.sqlite import lookout, overview
from phasegate.storage.sqlite.database import Database
from phasegate.system.changes import Wake
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


class SqliteBackend(SqlBackend):
    path: Path
    _database: Database

    def __init__(self, path: Path) -> None:
        super().__init__(Database(path), path)
        self.path = path

    def writing(self) -> AbstractContextManager[object]:
        return self._database.writing()

    def claim(self, tree: Tree) -> AbstractContextManager[object]:
        return self.folder(tree, tree.root_id).driving()

    def driver(self, tree: Tree, folder: RunFolder | None = None) -> str | None:
        return (folder or self.folder(tree, tree.root_id)).driver()

    def _drivers(self) -> Mapping[int, str | None]:
        return {number: RunFolder(self.path, number, "").driver() for number in marked_by_a_driver(self.path)}

    def _sending(self, folder: RunFolder, notice: int) -> AbstractContextManager[bool]:
        return folder.sending(notice)

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return lookout.waking(self._database, wake)

    def mark(self) -> str:
        return overview.mark(self._database)

    def cost(self, tree: Tree, run: Node) -> tuple[float | None, bool]:
        return overview.cost(self._database, self._number(tree, run.id))
