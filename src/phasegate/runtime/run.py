"""`Run`: one execution of a machine."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve, frozen

from phasegate.contract import exit_codes
from phasegate.contract.arguments import (
    Brief,
    checked_cost,
    checked_cwd,
    checked_id,
    checked_inputs,
    checked_tasks,
    checked_text,
)
from phasegate.contract.clock import Clock, checked_clock
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Author, Cancel, Result, Resume, Usage
from phasegate.contract.exceptions import InvalidArgument, PersonRequired, StaleStep
from phasegate.contract.faults import Fault, classify
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Outcome
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.engine import decide
from phasegate.engine.metrics import Metrics
from phasegate.execution.attempt import Attempt
from phasegate.execution.runners import Bridge, off_loop
from phasegate.replies.reader import read_reply
from phasegate.runtime.live import Checks, Core, Listener
from phasegate.storage.sqlite_journal import StoredRun
from phasegate.storage.store import Store
from phasegate.text.phrases import one_line


@frozen
class Task:
    text: str
    status: str
    """`pending`, `active`, `done` or `skipped`."""


class Run:
    """Make one with `Run.start`, `Run.open` or `Run.restore`."""

    __slots__ = ("__weakref__", "_core")

    def __init__(self, _core: Core) -> None:
        if not isinstance(_core, Core):
            raise InvalidArgument("A run is not made by calling `Run`.", "Use `Run.start(machine)`.")
        self._core = _core

    @classmethod
    def start(
        cls,
        machine: Machine,
        *,
        goal: str = "",
        tasks: Iterable[str] = (),
        inputs: Mapping[str, Any] | None = None,
        id: str | None = None,
        cwd: str | os.PathLike[str] | None = None,
        store: Store | None = None,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
    ) -> Run:
        """A new run, in memory unless there is a store. A used id raises `RunExists`."""
        brief = Brief(checked_cwd(cwd), checked_text(goal, "The goal", blank=True), checked_inputs(inputs))
        given, now = checked_tasks(tasks), float(checked_clock(clock).now())
        position, entries = decide.start(checked_machine(machine), checked_id(id), len(given), now)
        core = Core(machine, brief, position, listeners, checks, clock)
        if checks:
            brief.checked = tuple(state for state, functions in core.checks.items() if functions)
        if store is None:
            core.tasks, core.entries = given, entries
        else:
            brief.store = str(_store(store).path)
            core.stored = StoredRun.create(_store(store)._database, machine, brief, given, position, entries)
        if listeners:
            core.tell(entries)
        return cls(core)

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
        stored, brief = StoredRun.find(_store(store)._database, id)
        machine, position = stored.load()
        core = Core(machine, brief, position, listeners, checks, clock)
        core.stored = stored
        return cls(core)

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
        from phasegate.storage.snapshot import read

        saved = read(checked_machine(machine), snapshot)
        core = Core(machine, saved.brief, saved.position, listeners, checks, clock, saved.tally)
        core.tasks = saved.tasks
        return cls(core)

    def snapshot(self) -> dict[str, Any]:
        """The run as plain JSON data, without its trail."""
        from phasegate.storage.snapshot import take

        return take(self._core)

    def report(
        self, reply: object, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """Answer the current step with an `Outcome`, a mapping or the agent's text.

        A bad reply comes back as a decision, not an exception. `by` is the name of the person who reports,
        and `cost` what the attempt cost in US dollars.
        """
        return self._report(reply, step_id, by, cost, None)

    async def areport(
        self, reply: object, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """`report`, without blocking the event loop."""
        return await off_loop(lambda bridge: self._report(reply, step_id, by, cost, bridge))

    def _report(
        self, reply: object, step_id: str | None, by: str | None, cost: float | None, bridge: Bridge | None
    ) -> Decision:
        step = self._current(step_id)
        if step_id is None:
            self._core.refuse_if_driven(step)
        if by is None and step.kind != "agent":
            who = "a person" if step.kind == "manual" else "its command"
            raise PersonRequired(
                f"{step.state} is done by {who}, so it takes no report from an agent.",
                "A person can report it by giving their name (`by=`, or --by).",
            )
        result = read_reply(reply, step)
        if by is not None:
            result.by, result.author = checked_text(by, "The person's name"), Author.PERSON
            if isinstance(result.content, Fault):
                raise result.content.as_exception(self._core.clock.now())
        if cost is not None:
            result.usage = evolve(result.usage or Usage(), cost=checked_cost(cost))
        return self._submit(step, result, bridge)

    def fault(self, exception: BaseException) -> Decision:
        """Say that the current attempt gave no outcome. The exception's type decides whether it is retried."""
        if not isinstance(exception, BaseException):
            raise InvalidArgument(f"`fault` takes an exception, not {type(exception).__name__}.")
        step = self._current(None)
        self._core.refuse_if_driven(step)
        return self._submit(step, Result(classify(exception)))

    def _submit(self, step: Step, result: Result, bridge: Bridge | None = None) -> Decision:
        self._core.require_own_folder(step.state, handled=True)
        with Attempt(self._core, step, bridge) as attempt:
            return decide.decision_of(self._core.apply(attempt.settle(result), step))

    def _current(self, step_id: str | None) -> Step:
        if (step := self._core.step()) is None:
            raise decide.stopped(self._core.position)
        if step_id is not None and step_id != step.id:
            raise StaleStep(
                f"The report is for the step {one_line(str(step_id))}, and the run is at {step.id} ({step.state}).",
                "Take the current step, and report that.",
            )
        return step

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
        listed, secrets = [resolves] if isinstance(resolves, str) else resolves or (), self._core.secrets()
        codes = tuple(secrets.error_code(checked_text(code, "An error code")) for code in listed)
        to = None if to is None else checked_text(to, "The state to resume in")
        digest = None if machine is None else checked_machine(machine).digest
        cwd = None if cwd is None else checked_cwd(cwd)
        store = str(self._core.stored.folder.store) if cwd and self._core.stored else None
        self._core.apply(Resume(self._note(note), to, bool(skip), codes, digest, cwd, store), machine=machine)

    def cancel(self, note: str) -> None:
        """End the run for good. Its driver, in this process or another, stops and ends its command."""
        core, event = self._core, Cancel(self._note(note))
        while True:
            core.refresh()
            with suppress(StaleStep):
                core.apply(event)
                break
        if core.stored and core.stored.folder.logs.exists() and core.stored.folder.driver() != "running":
            from phasegate.execution.workspace import Leftovers

            Leftovers(core).clear()

    def _note(self, note: str) -> str:
        return self._core.secrets().text(checked_text(note, "The note"))

    def outcome(self) -> Outcome:
        """The stopped run as one outcome with its open errors, for a parent run."""
        from phasegate.runtime.run_outcome import outcome_of

        return outcome_of(self._core)

    @property
    def id(self) -> str:
        return self._core.position.run_id

    @property
    def machine(self) -> Machine:
        return self._core.machine

    @property
    def goal(self) -> str:
        return self._core.brief.goal

    @property
    def state(self) -> str:
        return self._core.position.state

    @property
    def step(self) -> Step | None:
        """What to do next. None once the run has stopped. Reading it writes nothing."""
        return self._core.step()

    @property
    def tasks(self) -> list[Task]:
        plan = self._core.position.plan
        return [Task(text, plan.status(number)) for number, text in enumerate(self._core.all_tasks(), 1)]

    @property
    def error(self) -> ErrorReport | None:
        """Why the run stopped, in every stop but COMPLETED."""
        stop = self._core.position.stop
        return stop.error if stop else None

    @property
    def exit_code(self) -> int | None:
        """None until the run stops."""
        if stop := self._core.position.stop:
            return stop.exit_code
        return exit_codes.EXIT_SUCCESS if self.state == COMPLETED else None

    @property
    def open_errors(self) -> list[LedgerEntry]:
        """P1 first."""
        return list(self._core.position.ledger.open)

    @property
    def metrics(self) -> Metrics:
        return self._core.tally().metrics(self._core.position, self._core.clock.now())

    @property
    def trail(self) -> list[Entry]:
        return list(self._core.trail())

    def __repr__(self) -> str:
        return f"<Run {self.id} of {self.machine.name}: {self.state}>"


def checked_machine(machine: Machine) -> Machine:
    if not isinstance(machine, Machine):
        raise InvalidArgument(f"Expected a Machine, not {type(machine).__name__}.", "Load one with `load_machine`.")
    return machine


def _store(store: Store) -> Store:
    if not isinstance(store, Store):
        raise InvalidArgument(f"Expected a Store, not {type(store).__name__}.", "Open one with `Store(path)`.")
    return store
