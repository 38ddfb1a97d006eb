"""One live run, and the only place where it changes: decide, commit, tell the listeners. `Run` is its public face."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from attrs import Factory, define, evolve, field, frozen

from phasegate.contract.arguments import checked_text
from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import SYSTEM_CLOCK, Clock
from phasegate.contract.events import Begin, Checkpoint, Event, Note, Result, Usage
from phasegate.contract.exceptions import RunBusy, StaleStep
from phasegate.contract.step import Briefing, Step, briefing_of
from phasegate.contract.tasks import TaskSpec, unpacked
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine.decide import decide
from phasegate.engine.fallback import is_fallbacks_turn
from phasegate.engine.metrics import Tally
from phasegate.engine.position import Position
from phasegate.engine.sessions import session_for
from phasegate.engine.stops import refuse_if_stopped
from phasegate.execution.attempt import Attempt, Overtaken
from phasegate.execution.context import Check, Context, Echo
from phasegate.execution.masking import secrets_of
from phasegate.execution.runners import Abandoned, Runner
from phasegate.runtime.callbacks import Listener, tell
from phasegate.storage.folder import RunFolder
from phasegate.storage.journal import Commit, Journal
from phasegate.storage.location import require_own_folder
from phasegate.system.changes import Changes, Wake

T = TypeVar("T")


@define(eq=False)
class LiveRun:
    machine: Machine
    assignment: Assignment
    position: Position
    journal: Journal
    folder: RunFolder | None = None
    """The run's logs and its driver's lock. A run in memory has neither."""
    listeners: Sequence[Listener] = ()
    checks: Mapping[str, Sequence[Check]] = Factory(dict)
    clock: Clock = SYSTEM_CLOCK
    dry: bool = False
    """Whether to start no command: no `verify` and no `on_stop`."""
    driven: bool = False
    """Whether this object has a driver."""
    began: bool = False
    """Whether that driver has started the current attempt."""
    _began_at: float = field(init=False, default=0)
    _tally: Tally = Factory(Tally)
    _lock: threading.RLock = field(init=False, factory=threading.RLock)
    _changes: Changes = field(init=False, factory=Changes)
    _step: tuple[Position, Step] | None = field(init=False, default=None)
    _stops: list[Context] = field(init=False, factory=list)
    """The run as it stood at each stop that `on_stop` has yet to hear of."""

    def apply(self, event: Event, step: Step | None = None, machine: Machine | None = None) -> list[Entry]:
        """Decide an event and commit it. If anything raises, the run is as it was.

        `step` is the attempt that the event belongs to, and `machine` a resume's mended machine.
        """
        with self._lock:
            before, machine = self.position, machine or self.machine
            if step is not None and not self.is_current(step):
                refuse_if_stopped(before)
                raise StaleStep(f"The step {step.id} has already been answered.", "Take the run's current step.")
            now = float(self.clock.now())
            position, entries = decide(machine, before, self._timed(event, now), now)
            planned = getattr(entries[0].outcome, "tasks", ()) if position.plan.total != before.plan.total else ()
            self.journal.append(Commit(machine, position, entries, planned))
            self.machine, self.position = machine, position
            self.began = isinstance(event, Begin) or (self.began and isinstance(event, Checkpoint | Note))
            if position.stop and machine.on_stop and not self.dry:
                self._stops.append(self.context())
        self._changes.announce()
        tell(self.listeners, entries)
        # A listener that acts on a stop comes through here first, and so keeps the stops in their order.
        while self._stops:
            from phasegate.execution.on_stop import run_on_stop

            run_on_stop(self._stops.pop(0))
        return entries

    def _timed(self, event: Event, now: float) -> Event:
        """The event, with its length if it ends an attempt that this driver began under a time limit."""
        if isinstance(event, Begin):
            self._began_at = now
        elif isinstance(event, Result) and self.began and self.machine.limits.time:
            return evolve(event, seconds=max(now - self._began_at, 0))
        return event

    async def unblocked(self, runner: Runner, work: Callable[[], T]) -> T:
        """Do work that reads or changes the run, off the caller's event loop if it could block."""
        if self.machine.on_stop:
            return await runner.at_length(work)
        return await runner.briefly(work) if self.journal.is_shared or self.listeners else work()

    def refresh(self) -> None:
        """Catch up with what other writers have committed."""
        with self._lock:
            seq = self.position.seq
            self.machine, self.position = self.journal.load()
            self.began = self.began and self.position.seq == seq

    @contextmanager
    def driving(self) -> Iterator[None]:
        """Be the run's only driver."""
        with self.folder.driving() if self.folder else nullcontext():
            with self._lock:
                if self.driven:
                    raise RunBusy(f"The run {self.position.run_id} is already being driven.", "Wait for that driver.")
                self.driven = True
            try:
                yield
            finally:
                self.driven, self.began, self._step = False, False, None

    def clear_leftovers(self) -> None:
        """End the commands that a dead driver left running, and keep their checkpoint."""
        if self.folder and self.folder.logs.exists():
            from phasegate.execution.leftovers import Leftovers

            leftovers = Leftovers(self.context())
            if (text := leftovers.checkpoint()) and (step := self.step()) and text != step.checkpoint:
                step.save_checkpoint(text)
            leftovers.clear()

    def driver(self) -> str | None:
        """`running`, `died`, or None if no driver has the run."""
        if self.position.state in STOPS:
            return None
        return "running" if self.driven else self.folder.driver() if self.folder else None

    def is_current(self, step: Step) -> bool:
        at = self.position
        return step.id == f"{at.run_id}:{at.step}" and step.attempt == at.attempt and not at.stop

    def require_own_folder(self, state: str, *, handled: bool = False) -> None:
        """Refuse to use a working directory that is gone, or is that of the project which this one is a copy of."""
        spec, at = self.machine.states[state], self.position
        if self.folder and (spec.verify or spec.verify_deliverables or (spec.command and not handled)):
            require_own_folder(at.cwd or self.assignment.cwd, at.store or self.assignment.store, self.folder)

    def context(self, echo: Echo | None = None) -> Context:
        return Context(
            machine=self.machine,
            assignment=self.assignment,
            position=self.position,
            secrets=secrets_of(self.machine),
            clock=self.clock,
            folder=self.folder,
            checks=self.checks.get(self.position.state, ()),
            driven=self.driven,
            dry=self.dry,
            echo=echo,
        )

    def attempt(self, step: Step, runner: Runner, echo: Echo | None = None) -> Attempt:
        return Attempt(self.context(echo), step, runner, StepWatch(self, step, runner))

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
        requirements = self.machine.requirements(state.name, not position.plan.total)
        fallback = is_fallbacks_turn(self.machine, position)
        session = session_for(handoff, state.name, fallback)
        step = Step(
            id=f"{position.run_id}:{position.step}",
            run_id=position.run_id,
            state=state.name,
            kind=state.kind,
            goal=self.assignment.goal,
            task=self.task(task) if task else None,
            inputs=self.assignment.inputs,
            attempt=position.attempt,
            wait=wait,
            timeout=state.timeout,
            interrupted=attempts.starts > 0 and attempts.starts > self._is_under_way(),
            outcomes={**handoff.before_tasks, **handoff.outcomes},
            last=handoff.last,
            feedback=[*handoff.failures.values()][-1] if handoff.failures else None,
            remaining=handoff.remaining,
            checkpoint=handoff.checkpoints.get(state.name),
            errors=position.ledger.open,
            note=handoff.note,
            notes=handoff.notes or ((handoff.note,) if handoff.note else ()),
            briefing=Briefing(requirements, handoff.failures, attempts.rejected, session.usage if session else Usage()),
            source=self,
            session=session.id if session else None,
            fallback=fallback,
        )
        self._step = None if wait else (position, step)
        return step

    def _is_under_way(self) -> bool:
        """Whether the latest start of this attempt is still going on, here or in another driver."""
        return self.began if self.driven else self.driver() == "running"

    def task(self, number: int) -> str:
        """A task's text. A run that was given no tasks and planned none has its goal as the only one."""
        return unpacked(self.journal.task(number) or self.assignment.goal, number).text

    def tasks(self) -> Sequence[TaskSpec]:
        stored = (self.journal.tasks() or (self.assignment.goal,)) if self.position.plan.total else ()
        return [unpacked(task, number) for number, task in enumerate(stored, 1)]

    def entries(self, after: int = 0) -> Iterable[Entry]:
        return self.journal.entries(after, self.position.seq)

    def tally(self) -> Tally:
        with self._lock:
            self._tally.add(self.entries(self._tally.seq))
            return self._tally

    def prompt_for(self, step: Step) -> str:
        from phasegate.replies.prompt import build_prompt

        return build_prompt(step)

    def schema_for(self, step: Step) -> dict[str, Any]:
        from phasegate.replies.schema import build_schema

        return build_schema(briefing_of(step).requirements, resolves=bool(step.errors))

    def save_checkpoint(self, step: Step, text: str) -> None:
        self.apply(Checkpoint(secrets_of(self.machine).text(checked_text(text, "A checkpoint"))), step)

    def latest_checkpoint(self) -> str | None:
        return self.position.handoff.checkpoints.get(self.position.state)

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        """Call `wake` soon, and then after each commit to the run, from any thread."""
        return self.journal.waking(wake) if self.journal.is_shared else self._changes.waking(wake)


@frozen
class StepWatch:
    """Ends an attempt's waits once its caller has left, or anyone else has answered the step or stopped the run."""

    live: LiveRun
    step: Step
    runner: Runner

    def __call__(self) -> None:
        if self.runner.abandoned:
            raise Abandoned
        if not self.live.is_current(self.step) or self.live.journal.is_stale():
            raise Overtaken

    def waking(self, wake: Wake) -> AbstractContextManager[object]:
        return self.live.waking(wake)
