"""A tree of runs that this process has open. This is the only place where one changes: apply, commit, tell."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, TypeVar

from attrs import evolve

from phasegate.contract.clock import SYSTEM_CLOCK, Clock, read
from phasegate.contract.events import Begin, Checkpoint, Result, Spend
from phasegate.contract.exceptions import RunBusy, StaleStep
from phasegate.contract.faults import PermanentError
from phasegate.contract.history import PastStep
from phasegate.contract.outcomes import Success
from phasegate.contract.progress import Progress
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS
from phasegate.engine.metrics import Tally, TaskResults
from phasegate.engine.stops import refuse_if_stopped
from phasegate.execution.context import Context
from phasegate.execution.host import Check, Echo, Host
from phasegate.execution.runners import Runner
from phasegate.judges.table import briefing
from phasegate.runtime.callbacks import Handlers, Listener, tell
from phasegate.runtime.outbox import Outbox
from phasegate.storage.backend import Backend, moved_on
from phasegate.storage.folder import RunFolder
from phasegate.storage.history import read_history
from phasegate.system.changes import Changes, Wake
from phasegate.text.json_data import EMPTY
from phasegate.tree.apply import Joined, TreeEvent, apply
from phasegate.tree.change import Change
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

if TYPE_CHECKING:
    from phasegate.backlog.clone import Clone

T = TypeVar("T")


class LiveTree(Host):
    """`tree` is replaced, never changed, so any thread can read it. Only those that replace it take the lock."""

    is_passive = False
    """Whether it is only being looked at, so that handing out a step does no chore that is due."""
    emit_refusal = ""
    """Why its steps cannot emit progress, if no one could follow it."""
    _outbox: Outbox | None = None
    claim: AbstractContextManager[object] | None = None
    """One that was taken with the tree's first commit. The next `driving` takes it over, and ends it."""

    def __init__(
        self,
        backend: Backend,
        tree: Tree,
        listeners: Sequence[Listener] = (),
        checks: Mapping[str, Sequence[Check]] = EMPTY,
        clock: Clock = SYSTEM_CLOCK,
    ) -> None:
        super().__init__(tree, checks, clock)
        self.backend, self.listeners = backend, listeners
        self._lock, self._telling, self._changes = threading.RLock(), threading.RLock(), Changes()
        self._untold: list[Entry] = []
        self._folders: dict[str, RunFolder | None] = {}
        self._tallies: dict[str, Tally] = {}
        self._results: dict[str, TaskResults] = {}

    def commit(
        self,
        run_id: str,
        event: TreeEvent,
        step: Step | None = None,
        *,
        anywhere: bool = False,
        extend: Callable[[Change], Change] | None = None,
    ) -> Change:
        """Apply an event and store what follows. If anything raises, the tree is as it was.

        `step` is the attempt that the event belongs to. With `anywhere`, it is for the run wherever that now stands.
        `extend` may add to the change before it is stored.
        """
        if self._outbox and isinstance(event, Result | Joined):
            self._outbox.end_attempt(self.tree, run_id)

        def decided() -> Change:
            if step:
                self.require_current(step)
            change = apply(self.tree, run_id, event, read(self.clock))
            change = extend(change) if extend else change
            if change.commits:
                self.backend.commit(change)
            return change

        with self._lock:
            change = None
            if isinstance(event, (Begin, Result)) and not (anywhere or self.tree.present):
                # Mostly no one else has written, so it does not read first. The store refuses it if one has.
                with suppress(StaleStep, RunBusy):
                    change = decided()
            if change is None:
                with self.backend.writing():
                    if anywhere:
                        self.refresh()
                    elif not self.keep_up():
                        raise moved_on(run_id)
                    change = decided()
            if isinstance(event, (Result, Joined, Spend)):
                self.meter(run_id).clear()
            self.take_up(change)
        self.tell_of(change)
        return change

    def require_current(self, step: Step) -> None:
        if not self.tree.is_current(step):
            refuse_if_stopped(self.tree[step.run_id].position)
            raise StaleStep(f"The step {step.id} has already been answered.", "Take the run's current step.")

    def take_up(self, change: Change) -> None:
        """Stand where a change that has been stored leads. Its entries wait for `tell_of`."""
        self.tree, self._steps = change.tree, None
        if self.listeners:
            self._untold += change.entries

    def tell_of(self, change: Change) -> None:
        """Call it with the lock released, so that a listener may act on the run."""
        if change.commits:
            self._changes.announce()
            if self._untold:
                # In a tree, threads wait for each other, so that listeners hear one entry at a time, in order.
                with self._telling if change.tree.root.machine.has_children else nullcontext():
                    tell(self.listeners, self._taken(), self.tree.root.machine)
            self.send_notices()

    def _taken(self) -> Iterator[Entry]:
        with suppress(IndexError):  # Another thread took the last.
            while self._untold:
                yield self._untold.pop(0)

    def send_notices(self) -> None:
        """Send what the tree owes to `on_stop` and `notify`, with whatever a driver that ended left unsent."""
        tree = self.tree
        if (tree.root.machine.notify or tree.root.machine.on_stop) and not tree.dry:
            from phasegate.execution.announcing import send

            with closing(self.backend.unsent(tree)) as unsent:
                for notice in unsent:
                    send(self.context(tree.root_id), notice)

    def update(self, change: Callable[[Tree], Tree]) -> None:
        """Change something of the tree that is not stored."""
        with self._lock:
            self.tree = change(self.tree)

    def refresh(self) -> None:
        """Take in what others have committed."""
        self.update(self.backend.refresh)

    def keep_up(self) -> bool:
        """A run with no children is never taken past another writer's move, unless that was only a note."""
        if not self.backend.is_shared:
            return True
        with self._lock:
            tree, latest = self.tree, self.backend.refresh(self.tree)
            if latest is not tree and not tree.root.machine.has_children:
                missed = self.backend.entries(latest, latest.root, tree.root.position.seq)
                if any(entry.kind is not Kind.NOTE for entry in missed):
                    return False
            self.tree = latest
        return True

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return (self.backend if self.backend.is_shared else self._changes).waking(wake)

    async def unblocked(self, runner: Runner, work: Callable[[], T]) -> T:
        """Do work that reads or changes the store, off the caller's event loop if it could block."""
        if self.tree.root.machine.on_stop or self.tree.root.machine.notify:
            return await runner.at_length(work)
        return await runner.briefly(work) if self.backend.is_shared or self.listeners else work()

    @contextmanager
    def driving(self, handlers: Handlers, listeners: Iterable[Listener], echo: Echo | None) -> Iterator[None]:
        """Be the tree's only driver. `listeners` join its own meanwhile."""
        claim, self.claim = self.claim or self.backend.claim(self.tree), None
        with claim:
            own, self.listeners = self.listeners, (*self.listeners, *listeners)
            self.is_driver, self.handlers, self.echo = True, handlers, echo
            try:
                self.update(lambda tree: evolve(self.backend.refresh(tree), handled=handlers))
                yield
            finally:
                self.is_driver, self.handlers, self.echo, self.listeners = False, EMPTY, None, own
                self.update(Tree.released)

    def driver(self, run: Node) -> str | None:
        """`running`, `died`, or None if no driver has the run."""
        if run.state in STOPS:
            return None
        return "running" if self.is_driver else self.backend.driver(self.tree, self.folder(self.tree.root_id))

    def is_under_way(self, run: Node) -> bool:
        return run.under_way if self.is_driver else self.driver(run) == "running"

    def folder(self, run_id: str) -> RunFolder | None:
        if self.backend.is_shared and run_id not in self._folders:
            self._folders[run_id] = self.backend.folder(self.tree, run_id)
        return self._folders.get(run_id)

    def rules(self, tree: Tree, run: Node) -> tuple[str, ...]:
        return briefing(self, tree, run)

    def clone(self, tree: Tree, run: Node) -> "Clone | None":
        if not (tree.root.position.branch and (folder := self.folder(tree.root_id))):
            return None
        from phasegate.backlog.clone import Clone  # Only a backlog loads any git code.

        return Clone.of(tree, run, folder.logs)

    def context(self, run_id: str) -> Context:
        return Context.of(self, self.tree, run_id)

    def save_checkpoint(self, step: Step, text: str) -> None:
        self.commit(step.run_id, Checkpoint(text), step)

    def emit(self, step: Step, value: object) -> None:
        if self.emit_refusal:
            raise PermanentError(self.emit_refusal)
        if self._outbox is None:  # Without the lock, which a commit holds. Of two threads, the first one's stands.
            vars(self).setdefault("_outbox", Outbox(self._pass_on, self.secrets))
        if self._outbox and (tree := self.tree).is_current(step):
            self._outbox.add(tree, step, value)

    def _pass_on(self, batch: Sequence[Progress]) -> None:
        self.backend.add_progress(self.tree, batch)
        self._changes.announce()

    def entries(self, run: Node, after: int = 0) -> Iterable[Entry]:
        return self.backend.entries(self.tree, run, after)

    def history(self, run: Node, seq: int) -> tuple[PastStep, ...]:
        return read_history(self.backend, self.tree, run, seq)

    def children(self, run: Node) -> list[Node]:
        """All that the run has had, in the order in which they were started."""
        self.update(lambda tree: self.backend.with_earlier_children(tree, tree[run.id]))
        return self.tree.children(run)

    def descendants(self, run: Node) -> Iterator[Node]:
        """All the children that the run has had, each before its own."""
        for child in self.children(run) if run.machine.has_children else ():
            yield child
            yield from self.descendants(child)

    def tally(self, run: Node) -> Tally:
        known = max(self._tallies.get(run.id, run.tally), run.tally, key=lambda tally: tally.seq)
        if known.seq < run.position.seq:
            known = self._tallies[run.id] = known.after(self.entries(run, known.seq))
        return known

    def task_results(self, run: Node) -> Mapping[int, Mapping[str, Success]]:
        if run.position.branch:  # A backlog's tasks have theirs in their own runs.
            numbers = {task.id: number for number, task in enumerate(run.task_specs(), 1)}
            return {numbers[c.link.name]: c.position.handoff.outcomes for c in self.children(run) if c.machine.is_task}
        with self._lock:
            results = self._results[run.id] = self._results.get(run.id) or TaskResults.of(run.results)
            if run.position.plan.total:
                results.read(self.entries(run, results.seq))
            return dict(results.by_task)
