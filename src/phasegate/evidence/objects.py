"""A private folder of git objects, and what can be told from the trees in it.

It borrows the objects of the repository's commits, so it holds only what those lack.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

from attrs import frozen

from phasegate.evidence.git import GitError, git, joined, run_git, split

_NO_MODE = "000000"
_MOST_ARGUMENTS = 500
_DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules=none")


@frozen
class Change:
    """One file that differs between two trees."""

    path: str
    old: str
    """Its mode and object id in the first tree, as `git update-index --index-info` takes them."""
    new: str

    @classmethod
    def of(cls, row: str, path: str) -> "Change":
        """`row` is what git's `--raw` prints before the path."""
        old_mode, new_mode, old_id, new_id, _ = row.lstrip("\n:").split()
        return cls(path, f"{old_mode} {old_id}", f"{new_mode} {new_id}")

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
            return not self.missing(trees)
        except GitError:
            return False

    def missing(self, ids: Iterable[str]) -> set[str]:
        rows = self.git("cat-file", "--batch-check", "--buffer", stdin="\n".join(ids).encode()).decode().splitlines()
        return {row.removesuffix(" missing") for row in rows if row.endswith(" missing")}

    def hold(self, tree: str, safe: str) -> None:
        """Copy here what a tree borrows, but for what the tree `safe` has too.

        Git writes no object that it can borrow, even one that no commit has, which the user's `git gc` may drop.
        """
        if tree == safe:
            return
        listing = ("rev-list", "--objects", "--no-object-names", "--ignore-missing", "--missing=allow-any", tree)
        ids = self.git(*listing, *([f"^{safe}"] if safe else [])).decode().split()
        if borrowed := [name for name in ids if not (self.folder / name[:2] / name[2:]).exists()]:
            (self.folder / "pack").mkdir(exist_ok=True)
            self.git("pack-objects", "-q", "--window=0", "pack/pack", stdin="\n".join([*borrowed, ""]).encode())

    def paths(self, tree: str) -> list[str]:
        return split(self.git("ls-tree", "-r", "-z", "--name-only", tree))

    def holders(self, texts: Iterable[str], tree: str, paths: Sequence[str] = ()) -> list[str]:
        """The files that hold any of these texts within a line: of those at `paths`, or else of all."""
        if not (lines := os.fsencode("".join(f"{text}\n" for text in texts if "\n" not in text))):
            return []
        asked = ("grep", "-lzaF", "--no-color", "--no-recurse-submodules", "-f", "-", tree, "--", *paths)
        ended = run_git(*asked, cwd=self.folder, env=self._place, stdin=lines)
        if ended.returncode not in (0, 1):
            raise GitError(f"`git grep` exited {ended.returncode}, so the files could not be searched.")
        return [name.partition(":")[2] for name in split(ended.stdout)]

    def find(self, texts: Collection[str], tree: str, paths: Sequence[str]) -> Iterator[tuple[str, int, str]]:
        """Each of these files that holds a text, with the first line that it is on, and the text."""
        for start in range(0, len(paths), _MOST_ARGUMENTS):
            for path in self.holders(texts, tree, paths[start : start + _MOST_ARGUMENTS]):
                content = self.git("cat-file", "blob", f"{tree}:{path}")
                for text in texts:
                    if "\n" not in text and (at := content.find(os.fsencode(text))) >= 0:
                        yield path, content.count(b"\n", 0, at) + 1, text

    def mark_secrets(self, secrets: Collection[str], before: str, after: str, paths: Sequence[str]) -> None:
        """Note which secrets these files hold, so that a process which does not know them can mask them in a diff.

        Each is kept as an object, beside the file that holds it already. No other secret is written down.
        """
        for secret in {text for tree in (before, after) for *_, text in self.find(secrets, tree, paths)}:
            name = self.git("hash-object", "-w", "--stdin", stdin=os.fsencode(secret)).decode().strip()
            (self.folder / "info" / f"{name}.secret").touch()

    def with_marked(self, secrets: Iterable[str]) -> list[str]:
        """These secrets and the marked ones, in the order in which to mask them: the longest first."""
        marks = (self.folder / "info").glob("*.secret")
        marked = (os.fsdecode(self.git("cat-file", "blob", mark.stem)) for mark in marks)
        return sorted({*secrets, *marked}, key=len, reverse=True)

    def changes(self, before: str, after: str) -> list[Change]:
        """A renamed file is one that was removed and one that is new."""
        if before == after:
            return []
        items = split(_asked_once(self, *_DIFF, "--raw", "-z", before, after))
        return [Change.of(row, path) for row, path in zip(items[::2], items[1::2], strict=True)]

    def sizes(self, ids: Iterable[str]) -> list[int]:
        """In bytes. An object that is not here, such as a submodule's commit, has none."""
        rows = self.git("cat-file", "--batch-check=%(objectsize)", stdin="\n".join(ids).encode()).splitlines()
        return [int(row) if row.isdigit() else 0 for row in rows]

    def text(self, tree: str, path: str) -> str:
        """A file's text. Empty if the tree has no such file."""
        head, _, content = self.git("cat-file", "--batch", stdin=os.fsencode(f"{tree}:{path}")).partition(b"\n")
        return content.decode(errors="replace") if b" blob " in head else ""

    def line_counts(self, before: str, after: str, paths: Sequence[str] = ()) -> dict[str, tuple[int, int] | None]:
        """The lines added to and removed from each changed file. None for a binary one."""
        return dict(numstat(split(self.diff("--numstat", "-z", before, after, "--", *paths))))

    def patch(
        self, before: str, after: str, paths: Sequence[str] = (), *, prefix: str = "", binary: bool = True
    ) -> bytes:
        """The change in the form that `git apply` takes. That names files from the root, hence `prefix`."""
        form = ("--binary" if binary else "--patch", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        return self.diff(*form, before, after, "--", *paths)

    def with_changes(self, tree: str, changes: Sequence[Change]) -> str:
        """The tree with each of these files as its change left it."""
        if not changes:
            return tree
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self.git("read-tree", tree, env=index)
            entries = joined(f"{change.new}\t{change.path}" for change in changes)
            self.git("update-index", "-z", "--index-info", env=index, stdin=entries)
            changed = self.git("write-tree", "--missing-ok", env=index).decode().strip()
        self.hold(changed, tree)
        return changed

    def diff(self, *arguments: str) -> bytes:
        return self.git(*_DIFF, *arguments)

    @property
    def _place(self) -> dict[str, str]:
        # This folder stands in for a worktree, so that no `.gitattributes` of an agent's can hide a change.
        return self.env | {"GIT_WORK_TREE": str(self.folder), "GIT_INDEX_FILE": str(self.folder / "none")}

    def git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        """Run git on these objects."""
        return git(*WHOLE_INDEX, *arguments, cwd=self.folder, env=self._place | (env or {}), stdin=stdin)


def numstat(items: Iterable[str]) -> Iterator[tuple[str, tuple[int, int] | None]]:
    """Read the items of git's `--numstat -z`: each file, with its lines added and removed, or None if it is binary."""
    for row in (rows := iter(items)):
        added, removed, path = row.lstrip("\n").split("\t", 2)
        if not path:  # A renamed file's two names follow.
            _, path = next(rows), next(rows)
        yield path, None if added == "-" else (int(added), int(removed))


@lru_cache(maxsize=32)
def _asked_once(objects: Objects, *arguments: str) -> bytes:
    """For a question about trees or commits that are given by their ids, whose answer never changes."""
    return objects.git(*arguments)


WHOLE_INDEX = ("-c", "core.sparseCheckout=false", "-c", "index.sparse=false")
"""A private index covers every file, whatever part of them the user has checked out."""


def write_whole(path: Path, data: bytes) -> None:
    """Write a file so that no reader, and no crash, finds half of it."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(data)
    Path(draft.name).replace(path)
