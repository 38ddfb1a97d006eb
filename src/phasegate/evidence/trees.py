"""Take git's tree of a working directory, with nothing written to the user's repository.

Each working directory has a private index, which starts as a copy of the user's and is kept between
calls, so only changed files are read. A path that is *left out* stays in every later tree as it was.
"""

from __future__ import annotations

import fcntl
import hashlib
import json
import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

from attrs import astuple

from phasegate.evidence.git import GitError, Repository, git, joined, split
from phasegate.evidence.objects import WHOLE_INDEX, Change, Objects, write_whole
from phasegate.evidence.patterns import CACHES, matches

LARGE_FILE = 50 * 2**20

log = logging.getLogger("phasegate")


class Trees:
    """The trees of `cwd`, kept in `folder`. Several working directories, threads and processes can share a folder.

    `own` names files and folders of phasegate's own, such as the store. Any failure raises `GitError`.
    """

    def __init__(self, cwd: Path, folder: Path, own: Iterable[Path] = ()) -> None:
        self.cwd, self.folder = cwd.resolve(), folder.resolve()
        self._own = [self.folder, *(path.resolve() for path in own)]
        self._home = self.folder / hashlib.sha256(os.fsencode(self.cwd)).hexdigest()[:16]
        self._index = self._home / "index"

    @cached_property
    def repository(self) -> Repository:
        """It is the one that was found for the first tree, whatever `git init` an agent runs later."""
        with suppress(OSError, ValueError):
            top, prefix, git_dir, common_dir = json.loads((self._home / "repository.json").read_text())
            return Repository(Path(top), prefix, Path(git_dir), Path(common_dir))
        return Repository.find(self.cwd)

    @cached_property
    def objects(self) -> Objects:
        return Objects(self.folder / "objects", self.repository.common_dir)

    def take(self) -> str:
        """The id of the tree of the files as they now are."""
        with self._working_index() as index:
            try:
                self._update(index)
            except GitError:
                # Git refuses a file that is being written as it reads it.
                self._update(index)
            return self._write_tree(index)

    def leave_out(self, changes: Sequence[Change]) -> None:
        """From now on, take these files to be as they were before their changes."""
        if not changes:
            return
        prefix = self.repository.prefix
        with self._working_index(leaving_out=[prefix + change.path for change in changes]) as index:
            entries = joined(f"{change.old}\t{prefix}{change.path}" for change in changes)
            self._git(index, "update-index", "-z", "--index-info", stdin=entries)

    def tracked(self) -> set[str]:
        """The paths in the user's own index."""
        return set(split(git("ls-files", "-z", cwd=self.cwd)))

    def patch(self, before: str, after: str, paths: Sequence[str] = (), *, binary: bool = True) -> bytes:
        """The change, for `git apply` in the working directory or at the repository's root."""
        return self.objects.patch(before, after, paths, prefix=self.repository.prefix, binary=binary)

    def forget(self) -> None:
        """Make the next tree a first one. This is for a working directory that has been made anew."""
        shutil.rmtree(self._home, ignore_errors=True)
        for name in ("repository", "objects"):
            vars(self).pop(name, None)

    @contextmanager
    def _working_index(self, leaving_out: Collection[str] = ()) -> Iterator[Path]:
        """A copy of the private index, which then replaces it. So a kill leaves no lock and no half of a change."""
        _ = self.repository
        try:
            self._home.mkdir(parents=True, exist_ok=True)
            with (self._home / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                for leftover in self._home.glob("*.work"):
                    shutil.rmtree(leftover, ignore_errors=True)
                with tempfile.TemporaryDirectory(".work", dir=self._home) as scratch:
                    index = Path(scratch, "index")
                    if self._index.exists():
                        # Git trusts an entry only if it is older than the index, so the copy keeps its time.
                        shutil.copy2(self._index, index)
                    else:
                        self._begin(index)
                    yield index
                    index.replace(self._index)
                self._add_left_out(leaving_out)
        except OSError as error:
            raise GitError(f"The files in {self.cwd} could not be looked at: {error}.") from error

    def _begin(self, index: Path) -> None:
        repository, prefix = self.repository, self.repository.prefix
        self.objects.create()
        listed = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--ignored=matching", "-uall", ".")
        rows = split(git("status", *listed, cwd=self.cwd))
        self._add_left_out([row[3:].rstrip("/") for row in rows if row.startswith("!!")])
        with suppress(FileNotFoundError):
            shutil.copy2(repository.git_dir / "index", index)
        # A split index has its other half beside the original, and is made whole by being written once.
        own = {"GIT_DIR": str(repository.git_dir)}
        self._git(index, "update-index", "--force-write-index", env=own)
        rows = split(self._git(index, "ls-files", "-v", "-z"))
        hidden = [row[2:] for row in rows if row[0] in "hsS"]
        outside = [row[2:] for row in reversed(rows) if not row.startswith(prefix, 2)]
        for flag, paths in (
            ("--no-assume-unchanged", hidden),
            ("--no-skip-worktree", hidden),
            ("--force-remove", outside),
        ):
            self._update_index(index, paths, flag)
        write_whole(self._home / "repository.json", json.dumps([*map(str, astuple(repository))]).encode())

    def _update(self, index: Path) -> None:
        top, prefix = self.repository.top, self.repository.prefix
        self.cwd.stat()
        others = ("--others", "--exclude-standard", *(f"--exclude={cache}" for cache in CACHES), "--", prefix or ".")
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(self._git, index, "ls-files", "-z", *others)
            items = split(self._git(index, "diff-files", "--name-status", "-z", "--ignore-submodules=dirty"))
            new = split(listing.result())
        left_out = self._left_out()

        def is_watched(path: str) -> bool:
            # A path that ends in a slash is a repository of its own.
            return not (path.endswith("/") or _is_under(path, left_out) or matches(CACHES, path[len(prefix) :]))

        gone = {path for status, path in zip(items[::2], items[1::2], strict=True) if status == "D"}
        outputs, present, fresh = _own_outputs(), [], set(new)
        for path in filter(is_watched, dict.fromkeys([*items[1::2], *new])):
            found = None if path in gone else _status(top / path)
            if found is None:
                gone.add(path)
            elif path in fresh and (found.st_dev, found.st_ino) in outputs:
                self._add_left_out([path])
            else:
                present.append(path)
                if path in fresh and found.st_size > LARGE_FILE:
                    size = found.st_size // 2**20
                    log.warning("%s is %d MB, and is copied each time it changes. Have git ignore it.", path, size)
        self._update_index(index, [*filter(is_watched, sorted(gone, reverse=True))], "--force-remove")
        self._update_index(index, present, "--add", "--remove", "--replace")

    def _write_tree(self, index: Path) -> str:
        tree = self._git(index, "write-tree", "--missing-ok").decode().strip()
        if not (prefix := self.repository.prefix):
            return tree
        # The index holds only this folder. Where that is empty, so is the whole tree.
        row = self._git(index, "ls-tree", "-z", tree, prefix.rstrip("/")).split()
        return row[2].decode() if row else tree

    def _left_out(self) -> set[str]:
        top = self.repository.top
        own = {path.relative_to(top).as_posix() for path in self._own if path.is_relative_to(top)}
        with suppress(FileNotFoundError):
            return own | set(split((self._home / "left-out").read_bytes()))
        return own

    def _add_left_out(self, paths: Collection[str]) -> None:
        if paths:
            write_whole(self._home / "left-out", joined(self._left_out() | set(paths)))

    def _update_index(self, index: Path, paths: Collection[str], *flags: str) -> None:
        if paths:
            self._git(index, "update-index", *flags, "-z", "--stdin", stdin=joined(paths))

    def _git(self, index: Path, *arguments: str, stdin: bytes = b"", env: dict[str, str] | None = None) -> bytes:
        top = self.repository.top
        env = self.objects.env | {"GIT_WORK_TREE": str(top), "GIT_INDEX_FILE": str(index)} | (env or {})
        return git(*WHOLE_INDEX, *arguments, cwd=top, env=env, stdin=stdin)


def _is_under(path: str, paths: Collection[str]) -> bool:
    """Whether the path, or a folder that holds it, is one of these."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)


def _status(path: Path) -> os.stat_result | None:
    """None if nothing is there that git can hold."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = path.lstat()
        if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
            return found
    return None


def _own_outputs() -> set[tuple[int, int]]:
    """The files that this process prints to, as in `phasegate run > run.log`."""
    outputs = set()
    for descriptor in (1, 2):
        with suppress(OSError):
            found = os.fstat(descriptor)
            outputs.add((found.st_dev, found.st_ino))
    return outputs
