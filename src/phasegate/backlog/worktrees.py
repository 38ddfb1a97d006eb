"""A detached git worktree of phasegate's own. Each operation can be repeated after a crash."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from phasegate.evidence.git import GitError, Repository, git, joined, split
from phasegate.evidence.objects import WHOLE_INDEX, Objects
from phasegate.evidence.patterns import CACHES, composed

_SUBMODULE = "160000"


@frozen
class Worktree:
    repository: Repository
    """The user's checkout, which is only read."""
    path: Path

    @property
    def cwd(self) -> Path:
        """The folder that stands for the run's working directory."""
        return self.path / self.repository.prefix

    def check_out(self, commit: str) -> None:
        """Make it hold this commit's files and no others, whatever was there."""
        self.remove()
        with worktrees_lock(self.repository):
            adding = ("worktree", "add", "-q", "--detach", "--no-checkout", str(self.path), commit)
            git(*WHOLE_INDEX, *adding, cwd=self.repository.top)
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)

    def copy_in(self, names: Sequence[str]) -> None:
        """Copy files and folders from the user's working directory."""
        try:
            self.cwd.mkdir(parents=True, exist_ok=True)
            for name in names:
                source, target = self.repository.top / self.repository.prefix / name, self.cwd / name
                if not target.resolve().is_relative_to(self.path.resolve()):
                    raise GitError(f"`copy` names {name}, which a link in the worktree leads out of it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
                else:
                    shutil.copy2(source, target)
        except OSError as error:
            raise GitError(f"A `copy` file could not be copied: {error}.") from error

    def change_files(self, objects: Objects, before: str, after: str, *, head: str) -> None:
        """Write what differs between two trees, touch no other file, and detach HEAD at `head`."""
        changes = objects.changes(before, after)
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": str(objects.folder)}

            def index(entries: list[str]) -> None:
                Path(scratch, "index").unlink(missing_ok=True)
                self._git("update-index", "-z", "--index-info", env=env, stdin=joined(entries))

            index([f"{change.new}\t{change.path}" for change in changes])
            wanted = self._git("write-tree", "--missing-ok", env=env).decode().strip()
            index([f"{change.old}\t{change.path}" for change in changes])
            self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", wanted, env=env)
        git_dir = self._git_dir()
        for lock in git_dir.glob("*.lock") if git_dir else ():
            lock.unlink(missing_ok=True)  # No command is at work here now, so one that was killed has left it.
        self._git("update-ref", "--no-deref", "HEAD", head)
        self._git("reset", "-q", "--mixed", "--no-recurse-submodules")

    def has_nested_work(self, base: str) -> bool:
        """Whether it holds what no tree can keep: a submodule that was edited or moved, or a repository of its own."""
        if not (self.path.is_dir() and self._git_dir()):
            return False
        untracked = self._git("ls-files", "-z", "--others", "--exclude-standard", *(f"--exclude={c}" for c in CACHES))
        if any(path.endswith("/") for path in split(untracked)):
            return True
        if not (self.path / ".gitmodules").exists():
            return False
        changes = split(self._git("diff-index", "-z", "--ignore-submodules=none", base))[::2]
        return any(change.split()[1] == _SUBMODULE for change in changes)

    def remove(self) -> None:
        """Delete it and git's record of it. `git worktree prune` would also take the user's own that are away."""
        # It is moved aside first, so that a crash leaves it whole or gone.
        aside = self.path.with_name(f".{self.path.name}")
        _delete(aside)
        with suppress(FileNotFoundError):
            self.path.rename(aside)
        with worktrees_lock(self.repository):
            if git_dir := self._git_dir():
                _delete(git_dir)
        _delete(aside)

    def _git_dir(self) -> Path | None:
        """The worktree's git folder, by the repository's record. A command may have changed its own `.git`."""
        own = composed(str(self.path.resolve() / ".git"))
        for record in (self.repository.common_dir / "worktrees").glob("*/gitdir"):
            with suppress(OSError):
                if composed(os.path.normpath(record.parent / os.fsdecode(record.read_bytes()).rstrip("\n"))) == own:
                    return record.parent
        return None

    def _git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        # Left to search, git would find the user's checkout above a worktree that has lost its `.git`.
        if (git_dir := self._git_dir()) is None:
            raise GitError(f"Git no longer knows the worktree {self.path}.")
        place = {"GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(self.path)}
        return git(*WHOLE_INDEX, *arguments, cwd=self.path, env=place | (env or {}), stdin=stdin)


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # Some tools, such as Go's, leave folders that cannot be written to.
        for parent, _, _ in os.walk(folder):
            with suppress(OSError):
                Path(parent).chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def worktrees_lock(repository: Repository) -> Iterator[None]:
    """Keep other threads and runs from adding or removing a worktree: git fails on one that is half made."""
    descriptor = os.open(repository.common_dir, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
