"""`Run`: one execution of a machine."""

from __future__ import annotations

import os
from collections.abc import AsyncGenerator, Callable, Generator, Iterable, Mapping
from contextlib import suppress
from functools import partial, reduce
from typing import Any, TypeVar

from attrs import frozen

from phasegate.contract import exit_codes
from phasegate.contract.arguments import checked_cwd, checked_id, checked_inputs, checked_text
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Clock, checked_clock
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Cancel, Note, Resume
from phasegate.contract.exceptions import InvalidArgument, StaleStep
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Outcome
from phasegate.contract.replies import Reply
from phasegate.contract.results import latest, typed_data
from phasegate.contract.step import Step
from phasegate.contract.tasks import GivenTask, checked_tasks, in_order, packed, unpacked
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine import decide
from phasegate.engine.items import require_input_lists
from phasegate.engine.metrics import Metrics
from phasegate.engine.notices import Notice, notices_of
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Runner, blocking
from phasegate.runtime import reporting
from phasegate.runtime.attempts import clear_leftovers
from phasegate.runtime.callbacks import Checks, Listener, checked_checks, checked_listeners
from phasegate.runtime.children import acts, backlog_chores, tending, tree
from phasegate.runtime.file_looks import require_repository
from phasegate.runtime.following import Follower
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run_outcome import outcome_of
from phasegate.runtime.snapshots import restored, snapshot_of
from phasegate.storage.journal import Commit, MemoryJournal
from phasegate.storage.snapshot import read_snapshot, write_snapshot
from phasegate.storage.sqlite_journal import SqliteJournal
from phasegate.storage.store import Store, database_of

T = TypeVar("T")


@frozen
class Task:
    text: str
    status: str
    """`pending`, `active`, `done` or `skipped`; and in a backlog, `stopped` or `blocked`."""
    id: str
    needs: tuple[str, ...]
    """The ids of the tasks that must be done first."""


class Run:
    """Make one with `Run.start`, `Run.open` or `Run.restore`."""

    def __init__(self, _live: LiveRun) -> None:
        if not isinstance(_live, LiveRun):
            raise InvalidArgument("A run is not made by calling `Run`.", "Use `Run.start(machine)`.")
        self._live = _live

    @classmethod
    def start(
        cls,
        machine: Machine,
        *,
        goal: str = "",
        tasks: Iterable[GivenTask] = (),
        inputs: Mapping[str, Any] | None = None,
        id: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        store: Store | None = None,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """A new run, in memory unless there is a store. A used id raises `RunExists`."""
        given: dict[str, Any] = {"goal": goal, "tasks": tasks, "inputs": inputs, "id": id, "cwd": cwd, "store": store}
        return cls(start_live(machine, **given, listeners=listeners, checks=checks, clock=clock))

    @classmethod
    def open(
        cls,
        store: Store,
        id: str,
        *,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """A stored run as it now stands. Raises `RunNotFound`. For a child, the options are those of its root."""
        root, *below = SqliteJournal.find(database_of(store), id)
        machine, position = root.journal.load()
        options = _options(machine, listeners, checks, clock)
        live = LiveRun(machine, root.assignment, position, root.journal, root.folder, **options)
        return cls(reduce(LiveRun.adopt, below, live))

    @classmethod
    def restore(
        cls,
        machine: Machine,
        snapshot: Mapping[str, Any],
        *,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """The run that `snapshot()` described, in memory. Its `trail` starts empty."""
        backlog_chores.refuse_backlog(checked_machine(machine))
        saved = read_snapshot(machine, snapshot)
        return cls(restored(machine, saved, **_options(machine, listeners, checks, clock)))

    def snapshot(self) -> dict[str, Any]:
        """The run as plain JSON data, without its trail."""
        return write_snapshot(self.machine, snapshot_of(self._live))

    def report(
        self, reply: Reply, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """Answer the current step with an `Outcome`, a mapping or the agent's text.

        A bad reply comes back as a decision, not an exception. `by` is the name of the person who reports,
        and `cost` what the attempt cost in US dollars. `step_id` picks one of several `steps`.
        """
        return blocking(lambda runner: reporting.report(self._live, runner, reply, step_id, by, cost))

    async def areport(
        self, reply: Reply, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """`report`, without blocking the event loop."""
        from phasegate.execution.async_runner import on_loop

        return await on_loop(lambda runner: reporting.report(self._live, runner, reply, step_id, by, cost))

    def fault(self, exception: BaseException) -> Decision:
        """Say that the current attempt gave no outcome. The exception's type decides whether it is retried."""
        if not isinstance(exception, BaseException):
            raise InvalidArgument(f"`fault` takes an exception, not {type(exception).__name__}.")
        return blocking(lambda runner: reporting.fault(self._live, runner, exception))

    def resume(
        self,
        note: str,
        *,
        to: str | None = None,
        skip: bool = False,
        resolves: Iterable[str] = (),
        machine: Machine | None = None,
        cwd: str | os.PathLike[str] | None = None,
        unprotect: bool = False,
    ) -> None:
        """Continue a FAILED, ESCALATED or HALTED run. The note goes into the trail and this task's prompts.

        `cwd` is the working directory from here on. Given alone, it also moves a run that has not stopped.
        `unprotect` lifts `protect`, and the comparison of `keep_tests`, until this task ends.
        """
        listed, secrets = [resolves] if isinstance(resolves, str) else resolves or (), secrets_of(self.machine)
        codes = tuple(secrets.error_code(checked_text(code, "An error code")) for code in listed)
        to = None if to is None else checked_text(to, "The state to resume in")
        digest = None if machine is None else checked_machine(machine).digest
        cwd = None if cwd is None else checked_cwd(cwd)
        store = str(self._live.folder.store) if cwd and self._live.folder else None
        if machine:
            require_input_lists(machine, self._live.assignment.inputs)
        if (machine or cwd) and not self._live.root.dry:
            require_repository(machine or self.machine, cwd or str(self._live.context().cwd))
        event = Resume(self._note(note), to, bool(skip), codes, digest, cwd, store, bool(unprotect))
        acts.resume(self._live, event, machine)
        blocking(partial(tending.after_a_commit, self._live))

    def cancel(self, note: str) -> None:
        """End the run and its children for good. Its driver, wherever that is, stops and ends its commands."""
        live = self._live
        ended = self._wherever_it_stands(partial(acts.cancel, live, Cancel(self._note(note))))
        if live.folder and live.folder.driver() != "running":
            for run in ended:
                clear_leftovers(run)
        blocking(partial(tending.after_a_commit, live))
        if live.folder and live.folder.driver() != "running":
            backlog_chores.tidy(live.root)

    def note(self, text: str) -> None:
        """Give a hint to the next steps of this task. The attempt under way goes on undisturbed."""
        self._wherever_it_stands(partial(self._live.apply, Note(self._note(text))))

    def _wherever_it_stands(self, act: Callable[[], T]) -> T:
        while True:
            self._live.refresh()
            with suppress(StaleStep):
                return act()

    def _note(self, note: str) -> str:
        return secrets_of(self._live.root.machine).text(checked_text(note, "The note"))

    def follow(self, after: int = 0) -> Generator[Entry, None, None]:
        """Yield each entry of the run and its children as it is committed, by any process, until the run stops.

        `after` is how many of them you already have: for a run with no children, the last one's `seq`.
        This object keeps up with the run meanwhile.
        """
        return Follower(self._live, after).blocking()

    def afollow(self, after: int = 0) -> AsyncGenerator[Entry, None]:
        """`follow`, for `async for`. It holds no thread while it waits."""
        return Follower(self._live, after).on_loop()

    def data(self, state: str, cls: type[T]) -> T:
        """The `data` of that state's latest SUCCESS, as an instance of the type."""
        with self._live.reading():
            handoff, of_tasks = self._live.position.handoff, self._live.task_results().by_task.values()
            outcomes = latest([handoff.before_tasks, *of_tasks], handoff.outcomes)
        return typed_data(outcomes, state, cls)

    def outcome(self) -> Outcome:
        """The stopped run as one outcome with its open errors, for a parent run."""
        return outcome_of(self._live)

    @property
    def id(self) -> str:
        return self._live.position.run_id

    @property
    def machine(self) -> Machine:
        return self._live.machine

    @property
    def goal(self) -> str:
        return self._live.assignment.goal

    @property
    def state(self) -> str:
        return self._live.position.state

    @property
    def step(self) -> Step | None:
        """What to do next: the first of `steps`. None once the run has stopped."""
        return next(reporting.ready_steps(self._live), None)

    @property
    def steps(self) -> list[Step]:
        """Each step that is ready, in this run or its children.

        Reading it writes nothing, unless a crash has left a start or a join of children to be made.
        """
        return list(reporting.ready_steps(self._live))

    @property
    def children(self) -> list[Run]:
        """Its child runs, those of earlier steps too, in the order in which they were started."""
        return [Run(child) for child in self._live.children()]

    @property
    def parent(self) -> Run | None:
        return Run(self._live.parent) if self._live.parent else None

    @property
    def name(self) -> str | None:
        """What its parent knows a child run by: its branch, its item's number, or its state."""
        return self._live.link.name if self._live.parent else None

    @property
    def tasks(self) -> list[Task]:
        statuses = tree.task_statuses(self._live)
        return [Task(t.text, status, t.id, t.needs) for t, status in zip(self._live.tasks(), statuses, strict=False)]

    @property
    def error(self) -> ErrorReport | None:
        """Why the run stopped, in every stop but COMPLETED."""
        stop = self._live.position.stop
        return stop.error if stop else None

    @property
    def exit_code(self) -> int | None:
        """The exit code of the run's stop, or None until it stops."""
        if stop := self._live.position.stop:
            return stop.exit_code
        return exit_codes.EXIT_SUCCESS if self.state == COMPLETED else None

    @property
    def open_errors(self) -> list[LedgerEntry]:
        """P1 first. Its children's are among them."""
        return list(tree.whole_ledger(self._live))

    @property
    def metrics(self) -> Metrics:
        """The run's figures so far. Cost and tokens include its children's."""
        live = self._live
        return live.tally().metrics(live.position, live.clock.now(), tree.uncollected(live))

    @property
    def trail(self) -> list[Entry]:
        return list(self._live.entries())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Run) and self._live is other._live

    def __hash__(self) -> int:
        return hash(self._live)

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.machine.name}: {self.state}>"


async def report_with(runner: Runner, run: Run, reply: object, step_id: str | None, by: str | None = None) -> Decision:
    """`run.report`, for a front end that already has a runner."""
    return await reporting.report(run._live, runner, reply, step_id, by)


def start_live(
    machine: Machine,
    *,
    goal: str = "",
    tasks: Iterable[GivenTask] = (),
    inputs: Mapping[str, Any] | None = None,
    id: str | None = None,
    cwd: str | os.PathLike[str] | None = None,
    store: Store | None = None,
    listeners: Iterable[Listener] = (),
    checks: Checks | None = None,
    clock: Clock | None = None,
    dry: bool = False,
) -> LiveRun:
    """What `Run.start` does. A `dry` run starts no command and looks at no file, so it needs no repository."""
    options = _options(checked_machine(machine), listeners, checks, clock) | {"dry": dry}
    database = None if store is None else database_of(store)
    assignment = Assignment(
        cwd=checked_cwd(cwd),
        goal=checked_text(goal, "The goal", blank=True),
        inputs=checked_inputs(inputs),
        checked=tuple(state for state, functions in options["checks"].items() if functions),
        store=str(database.path) if database else None,
    )
    require_input_lists(machine, assignment.inputs)
    listed, run_id, branch = checked_tasks(tasks), checked_id(id), None
    if machine.backlog and not dry:
        assignment, branch = backlog_chores.placed(machine.backlog, assignment, run_id, database)
    elif not dry:
        require_repository(machine, assignment.cwd)
    given = packed(listed if branch else in_order(listed))
    position, entries = decide.start(machine, run_id, len(given), float(options["clock"].now()), branch)
    if database:
        # A run in memory may be meant for a simulation, so only a stored run's start is announced.
        task = unpacked(given[0], 1).text if given and position.plan.current else assignment.goal
        notices = notices_of(machine, machine, Notice(position, task), entries[-1])
        kept = SqliteJournal.create(database, assignment, Commit(machine, position, entries, given, notices))
        live = LiveRun(machine, assignment, position, kept.journal, kept.folder, **options)
    else:
        live = LiveRun(machine, assignment, position, MemoryJournal(machine, position, given, entries), **options)
    live.tell_of_start(entries)
    tending.tend(live)
    if machine.watches:
        blocking(partial(tending.after_a_commit, live))
    return live


def dry(run: Run) -> LiveRun:
    """Make a run start no command from now on, and hand it over to be given events directly, as a simulation does."""
    run._live.dry = True
    return run._live


def checked_machine(machine: Machine) -> Machine:
    if not isinstance(machine, Machine):
        raise InvalidArgument(f"Expected a Machine, not {type(machine).__name__}.", "Load one with `load_machine`.")
    return machine


def _options(machine: Machine, listeners: Iterable[Listener], checks: Checks | None, clock: Clock | None) -> Any:
    """What `start`, `open` and `restore` all take."""
    return {
        "listeners": checked_listeners(listeners),
        "checks": checked_checks(machine, checks),
        "clock": checked_clock(clock),
    }
