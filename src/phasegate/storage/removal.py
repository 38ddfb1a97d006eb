"""Delete a run and its descendants from a store, with their files."""

from __future__ import annotations

import shutil
from pathlib import Path

from phasegate.storage.folder import RunFolder
from phasegate.storage.store import Store, database_of

_MEMBERS = "SELECT number, id FROM runs WHERE number = :root UNION ALL SELECT run, id FROM children WHERE root = :root"
_KEYS = {
    "notices": "root",
    "trail": "run",
    "errors": "run",
    "tasks": "run",
    "heads": "run",
    "children": "run",
    "runs": "number",
}


def remove_tree(store: Store, root: RunFolder) -> None:
    """The files go first: after a crash, the run is then still there to be deleted, and no file is left without one."""
    with database_of(store) as connection:
        members = connection.execute(_MEMBERS, {"root": root.number}).fetchall()
    for number, run_id in members:
        _remove_folder(RunFolder(store.path, number, run_id).logs)
    with database_of(store).writing() as connection:
        for table, key in _KEYS.items():
            connection.executemany(f"DELETE FROM {table} WHERE {key} = ?", [(number,) for number, _ in members])


def _remove_folder(folder: Path) -> None:
    if folder.exists():
        shutil.rmtree(folder)
