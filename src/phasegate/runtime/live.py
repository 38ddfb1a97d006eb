"""The state of one live run, and the only place where it changes: decide, commit, tell the listeners.

`Run` is its public face. Drivers and adapters use it directly.
"""

from __future__ import annotations

import copy
import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from phasegate.contract.arguments import Brief, checked_text
from phasegate.contract.clock import Clock, checked_clock
from phasegate.contract.events import Begin, Checkpoint, Event
from phasegate.contract.exceptions import InvalidArgument, RunBusy, StaleStep
from phasegate.contract.outcomes import Success
from phasegate.contract.quick import quick
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine import decide
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Position
from phasegate.execution.masking import Secrets, secrets_of
from phasegate.storage.location import require_own_folder
from phasegate.storage.sqlite_journal import StoredRun
from phasegate.text.json_data import EMPTY
from phasegate.text.phrases import suggestion

Listener = Callable[[Entry], object]
Check = Callable[[Step, Success], object]
Checks = Mapping[str, Check | Iterable[Check]]

_new_step = quick(Step)

log = logging.getLogger("phasegate")


class Core:
    __slots__ = (
        "__weakref__",
        "_began",
        "_driven",
        "_lock",
        "_step",
        "_stops",
        "_tally",
        "brief",
        "checks",
        "clock",
        "dry",
        "entries",
        "listeners",
        "machine",
        "position",
        "stored",
        "tasks",
    )

    def __init__(
        self,
        machine: Machine,
        brief: Brief,
        position: Position,
        listeners: Iterable[Listener] = (),
        checks: Checks | None = None,
        clock: Clock | None = None,
        tally: Tally | None = None,
    ) -> None:
        self.machine, self.brief, self.position = machine, brief, position
        self.listeners = checked_functions(listeners, "listener") if listeners else ()
        self.checks: Mapping[str, Sequence[Check]] = EMPTY
        if checks:
            self.checks = {
                state: checked_functions(given, "check") for state, given in by_state(machine, checks).items()
            }
        self.clock = checked_clock(clock)
        self.stored: StoredRun | None = None
        self.tasks: tuple[str, ...] = ()
        """With no store, the tasks that were given or planned."""
        self.entries: list[Entry] = []
        """With no store, the trail since this object was made."""
        self.dry = False
        """Whether to start no command: no `verify` and no `on_stop`."""
        self._lock = threading.RLock()
        self._step: tuple[Position, Step] | None = None
        self._tally = tally
        self._stops: list[Core] = []
        """The run as it stood at each stop that `on_stop` has yet to hear of."""
        self._began = self._driven = False

    def apply(self, event: Event, step: Step | None = None, machine: Machine | None = None) -> list[Entry]:
        """Decide an event and commit it. If anything raises, the run is as it was.

        `step` is the attempt that the event belongs to, and `machine` a resume's mended machine.
        """
        with self._lock:
            before = self.position
            if step is not None and not self.is_current(step):
                decide.refuse_if_stopped(before)
                raise StaleStep(f"The step {step.id} has already been answered.", "Take the run's current step.")
            position, entries = decide.decide(machine or self.machine, before, event, float(self.clock.now()))
            planned = getattr(entries[0].outcome, "tasks", ()) if position.plan.total != before.plan.total else ()
            if self.stored:
                self.stored.commit(position, entries, planned, machine)
            else:
                self.entries += entries
                self.tasks = planned or self.tasks
            self.position, self.machine, self._step = position, machine or self.machine, None
            self._began = isinstance(event, Begin) or (self._began and isinstance(event, Checkpoint))
            if position.stop and self.machine.on_stop and not self.dry:
                self._stops.append(copy.copy(self))
        if self.listeners:
            self.tell(entries)
        while self._stops:
            from phasegate.execution.on_stop import run_on_stop

            run_on_stop(self._stops.pop(0))
        return entries

    def tell(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            for listener in self.listeners:
                try:
                    listener(entry)
                except KeyboardInterrupt:
                    raise
                except BaseException:
                    log.exception("The listener %r raised on entry %d of run %s.", listener, entry.seq, entry.run_id)

    def refresh(self) -> None:
        """Catch up with what other writers have committed."""
        with self._lock:
            if self.stored:
                seq = self.position.seq
                self.machine, self.position = self.stored.load()
                self._began = self._began and self.position.seq == seq

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Be this object's only driver. A stored run also has a lock that keeps out other processes."""
        with self._lock:
            if self._driven:
                raise RunBusy(f"The run {self.position.run_id} is already being driven.", "Wait for that driver.")
            self._driven = True
        try:
            yield
        finally:
            self._driven, self._began, self._step = False, False, None

    def refuse_if_driven(self, step: Step) -> None:
        """A reply that names no step must not land on one that a driver has moved to, and is doing."""
        driven = self._driven or (self.stored and self.stored.folder.driver() == "running")
        if driven and (step.kind != "manual" or self.position.attempts.starts):
            raise RunBusy(
                f"A driver is at work on {step.state} in the run {step.run_id}.",
                "Wait for it, or name the step that this answers with `step_id`.",
            )

    @property
    def cwd(self) -> str:
        return self.position.cwd or self.brief.cwd

    def require_own_folder(self, state: str, *, handled: bool = False) -> None:
        """Refuse to use a working directory that is gone, or is that of the project which this one is a copy of."""
        spec = self.machine.states[state]
        if self.stored and (spec.verify or spec.verify_deliverables or (spec.command and not handled)):
            require_own_folder(self.cwd, self.position.store or self.brief.store, self.stored.folder)

    def is_current(self, step: Step) -> bool:
        position = self.position
        return (
            step.id == f"{position.run_id}:{position.step}" and step.attempt == position.attempt and not position.stop
        )

    def is_overtaken(self, step: Step) -> bool:
        """Whether anyone, here or in another process, has answered the step or stopped the run."""
        return not self.is_current(step) or bool(self.stored and self.stored.is_stale())

    def step(self) -> Step | None:
        position, cached = self.position, self._step
        if cached and cached[0] is position:
            return cached[1]
        if (state := self.machine.states.get(position.state)) is None:
            return None
        handoff, attempts, task, wait = position.handoff, position.attempts, position.plan.current, 0.0
        if attempts.wait and not attempts.starts:
            # What is left of the wait, in whole seconds, so that a restart neither skips nor repeats it.
            wait = min(attempts.wait, max(0, math.ceil(attempts.not_before - self.clock.now() - 1e-6)))
        step = _new_step(
            f"{position.run_id}:{position.step}",
            position.run_id,
            state.name,
            state.kind,
            self.brief.goal,
            self.task(task) if task else None,
            self.brief.inputs,
            position.attempt,
            wait,
            state.timeout,
            attempts.starts > 0 and attempts.starts > self._is_under_way(),
            {**handoff.before_tasks, **handoff.outcomes},
            handoff.last,
            [*handoff.failures.values()][-1] if handoff.failures else None,
            handoff.remaining,
            handoff.checkpoints.get(state.name),
            position.ledger.open,
            handoff.note,
            handoff.notes or ((handoff.note,) if handoff.note else ()),
            self.machine.terms(state.name, not position.plan.total),
            handoff.failures,
            attempts.rejected,
            self,
        )
        self._step = None if wait else (position, step)
        return step

    def _is_under_way(self) -> bool:
        """Whether the latest start of this attempt is still going on, here or in another driver."""
        return self._began or bool(self.stored and not self._driven and self.stored.folder.driver() == "running")

    def task(self, number: int) -> str:
        """A task's text. A run that was given no tasks and planned none has its goal as the only one."""
        if self.stored:
            return self.stored.task(number) or self.brief.goal
        return self.tasks[number - 1] if self.tasks else self.brief.goal

    def all_tasks(self) -> tuple[str, ...]:
        if not self.position.plan.total:
            return ()
        return (self.stored.tasks() if self.stored else self.tasks) or (self.brief.goal,)

    def trail(self, after: int = 0) -> Iterable[Entry]:
        if self.stored:
            return self.stored.entries(after, self.position.seq)
        return self.entries[max(0, after + 1 - self.entries[0].seq) :] if self.entries else ()

    def tally(self) -> Tally:
        with self._lock:
            tally = self._tally = self._tally or Tally()
            tally.add(self.trail(tally.seq))
            return tally

    def secrets(self) -> Secrets:
        return secrets_of(self.machine)

    def prompt_for(self, step: Step) -> str:
        from phasegate.replies.prompt import build_prompt

        return build_prompt(step)

    def schema_for(self, step: Step) -> dict[str, Any]:
        from phasegate.replies.schema import build_schema

        return build_schema(step._terms, resolves=bool(step.errors))

    def save_checkpoint(self, step: Step, text: str) -> None:
        self.apply(Checkpoint(self.secrets().text(checked_text(text, "A checkpoint"))), step)


def by_state(machine: Machine, given: Mapping[str, Any]) -> Mapping[str, Any]:
    """A caller's mapping of states, refused if it names one that the machine lacks."""
    if not isinstance(given, Mapping):
        raise InvalidArgument(f"Expected a mapping of states to functions, not {type(given).__name__}.")
    for state in given:
        if state not in machine.states:
            advice = suggestion(str(state), machine.states)
            raise InvalidArgument(f"The machine {machine.name} has no working state {state!r}.", advice)
    return given


def checked_functions(given: Any, what: str) -> tuple[Any, ...]:
    import inspect

    functions = tuple(given) if isinstance(given, Iterable) and not callable(given) else (given,)
    for function in functions:
        if not callable(function):
            raise InvalidArgument(f"A {what} must be a function, not {type(function).__name__}.")
        if what == "listener" and inspect.iscoroutinefunction(function):
            raise InvalidArgument("A listener cannot be a coroutine function.", "Have a plain one queue the entry.")
    return functions
