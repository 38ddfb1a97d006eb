"""Take git's tree of a working directory, with nothing written to the user's repository.

Each working directory has a private index, which starts as a copy of the user's and is kept between
calls, so only changed files are read. A path that is *left out* stays in every later tree as it was.
The files of submodules and nested repositories are copied like any others, since those may be deleted at any time.
"""

import hashlib
import json
import logging
import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from attrs import astuple

from phasegate.evidence.git import SUBMODULE, GitError, Repository, git, joined, run_git, split
from phasegate.evidence.inner import ignored, inner_files, is_repository
from phasegate.evidence.objects import WHOLE_INDEX, Change, Objects, write_whole
from phasegate.evidence.patterns import CACHES, composed, matches
from phasegate.evidence.waiting import at_once, locked

LARGE_FILE = 50 * 2**20
NO_CACHES = tuple(f"--exclude={cache}" for cache in CACHES)
_UNTRACKED = ("--others", "--exclude-standard", *NO_CACHES)

log = logging.getLogger("phasegate")


class IndexEntry(NamedTuple):
    """A file as `git ls-files -v --stage` lists it."""

    tag: str
    mode: str
    id: str
    stage: str


class Trees:
    """The trees of `cwd`, kept in `folder`. Several working directories, threads and processes can share a folder.

    `own` names files and folders of phasegate's own, such as the store. Any failure raises `GitError`.
    """

    def __init__(self, cwd: Path, folder: Path, own: Iterable[Path] = ()) -> None:
        self.cwd, self.folder = cwd.resolve(), folder.resolve()
        self._own = [self.folder, *(path.resolve() for path in own)]
        self._home = self.folder / hashlib.sha256(os.fsencode(self.cwd)).hexdigest()[:16]
        self._index = self._home / "index"
        self._latest = self._home / "tree"
        """Holds the id of the private index's tree, or is absent."""
        self._entering = self._home / "enters"
        """Exists if the index takes in inner repositories. One that began without them stays so, to be comparable."""

    @cached_property
    def repository(self) -> Repository:
        """The repository that was found for the first tree, whatever `git init` an agent runs later."""
        with suppress(OSError, ValueError):
            top, prefix, git_dir, common_dir = json.loads((self._home / "repository.json").read_text())
            return Repository(Path(top), prefix, Path(git_dir), Path(common_dir))
        return Repository.find(self.cwd)

    @cached_property
    def objects(self) -> Objects:
        return Objects(self.folder / "objects", self.repository.common_dir)

    def take(self) -> str:
        """The id of the tree of the files as they now are."""
        with self._locked():
            try:
                return self._take()
            except GitError:
                # Git refuses a file that is being written as it reads it.
                return self._take()

    def leave_out(self, changes: Sequence[Change]) -> None:
        """From now on, take these files to be as they were before their changes."""
        if not changes:
            return
        with self._locked():
            self._put_back(changes)
            self._add_left_out([self.repository.prefix + change.path for change in changes])

    def _put_back(self, changes: Sequence[Change]) -> None:
        with self._editing(self._index) as index:
            entries = joined(f"{change.old}\t{self.repository.prefix}{change.path}" for change in changes)
            self._git(index, "update-index", "-z", "--index-info", stdin=entries)

    def overlook(self, file: Path) -> None:
        """Leave out a file, unless an earlier tree has it."""
        way = self.repository.way_to(file.parent.resolve() / file.name) if self._index.exists() else None
        if way and self._is_watched(path := way.as_posix()):
            with self._locked():
                if not self._git(self._index, "ls-files", "--", path):
                    self._add_left_out([path])

    def has(self, trees: Iterable[str]) -> bool:
        """Whether these trees can still be read, as they cannot once their folder or repository is another."""
        with self._locked():
            return self.objects.has(trees)

    def tracked(self) -> set[str]:
        """The paths in the user's own index, and in those of the submodules."""
        return set(split(git("ls-files", "-z", "--recurse-submodules", cwd=self.cwd)))

    def patch(self, before: str, after: str, paths: Sequence[str] = (), *, binary: bool = True) -> bytes:
        """The change, for `git apply` in the working directory or at the repository's root."""
        return self.objects.patch(before, after, paths, prefix=self.repository.prefix, binary=binary)

    def forget(self) -> None:
        """Make the next tree a first one. This is for a working directory that has been made anew."""
        shutil.rmtree(self._home, ignore_errors=True)
        for name in ("repository", "objects"):
            vars(self).pop(name, None)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Have the private index, which is made if need be, to oneself."""
        repository = self.repository
        try:
            with locked(self._home / "lock"):
                if not self._index.exists():
                    self._begin(repository)
                yield
        except OSError as error:
            raise GitError(f"The files in {self.cwd} could not be looked at: {error}.") from error

    @contextmanager
    def _editing(self, source: Path) -> Iterator[Path]:
        """A copy of an index, which then becomes the private one. So a kill leaves no lock and no half of a change."""
        for leftover in self._home.glob("*.work"):
            shutil.rmtree(leftover, ignore_errors=True)
        with tempfile.TemporaryDirectory(".work", dir=self._home) as scratch:
            index = Path(scratch, "index")
            if source.exists():
                # Git trusts an entry only if it is older than the index, so the copy keeps its time.
                shutil.copy2(source, index)
            yield index
            self._latest.unlink(missing_ok=True)
            index.replace(self._index)

    def _begin(self, repository: Repository) -> None:
        self.objects.create()
        write_whole(self._home / "repository.json", json.dumps([*map(str, astuple(repository))]).encode())
        self._add_left_out(ignored(self.cwd))
        with self._editing(repository.git_dir / "index") as index:
            # A split index has its other half beside the original, and is made whole by being written once.
            self._git(index, "update-index", "--force-write-index", env={"GIT_DIR": str(repository.git_dir)})
            rows = (row.split("\t", 1) for row in split(self._git(index, "ls-files", "-v", "--stage", "-z")))
            entries = {path: IndexEntry(*entry.split()) for entry, path in rows}
            hidden = [path for path, entry in entries.items() if entry.tag in "hsS"]
            self._update_index(index, hidden, "--no-assume-unchanged")
            self._update_index(index, hidden, "--no-skip-worktree")
            self._update_index(index, self._not_taken_over(entries)[::-1], "--force-remove")
            self._open_submodules(index, [path for path, entry in entries.items() if entry.mode == SUBMODULE])

    def _open_submodules(self, index: Path, paths: Collection[str]) -> None:
        """Put their files in the place of their commits. One that is filled later is found as any new repository is."""
        self._entering.touch()
        self._update_index(index, paths, "--force-remove")
        self._update_index(index, self._files_in(filter(self._is_watched, paths)), "--add", "--remove")

    def _files_in(self, repositories: Iterable[str], *options: str) -> list[str]:
        """The watched files of these inner repositories. What they ignore now is left out for good."""
        files = dict(inner_files(self.repository.top, repositories, *options))
        self._add_left_out([path for path, is_ignored in files.items() if is_ignored])
        return sorted(files.keys() - self._never_looked_at(files))

    def _not_taken_over(self, entries: Mapping[str, IndexEntry]) -> list[str]:
        """The paths of the original index that the private one starts without."""
        return [path for path in entries if not self._is_watched(path)]

    def _is_watched(self, path: str) -> bool:
        return composed(path).startswith(composed(self.repository.prefix))

    def _take(self) -> str:
        gone, present = self._differences()
        if not (gone or present) and self._latest.exists():
            return self._latest.read_text()
        safe = self._latest.read_text() if self._latest.exists() else self._head_tree()
        with self._editing(self._index) as index:
            self._update_index(index, gone, "--force-remove")
            self._update_index(index, present, "--add", "--remove", "--replace")
            tree = self._write_tree(index)
            self.objects.hold(tree, safe)
        write_whole(self._latest, tree.encode())
        return tree

    def _head_tree(self) -> str:
        """Empty if there is no commit."""
        env = {"GIT_DIR": str(self.repository.git_dir)}
        return run_git("rev-parse", "-q", "--verify", "HEAD^{tree}", cwd=self.cwd, env=env).stdout.decode().strip()

    def _candidates(self) -> dict[str, str]:
        """Each path that may differ from the private index, with `new` or git's letter for how."""
        self.cwd.stat()
        comparing = ("diff-files", "--name-status", "-z", "--ignore-submodules=dirty")
        items, new = at_once(lambda: split(self._git(self._index, *comparing)), self._not_in_index)
        marks = dict(zip(items[1::2], items[::2], strict=True)) | dict.fromkeys(new, "new")
        for old, renamed in self._renamed_in_case(new):
            marks |= {old: "D", renamed: "new"}
        return marks

    def _never_looked_at(self, paths: Iterable[str]) -> set[str]:
        left_out, prefix = self._left_out(), self.repository.prefix
        return {p for p in paths if is_under(composed(p), left_out) or matches(CACHES, p.removeprefix(prefix))}

    def _differences(self) -> tuple[list[str], list[str]]:
        """The watched paths that may differ from the private index: those that are gone, and the others."""
        marks = self._candidates()
        skipped, outputs, gone, present = self._never_looked_at(marks), _own_outputs(), [], []
        if self._entering.exists():
            inner = [p.rstrip("/") for p in marks if p not in skipped and is_repository(self.repository.top / p)]
            marks |= dict.fromkeys(inner, "D") | dict.fromkeys(self._files_in(inner, *_UNTRACKED), "new")
        for path, mark in marks.items():
            # A path that ends in a slash is a repository of its own.
            if path.endswith("/") or path in skipped:
                continue
            if mark == "D" or (found := _status(self.repository.top / path)) is None:
                gone.append(path)
            elif mark == "new" and (found.st_dev, found.st_ino) in outputs:
                self._add_left_out([path])
            else:
                present.append(path)
                if mark == "new" and (size := found.st_size) > LARGE_FILE:
                    warning = "%s is %d MB, and is copied each time it changes. Have git ignore it."
                    log.warning(warning, path, size >> 20)
        return gone[::-1], present

    def _not_in_index(self, *settings: str) -> list[str]:
        listing = ("ls-files", "-z", *_UNTRACKED, "--", self.repository.prefix or ".")
        return split(self._git(self._index, *settings, *listing))

    def _renamed_in_case(self, new: Collection[str]) -> Iterator[tuple[str, str]]:
        """The old and new path of each file whose name changed in case alone. A git that ignores case sees none."""
        if not self.repository.ignores_case:
            return
        if not (unseen := set(self._not_in_index("-c", "core.ignoreCase=false")).difference(new)):
            return
        indexed = {path.casefold(): path for path in split(self._git(self._index, "ls-files", "-z"))}
        folders = {folder for path in indexed.values() for folder in PurePosixPath(path).parents}
        for path in unseen:
            if old := indexed.get(path.casefold()):
                before, after = PurePosixPath(old), PurePosixPath(path)
                # A repository can have both `Docs/` and `docs/`. Their files then share one folder, and none has moved.
                if before.name != after.name or after.parent not in folders:
                    yield old, path

    def _write_tree(self, index: Path) -> str:
        tree = self._git(index, "write-tree", "--missing-ok").decode().strip()
        if not (prefix := self.repository.prefix):
            return tree
        # The index holds only this folder. Where that is empty, so is the whole tree.
        row = self._git(index, "ls-tree", "-z", tree, prefix.rstrip("/")).split()
        return row[2].decode() if row else tree

    def _left_out(self) -> set[str]:
        paths = [way.as_posix() for way in map(self.repository.way_to, self._own) if way]
        with suppress(FileNotFoundError):
            paths += split((self._home / "left-out").read_bytes())
        return set(map(composed, paths))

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


def is_under(path: str, paths: Collection[str]) -> bool:
    """Whether the path, or a folder that holds it, is one of these."""
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return bool(path)


def _status(path: Path) -> os.stat_result | None:
    """The file's status, or None if nothing is there that git can hold."""
    with suppress(FileNotFoundError, NotADirectoryError):
        found = path.lstat()
        if stat.S_IFMT(found.st_mode) in (stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
            return found
    return None


def _own_outputs() -> set[tuple[int, int]]:
    """The files of this process's standard streams, as in `phasegate run > run.log`."""
    outputs = set()
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            found = os.fstat(descriptor)
            outputs.add((found.st_dev, found.st_ino))
    return outputs
