"""What a run needs of its store. One with no store has a backend in memory. The public `Store` wraps a `SqlBackend`,
which also lists, finds and deletes runs.

A backend keeps trees of runs, and nothing about whoever uses them. A caller holds a `Tree`, which is a value, works
out a `Change` of it, and commits that. Each tree counts its entries in `version`, so the backend can tell a change of
the latest tree from a change of an older one, and takes only the first. The same count gives each entry its *place*:
its number in the order in which the whole tree's entries were committed.
"""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path
from typing import NamedTuple

from attrs import field, frozen

from phasegate.contract.events import added
from phasegate.contract.exceptions import RunExists, RunNotFound, StaleStep, StoreError
from phasegate.contract.progress import Progress
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.notices import Notice
from phasegate.storage.folder import RunFolder
from phasegate.system.changes import Wake
from phasegate.text.json_data import EMPTY
from phasegate.text.phrases import one_line
from phasegate.tree.change import Change
from phasegate.tree.node import Node
from phasegate.tree.totals import uncollected
from phasegate.tree.tree import Tree

PAGE = 500
"""The most entries that are read at once."""

ALL_PLACES = range(1, 2**62)


@frozen
class RunSummary:
    id: str
    state: str
    machine: str
    goal: str
    started: float
    updated: float
    driver: str | None
    """`running`, `died`, or None if no driver has the run."""
    refusal: str | None = None
    """If the run waits for a worker that can do it, why the last one to look at it could not."""
    tags: Mapping[str, str] = field(factory=dict, hash=False)


class Filter(NamedTuple):
    """What `Store.runs` asks for."""

    state: str | None = None
    machine: str | None = None
    tags: Mapping[str, str] = EMPTY
    waiting: bool | None = None
    after: str | None = None
    limit: int | None = None


EVERY_RUN = Filter()


class Standing(NamedTuple):
    """As much of a root as it takes to sort it into a list."""

    id: str
    updated: float
    """When any run of its tree last moved."""
    driver: str | None
    is_over: bool
    is_waiting: bool
    """Whether it, or a run below it, waits for a person."""
    due: float | None = None
    """When a worker should next look at it. Only a worker puts that in the future."""


class OpenRun(NamedTuple):
    """A root that may have work for a worker. The value changes with each commit to its tree."""

    id: str
    started: float
    version: int
    owes_notices: bool


class RunDamaged(StoreError):
    """The store is sound, and one of its runs is not."""


class BrokenChain(Exception):
    """A run's trail does not match its hashes, from the entry `seq` on."""

    def __init__(self, run_id: str, seq: int, message: str) -> None:
        self.run_id, self.seq, self.message = run_id, seq, message


def not_found(run_id: object, where: object) -> RunNotFound:
    return RunNotFound(f"There is no run {one_line(str(run_id))!r} in {where}.", "`phasegate list` shows its runs.")


def lost_machine() -> RunDamaged:
    return RunDamaged("The run is damaged (its machine was changed or removed).", "Restore the store from a backup.")


def moved_on(run_id: str) -> StaleStep:
    return StaleStep(f"Another writer has moved the run {run_id} on.", "Open it again to get its current step.")


def require_latest(change: Change, stored: int | None) -> None:
    """Refuse a change unless it was made of the version that is stored. That is None if there is no such tree."""
    if (is_a_start := change.is_a_start) and stored is not None:
        message = f"The store already has a run {change.tree.root_id!r}."
        raise RunExists(message, "Open that run, or choose another id.")
    if not is_a_start and stored != change.version_before:
        raise moved_on(change.tree.root_id)


class Backend(ABC):
    is_shared: bool
    """Whether it is outside this process's memory, so that a call may block and others may write to it."""
    path: Path | None = None
    """Its file, if it has one."""
    has_copies = False
    """Whether its runs came from elsewhere, as from a snapshot, so that their trails may not be whole."""

    @abstractmethod
    def commit(self, change: Change) -> None:
        """Store all of it or nothing. Raises what `require_latest` does."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[object]:
        """Keep other writers out, so that a refresh and the commit that follows it cannot be overtaken."""

    @abstractmethod
    def load(self, run_id: str) -> Tree:
        """The tree that holds this run. A root's id wins over a child's. Raises `RunNotFound` or `RunDamaged`."""

    @abstractmethod
    def refresh(self, tree: Tree) -> Tree:
        """The tree with what others have committed since: the same object if that is nothing."""

    def with_earlier_children(self, tree: Tree, run: Node) -> Tree:
        """The tree with the children of the run's earlier steps too, if `load` leaves those out."""
        return tree

    @abstractmethod
    def entries(self, tree: Tree, run: Node, after: int = 0) -> Iterable[Entry]:
        """The run's entries with numbers above `after`, as far as this node has come."""

    @abstractmethod
    def placed_entries(self, tree: Tree, run: Node, places: range, most: int) -> Sequence[tuple[int, Entry]]:
        """The entries of the run and its descendants at these places, in the range's order, each with its place."""

    @abstractmethod
    def add_progress(self, tree: Tree, batch: Sequence[Progress]) -> None:
        """Keep what the tree's steps have emitted, and drop all but the latest `KEPT`. It wakes as a commit does."""

    @abstractmethod
    def progress(self, tree: Tree, after: int = 0) -> Sequence[tuple[int, Progress]]:
        """What is kept of that, each value with its number in the tree, from the one above `after`."""

    @abstractmethod
    def machine(self, digest: str) -> Machine:
        """A machine that some run has followed. Raises `RunDamaged` if it is no longer there as it was."""

    @abstractmethod
    def check_hashes(self, run_id: str) -> None:
        """Raise `BrokenChain` if the trail of the run, or of a descendant, is not as it was written."""

    @abstractmethod
    def unsent(self, tree: Tree) -> Generator[Notice, None, None]:
        """Each of the tree's notices that no one has sent or is sending. Asking for the next marks it as sent."""

    @abstractmethod
    def claim(self, tree: Tree) -> AbstractContextManager[object]:
        """Be the tree's only driver, or raise `RunBusy`. The claim ends with its process."""

    def commit_claimed(self, change: Change) -> AbstractContextManager[object]:
        """Store a new tree, claimed before any other driver can see it. Leaving the result ends the claim."""
        with ExitStack() as claim:
            with self.writing():
                self.commit(change)
                claim.enter_context(self.claim(change.tree))
            return claim.pop_all()

    @abstractmethod
    def driver(self, tree: Tree, folder: RunFolder | None = None) -> str | None:
        """`running`, `died`, or None if no driver has the tree. Its root's `folder` saves looking that up."""

    def due(self, tree: Tree) -> float | None:
        """The same as `Standing.due`."""
        return None

    def refusal(self, tree: Tree) -> str | None:
        """Why a worker could not do the tree as it stands, if one has said so."""
        return None

    def folder(self, tree: Tree, run_id: str) -> RunFolder | None:
        """Where the run's logs and other files go, if anywhere."""
        return None

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        """Call `wake`, from any thread, whenever another process may have committed."""
        return nullcontext()

    # The rest follows from the above. A database answers these in quicker ways.

    def has(self, run_id: str) -> bool:
        try:
            self.load(run_id)
        except RunNotFound:
            return False
        return True

    def cost(self, tree: Tree, run: Node) -> tuple[float | None, bool]:
        """What the run and its descendants have cost, and whether that is only a lower bound."""
        used = added(run.tally.after(self.entries(tree, run, run.tally.seq)).usage, uncollected(tree, run))
        return used.cost, used.cost is not None and used.unpriced > 0

    def moves(self, tree: Tree, runs: Sequence[Node]) -> list[tuple[Entry, int]]:
        """The entries that moved these runs, each with the number of like ones that it stands for."""
        return [(entry, 1) for run in runs for entry in self.entries(tree, run) if entry.rule]
