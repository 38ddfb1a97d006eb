"""One live run, and the only place where it changes: decide, commit, tell the listeners. `Run` is its public face."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from attrs import Factory, define, evolve, field

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.clock import SYSTEM_CLOCK, Clock, stopwatch
from phasegate.contract.events import Begin, Collect, Event, Result, Spend
from phasegate.contract.exceptions import RunBusy, StaleStep, StoreError
from phasegate.contract.meter import Meter
from phasegate.contract.step import Step, StepSource
from phasegate.contract.tasks import StoredTask, TaskSpec, unpacked
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine.decide import RULES, decide, start
from phasegate.engine.metrics import Tally
from phasegate.engine.notices import Notice, is_worth_telling, notices_of
from phasegate.engine.position import Position
from phasegate.engine.stops import refuse_if_stopped
from phasegate.engine.task_results import TaskResults
from phasegate.execution.context import Check, Context, Echo
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Runner
from phasegate.runtime.callbacks import Listener
from phasegate.runtime.outbox import Outbox
from phasegate.storage.folder import RunFolder
from phasegate.storage.journal import Commit, Journal, KeptRun
from phasegate.system.changes import Changes, Wake

if TYPE_CHECKING:
    from phasegate.execution.site import Site

T = TypeVar("T")


_NO_END = 2**62


class Sorter(Protocol):
    """What a run knows of its brood."""

    def sort(self, child: LiveRun) -> None: ...


@define(eq=False)
class _Tree:
    """What the runs of one tree share. A run with no children is a tree of one."""

    lock: threading.RLock = Factory(threading.RLock)
    changes: Changes = Factory(Changes)
    outbox: Outbox = Factory(Outbox)
    descendants: dict[str, LiveRun] = Factory(dict)
    """The descendants that have been loaded, by id."""
    version: int = 0
    """A number that rises whenever a run of the tree moves."""
    news: list[Entry] | None = None
    """What the change under way has to tell, once it is committed."""


@define(eq=False)
class LiveRun:
    machine: Machine
    assignment: Assignment
    position: Position
    journal: Journal
    folder: RunFolder | None = None
    """The run's logs and its driver's lock. A run in memory has neither."""
    listeners: Sequence[Listener] = ()
    """A root's hear of its whole tree. The next five fields, too, are read from the root."""
    checks: Mapping[str, Sequence[Check]] = Factory(dict)
    dry: bool = False
    """Whether to start no command: no `verify`, `on_stop` or `notify`."""
    has_workers: bool = False
    """Whether, though it is dry, others do its commands and look at its files, as on Temporal."""
    passive: bool = False
    """Whether the run is only being looked at, so that handing out a step makes no move that is due."""
    driven: bool = False
    """Whether this object has a driver."""
    handled: Collection[str] = ()
    """The paths that this driver has handlers for."""
    began: bool = False
    """Whether that driver has started the current attempt."""
    began_at: float | None = None
    """When it did so or, in a state that children do, since when their time has not been counted."""
    clock: Clock = SYSTEM_CLOCK
    rules: int = RULES
    """On a root, the version of the rules that decides for its tree."""
    parent: LiveRun | None = None
    brood: Sorter | None = None
    source: StepSource | None = None
    """What its steps know it by."""
    fork: str = ""
    """On a root, the name of its branch, if its host has run it again from an earlier point. It is in step ids."""
    meter: Meter = field(init=False, factory=Meter)
    _tally: Tally = Factory(Tally)
    _results: TaskResults = Factory(TaskResults)
    _tree: _Tree = Factory(_Tree)

    @property
    def root(self) -> LiveRun:
        return self.parent.root if self.parent else self

    @property
    def lineage(self) -> list[LiveRun]:
        """Each run from the root down to this one."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def link(self) -> ChildLink:
        assert self.assignment.link
        return self.assignment.link

    @property
    def is_in_a_tree(self) -> bool:
        return self.parent is not None or self.machine.has_children

    @property
    def is_at_a_manual_step(self) -> bool:
        state = self.machine.states.get(self.position.state)
        return state is not None and state.kind == "manual" and self.path_of(state.name) not in self.root.handled

    @property
    def site(self) -> Site | None:
        """Its worktree, if it is part of a backlog. A task has its own, and any other child shares its parent's."""
        if self.parent:
            above = self.parent.site
            return above.of_task(self.link.name) if above and self.machine.is_task else above
        if not (self.position.branch and self.folder):
            return None
        from phasegate.execution.site import Site

        return Site(self.position.run_id, self.assignment, self.folder.logs)

    @property
    def version(self) -> int:
        return self._tree.version

    def path_of(self, state: str) -> str:
        return self.assignment.link.prefix + state if self.assignment.link else state

    def reading(self) -> AbstractContextManager[object]:
        """Keep other threads from changing the tree."""
        return self._tree.lock

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Make one change of any number of commits to the tree, which is first brought up to date. Then tell of it."""
        tree, root = self._tree, self.root
        with tree.lock:
            if tree.news is not None:
                yield
                return
            news: list[Entry] = []
            tree.news = news
            try:
                if self.is_in_a_tree:
                    yield from root._as_one_transaction(news)
                else:
                    yield
            finally:
                tree.news = None
                tree.outbox.add(news)
        if news:
            tree.changes.announce()
            tree.outbox.deliver(root.listeners, in_turn=self.is_in_a_tree)
            root.send_notices()

    def _as_one_transaction(self, news: list[Entry]) -> Iterator[None]:
        try:
            with self.journal.writing():
                self.keep_up()
                yield
        except BaseException:
            if news and self.journal.is_shared:
                self._take_back(news)
                news.clear()
            raise

    def _take_back(self, entries: Sequence[Entry]) -> None:
        """The journal has rolled these back, so the runs that they moved are read again."""
        descendants = self._tree.descendants
        for entry in entries:
            if entry.kind is Kind.START:
                del descendants[entry.run_id]
        moved = {entry.run_id for entry in entries}
        for run in (self, *descendants.values()):
            run.brood = None
            if run.position.run_id in moved:
                run._tally, run._results = Tally(), TaskResults()
                with suppress(StoreError):  # Then so does every later use of the run.
                    run._stand_at(*run.journal.load())

    def apply(self, event: Event, step: Step | None = None, machine: Machine | None = None) -> list[Entry]:
        """Decide an event and commit it. If anything raises, the run is as it was.

        `step` is the attempt that the event belongs to, and `machine` a resume's mended machine.
        """
        with self.changing():
            while True:
                if step is not None and not self.is_current(step):
                    refuse_if_stopped(self.position)
                    raise StaleStep(f"The step {step.id} has already been answered.", "Take the run's current step.")
                seen = self.version
                try:
                    return self._commit(event, machine or self.machine)
                except StaleStep:
                    if not self.keep_up() or self.version == seen:
                        raise

    def _commit(self, event: Event, machine: Machine) -> list[Entry]:
        before, now = self.position, float(self.clock.now())
        position, entries = decide(machine, before, self._timed(event), now, self.root.rules)
        planned = getattr(entries[0].outcome, "tasks", ()) if position.plan.total != before.plan.total else ()
        notices = self._notices(machine, position, entries[-1], self.path_of(position.state), planned)
        self.journal.append(Commit(machine, position, entries, planned, notices))
        self._stand_at(machine, position)
        if isinstance(event, Begin):
            self.began, self.began_at = True, stopwatch(self.clock)
        elif isinstance(event, Result | Collect):
            self.began_at = None
        if isinstance(event, Result | Spend):
            self.meter.clear()
        self._tell(entries)
        return entries

    def _tell(self, entries: Sequence[Entry]) -> None:
        assert self._tree.news is not None
        self._tree.news += entries

    def tell_of_start(self, entries: Sequence[Entry]) -> None:
        self._tree.outbox.add(entries)
        self._tree.outbox.deliver(self.listeners, in_turn=False)
        self.send_notices()

    def _notices(
        self, machine: Machine, at: Position, entry: Entry, path: str, tasks: Sequence[StoredTask], goal: str = ""
    ) -> list[Notice]:
        """What is to be sent of a commit of this run, or of the first commit of a child."""
        root, is_child = self.root, at.run_id != self.root.position.run_id
        top, number = root.machine if is_child else machine, at.plan.current
        if root.dry or not (top.notify or top.on_stop):
            return []
        task = goal or self.assignment.goal
        if number:
            task = unpacked(tasks[number - 1], number).text if tasks else goal or self.task(number)
        return notices_of(top, machine, Notice(at, task), entry, is_child=is_child, is_handled=path in root.handled)

    def send_notices(self) -> None:
        """On a root: send what its tree owes to `on_stop` and `notify`, with what a driver that ended left unsent."""
        if (self.machine.notify or self.machine.on_stop) and not self.dry:
            from phasegate.execution.announcing import send

            with closing(self.journal.unsent()) as unsent:
                for notice in unsent:
                    send(self.context(), notice)

    def is_notified_of(self, entry: Entry) -> bool:
        """Whether `notify` is to hear of the entry that has brought the run to where it stands."""
        is_told = is_worth_telling(self.machine, self.position, entry, is_child=self.parent is not None)
        return is_told and self.path_of(self.position.state) not in self.root.handled

    def notice(self) -> Notice:
        at = self.position
        return Notice(at, self.task(at.plan.current) if at.plan.current else self.assignment.goal)

    def _stand_at(self, machine: Machine, position: Position) -> None:
        before = self.position
        self.began &= (position.step, position.attempts, position.stop) == (before.step, before.attempts, None)
        if machine != self.machine or position.files.tree != before.files.tree:
            self.brood = None
        self.machine, self.position = machine, position
        self._tree.version += position.seq != before.seq
        if self.parent and self.parent.brood:
            self.parent.brood.sort(self)

    def _timed(self, event: Event) -> Event:
        """The event, with its length if it ends an attempt that this driver began under a time limit."""
        if isinstance(event, Result) and self.began and self.machine.limits.time:
            return evolve(event, seconds=self.seconds_at_work())
        return event

    def seconds_at_work(self) -> float | None:
        return None if self.began_at is None else max(stopwatch(self.clock) - self.began_at, 0)

    def start_child(self, run_id: str, machine: Machine, assignment: Assignment, tasks: Sequence[str] = ()) -> LiveRun:
        """Call it while `changing`. A blank `goal` or `cwd` stands for the parent's, and so do the inputs."""
        position, entries = start(machine, run_id, len(tasks), float(self.clock.now()), rules=self.root.rules)
        assert assignment.link
        path = assignment.link.prefix + position.state
        notices = self._notices(machine, position, entries[-1], path, tasks, assignment.goal or self.assignment.goal)
        kept = self.journal.start_child(assignment, Commit(machine, position, entries, tasks, notices))
        child = self.adopt(kept, (machine, position))
        self._tree.version += 1
        child._tell(entries)
        return child

    def children(self, since: int = 0) -> list[LiveRun]:
        """The children of the run's steps from `since` on, in the order in which they were started."""
        with self.reading():
            return [self._tree.descendants.get(kept.id) or self.adopt(kept) for kept in self.journal.children(since)]

    def member(self, run_id: str) -> LiveRun | None:
        """On a root: the run of its tree that has this id."""
        if run_id == self.position.run_id:
            return self
        if loaded := self._tree.descendants.get(run_id):
            return loaded
        above = (child for child in self.children() if f"{run_id}/".startswith(f"{child.position.run_id}/"))
        return next(filter(None, (child.member(run_id) for child in above)), None)

    def adopt(self, kept: KeptRun, loaded: tuple[Machine, Position] | None = None) -> LiveRun:
        """Make a child live."""
        (machine, position), own = loaded or kept.journal.load(), kept.assignment
        assignment = evolve(own, goal=own.goal or self.assignment.goal, inputs=self.assignment.inputs)
        shared: dict[str, Any] = {
            "clock": self.clock,
            "parent": self,
            "tree": self._tree,
            "tally": kept.tally or Tally(),
            "results": TaskResults.of(kept.results),
        }
        self._tree.descendants[kept.id] = LiveRun(machine, assignment, position, kept.journal, kept.folder, **shared)
        return self._tree.descendants[kept.id]

    async def unblocked(self, runner: Runner, work: Callable[[], T]) -> T:
        """Do work that reads or changes the run, off the caller's event loop if it could block."""
        root = self.root
        if root.machine.on_stop or root.machine.notify:
            return await runner.at_length(work)
        return await runner.briefly(work) if self.journal.is_shared or root.listeners else work()

    def refresh(self) -> list[tuple[LiveRun, int]]:
        """Catch up with others' commits to the tree. Gives each run that moved, and its last entry before that."""
        root, descendants, moved = self.root, self._tree.descendants, []
        with self.reading():
            below = root.journal.moved_below()
            for run in (root, *(descendants[child] for child, _ in below if child in descendants)):
                machine, position = run.journal.load()
                if position.seq != run.position.seq:
                    moved.append((run, run.position.seq))
                run._stand_at(machine, position)
            for parent in {parent for child, parent in below if child not in descendants}:
                descendants.get(parent, root).brood = None
                self._tree.version += 1
        return moved

    def keep_up(self) -> bool:
        """Catch up. False if a run with no tree was moved by more than notes: such an object stays stale."""
        if self.root.journal.is_stale():
            with self.reading():
                missed = () if self.is_in_a_tree else self.journal.entries(self.position.seq, _NO_END)
                if any(entry.kind is not Kind.NOTE for entry in missed):
                    return False
                self.refresh()
        return True

    @contextmanager
    def driving(self, handled: Collection[str] = ()) -> Iterator[None]:
        """Be the only driver of this root and its tree."""
        with self.folder.driving() if self.folder else nullcontext():
            with self.reading():
                if self.driven:
                    raise RunBusy(f"The run {self.position.run_id} is already being driven.", "Wait for that driver.")
                self.driven, self.handled = True, handled
            try:
                yield
            finally:
                with self.reading():
                    self.driven, self.handled = False, ()
                    for run in (self, *self._tree.descendants.values()):
                        run.began, run.began_at = False, None
                    self._tree.version += 1  # An attempt that was cut off is now handed out as such.

    def driver(self) -> str | None:
        """`running`, `died`, or None if no driver has the run."""
        if self.position.state in STOPS:
            return None
        return "running" if self.root.driven else self.folder.driver() if self.folder else None

    @property
    def step_id(self) -> str:
        plain = f"{self.position.run_id}:{self.position.step}"
        return f"{plain}@{fork}" if (fork := self.root.fork) else plain

    def is_current(self, step: Step) -> bool:
        at = self.position
        return step.id == self.step_id and step.attempt == at.attempt and not at.stop

    def placed(self) -> Assignment:
        """The assignment with the working directory as it is now, which for most children is their parent's."""
        own, at = self.assignment, self.position
        if at.cwd:
            return evolve(own, cwd=at.cwd, store=at.store)
        if own.cwd or self.parent is None:
            return own
        above = self.parent.placed()
        return evolve(own, cwd=above.cwd, store=above.store)

    def checks_of(self, state: str) -> Sequence[Check] | None:
        """The state's Python checks. None if the run was started with some, and this object lacks them."""
        path, root = self.path_of(state), self.root
        if self.parent and path == self.parent.path_of(self.link.state):
            return ()  # An item has its parent state's path, whose checks judge the join.
        return None if path in root.assignment.checked and not root.checks.get(path) else root.checks.get(path, ())

    def context(self, echo: Echo | None = None) -> Context:
        root = self.root
        return Context(
            machine=self.machine,
            assignment=self.placed(),
            position=self.position,
            secrets=secrets_of(root.machine),
            clock=self.clock,
            folder=self.folder,
            root_id=root.position.run_id,
            root_folder=root.folder,
            ancestors=[(run.machine, run.position) for run in self.lineage[:-1]] if self.parent else (),
            checks=self.checks_of(self.position.state),
            driven=root.driven,
            dry=root.dry,
            echo=echo,
            site=self.site,
        )

    def task(self, number: int) -> str:
        """A task's text. A run that was given no tasks and planned none has its goal as the only one."""
        return unpacked(self.journal.task(number) or self.assignment.goal, number).text

    def tasks(self) -> Sequence[TaskSpec]:
        stored = (self.journal.tasks() or (self.assignment.goal,)) if self.position.plan.total else ()
        return [unpacked(task, number) for number, task in enumerate(stored, 1)]

    def entries(self, after: int = 0) -> Iterable[Entry]:
        return self.journal.entries(after, self.position.seq)

    def tally(self) -> Tally:
        with self.reading():
            if self._tally.seq < self.position.seq:
                self._tally.add(self.entries(self._tally.seq))
            return self._tally

    def task_results(self) -> TaskResults:
        with self.reading():
            if self.position.branch:  # A backlog's tasks have theirs in their own runs.
                numbers = {task.id: number for number, task in enumerate(self.tasks(), 1)}
                own = ((numbers[c.link.name], c.position) for c in self.children() if c.machine.is_task)
                return TaskResults(by_task={number: dict(at.handoff.outcomes) for number, at in own})
            if self.position.plan.total and self._results.seq < self.position.seq:
                self._results.read(self.entries(self._results.seq))
            return self._results

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        """Call `wake` soon, and then after each commit to the run's tree, from any thread."""
        return self.journal.waking(wake) if self.journal.is_shared else self._tree.changes.waking(wake)
