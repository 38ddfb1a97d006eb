"""Turn an error from SQLite or the file system into its cause and its remedy."""

import errno
import os
from contextlib import ExitStack, suppress
from pathlib import Path

from phasegate.contract.exceptions import StoreError

RESTORE = "It was left as it is. Restore it from a backup, or name another path."
_WRITABLE = "Make it and its folder writable, or name another path, and try again. Nothing was lost."
_NO_DESCRIPTOR = (errno.EMFILE, errno.ENFILE)


def is_busy(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, BlockingIOError) or name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def storage_error(path: Path, error: Exception) -> StoreError:
    """What an error from SQLite or the file system means for the user."""
    name, number = getattr(error, "sqlite_errorname", ""), getattr(error, "errno", None)
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "no such" in str(error):
        return StoreError(f"{path} is damaged, or is not a phasegate store ({error}).", RESTORE)
    if is_busy(error):
        return StoreError(f"Another program has kept {path} locked.", "Close that program, and try again.")
    if number in _NO_DESCRIPTOR or (name.startswith("SQLITE_CANTOPEN") and _is_short_of_descriptors()):
        return StoreError(
            f"Cannot use {path}: too many files are open.",
            "Close some, or raise the limit with `ulimit -n`, and try again. Nothing was lost.",
        )
    cause = getattr(error, "strerror", None) or error
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or number in (27, 28, 122):
        return StoreError(f"Cannot write {path} ({cause}).", "Free some disk space, and try again. Nothing was lost.")
    is_refusal = isinstance(error, PermissionError) or name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY"))
    if is_refusal and (theirs := _of_another_user(path)):
        return StoreError(
            f"Cannot use {path}: {theirs}.",
            "Run as that user, have them hand it over with `chown -R`, or name another path. Nothing was lost.",
        )
    return StoreError(f"Cannot use {path} ({cause}).", _WRITABLE)


def _is_short_of_descriptors() -> bool:
    """SQLite does not say why it could not open a file, and has since closed the few that it did open."""
    try:
        with ExitStack() as stack:
            for _ in range(4):
                stack.callback(os.close, os.open(os.devnull, os.O_RDONLY))
    except OSError as error:
        return error.errno in _NO_DESCRIPTOR
    return False


def _of_another_user(path: Path) -> str | None:
    """Name the file or folder that is in the way, if it is somebody else's."""
    if hasattr(os, "geteuid"):
        folder = next((parent for parent in path.parents if os.access(parent, os.F_OK)), path)
        for part in (folder, path, Path(f"{path}-wal"), Path(f"{path}-shm")):
            with suppress(OSError):
                if (owner := part.stat().st_uid) != os.geteuid() and not os.access(part, os.W_OK):
                    return f"{'it' if part == path else part} belongs to another user (uid {owner})"
    return None
