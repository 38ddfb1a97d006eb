"""The files that go with a stored run: its logs, its driver's lock, and how a project that was copied is noticed."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from pathlib import Path

from attrs import evolve, frozen

from phasegate.contract.exceptions import RunBusy, WrongFolder
from phasegate.engine.position import Position
from phasegate.storage import locks
from phasegate.storage.advice import is_busy, storage_error

_PATIENCE = 0.25
"""Long enough to outwait someone who is only looking at the lock."""


def make_private_folder(folder: Path) -> None:
    """Create a folder that only its user can enter and that git ignores. An existing one is left alone."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        (folder / ".gitignore").write_text("*\n")
    except OSError:
        # On a full disk, leave no folder that a later try would take for the user's own.
        with suppress(OSError):
            (folder / ".gitignore").unlink(missing_ok=True)
            folder.rmdir()
        raise


def file_name(text: str) -> str:
    """Any name as part of a file's."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:60]


def log_name(at: Position) -> str:
    """The name of the log of the commands that a run starts where it stands."""
    return "on_stop.log" if at.stop else f"{at.step:04}-{file_name(at.state)}-{at.attempt}.log"


def turn_name(at: Position) -> str:
    """The name of an empty file that is among the logs while this start of LAND waits for the landings ahead of it."""
    return f"{at.step:04}-{at.attempt}-{at.attempts.starts}.queued"


def prompt_beside(log: Path) -> Path:
    """Where the prompt of the agent that wrote a log is kept."""
    return log.with_suffix(".prompt.md")


def _files_of(store: Path) -> Path:
    return Path(f"{store}-files")


def marked_by_a_driver(store: Path) -> set[int]:
    """The numbers of the runs that have a driver, or had one that died."""
    return {int(mark.stem) for mark in _files_of(store).glob("*.driver") if mark.stem.isdecimal()}


@frozen
class RunFolder:
    store: Path
    number: int
    run_id: str
    root: int | None = None
    """The number of its root, if it is a child run. A tree has one driver, and so one lock."""
    url: str | None = None
    """The store's URL without its password, if it is no file. `store` then only names the folder of its files."""

    @property
    def _lock(self) -> int:
        return self.root or self.number

    @cached_property
    def _files(self) -> Path:
        return _files_of(self.store)

    @cached_property
    def logs(self) -> Path:
        return self._files / f"{self.number}-{file_name(self.run_id)}"

    @property
    def _shared_lock(self) -> Path:
        """On Linux, a driver locks the byte of this file that has its run's number."""
        return self._files / "drivers.lock"

    @property
    def _own_lock(self) -> Path:
        """Elsewhere, a driver keeps a transaction open on this empty SQLite file."""
        return self._files / f"{self._lock}.lock"

    @cached_property
    def _mark(self) -> Path:
        """Holds the driver's process id. A driver that dies leaves it behind."""
        return self._files / f"{self._lock}.driver"

    def make_logs(self) -> Path:
        if not self.logs.is_dir():
            make_private_folder(self.store.parent)
            make_private_folder(self._files)
            self.logs.mkdir(exist_ok=True)
        return self.logs

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Be the run's only driver, among threads too. The lock dies with its process, and no child inherits it."""
        with ExitStack() as stack:
            try:
                make_private_folder(self._files)
                held = locks.holding(self._shared_lock, self._lock) if locks.AVAILABLE else self._holding_own_lock()
                stack.enter_context(held)
                stack.callback(self._leave, os.getpid())
                self._mark.write_text(str(os.getpid()))
            except (sqlite3.Error, OSError) as error:
                lock = self._shared_lock if locks.AVAILABLE else self._own_lock
                raise self._busy() if is_busy(error) else storage_error(lock, error) from error
            yield

    @contextmanager
    def _holding_own_lock(self) -> Iterator[None]:
        with suppress(OSError):
            self._own_lock.rmdir()  # A store of format 2 that was driven on Linux can have a folder there.
        lock = sqlite3.connect(self._own_lock, timeout=_PATIENCE, isolation_level=None, check_same_thread=False)
        with closing(lock):
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
            yield

    def _leave(self, driver: int) -> None:
        # A forked child comes this way too, as it exits.
        if os.getpid() == driver:
            with suppress(OSError):
                self._mark.unlink()

    @contextmanager
    def sending(self, notice: int) -> Iterator[bool]:
        """Claim one of the run's notices. False if someone else is sending it."""
        import fcntl

        claim = self.make_logs() / f"{notice}.notice"
        with claim.open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True
                claim.unlink(missing_ok=True)

    def driver(self) -> str | None:
        """`running`, `died`, or None if no driver has the run."""
        try:
            if not self._mark.exists():
                return None
            if locks.is_held(self._shared_lock, self._lock):
                return "running"
            if not locks.AVAILABLE:
                with closing(sqlite3.connect(f"{self._own_lock.as_uri()}?mode=ro", timeout=0, uri=True)) as lock:
                    lock.execute("PRAGMA schema_version")
        except OSError as error:
            raise storage_error(self._shared_lock, error) from error
        except sqlite3.Error as error:
            if is_busy(error):
                return "running"
        return "died" if self._mark.exists() else None

    def _busy(self) -> RunBusy:
        who = "Another process"
        with suppress(OSError, ValueError):
            who = f"Process {int(self._mark.read_text())}"
        return RunBusy(f"{who} is driving the run {self.run_id}.", "Wait for it, or cancel the run.")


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
