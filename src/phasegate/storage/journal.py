"""A journal keeps one run: where it stands, its trail and its tasks."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from attrs import Factory, define, frozen

from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.system.changes import Wake


@frozen
class Commit:
    """All that one event changes. A journal takes the whole of it or nothing."""

    machine: Machine
    position: Position
    entries: Sequence[Entry]
    tasks: Sequence[StoredTask] = ()
    """The run's tasks, in the one commit that makes them known."""


class Journal(Protocol):
    @property
    def is_shared(self) -> bool:
        """Whether it is outside this process's memory, so that a call may block and others may write to it."""

    def load(self) -> tuple[Machine, Position]:
        """The run as it now stands."""

    def append(self, commit: Commit) -> None:
        """Add a commit after what was last loaded or appended. Raises `StaleStep` if someone else has written since."""

    def is_stale(self) -> bool:
        """Whether someone else has written since the last load or append."""

    def waking(self, wake: Wake) -> AbstractContextManager[None]:
        """Call `wake`, from any thread, whenever someone else may have written."""

    def entries(self, after: int, upto: int) -> Iterable[Entry]:
        """The trail's entries with numbers above `after`, as far as `upto`."""

    def task(self, number: int) -> StoredTask | None: ...

    def tasks(self) -> Sequence[StoredTask]: ...


@define
class MemoryJournal:
    """A journal that lasts as long as the object. After a restore, its trail starts where the snapshot ends."""

    machine: Machine
    position: Position
    known_tasks: Sequence[StoredTask] = ()
    trail: list[Entry] = Factory(list)
    is_shared = False

    def load(self) -> tuple[Machine, Position]:
        return self.machine, self.position

    def append(self, commit: Commit) -> None:
        self.machine, self.position, self.known_tasks = (
            commit.machine,
            commit.position,
            commit.tasks or self.known_tasks,
        )
        self.trail += commit.entries

    def is_stale(self) -> bool:
        return False

    def waking(self, wake: Wake) -> AbstractContextManager[None]:
        return nullcontext()

    def entries(self, after: int, upto: int) -> Iterable[Entry]:
        before = self.trail[0].seq - 1 if self.trail else 0
        return self.trail[max(after - before, 0) : max(upto - before, 0)]

    def task(self, number: int) -> StoredTask | None:
        return self.known_tasks[number - 1] if self.known_tasks else None

    def tasks(self) -> Sequence[StoredTask]:
        return self.known_tasks
