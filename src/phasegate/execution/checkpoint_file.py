"""The file in which a command gets its state's checkpoint, and leaves the next.

Its text goes into the trail. A file that is too long for that is kept whole beside the run's trees, and the trail gets
a sentence that names the copy. The next command finds the copy's content in its file, as it would any other checkpoint.
"""

import hashlib
import logging
import re
import shutil
from pathlib import Path

from phasegate.contract import sizes
from phasegate.execution.context import Context
from phasegate.storage.advice import storage_error
from phasegate.storage.folder import make_private_folder

log = logging.getLogger("phasegate")

CHECKPOINT_FILE = "checkpoint"
_KEPT_IN = "The checkpoint is too long to quote. It is in the file "
_NAMES_A_COPY = re.compile(rf"{_KEPT_IN}(.+[0-9a-f]{{64}}\.checkpoint)")


def write_checkpoint(context: Context, folder: Path, text: str) -> None:
    """Write the file whole or not at all, so that a crash leaves no half of a checkpoint."""
    named = _NAMES_A_COPY.fullmatch(text)
    # The project may have moved since. A fork's copy is with its origin.
    copies = (context.trees_folder / Path(named[1]).name, Path(named[1])) if named else ()
    if copy := next(filter(Path.is_file, copies), None):
        shutil.copyfile(copy, folder / "partial")
    else:
        (folder / "partial").write_bytes(text.encode(errors="replace"))
    (folder / "partial").replace(folder / CHECKPOINT_FILE)


def read_checkpoint(context: Context, folder: Path, *, may_copy: bool = True) -> str | None:
    """The text for the trail, masked. Without `may_copy`, a file that is too long gives None."""
    try:
        if not (file := folder / CHECKPOINT_FILE).is_file():
            return None
        with file.open("rb") as stream:
            start = stream.read(sizes.OUTCOME_BYTES + 1)
    except OSError as error:
        log.warning("The command's checkpoint file could not be read: %s.", error)
        return None
    text = context.secrets.text(start.decode(errors="replace").rstrip("\r\n"))
    if len(start) <= sizes.OUTCOME_BYTES and context.host.has_room_for(text):
        return text if text.strip() else None
    return f"{_KEPT_IN}{_copied(file, context)}" if may_copy else None


def _copied(file: Path, context: Context) -> Path:
    """The copy is named after its content, so an attempt that changes nothing adds none."""
    try:
        make_private_folder(context.store_folder)
        context.trees_folder.mkdir(parents=True, exist_ok=True)
        with file.open("rb") as stream:
            copy = context.trees_folder / f"{hashlib.file_digest(stream, 'sha256').hexdigest()}.checkpoint"
        if not copy.exists():
            shutil.copyfile(file, copy.with_suffix(".partial")).replace(copy)
    except OSError as error:
        raise storage_error(context.trees_folder, error) from error
    return copy
