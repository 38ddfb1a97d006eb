"""Notice a project that was copied or moved, so that no command runs in the wrong folder."""

from __future__ import annotations

import os
from pathlib import Path

from attrs import evolve

from phasegate.contract.exceptions import WrongFolder
from phasegate.storage.folder import RunFolder

_USUAL_STORE = Path(".phasegate", "runs.db")


def require_own_folder(cwd: str, first_store: str | None, folder: RunFolder) -> None:
    """`first_store` is where the store was when the run was given `cwd`."""
    remedy = "Say where it works now: `phasegate resume RUN --cwd DIR`, or `run.resume(note, cwd=...)`."
    if not Path(cwd).is_dir():
        raise WrongFolder(f"The run {folder.run_id} works in {cwd}, which is gone. Was the project moved?", remedy)
    if copy := _copied_to(cwd, first_store, folder):
        raise WrongFolder(f"The run {folder.run_id} works in {cwd}, and its store is now with a copy, {copy}.", remedy)


def original_is_driven(first_store: str | None, folder: RunFolder) -> bool:
    """Whether this store is a copy of one in which a driver has the same run."""
    original = evolve(folder, store=Path(first_store or folder.store))
    return original != folder and original.driver() == "running"


def _copied_to(cwd: str, first_store: str | None, folder: RunFolder) -> Path | None:
    """The folder that stands to the store as `cwd` did before, if the two were copied together."""
    if first_store == str(folder.store):
        return None
    home = Path(cwd).resolve()
    before = Path(first_store) if first_store else _original_store(home, folder)
    if before is None or before == folder.store:
        return None
    project = Path(os.path.commonpath([before, home]))
    inside = before.relative_to(project).parts
    if folder.store.parts[-len(inside) :] != inside:
        return None
    copy = folder.store.parents[len(inside) - 1] / home.relative_to(project)
    return copy if copy.is_dir() else None


def _original_store(home: Path, folder: RunFolder) -> Path | None:
    """Format 1 did not record the store's place. A store in the usual one that has this run's logs will do."""
    stores = (project / _USUAL_STORE for project in (home, *home.parents))
    return next((store for store in stores if evolve(folder, store=store).logs.is_dir()), None)
