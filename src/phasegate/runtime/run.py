"""`Run`: one execution of a machine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from attrs import frozen

from phasegate.contract import exit_codes
from phasegate.contract.arguments import checked_cwd, checked_id, checked_inputs, checked_text
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Clock, checked_clock
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Cancel, Event, Note, Resume
from phasegate.contract.exceptions import InvalidArgument, StaleStep
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Outcome
from phasegate.contract.step import Step
from phasegate.contract.tasks import GivenTask, checked_tasks, in_order, packed
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine import decide
from phasegate.engine.metrics import Metrics
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Runner, blocking
from phasegate.runtime import reporting
from phasegate.runtime.callbacks import Checks, Listener, checked_checks, checked_listeners, tell
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run_outcome import outcome_of
from phasegate.storage.journal import Commit, MemoryJournal
from phasegate.storage.snapshot import Snapshot, read_snapshot, write_snapshot
from phasegate.storage.sqlite_journal import SqliteJournal
from phasegate.storage.store import Store, database_of


@frozen
class Task:
    text: str
    status: str
    """`pending`, `active`, `done` or `skipped`."""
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
        options = _options(checked_machine(machine), listeners, checks, clock)
        database = None if store is None else database_of(store)
        assignment = Assignment(
            cwd=checked_cwd(cwd),
            goal=checked_text(goal, "The goal", blank=True),
            inputs=checked_inputs(inputs),
            checked=tuple(state for state, functions in options["checks"].items() if functions),
            store=str(database.path) if database else None,
        )
        given = packed(in_order(checked_tasks(tasks)))
        position, entries = decide.start(machine, checked_id(id), len(given), float(options["clock"].now()))
        if database:
            journal = SqliteJournal.create(database, assignment, Commit(machine, position, entries, given))
            live = LiveRun(machine, assignment, position, journal, journal.folder, **options)
        else:
            live = LiveRun(machine, assignment, position, MemoryJournal(machine, position, given, entries), **options)
        tell(live.listeners, entries)
        return cls(live)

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
        """A stored run as it now stands. Raises `RunNotFound`."""
        journal = SqliteJournal.find(database_of(store), id)
        machine, position = journal.load()
        options = _options(machine, listeners, checks, clock)
        return cls(LiveRun(machine, journal.assignment, position, journal, journal.folder, **options))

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
        saved = read_snapshot(checked_machine(machine), snapshot)
        journal, options = (
            MemoryJournal(machine, saved.position, saved.tasks),
            _options(machine, listeners, checks, clock),
        )
        return cls(LiveRun(machine, saved.assignment, saved.position, journal, tally=saved.tally, **options))

    def snapshot(self) -> dict[str, Any]:
        """The run as plain JSON data, without its trail."""
        live, tasks = self._live, packed(self._live.tasks())
        return write_snapshot(live.machine, Snapshot(live.assignment, tasks, live.position, live.tally()))

    def report(
        self, reply: object, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """Answer the current step with an `Outcome`, a mapping or the agent's text.

        A bad reply comes back as a decision, not an exception. `by` is the name of the person who reports,
        and `cost` what the attempt cost in US dollars.
        """
        return blocking(lambda runner: reporting.report(self._live, runner, reply, step_id, by, cost))

    async def areport(
        self, reply: object, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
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
    ) -> None:
        """Continue a FAILED, ESCALATED or HALTED run. The note goes into the trail and this task's prompts.

        `cwd` is the working directory from here on. Given alone, it also moves a run that has not stopped.
        """
        listed, secrets = [resolves] if isinstance(resolves, str) else resolves or (), secrets_of(self.machine)
        codes = tuple(secrets.error_code(checked_text(code, "An error code")) for code in listed)
        to = None if to is None else checked_text(to, "The state to resume in")
        digest = None if machine is None else checked_machine(machine).digest
        cwd = None if cwd is None else checked_cwd(cwd)
        store = str(self._live.folder.store) if cwd and self._live.folder else None
        self._live.apply(Resume(self._note(note), to, bool(skip), codes, digest, cwd, store), machine=machine)

    def cancel(self, note: str) -> None:
        """End the run for good. Its driver, in this process or another, stops and ends its command."""
        live = self._live
        self._apply_wherever_it_stands(Cancel(self._note(note)))
        if live.folder and live.folder.driver() != "running":
            live.clear_leftovers()

    def note(self, text: str) -> None:
        """Give a hint to the next steps of this task. The attempt under way goes on undisturbed."""
        self._apply_wherever_it_stands(Note(self._note(text)))

    def _apply_wherever_it_stands(self, event: Event) -> None:
        while True:
            self._live.refresh()
            with suppress(StaleStep):
                self._live.apply(event)
                return

    def _note(self, note: str) -> str:
        return secrets_of(self.machine).text(checked_text(note, "The note"))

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
        """What to do next. None once the run has stopped. Reading it writes nothing."""
        return self._live.step()

    @property
    def tasks(self) -> list[Task]:
        plan = self._live.position.plan
        return [Task(t.text, plan.status(n), t.id, t.needs) for n, t in enumerate(self._live.tasks(), 1)]

    @property
    def error(self) -> ErrorReport | None:
        """Why the run stopped, in every stop but COMPLETED."""
        stop = self._live.position.stop
        return stop.error if stop else None

    @property
    def exit_code(self) -> int | None:
        """None until the run stops."""
        if stop := self._live.position.stop:
            return stop.exit_code
        return exit_codes.EXIT_SUCCESS if self.state == COMPLETED else None

    @property
    def open_errors(self) -> list[LedgerEntry]:
        """P1 first."""
        return list(self._live.position.ledger.open)

    @property
    def metrics(self) -> Metrics:
        return self._live.tally().metrics(self._live.position, self._live.clock.now())

    @property
    def trail(self) -> list[Entry]:
        return list(self._live.entries())

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.machine.name}: {self.state}>"


async def report_with(runner: Runner, run: Run, reply: object, step_id: str | None, by: str | None = None) -> Decision:
    """`run.report`, for a front end that already has a runner."""
    return await reporting.report(run._live, runner, reply, step_id, by)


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
