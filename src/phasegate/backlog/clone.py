"""Where a run of a backlog works: its clone, and the branch that all of them land on."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property, lru_cache
from pathlib import Path

from attrs import evolve, field, frozen

from phasegate.backlog import places
from phasegate.backlog.branch import Branch, branch_name, commit_at, fit_for_git, with_digest
from phasegate.backlog.environment import EXTRAS, divert_venv_link, own_environment, prepend
from phasegate.backlog.merging import kept_refs
from phasegate.backlog.repository import OwnRepository, delete
from phasegate.contract.assignment import Assignment
from phasegate.definition.machine import Machine
from phasegate.evidence.git import Repository
from phasegate.evidence.import_paths import import_paths
from phasegate.evidence.objects import write_whole
from phasegate.evidence.waiting import locked
from phasegate.execution.context import Context
from phasegate.execution.secret_values import Settings, settings_in
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_OWN, _LANDING, _TASKS = "run", "landing", "tasks"
_COPIED = ".copied"
"""In the run's home. It has the settings of each version of the `copy` files that a clone was given."""


@frozen
class Clone:
    """One run's checkout, which is a git repository of its own. Making this value touches nothing on disk."""

    root_id: str
    root: Assignment
    machine: Machine = field(eq=False, repr=False)
    """The root's."""
    folder: Path
    """The root run's folder beside the store. It holds the locks, and the record of the branch."""
    _place: str = _OWN
    _task_id: str | None = None

    @classmethod
    def of(cls, tree: Tree, run: Node, folder: Path) -> Clone:
        """A task shares its clone with its descendants. Every other run works in the root's."""
        task_id = next((above.link.name for above in tree.lineage(run) if above.machine.is_task), None)
        place = _OWN if task_id is None else _TASKS
        return cls(tree.root_id, tree.root.assignment, tree.root.machine, folder, place, task_id)

    def for_purpose(self, purpose: str) -> Clone:
        """A clone where no agent works, such as one in which a commit is verified. Each purpose has its own."""
        assert purpose not in (_OWN, _TASKS, EXTRAS)
        return evolve(self, place=fit_for_git(purpose), task_id=None)

    @property
    def of_landing(self) -> Clone:
        """The clone in which this one's work is verified before it lands. No agent works there."""
        return self.for_purpose(f"{_LANDING}-{self.name.partition('/')[2]}" if self._task_id else _LANDING)

    @property
    def name(self) -> str:
        """Its path from `home`.

        Some disks take names that differ only in case for one. Of such tasks, the first to be set up has the plain
        name, which its lock's file holds for it from then on. The others' names end in a digest.
        """
        if self._task_id is None:
            return self._place
        name = fit_for_git(self._task_id)
        taken = () if self._holds_plain_name else self._taken_names()
        if name not in taken and name.lower() in map(str.lower, taken):
            name = with_digest(name, self._task_id)
        return f"{_TASKS}/{name}"

    @cached_property
    def _holds_plain_name(self) -> bool:
        """Once it does, it always will. The listing grows with the backlog, so it is only for a name in doubt."""
        name, locks = fit_for_git(self._task_id or ""), self.folder / "locks" / _TASKS
        if name == name.swapcase() or ((locks / name).exists() and not (locks / name.swapcase()).exists()):
            return True
        return name in self._taken_names()

    def _taken_names(self) -> list[str]:
        with suppress(FileNotFoundError):
            return os.listdir(self.folder / "locks" / _TASKS)  # noqa: PTH208 (only the names are needed)
        return []

    @property
    def home(self) -> Path:
        """The folder that holds every clone of the root and its tasks."""
        return places.home_of(self.folder, self.root.cwd)

    @property
    def top(self) -> Path:
        """Work that an earlier release began beside the store stays there, since what `setup` made may name it."""
        old = self.folder / (name := self.name)
        return old if self._place in (_OWN, _LANDING, _TASKS) and old.is_dir() else self.home / name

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
    def own(self) -> OwnRepository:
        """Its own files and git data. `repository` is the user's."""
        return OwnRepository(self.repository, self.top)

    @property
    def branch(self) -> Branch:
        return Branch(self.repository, branch_name(self.root_id), self.root.base or "", self.folder)

    @property
    def kept_ref(self) -> str:
        """Where work of this clone's that has not landed is kept."""
        return f"refs/{branch_name(self.root_id)}/{self.name}"

    def last_kept_ref(self) -> str | None:
        return next(reversed(kept_refs(self.repository, self.kept_ref)), None)

    def landed_range(self) -> tuple[str, str]:
        """The commit that the branch started from, and the last that landed on it."""
        return self.branch.base, self.branch.tip()

    def check_out(self, commit: str) -> None:
        """Make it anew, with this commit's files and no others."""
        self.remove()
        places.make_home(self.folder, self.root.cwd, self.repository)
        self.own.check_out(commit, for_work=self._place in (_OWN, _TASKS))

    def copy_in(self, names: Sequence[str]) -> None:
        """Copy the user's files, and note their settings, whose secrets must be masked even once they are replaced."""
        self.own.copy_in(names)
        if settings := settings_in(*(self.cwd / name for name in names)):
            record = json.dumps(sorted(settings)).encode()
            (self.home / _COPIED).mkdir(exist_ok=True)
            write_whole(self.home / _COPIED / f"{hashlib.sha256(record).hexdigest()}.json", record)

    def copied_settings(self) -> Settings:
        names = self.machine.backlog.copy if self.machine.backlog else ()
        found = settings_in(*(Path(self.root.cwd, name) for name in names))
        for record in (self.home / _COPIED).glob("*.json") if names else ():
            with suppress(FileNotFoundError):  # The run is over, and its home is being removed.
                found |= {(name, value) for name, value in json.loads(record.read_bytes())}
        return found

    def remove(self) -> None:
        """Run `teardown` in it, and delete it with whatever it holds."""
        if (top := self.top).is_dir() and self.machine.backlog and (command := self.machine.backlog.teardown):
            from phasegate.backlog.teardown import tear_down  # Merely looking at a run loads no process control.

            tear_down(self, command, self.machine, self.root_id, self.root.secrets, self.folder / "teardown.log")
        if top == self.folder / self.name:
            places.forget_worktree(self.repository, top)
        if places.has_home(self.folder) or top.exists():
            delete(self._extras)
            OwnRepository(self.repository, top).remove()

    def _left(self) -> list[Path]:
        """The clones of the root and its tasks that are on disk."""
        found = [path for name in (_OWN, _LANDING, f"{_TASKS}/*") for path in self.folder.glob(name)]
        if places.has_home(self.folder):
            found += [path for name in ("*", f"{_TASKS}/*") for path in self.home.glob(name)]
        folders = (self.home / _TASKS, self.home / EXTRAS)
        return [path for path in found if path not in folders and not path.name.startswith(".")]

    def first_left(self) -> Path | None:
        return min(self._left(), default=None)

    def has_any_left(self) -> bool:
        """Whether anything of the root's or its tasks' clones is still on disk."""
        return places.has_home(self.folder) or bool(self._left())

    def remove_the_rest(self) -> None:
        """Remove the clones where no agent works, and then the run's home, unless a clone there keeps work."""
        for path in self._left():
            if path.name != _OWN and path.parent in (self.home, self.folder):
                evolve(self, place=path.name, task_id=None).remove()
        if not self._left():
            places.remove_home(self.folder, self.root.cwd)

    def environment(self, inherited: dict[str, str]) -> dict[str, str]:
        """The variables for a command. An editable install would have Python test the user's files, not these."""
        places.make_home(self.folder, self.root.cwd, self.repository)
        divert_venv_link(self.cwd / ".venv", Path(self.root.cwd, ".venv"), self._extras)
        env = own_environment(inherited, top := self.top, self.cwd, self._extras)
        prepend(env, "PYTHONPATH", [top / path for path in _checkout(self.root.cwd, self.folder)[1]])
        return env

    @property
    def _extras(self) -> Path:
        return self.home / EXTRAS / self.name.replace("/", "+")

    def branch_lock(self) -> AbstractContextManager[None]:
        """Held by whoever moves the branch."""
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
