"""Clear up after attempts whose driver died."""

import shutil
from contextlib import suppress
from pathlib import Path

from phasegate.contract.events import Usage
from phasegate.execution.checkpoint_file import read_checkpoint
from phasegate.execution.context import Context
from phasegate.execution.meter_file import EntriesAfter, MeterFile
from phasegate.execution.workspace import DRIVEN_SUFFIX, PROCESS_FILE
from phasegate.storage.folder import original_is_driven
from phasegate.system.groups import end_leftovers


class Leftovers:
    """The workspaces of attempts that were cut off. Making this ends their commands."""

    def __init__(self, context: Context, suffix: str = DRIVEN_SUFFIX) -> None:
        self._context = context
        self._folders = list(context.folder.logs.glob(f"*{suffix}")) if context.folder else []
        self._meter = MeterFile(context.folder) if context.folder and suffix == DRIVEN_SUFFIX else None
        # In a copy of a project, they may be those of a driver that is still at work in the original.
        if context.folder and not original_is_driven(
            context.position.store or context.assignment.store, context.folder
        ):
            for folder in self._folders:
                end_leftovers(folder / PROCESS_FILE, folder.name)

    def checkpoint(self) -> str | None:
        """What the current step's last attempt saved."""
        position = self._context.position
        own = [folder for folder in self._folders if folder.name.startswith(f"{position.step}-")]
        if not (own and position.attempts.starts):
            return None
        return read_checkpoint(self._context, max(own, key=_modified))

    def usage(self, entries_after: EntriesAfter = lambda _: ()) -> Usage | None:
        """What the last attempt had used, unless one of the run's entries already has it."""
        return self._meter.uncounted(entries_after) if self._meter else None

    def clear(self) -> None:
        if self._meter:
            self._meter.remove()
        while self._folders:
            shutil.rmtree(self._folders.pop(), ignore_errors=True)


def _modified(folder: Path) -> float:
    with suppress(OSError):
        return folder.stat().st_mtime
    return 0
