"""Linux's locks that belong to a descriptor. A POSIX lock ends when its process merely reads and closes the file."""

import os
import struct
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

try:
    import fcntl
except ImportError:
    AVAILABLE = False
else:
    AVAILABLE = sys.platform == "linux"

# F_OFD_GETLK and F_OFD_SETLK, which some builds of Python do not name, and `struct flock`.
_GET, _SET, _FLOCK = 36, 37, struct.Struct("hhqqi0q")
_SHARED, _EXCLUSIVE, _FREE = 0, 1, 2

# The bytes that SQLite locks while it has the store and its `-shm` file open, and one that it never locks.
_STORE_OPEN, _INDEX_OPEN, _TURN = 0x40000002, 128, 0x40000200

_spare: dict[int, Path] = {}
"""The descriptors of closed stores. Closing one would end the locks of any other connection in this process."""
_held: dict[int, set[int]] = {}
"""The bytes that `holding` has locked, by descriptor."""
_holding = threading.RLock()


def _set(descriptor: int, kind: int, byte: int, patience: float = 0, length: int = 1) -> None:
    """Raises `BlockingIOError` if a rival outlasts our patience."""
    deadline, pause = time.monotonic() + patience, 0.0002
    while True:
        try:
            fcntl.fcntl(descriptor, _SET, _FLOCK.pack(kind, os.SEEK_SET, byte, length, 0))
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(pause := min(pause * 2, 0.005))
        else:
            return


def _is_open_on(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


def _claim(spare: int) -> bool:
    """Take a spare descriptor, unless another thread just has."""
    return _spare.pop(spare, None) is not None


class StoreLocks:
    """Doubles SQLite's locks on a store, which are POSIX locks. Elsewhere than on Linux it does nothing."""

    def __init__(self, store: Path, patience: float) -> None:
        self._store, self._patience = store, patience
        self._descriptors: list[int] = []

    def _open(self, path: Path, flags: int) -> int:
        same = (spare for spare in list(_spare) if _is_open_on(spare, path) and _claim(spare))
        self._descriptors.append(next(same, None) or os.open(path, flags, 0o644))
        return self._descriptors[-1]

    def take_turn(self) -> None:
        """Keep every other phasegate out of the store, even if SQLite's lock ends in the middle of a commit."""
        if not AVAILABLE:
            return
        if not self._descriptors:
            can_only_read = self._store.exists() and not os.access(self._store, os.W_OK, effective_ids=True)
            self._open(self._store, os.O_RDONLY if can_only_read else os.O_RDWR | os.O_CREAT)
        can_write = fcntl.fcntl(self._descriptors[0], fcntl.F_GETFL) & os.O_RDWR
        _set(self._descriptors[0], _EXCLUSIVE if can_write else _SHARED, _TURN, self._patience)

    def end_turn(self) -> None:
        if self._descriptors:
            _set(self._descriptors[0], _FREE, _TURN)

    def pin(self) -> None:
        """Keep any other connection from taking itself for the only one, and so deleting the log or its index."""
        if self._descriptors and (index := Path(f"{self._store}-shm")).exists():
            _set(self._descriptors[0], _SHARED, _STORE_OPEN, self._patience)
            _set(self._open(index, os.O_RDONLY), _SHARED, _INDEX_OPEN, self._patience)

    def unpin(self) -> None:
        for descriptor, byte in zip(self._descriptors, (_STORE_OPEN, _INDEX_OPEN), strict=False):
            _set(descriptor, _FREE, byte)

    def close(self) -> None:
        while self._descriptors:
            _set(descriptor := self._descriptors.pop(), _FREE, 0, length=0)
            _spare[descriptor] = Path(f"{self._store}-wal")
        for descriptor, log in _spare.copy().items():
            # The last connection to a store deletes its log.
            if not os.access(log, os.F_OK) and _claim(descriptor):
                os.close(descriptor)


@contextmanager
def holding(path: Path, byte: int) -> Iterator[None]:
    """Lock one byte against other processes and threads, or raise `BlockingIOError`. A file takes one descriptor."""
    process = os.getpid()
    with _holding:
        descriptor = next((known for known in _held if _is_open_on(known, path)), None)
        if descriptor is None:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)
        if byte in _held.setdefault(descriptor, set()):
            raise BlockingIOError
        _held[descriptor].add(byte)
    try:
        _set(descriptor, _EXCLUSIVE, byte)
        yield
    finally:
        if os.getpid() == process:
            with _holding:
                _set(descriptor, _FREE, byte)
                _held[descriptor].remove(byte)
                if not _held[descriptor]:
                    del _held[descriptor]
                    os.close(descriptor)


def is_held(path: Path, byte: int) -> bool:
    if AVAILABLE:
        with suppress(FileNotFoundError), path.open("rb") as file:
            answer = fcntl.fcntl(file, _GET, _FLOCK.pack(_SHARED, os.SEEK_SET, byte, 1, 0))
            return bool(_FLOCK.unpack(answer)[0] != _FREE)
    return False


def _leave_to_parent() -> None:
    """A child that kept these descriptors would share their locks, and keep them after its parent died."""
    for descriptors in (_spare, _held):
        while descriptors:
            os.close(descriptors.popitem()[0])
    _holding.release()


if AVAILABLE:
    os.register_at_fork(before=_holding.acquire, after_in_parent=_holding.release, after_in_child=_leave_to_parent)
