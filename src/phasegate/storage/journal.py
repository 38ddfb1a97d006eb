"""A journal keeps one run: where it stands, its trail and its tasks."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Protocol

from attrs import Factory, define, field, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.metrics import Tally
from phasegate.engine.notices import Notice
from phasegate.engine.position import Position
from phasegate.engine.task_results import TaskResult
from phasegate.storage.folder import RunFolder
from phasegate.system.changes import Wake

PAGE = 500
"""The most entries that are read at once."""


@frozen
class Commit:
    """All that one event changes. A journal takes the whole of it or nothing."""

    machine: Machine
    position: Position
    entries: Sequence[Entry]
    tasks: Sequence[StoredTask] = ()
    """The run's tasks, in the one commit that makes them known."""
    notices: Sequence[Notice] = ()
    """What `notify` and `on_stop` are to be told. The journal keeps each until it has been sent."""


@frozen
class KeptRun:
    """A run as a journal gives it, before it is loaded."""

    id: str
    assignment: Assignment
    journal: Journal
    folder: RunFolder | None = None
    tally: Tally | None = None
    """The sums of the entries that the journal does not have, after a restore."""
    results: Sequence[TaskResult] = ()
    """And what its tasks achieved in them."""


class Journal(Protocol):
    @property
    def is_shared(self) -> bool:
        """Whether it is outside this process's memory, so that a call may block and others may write to it."""

    def load(self) -> tuple[Machine, Position]:
        """The run as it now stands."""

    def append(self, commit: Commit) -> None:
        """Add a commit after what was last loaded or appended. Raises `StaleStep` if someone else has written since."""

    def is_stale(self) -> bool:
        """Whether someone else has written since the last load or append or, to a descendant, since `moved_below`."""

    def waking(self, wake: Wake) -> AbstractContextManager[None]:
        """Call `wake`, from any thread, whenever someone else may have written."""

    def entries(self, after: int, upto: int) -> Iterable[Entry]:
        """The trail's entries with numbers above `after`, as far as `upto`."""

    def entries_of_tree(self, skip: int) -> Sequence[Entry]:
        """A page of the entries of the run and its descendants, in the order of their commits, from `skip` on."""

    def task(self, number: int) -> StoredTask | None: ...

    def tasks(self) -> Sequence[StoredTask]: ...

    def start_child(self, assignment: Assignment, first: Commit) -> KeptRun: ...

    def children(self, since: int) -> Sequence[KeptRun]:
        """The children of the run's steps from that one on, in the order in which they were started."""

    def moved_below(self) -> Sequence[tuple[str, str]]:
        """The ids of each descendant that others have started or moved since this was asked, and of its parent."""

    def unsent(self) -> Generator[Notice, None, None]:
        """On a root: each notice of its tree that no one has sent or is sending. Asking for the next marks it sent."""

    def writing(self) -> AbstractContextManager[object]:
        """Keep other writers out, and make the commits to the run's tree meanwhile all or nothing."""


@define
class MemoryJournal:
    """A journal that lasts as long as the object. After a restore, its trail starts where the snapshot ends."""

    machine: Machine
    position: Position
    known_tasks: Sequence[StoredTask] = ()
    trail: list[Entry] = Factory(list)
    started: list[KeptRun] = Factory(list)
    parent: MemoryJournal | None = field(default=None, repr=False, eq=False)
    _of_tree: list[Entry] = field(init=False, factory=list)
    _unsent: deque[Notice] = field(init=False, factory=deque)
    is_shared = False

    def __attrs_post_init__(self) -> None:
        self._pass_up(self.trail)

    def _pass_up(self, entries: Sequence[Entry]) -> None:
        self._of_tree += entries
        if self.parent:
            self.parent._pass_up(entries)

    def load(self) -> tuple[Machine, Position]:
        return self.machine, self.position

    def append(self, commit: Commit) -> None:
        self.machine, self.position, self.known_tasks = (
            commit.machine,
            commit.position,
            commit.tasks or self.known_tasks,
        )
        self.trail += commit.entries
        self._pass_up(commit.entries)
        self._owe(commit.notices)

    def _owe(self, notices: Sequence[Notice]) -> None:
        self.parent._owe(notices) if self.parent else self._unsent.extend(notices)

    def unsent(self) -> Generator[Notice, None, None]:
        with suppress(IndexError):  # Another thread took the last.
            while self._unsent:
                yield self._unsent.popleft()

    def is_stale(self) -> bool:
        return False

    def waking(self, wake: Wake) -> AbstractContextManager[None]:
        return nullcontext()

    def entries(self, after: int, upto: int) -> Iterable[Entry]:
        before = self.trail[0].seq - 1 if self.trail else 0
        return self.trail[max(after - before, 0) : max(upto - before, 0)]

    def entries_of_tree(self, skip: int) -> Sequence[Entry]:
        return self._of_tree[skip : skip + PAGE]

    def task(self, number: int) -> StoredTask | None:
        return self.known_tasks[number - 1] if self.known_tasks else None

    def tasks(self) -> Sequence[StoredTask]:
        return self.known_tasks

    def start_child(self, assignment: Assignment, first: Commit) -> KeptRun:
        journal = MemoryJournal(first.machine, first.position, first.tasks, list(first.entries), parent=self)
        self._owe(first.notices)
        self.started.append(KeptRun(first.position.run_id, assignment, journal))
        return self.started[-1]

    def children(self, since: int) -> Sequence[KeptRun]:
        return [child for child in self.started if child.assignment.link and child.assignment.link.step >= since]

    def moved_below(self) -> Sequence[tuple[str, str]]:
        return ()

    def writing(self) -> AbstractContextManager[object]:
        return nullcontext()
