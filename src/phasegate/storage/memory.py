"""A store that lasts as long as the object."""

import threading
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice

from attrs import Factory, define

from phasegate.contract.exceptions import RunBusy
from phasegate.contract.progress import KEPT, Progress
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.notices import Notice
from phasegate.storage.backend import Backend, lost_machine, not_found, require_latest
from phasegate.storage.folder import RunFolder
from phasegate.tree.change import Change
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree


@define
class _Kept:
    tree: Tree
    entries: list[Entry] = Factory(list)
    trails: defaultdict[str, list[Entry]] = Factory(lambda: defaultdict(list))
    notices: deque[Notice] | None = None
    is_driven: bool = False
    progress: Sequence[tuple[int, Progress]] = ()

    def add(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.entries.append(entry)
            self.trails[entry.run_id].append(entry)


class MemoryBackend(Backend):
    is_shared = False

    def __init__(self, machines: Iterable[Machine] = ()) -> None:
        self._kept: dict[str, _Kept] = {}
        self._machines = {machine.digest: machine for machine in machines}
        self._lock = threading.RLock()

    def take_in(self, tree: Tree, entries: Iterable[Entry] = (), *, is_driven: bool = False) -> None:
        """Keep a tree that comes from elsewhere, with as many of its last entries as are at hand."""
        kept = self._kept[tree.root_id] = _Kept(tree, is_driven=is_driven)
        kept.add(entries)
        self.has_copies = True

    def commit(self, change: Change) -> None:
        with self._lock:
            kept = self._kept.get(change.tree.root_id)
            is_same = kept and (kept.tree.started == change.tree.started or change.is_a_start)
            require_latest(change, kept.tree.version if kept and is_same else None)
            if kept is None:
                kept = self._kept[change.tree.root_id] = _Kept(change.tree)
            kept.tree = change.tree
            for commit in change.commits:
                kept.add(commit.entries)
                if commit.entries[0].machine:
                    self._machines[commit.entries[0].machine] = commit.after.machine
            if change.notices:
                kept.notices = deque([*(kept.notices or ()), *change.notices])

    def writing(self) -> AbstractContextManager[object]:
        return self._lock

    def load(self, run_id: str) -> Tree:
        holders = (kept for kept in self._kept.values() if run_id in kept.tree.nodes)
        if kept := self._kept.get(run_id) or next(holders, None):
            return kept.tree.released()
        raise not_found(run_id, "memory")

    def refresh(self, tree: Tree) -> Tree:
        latest = self._of(tree).tree
        if latest.version == tree.version:
            return tree
        seen = {run.id: run.position.seq for run in tree.nodes.values()}
        moved = [run for run in latest.released().nodes.values() if run.position.seq != seen.get(run.id)]
        return tree.with_nodes(moved, version=latest.version)

    def _of(self, tree: Tree) -> _Kept:
        if (kept := self._kept.get(tree.root_id)) is None or kept.tree.started != tree.started:
            raise not_found(tree.root_id, "memory")
        return kept

    def entries(self, tree: Tree, run: Node, after: int = 0) -> Iterable[Entry]:
        trail = self._of(tree).trails[run.id]
        lacking = trail[0].seq - 1 if trail else 0
        return trail[max(after - lacking, 0) : max(run.position.seq - lacking, 0)]

    def placed_entries(self, tree: Tree, run: Node, places: range, most: int) -> Sequence[tuple[int, Entry]]:
        entries, low = self._of(tree).entries, min(places.start, places.stop - places.step)
        known = range(low, min(low + len(places), len(entries) + 1))[:: places.step]
        found = ((place, entries[place - 1]) for place in known)
        return list(islice((pair for pair in found if f"{pair[1].run_id}/".startswith(f"{run.id}/")), most))

    def add_progress(self, tree: Tree, batch: Sequence[Progress]) -> None:
        with self._lock:
            kept = self._of(tree)
            first = kept.progress[-1][0] + 1 if kept.progress else 1
            kept.progress = [*kept.progress, *enumerate(batch, first)][-KEPT:]

    def progress(self, tree: Tree, after: int = 0) -> Sequence[tuple[int, Progress]]:
        return [pair for pair in self._of(tree).progress if pair[0] > after]

    def machine(self, digest: str) -> Machine:
        if digest not in self._machines:
            raise lost_machine()
        return self._machines[digest]

    def check_hashes(self, run_id: str) -> None:
        """Nothing but a commit can reach its entries, so they have no hashes."""

    def unsent(self, tree: Tree) -> Generator[Notice, None, None]:
        kept = self._of(tree)
        with suppress(IndexError):  # Another thread took the last.
            while kept.notices:
                yield kept.notices.popleft()

    @contextmanager
    def claim(self, tree: Tree) -> Iterator[None]:
        kept = self._of(tree)
        with self._lock:
            if kept.is_driven:
                raise RunBusy(f"The run {tree.root_id} is already being driven.", "Wait for that driver.")
            kept.is_driven = True
        try:
            yield
        finally:
            kept.is_driven = False

    def driver(self, tree: Tree, folder: RunFolder | None = None) -> str | None:
        return "running" if self._of(tree).is_driven else None
