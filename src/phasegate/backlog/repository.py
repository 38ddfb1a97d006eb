"""A clone's files and git data. Each operation can be repeated after a crash."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from phasegate.backlog.merging import ENGINE
from phasegate.backlog.recipe import make_repository
from phasegate.evidence.copies import Copy
from phasegate.evidence.git import SUBMODULE, GitError, Repository, RepositoryNotFound, git, joined, run_git, split
from phasegate.evidence.objects import WHOLE_INDEX, Objects
from phasegate.evidence.trees import NO_CACHES

_START = "refs/phasegate/start"
"""A symbolic ref to the branch that the work began on."""
_BEFORE_THE_WORK = "nested-before-the-work"


@frozen
class OwnRepository:
    user: Repository
    """The user's checkout, which is only read."""
    path: Path

    @property
    def git_dir(self) -> Path:
        return self.path / ".git"

    def check_out(self, commit: str, *, for_work: bool = False) -> None:
        """Make it hold this commit's files and no others, whatever was there. For `for_work`, see `_start_above`."""
        self.remove()
        self._make(commit, for_work=for_work)
        self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
        if submodules := self._submodules():
            for path, pinned in submodules.items():
                self._fill(path, pinned)
            self._succeeds("submodule", "init", "-q")

    def renew_git_data(self, base: str) -> None:
        """Replace its git data, and leave every file as it is."""
        delete(self.git_dir)
        self._make(base, for_work=True)
        self._git("reset", "-q", "--mixed", "--no-recurse-submodules")

    def _make(self, commit: str, *, for_work: bool) -> None:
        with self._writing():
            branch = make_repository(self.user, self.path)
            (self.git_dir / _START).parent.mkdir()
            for name in ("HEAD", _START):
                (self.git_dir / name).write_bytes(os.fsencode(f"ref: {branch}\n"))
            (self.git_dir / branch).parent.mkdir(parents=True, exist_ok=True)
            (self.git_dir / branch).write_text(f"{self._start_above(commit) if for_work else commit}\n")

    def _start_above(self, base: str) -> str:
        """An empty commit for HEAD, so that `git commit --amend` and `git reset HEAD~` leave the base alone."""
        start = self._git("commit-tree", "-p", base, "-m", "Start the task", f"{base}^{{tree}}", env=ENGINE)
        return start.decode().strip()

    def copy_in(self, names: Sequence[str]) -> None:
        """Copy files and folders from the user's working directory."""
        cwd = self.path / self.user.prefix
        try:
            cwd.mkdir(parents=True, exist_ok=True)
            for name in names:
                source, target = self.user.top / self.user.prefix / name, cwd / name
                if not target.resolve().is_relative_to(self.path.resolve()):
                    raise GitError(f"`copy` names {name}, which a link in the clone leads out of it.")
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.is_dir():
                    shutil.copytree(source, target, symlinks=True, dirs_exist_ok=True)
                    for settings in target.resolve().rglob("pyvenv.cfg"):
                        # The first matters if the folder is a link, since its scripts then name where it really is.
                        for original, copy in ((source, target), (self.user.top, self.path)):
                            Copy(original.resolve(), copy.resolve()).repoint_venv(settings.parent)
                else:
                    shutil.copy2(source, target)
        except OSError as error:
            raise GitError(f"A `copy` file could not be copied: {error}.") from error

    def change_files(self, objects: Objects, before: str, after: str, *, head: str) -> None:
        """Write what differs between two trees, touch no other file, and start the branch again above `head`."""
        changes = objects.changes(before, after)
        for change in changes:
            is_dropped = change.old.startswith(SUBMODULE) and not change.new.startswith(SUBMODULE)
            if is_dropped and not any(self._changes_in(change.path, change.old.split()[1])):
                delete(self.path / change.path)
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_OBJECT_DIRECTORY": str(objects.folder)}

            def index(entries: list[str]) -> None:
                Path(scratch, "index").unlink(missing_ok=True)
                self._git("update-index", "-z", "--index-info", env=env, stdin=joined(entries))

            index([f"{change.new}\t{change.path}" for change in changes])
            wanted = self._git("write-tree", "--missing-ok", env=env).decode().strip()
            index([f"{change.old}\t{change.path}" for change in changes])
            self._git("read-tree", "--reset", "-u", "--no-recurse-submodules", wanted, env=env)
        for change in changes:
            if change.new.startswith(SUBMODULE):
                self._fill(change.path, change.new.split()[1])
        for lock in (*self.git_dir.glob("*.lock"), *self.git_dir.glob("refs/**/*.lock")):
            lock.unlink(missing_ok=True)  # No command is at work here now, so one that was killed has left it.
        if branch := self._run("symbolic-ref", _START)[1].strip():
            self._git("symbolic-ref", "HEAD", os.fsdecode(branch))
        self._git("update-ref", "HEAD", self._start_above(head))
        self._git("reset", "-q", "--mixed", "--no-recurse-submodules")

    def is_damaged(self, base: str) -> bool:
        """Whether git can no longer read its settings, its index or its base."""
        return self._run("diff-index", "--cached", "--quiet", base, "--")[0] not in (0, 1)

    def descends_from(self, base: str) -> bool:
        return self._succeeds("merge-base", "--is-ancestor", base, "HEAD")

    def nested_work(self, base: str) -> list[str]:
        """A sentence for each change that no commit can hold, since it is inside a submodule or a nested repository."""
        found = list(self._nested(base))
        with suppress(FileNotFoundError):
            earlier = set(split((self.git_dir / _BEFORE_THE_WORK).read_bytes()))
            return [change for change in found if change not in earlier]
        return found

    def accept_nested(self, base: str) -> None:
        """Take what is now in submodules and nested repositories to be no one's work, as when `setup` left it."""
        with self._writing():
            (self.git_dir / _BEFORE_THE_WORK).write_bytes(joined(self._nested(base)))

    def _nested(self, base: str) -> Iterator[str]:
        yield from (f"{path} is a git repository of its own." for path in self._untracked() if path.endswith("/"))
        # A repository that was given to `git add` is recorded as a submodule is, and its files are not.
        rows = split(self._git("diff-index", "--cached", "-z", "--ignore-submodules=none", base, "--"))
        staged = {path: row.split() for row, path in zip(rows[::2], rows[1::2], strict=True)}
        pinned = self._submodules() | {
            path: old if old_mode.endswith(SUBMODULE) else ""
            for path, (old_mode, mode, old, *_) in staged.items()
            if mode == SUBMODULE
        }
        for path, commit in pinned.items():
            yield from self._changes_in(path, commit)

    def _changes_in(self, path: str, pinned: str) -> Iterator[str]:
        inner, copy = OwnRepository(self.user, self.path / path), self._users_copy(path)
        if not inner.git_dir.exists():
            names = sorted(entry.name for entry in inner.path.glob("*"))
            yield from (f"{path}/{name} is inside the submodule {path}." for name in names)
            return
        head = inner._run("rev-parse", "-q", "--verify", "HEAD")[1].decode().strip()
        if head != pinned and not (copy and _has(copy, head)):
            what = f"is at {head[:10]}, which the project's own copy of it lacks"
            yield f"The submodule {path} {what}." if pinned else f"{path}/ is a git repository of its own."
        elif head:
            edited = split(inner._git("diff", "--name-only", "-z", "--ignore-submodules=none", "HEAD", "--"))
            yield from (f"{path}/{name} is inside the submodule {path}." for name in (*edited, *inner._untracked()))

    def _untracked(self) -> list[str]:
        return split(self._git("ls-files", "-z", "--others", "--exclude-standard", *NO_CACHES))

    def _submodules(self) -> dict[str, str]:
        """The commit that the index has for each."""
        if not (self.path / ".gitmodules").exists():
            return {}
        rows = (row.partition("\t") for row in split(self._git("ls-files", "-z", "--stage")))
        return {path: entry.split()[1] for entry, _, path in rows if entry.startswith(SUBMODULE)}

    def _fill(self, path: str, commit: str) -> None:
        """Put a submodule at a commit. One that the user lacks is left for `setup` to fetch."""
        if (copy := self._users_copy(path)) and _has(copy, commit):
            inner = OwnRepository(copy, self.path / path)
            if inner.git_dir.exists():
                inner._git("checkout", "-q", "--detach", commit)
            else:
                inner.check_out(commit)

    def _users_copy(self, path: str) -> Repository | None:
        with suppress(RepositoryNotFound):
            if (self.user.top / path / ".git").exists():
                return Repository.find(self.user.top / path)
        return None

    def remove(self) -> None:
        # It is moved aside first, so that a crash leaves it whole or gone.
        aside = self.path.with_name(f".{self.path.name}.removed")
        delete(aside)
        with self._writing(), suppress(FileNotFoundError):
            self.path.rename(aside)
        delete(aside)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise GitError(f"The clone {self.path} could not be written: {error}.") from error

    @property
    def _place(self) -> dict[str, str]:
        """Left to search, git could find another repository above a clone that has lost its `.git`."""
        return {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.path)}

    def _git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        return git(*WHOLE_INDEX, *arguments, cwd=self.path, env=self._place | (env or {}), stdin=stdin)

    def _run(self, *arguments: str) -> tuple[int, bytes]:
        ended = run_git(*arguments, cwd=self.path, env=self._place)
        return ended.returncode, ended.stdout

    def _succeeds(self, *arguments: str) -> bool:
        return self._run(*arguments)[0] == 0


def _has(repository: Repository, commit: str) -> bool:
    asked = ("cat-file", "-e", f"{commit}^{{commit}}")
    return run_git(*asked, cwd=repository.top, env={"GIT_NO_LAZY_FETCH": "1"}).returncode == 0


def delete(path: Path) -> None:
    if path.is_symlink() or path.is_file():
        path.unlink()
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Some tools, such as Go's, leave folders that cannot be written to.
        for parent, _, _ in os.walk(path):
            with suppress(OSError):
                Path(parent).chmod(0o700)
        shutil.rmtree(path, ignore_errors=True)
