"""Take git's tree of a backlog's clone: the files that its agent would have committed.

The clone's index says which paths were added by force or untracked on purpose. The files themselves are read through
the user's git folder, with a private index, so the user's filters apply and nothing set in the clone can hide an edit.

A *leftover* is a file that a gate made. It is no part of the work until someone changes it or adds it by force.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from attrs import field, frozen

from phasegate.evidence.git import SUBMODULE, GitError, Repository, git, joined, run_git, split
from phasegate.evidence.objects import WHOLE_INDEX, Change, write_whole
from phasegate.evidence.patterns import CACHES, composed, matches
from phasegate.evidence.trees import NO_CACHES, IndexEntry, Trees, is_under


class Work(Trees):
    """The trees of the clone at `top`. `copies` are the paths of the user's own files there, which no tree holds.

    `only_looks` says that no one is at work on the files, so a leftover that has changed is still one. `restored` is a
    tree of earlier work that has just been written into the clone, whose files count even if git ignores them.
    """

    def __init__(
        self,
        top: Path,
        folder: Path,
        users: Repository,
        copies: Iterable[str] = (),
        *,
        only_looks: bool = False,
        restored: str = "",
    ) -> None:
        super().__init__(top, folder)
        self._users, self._only_looks, self._restored = users, only_looks, restored
        self.copies = {composed(os.path.normpath(path)) for path in copies}

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.cwd, "", self.cwd / ".git", self._users.common_dir)

    def tracked(self) -> set[str]:
        """The paths in the clone's index. While that is lost or damaged, no path is taken to have come or gone."""
        with suppress(GitError):
            if (index := self.repository.git_dir / "index").is_file():
                return self._paths_in(index, self._place)
        return self._paths_in(self._index, self.objects.env)

    def _paths_in(self, index: Path, place: dict[str, str]) -> set[str]:
        try:
            digest = _digest(index.resolve())
        except OSError as error:
            raise GitError(f"An index could not be read: {error}.") from error
        return set(split(_listing(_Index(digest, index, self.cwd, place))))

    def leave_out(self, changes: Sequence[Change]) -> None:
        if changes:
            with self._locked():
                self._put_back(changes)
                self._add_leftovers([change.path for change in changes])

    def disown(self) -> None:
        """Take the files that no tree holds, as they now are, to be none of the agent's writing."""
        with self._locked():
            (self._home / "disowned").touch()

    def unlanded(self, known: Collection[str]) -> list[str]:
        """The files that no tree holds, caches aside, that are `known` already or were written since `disown`."""
        with self._locked(), suppress(FileNotFoundError):
            since = (self._home / "disowned").stat().st_mtime_ns
            others = split(self._git(self._index, "ls-files", "-z", "--others", *NO_CACHES))
            tagged = {path.rpartition("/")[0] for path in others if path.endswith("/CACHEDIR.TAG")}
            files = (path for path in others if not (path.endswith("/") or is_under(path, tagged)))
            return [path for path in files if path in known or _changed_at(self.cwd / path) > since]
        return []

    def _begin(self, repository: Repository) -> None:
        (self._home / "disowned").touch()
        self._exclude([*CACHES, *map(_pattern, self.copies)])
        super()._begin(repository)

    def _open_submodules(self, index: Path, paths: Collection[str]) -> None:
        """A commit holds no file of an inner repository, so neither do these trees."""

    def _not_taken_over(self, entries: Mapping[str, IndexEntry]) -> list[str]:
        """What was staged in the clone is among its own objects, which go with it. Those files are read afresh."""
        ids = {path: entry.id for path, entry in entries.items() if entry.mode != SUBMODULE}
        missing = self.objects.missing(ids.values())
        return [path for path in ids if ids[path] in missing]

    def _candidates(self) -> dict[str, str]:
        if self._restored:
            self._stage_ignored(split(self._git(self._index, "ls-tree", "-r", "-z", "--name-only", self._restored)))
        marks, tracked = super()._candidates(), self.tracked()
        held = self._paths_in(self._index, self.objects.env)
        left_out, leftovers = self._left_out(), self._leftovers()
        staged = {
            path for path in tracked - held if not _is_folder(self.cwd / path) and os.path.lexists(self.cwd / path)
        }
        if self._only_looks:
            rewritten = {path for path in marks if path in leftovers or matches(CACHES, path)} - staged
            leftovers = self._add_leftovers(rewritten)
        marks = {
            path: mark
            for path, mark in marks.items()
            if not (mark == "new" and is_under(composed(path), left_out))
            and not (path in leftovers and leftovers[path] == _digest(self.cwd / path))
        }
        if held - tracked:
            ignored = split(self._git(self._index, "ls-files", "-z", "-ci", "--exclude-standard", *NO_CACHES))
            marks |= {path: "D" for path in ignored if path not in tracked}
        marks |= dict.fromkeys(staged, "new")
        return {path: mark for path, mark in sorted(marks.items()) if not is_under(composed(path), self.copies)}

    def _never_looked_at(self, paths: Iterable[str]) -> set[str]:
        return set()  # `_candidates` has left those out, and has kept what the agent asked for.

    def _stage_ignored(self, paths: Iterable[str]) -> None:
        present = joined(f"./{path}" for path in set(paths) - self.tracked() if os.path.lexists(self.cwd / path))
        env = self._place | {"GIT_LITERAL_PATHSPECS": "0"}
        if ignored := run_git("check-ignore", "-z", "--stdin", cwd=self.cwd, env=env, stdin=present).stdout:
            adding = ("update-index", "--add", "--replace", "-z", "--stdin")
            git(*WHOLE_INDEX, *adding, cwd=self.cwd, env=self._place, stdin=ignored)

    def _leftovers(self) -> dict[str, str]:
        """The digest of each, as the gate left it."""
        with suppress(FileNotFoundError):
            return dict(json.loads((self._home / "leftovers").read_bytes()))
        return {}

    def _add_leftovers(self, paths: Collection[str]) -> dict[str, str]:
        known = self._leftovers()
        if (leftovers := known | {path: _digest(self.cwd / path) for path in paths}) != known:
            self._exclude([_pattern(path) for path in paths if path not in known])
            write_whole(self._home / "leftovers", json.dumps(leftovers).encode())
        return leftovers

    def _exclude(self, patterns: Iterable[str]) -> None:
        """Keep the agent's `git add -A` from sweeping these up, so that one which is in its index was meant."""
        with suppress(FileNotFoundError, NotADirectoryError):  # The clone's git data is damaged.
            (info := self.repository.git_dir / "info").mkdir(exist_ok=True)
            with (info / "exclude").open("ab") as file:
                file.write(os.fsencode("".join(f"\n{pattern}" for pattern in patterns) + "\n"))

    @property
    def _place(self) -> dict[str, str]:
        return {"GIT_DIR": str(self.repository.git_dir), "GIT_WORK_TREE": str(self.cwd)}


@frozen
class _Index:
    """Two with the same digest are equal, so git is asked for the paths of only one."""

    digest: str
    file: Path = field(eq=False)
    top: Path = field(eq=False)
    place: dict[str, str] = field(eq=False)


@lru_cache(maxsize=32)
def _listing(index: _Index) -> bytes:
    env = index.place | {"GIT_WORK_TREE": str(index.top), "GIT_INDEX_FILE": str(index.file)}
    return git(*WHOLE_INDEX, "ls-files", "-z", cwd=index.top, env=env)


def _pattern(path: str) -> str:
    """A line of an exclude file that matches this path."""
    return "/" + re.sub(r"([\\*?\[ ])", r"\\\1", path).replace("\n", "?")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _changed_at(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_ctime_ns
    return 0


def _digest(path: Path) -> str:
    if path.is_symlink():
        return str(path.readlink())
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
