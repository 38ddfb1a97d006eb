"""A private folder of git objects, and what can be told from the trees in it.

It borrows the repository's objects, so it holds only what the repository lacks.
"""

import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from attrs import frozen

from phasegate.evidence.git import GitError, git, joined, split

_NO_MODE = "000000"


@frozen
class Change:
    """One file that differs between two trees."""

    path: str
    old: str
    """Its mode and object id in the first tree, as `git update-index --index-info` takes them."""
    new: str

    @property
    def is_new(self) -> bool:
        return self.old.startswith(_NO_MODE)

    @property
    def is_removed(self) -> bool:
        return self.new.startswith(_NO_MODE)


@frozen
class Objects:
    """Any number of threads and processes can share one folder. It needs no worktree."""

    folder: Path
    common_dir: Path

    def create(self) -> None:
        (self.folder / "info").mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / "info" / "alternates", os.fsencode(self.common_dir / "objects") + b"\n")

    @property
    def env(self) -> dict[str, str]:
        """With these variables, git finds these objects, and writes new ones here."""
        return {"GIT_DIR": str(self.common_dir), "GIT_OBJECT_DIRECTORY": str(self.folder)}

    def has(self, trees: Iterable[str]) -> bool:
        try:
            return b"missing" not in self._git("cat-file", "--batch-check", stdin="\n".join(trees).encode())
        except GitError:
            return False

    def changes(self, before: str, after: str) -> list[Change]:
        """A renamed file is one that was removed and one that is new."""
        if before == after:
            return []
        items = split(self._diff("--raw", "-z", before, after))
        details = (item.lstrip(":").split() for item in items[::2])
        return [
            Change(path, f"{old_mode} {old_id}", f"{new_mode} {new_id}")
            for (old_mode, new_mode, old_id, new_id, _), path in zip(details, items[1::2], strict=True)
        ]

    def line_counts(self, before: str, after: str, paths: Sequence[str] = ()) -> dict[str, tuple[int, int] | None]:
        """The lines added to and removed from each changed file. None for a binary one."""
        rows = (row.split("\t", 2) for row in split(self._diff("--numstat", "-z", before, after, "--", *paths)))
        return {path: None if added == "-" else (int(added), int(removed)) for added, removed, path in rows}

    def patch(
        self, before: str, after: str, paths: Sequence[str] = (), *, prefix: str = "", binary: bool = True
    ) -> bytes:
        """The change in the form that `git apply` takes. That names files from the root, hence `prefix`."""
        form = ("--binary" if binary else "--patch", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        return self._diff(*form, before, after, "--", *paths)

    def with_changes(self, tree: str, changes: Sequence[Change]) -> str:
        """The tree with each of these files as its change left it."""
        if not changes:
            return tree
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self._git("read-tree", tree, env=index)
            entries = joined(f"{change.new}\t{change.path}" for change in changes)
            self._git("update-index", "-z", "--index-info", env=index, stdin=entries)
            return self._git("write-tree", "--missing-ok", env=index).decode().strip()

    def _diff(self, *arguments: str) -> bytes:
        return self._git("diff-tree", "-r", "--no-renames", "--ignore-submodules=none", *arguments)

    def _git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        # This folder stands in for a worktree, so that no `.gitattributes` of an agent's can hide a change.
        env = self.env | {"GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(self.folder / "none")} | (env or {})
        return git(*WHOLE_INDEX, *arguments, cwd=self.folder, env=env, stdin=stdin)


WHOLE_INDEX = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
"""A private index covers every file, whatever part of them the user has checked out."""


def write_whole(path: Path, data: bytes) -> None:
    """Write a file so that no reader, and no crash, finds half of it."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    Path(draft.name).replace(path)
