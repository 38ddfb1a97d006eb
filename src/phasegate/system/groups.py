"""Find, pause and end the process groups of commands, whichever thread or dead driver started them."""

from __future__ import annotations

import atexit
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

GRACE = 5.0
"""The seconds between TERM and KILL."""

MARKS = "PHASEGATE_WITHIN"
"""Each attempt adds a random word to this variable, so a process that has the word is surely that attempt's."""

running: dict[str, int | None] = {}
"""The mark of each command that this process has under way, and its group once that is known."""

_starters: set[int] = set()
"""The threads that are starting a command."""

_gate = threading.RLock()
"""Held to keep any more threads from doing so."""

_exiting = threading.Event()


@contextmanager
def starting() -> Iterator[None]:
    """Start a command in this block. Threads do so side by side, but never during a pause, a fork or the exit."""
    try:
        with _gate:
            _starters.add(threading.get_ident())
        yield
    finally:
        _starters.discard(threading.get_ident())


def _wait_for_starters() -> None:
    """Wait, with `_gate` held, until no other thread is starting a command."""
    while _starters - {threading.get_ident()}:
        time.sleep(0.001)


@contextmanager
def paused() -> Iterator[None]:
    """Stop every running command for a while. It takes STOP, since a group in a session of its own ignores TSTP."""
    _starters.discard(threading.get_ident())  # A signal can come amid a start, which a fork must not then wait for.
    with _gate:
        _wait_for_starters()
        groups = _running_groups()
        try:
            _signal(groups, signal.SIGSTOP)
            yield
        finally:
            _signal(groups, signal.SIGCONT)


def _running_groups() -> set[int]:
    commands = running.copy()
    return {group for group in commands.values() if group} | _marked_groups(*commands)


@atexit.register
def _kill_running() -> None:
    """The program may exit before a thread has ended its command."""
    with _gate:
        _exiting.set()
        _wait_for_starters()
    for mark, group in running.copy().items():
        _kill({group} if group else set(), mark)


def leave_if_exiting() -> None:
    """End a thread that outlives its program. It would take our kill for a failure, and start the command again."""
    if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit


if os.name == "posix":
    # A forked child has no commands: those that it inherits are its parent's.
    os.register_at_fork(after_in_child=running.clear)
    os.register_at_fork(before=_wait_for_starters)  # What is registered later is called earlier.
    os.register_at_fork(before=_gate.acquire, after_in_parent=_gate.release, after_in_child=_gate.release)


def write_record(record: Path, pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        record.write_text(f"{pid} {_start_time(psutil.Process(pid))}")


def _start_time(process: psutil.Process) -> str:
    """When a process started, counted from boot so that setting the clock does not change it."""
    import psutil

    return f"{process.create_time() - psutil.boot_time():.2f}"


def end_leftovers(record: Path, mark: str) -> None:
    """End what a dead driver's command left running. Another process that now has its id is left alone."""
    import psutil

    group = None
    with suppress(OSError, ValueError, psutil.Error):
        pid, started = record.read_text().split()
        group = int(pid) if _start_time(psutil.Process(int(pid))) == started else None
    end(group, mark, time.sleep, lambda: None)


def end(group: int | None, mark: str | None, pause: Callable[[float], None], reap: Callable[[], object]) -> None:
    """TERM and then KILL to the group, and to every group with a process that carries the mark."""
    groups = {group} if group else set()
    try:
        groups |= _marked_groups(mark)
        if _signal(groups, signal.SIGTERM):
            _signal(groups, signal.SIGCONT)
            _wait_until_gone(groups, pause, reap)
    finally:
        _kill(groups, mark)
        _wait_until_gone(groups, pause, reap)


def _kill(groups: set[int], mark: str | None) -> None:
    """The known groups come first, since the search for others is slow and can fail."""
    try:
        _signal(groups, signal.SIGKILL)
        groups |= _marked_groups(mark)
        _signal(groups, signal.SIGKILL)
    except KeyboardInterrupt:
        _kill(groups, mark)
        raise


def _wait_until_gone(groups: set[int], pause: Callable[[float], None], reap: Callable[[], object]) -> None:
    deadline = time.monotonic() + GRACE
    while groups and time.monotonic() < deadline:
        pause(0.02)
        reap()
        if not (_signal(groups, 0) and any(group in groups for _, group in _living())):
            return


def _signal(groups: set[int], number: int) -> bool:
    """Signal each group, and forget those that are gone, since their ids can be used again."""
    for group in list(groups):
        try:
            os.killpg(group, number)
        except (ProcessLookupError, PermissionError):
            groups.discard(group)
    return bool(groups)


def _living() -> Iterator[tuple[psutil.Process, int]]:
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
                yield process, os.getpgid(pid)


def _marked_groups(*marks: str | None) -> set[int]:
    groups: set[int] = set()
    if any(marks):
        import psutil

        for process, group in _living():
            with suppress(psutil.Error, OSError):
                if group != os.getpgrp() and set(marks) & set(process.environ().get(MARKS, "").split()):
                    groups.add(group)
    return groups
