"""Merge a clone's tree with the branch's tip, and make the commit. No checkout, index or hook is involved."""

from collections.abc import Collection
from functools import lru_cache
from pathlib import Path

from attrs import frozen

from phasegate.evidence.git import GitError, Repository, git, run_git, split
from phasegate.evidence.objects import Objects

_MARKER = "^(<{7}|>{7}) "
ENGINE = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "phasegate"), ("EMAIL", "phasegate@localhost"))
}
"""With these variables, a commit is in the engine's name."""


@frozen
class Merge:
    tree: str
    marked: tuple[str, ...] = ()
    """The files that hold conflict markers: from this merge, or left in by the work."""
    overridden: tuple[str, ...] = ()
    """The files whose conflict can have no markers. The tree has the branch's version of each."""


@frozen
class Merger:
    """What it makes goes to the private objects, until `publish` copies it to the repository."""

    repository: Repository
    objects: Objects

    def tree_of(self, commit: str) -> str:
        return _tree_of(self.repository.top, commit)

    def merge(self, base: str, work: str, tip: str) -> Merge:
        """`work` is a tree that began as the commit `base`."""
        tree, conflicted = (work, set()) if tip == base else self._three_way(base, work, tip)
        marked = self._marked(tip, tree)
        overridden = conflicted.difference(marked)
        restored = (
            [change for change in self.objects.changes(tree, tip) if change.path in overridden] if overridden else []
        )
        return Merge(self.objects.with_changes(tree, restored), marked, _own_names(overridden))

    def _three_way(self, base: str, work: str, tip: str) -> tuple[str, set[str]]:
        # Both sides are put on `base`, which is then their merge base even if a person has rewritten the branch.
        sides = [self.draft(f"{tip}^{{tree}}", base, "The branch"), self.draft(work, base, "The task")]
        merging = ("merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides)
        ended = run_git(*merging, cwd=self.repository.top, env=self._env)
        if ended.returncode not in (0, 1) or not ended.stdout:
            raise GitError(
                f"`git merge-tree` exited {ended.returncode}: {ended.stderr.decode(errors='replace')[:300].strip()}",
                "A backlog needs git 2.38 or later.",
            )
        tree, *paths = split(ended.stdout)
        self.objects.hold(tree, self.tree_of(tip))
        # A file that met a folder of its name is moved aside, to that name with its side's id.
        return tree, {*paths, *(path.removesuffix(f"~{side}") for path in paths for side in sides)}

    def _marked(self, tip: str, tree: str) -> tuple[str, ...]:
        touched = split(self._git("diff-tree", "-r", "-z", "--name-only", f"-G{_MARKER}", tip, tree))
        return tuple(sorted(self._holding_markers(tree, touched) - self._holding_markers(tip, touched)))

    def _holding_markers(self, tree: str, paths: list[str]) -> set[str]:
        if not paths:
            return set()
        asked = ("grep", "-lzIE", "--no-color", "--no-recurse-submodules", _MARKER, tree, "--", *paths)
        return {
            name.partition(":")[2] for name in split(run_git(*asked, cwd=self.repository.top, env=self._env).stdout)
        }

    def draft(self, tree: str, parent: str, message: str) -> str:
        return self._text("commit-tree", "-p", parent, tree, env=ENGINE, stdin=_bytes(message))

    def commit(self, tree: str, parent: str, message: str) -> str:
        """A commit in the user's name, if git has one for them."""
        try:
            return self._text("-c", "user.useConfigOnly=true", "commit-tree", "-p", parent, tree, stdin=_bytes(message))
        except GitError:
            return self.draft(tree, parent, message)

    def publish(self, commit: str, parent: str) -> None:
        pack = self._git("pack-objects", "-q", "--revs", "--local", "--stdout", stdin=f"{commit}\n^{parent}\n".encode())
        git("unpack-objects", "-q", cwd=self.repository.top, stdin=pack)

    def keep(self, work: str, base: str, message: str, ref: str) -> str:
        """Put work that has not landed under a ref, as one commit on its base, and give the ref's name.

        No ref is overwritten. If `ref` keeps other work, this goes under `ref+2`, and so on.
        """
        if (taken := kept_refs(self.repository, ref)) and self._text("rev-parse", f"{taken[-1]}^{{tree}}") == work:
            return taken[-1]  # It was kept before a crash.
        free = f"{ref}+{_number(taken[-1], ref) + 1}" if taken else ref
        commit = self.commit(work, base, message)
        self.publish(commit, base)
        git("update-ref", free, commit, "", cwd=self.repository.top)
        return free

    @property
    def _env(self) -> dict[str, str]:
        return {"GIT_OBJECT_DIRECTORY": str(self.objects.folder)}

    def _git(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> bytes:
        return git(*arguments, cwd=self.repository.top, env=self._env | (env or {}), stdin=stdin)

    def _text(self, *arguments: str, env: dict[str, str] | None = None, stdin: bytes = b"") -> str:
        return self._git(*arguments, env=env, stdin=stdin).decode().strip()


def kept_refs(repository: Repository, ref: str) -> list[str]:
    """The refs that `Merger.keep` has made for this name, the latest last."""
    listed = git("for-each-ref", "--format=%(refname)", ref, f"{ref}+*", cwd=repository.top).decode().split()
    return sorted((name for name in listed if _number(name, ref)), key=lambda name: _number(name, ref))


def _number(name: str, ref: str) -> int:
    suffix = name.removeprefix(f"{ref}+")
    return int(suffix) if suffix.isdecimal() else int(name == ref)


@lru_cache(maxsize=256)
def _tree_of(top: Path, commit: str) -> str:
    return git("rev-parse", f"{commit}^{{tree}}", cwd=top).decode().strip()


def _own_names(paths: Collection[str]) -> tuple[str, ...]:
    """The paths, without the names that files were moved aside to."""
    return tuple(sorted(path for path in paths if "~" not in path or path.rpartition("~")[0] not in paths))


def _bytes(message: str) -> bytes:
    return f"{message.strip()}\n".encode(errors="replace")
