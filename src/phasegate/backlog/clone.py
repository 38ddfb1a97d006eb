"""Where a run of a backlog works: its worktree, and the branch that all of them land on."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from pathlib import Path

from attrs import evolve, frozen

from phasegate.backlog.branch import Branch, branch_name, commit_at, fit_for_git, with_digest
from phasegate.backlog.import_paths import import_paths
from phasegate.backlog.worktrees import Worktree
from phasegate.contract.assignment import Assignment
from phasegate.evidence.git import GitError, Repository, RepositoryNotFound
from phasegate.evidence.objects import write_whole
from phasegate.evidence.waiting import locked
from phasegate.execution.context import Context
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_OWN, _LANDING, _TASKS = "run", "landing", "tasks"
_GITS_PLACES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
"""A run that a git hook starts inherits these, which would lead a command's git to the user's checkout."""


@frozen
class Clone:
    """One run's checkout, which is a git worktree. Making this value touches nothing on disk."""

    root_id: str
    root: Assignment
    folder: Path
    """The root run's folder. It holds every clone, and the record of the branch."""
    _place: str = _OWN
    _task_id: str | None = None

    @classmethod
    def of(cls, tree: Tree, run: Node, folder: Path) -> Clone:
        """A task shares its clone with its descendants. Every other run works in the root's."""
        task_id = next((above.link.name for above in tree.lineage(run) if above.machine.is_task), None)
        return cls(tree.root_id, tree.root.assignment, folder, _OWN if task_id is None else _TASKS, task_id)

    @property
    def of_landing(self) -> Clone:
        """The clone in which a landing is verified. No agent works there."""
        return evolve(self, place=_LANDING, task_id=None)

    @property
    def name(self) -> str:
        """Its path from the root's folder.

        Some disks take names that differ only in case for one. Of such tasks, the first to be set up has the plain
        name, which its lock's file holds for it from then on. The others' names end in a digest.
        """
        if self._task_id is None:
            return self._place
        name, taken = fit_for_git(self._task_id), []
        with suppress(FileNotFoundError):
            taken = os.listdir(self.folder / "locks" / _TASKS)  # noqa: PTH208 (only the names are needed)
        if name not in taken and name.lower() in map(str.lower, taken):
            name = with_digest(name, self._task_id)
        return f"{_TASKS}/{name}"

    @property
    def top(self) -> Path:
        return self.folder / self.name

    @property
    def subfolder(self) -> str:
        return self.root.subfolder

    @property
    def cwd(self) -> Path:
        return self.top / self.subfolder

    @property
    def repository(self) -> Repository:
        return _checkout(self.root.cwd, self.folder)[0]

    @property
    def worktree(self) -> Worktree:
        return Worktree(self.repository, self.top)

    @property
    def branch(self) -> Branch:
        return Branch(self.repository, branch_name(self.root_id), self.root.base or "", self.folder)

    @property
    def kept_ref(self) -> str:
        """Where work of this worktree's that has not landed is kept."""
        return f"refs/{branch_name(self.root_id)}/{self.name}"

    def landed_range(self) -> tuple[str, str]:
        """The commit that the branch started from, and the last that landed on it."""
        return self.branch.base, self.branch.tip()

    def has_kept_work(self) -> bool:
        with suppress(GitError, RepositoryNotFound):
            return commit_at(self.repository, self.kept_ref) is not None
        return False

    def has_any_left(self) -> bool:
        """Whether any clone of the root or its tasks is still on disk."""
        return any(any(self.folder.glob(pattern)) for pattern in (_OWN, _LANDING, f"{_TASKS}/*"))

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        """The variables for a command. An editable install would have Python test the user's files, not these."""
        env = {name: value for name, value in inherited.items() if name not in _GITS_PLACES}
        if paths := [str(self.top / path) for path in _checkout(self.root.cwd, self.folder)[1]]:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, env.get("PYTHONPATH")]))
        return env

    def branch_lock(self) -> AbstractContextManager[None]:
        """Held by whoever moves the branch or uses the landing's clone."""
        return locked(self.folder / "locks" / _LANDING)

    def setup_lock(self) -> AbstractContextManager[None]:
        """Held by whoever sets this clone up. Its file also reserves the clone's `name`."""
        with locked(self.folder / "locks" / "naming"):
            (lock := self.folder / "locks" / self.name).parent.mkdir(exist_ok=True)
            lock.touch()
        return locked(lock)

    def accept_branch_head(self) -> None:
        """Record that a person accepts where the branch now is, so that the next landing may adopt that commit."""
        if self.folder.is_dir() and (commit := commit_at(self.repository, self.branch.ref)):
            write_whole(self.folder / "offered", commit.encode())

    def is_accepted(self, commit: str) -> bool:
        with suppress(FileNotFoundError):
            return (self.folder / "offered").read_text() == commit
        return False


def clone_of(context: Context) -> Clone:
    assert isinstance(context.clone, Clone)
    return context.clone


@lru_cache(maxsize=32)
def _checkout(cwd: str, _run: Path) -> tuple[Repository, list[Path]]:
    """The user's repository and its import paths, found once for each run."""
    repository = Repository.find(Path(cwd))
    return repository, import_paths(repository)
