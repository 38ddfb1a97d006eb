"""The one workflow. It holds no rule: every event goes through the pure step, at the workflow's own time.

A change to the activities or timers that it starts breaks the runs under way. The committed history shows that.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import Any

from attrs import evolve
from temporalio import exceptions, workflow
from temporalio.common import RawValue, RetryPolicy

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import (
    WORKFLOW,
    Act,
    Job,
    Page,
    Pulse,
    Saved,
    Standing,
    busy,
    pack,
    queue_of,
    refusal,
    refused,
    size_of,
    unpack,
)
from phasegate.contract.events import Begin, Cancel, Event, Result, Withhold
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError, RunBusy, RunStopped, StaleStep
from phasegate.contract.faults import Fault
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry
from phasegate.definition.machine import CANCELLED, COMPLETED, Machine, machine_from_text
from phasegate.engine import decide
from phasegate.engine.actions import Action, next_action
from phasegate.engine.position import Position
from phasegate.engine.stops import refuse_if_stopped
from phasegate.runtime.live import LiveRun

LOST_AFTER = timedelta(seconds=15)
"""A worker that has sent no heartbeat for this long is lost."""

_NO_LIMIT = timedelta(days=3650)
"""Temporal wants a time limit. An attempt keeps its own, and ends as a TIMEOUT outcome."""


class _Clock:
    def now(self) -> float:
        return workflow.time()

    def sleep(self, seconds: float) -> None:
        raise RuntimeError("A workflow waits on timers.")


# The sandbox would have to pass all of phasegate through, and would then guard nothing.
@workflow.defn(name=WORKFLOW, sandboxed=False, failure_exception_types=[PhasegateError])
class RunWorkflow:
    @workflow.init
    def __init__(self, given: RawValue) -> None:
        saved = unpack(given, Saved)
        entries: list[Entry] = []
        if saved.position is None:
            machine = machine_from_text(saved.machine, saved.name)
            saved.position, entries = decide.start(machine, saved.id, len(saved.tasks), workflow.time())
        self._live, self._handled = saved.live(_Clock(), entries), saved.handled
        self._first = saved.position.seq + 1 - len(entries)
        """The number of this execution's first entry."""
        self._stops: list[tuple[Machine, Job]] = []
        """The stops that a worker has yet to see to."""
        self._verifying = False

    @workflow.run
    async def run(self, given: RawValue) -> str:
        live = self._live
        while self._stops or live.position.state not in (COMPLETED, CANCELLED):
            try:
                await self._go_on()
            except asyncio.CancelledError:
                with suppress(RunStopped):
                    self._apply(Cancel("The workflow was cancelled through Temporal."))
        await workflow.wait_condition(workflow.all_handlers_finished)
        return live.position.state

    async def _go_on(self) -> None:
        if self._stops:
            await self._see_to_stop(*self._stops[0])
        elif self._is_long():
            workflow.continue_as_new(pack(self._saved(self._live)))
        elif step := self._workers_step():
            await self._attempt(step)
        else:
            moved = self._moved()
            await workflow.wait_condition(lambda: moved() or self._is_long())

    def _is_long(self) -> bool:
        suggested = workflow.info().is_continue_as_new_suggested()
        return suggested and self._live.position.seq >= self._first and workflow.all_handlers_finished()

    def _workers_step(self) -> Step | None:
        """The current step, if it has a handler or a command."""
        return None if self._next_action() is Action.IDLE else self._live.step()

    def _next_action(self, *, waited: bool = False) -> Action:
        return next_action(self._live.machine, self._live.position, self._handled, waited=waited)

    def _moved(self) -> Callable[[], bool]:
        seq = self._live.position.seq
        return lambda: self._live.position.seq != seq

    async def _attempt(self, step: Step) -> None:
        live, handled, checkpoint = self._live, step.state in self._handled, None
        if self._next_action() is Action.WAIT and step.wait:
            with suppress(TimeoutError):
                await workflow.wait_condition(self._moved(), timeout=step.wait)
        if live.is_current(step) and self._next_action(waited=True) is Action.WITHHOLD:
            self._apply(Withhold())
        while live.is_current(step):
            # After a lost worker this is a second Begin, which the pure step counts as an interruption.
            self._apply(Begin(checkpoint))
            if not live.is_current(step):
                return
            try:
                done = await self._ask("attempt", live.machine, self._job(handled=handled), 1, self._moved())
            except exceptions.ActivityError as error:
                checkpoint = _checkpoint_in(error)
            else:
                if done:
                    self._apply(self._fitted(unpack(done, Result)))

    async def _see_to_stop(self, machine: Machine, job: Job) -> None:
        # The machine may have no worker left. That must not hold up a mended one, nor may mere tidying wait long.
        with suppress(exceptions.ActivityError):
            pickup = None if machine.on_stop else timedelta(minutes=1)
            await self._ask("stopped", machine, job, 3, lambda: self._live.machine != machine, pickup)
        del self._stops[0]

    async def _ask(
        self,
        name: str,
        machine: Machine,
        job: Job,
        tries: int,
        pointless: Callable[[], bool],
        pickup: timedelta | None = None,
    ) -> Any:
        """An activity's result, or None if it has become pointless. Only a lost worker uses up one of the tries."""
        activity = workflow.start_activity(
            name,
            pack(job),
            result_type=RawValue,
            task_queue=_queue_of(machine),
            schedule_to_start_timeout=pickup,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=LOST_AFTER,
            retry_policy=RetryPolicy(maximum_attempts=tries),
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            summary=job.position.state,
        )
        try:
            await workflow.wait_condition(lambda: activity.done() or pointless())
        except asyncio.CancelledError:
            await _end(activity)
            raise
        return await _end(activity) if pointless() else activity.result()

    def _apply(self, event: Event, machine: Machine | None = None) -> None:
        live = self._live
        # An attempt that no worker finished may have left a command running, and its files.
        unfinished = (live.position.attempts.starts or self._verifying) and not isinstance(event, Result)
        live.apply(event, machine=machine)
        _free_room(live.position)
        if live.position.stop and (live.machine.on_stop or unfinished):
            self._stops.append((live.machine, self._job()))

    def _job(self, **fields: Any) -> Job:
        live, task = self._live, self._live.position.plan.current
        return Job(live.assignment, live.position, live.task(task) if task else None, **fields)

    def _saved(self, live: LiveRun) -> Saved:
        return Saved(
            id=live.position.run_id,
            machine=live.machine.text,
            brief=live.assignment,
            tasks=list(live.journal.tasks()),
            handled=self._handled,
            position=live.position,
            tally=self._live.tally(),
            name=live.machine.name,
        )

    def _after(self, event: Event, machine: Machine | None = None) -> Saved:
        """The run as an event would leave it. Raises if the event would be refused."""
        trial = self._saved(self._live).live(_Clock())
        trial.apply(event, machine=machine)
        return self._saved(trial)

    def _fitted(self, result: Result) -> Result:
        after = self._after(result)
        assert after.position
        _free_room(after.position)
        return result if size_of(after) <= limits.CARRIED else limits.overflowing(result)

    def _is_busy(self) -> bool:
        return bool(self._stops or self._verifying or self._workers_step())

    @workflow.update
    async def act(self, message: RawValue) -> RawValue:
        """Take a report, a resume or a cancel. The answer is the report as it was decided."""
        act = unpack(message, Act)
        try:
            if act.result:
                act.result = await self._report(act.result)
            elif act.resume:
                self._handled = act.handled
                self._apply(act.resume, _mended(act))
            elif act.cancel:
                self._apply(act.cancel)
        except PhasegateError as error:
            raise refusal(error) from None
        return pack(evolve(act, machine=None))

    @act.validator
    def _check(self, message: RawValue) -> None:
        """What is refused here leaves nothing in the history."""
        act, position = unpack(message, Act), self._live.position
        try:
            if act.result and self._is_busy():
                raise busy(position.run_id)
            if act.seq != position.seq and not act.cancel:
                raise StaleStep(f"Another writer has moved the run {position.run_id} on.", "Look at it again.")
            if act.resume:
                limits.require_room(self._after(act.resume, _mended(act)), limits.RESUMED)
            elif event := act.result or act.cancel:
                self._after(event)
        except PhasegateError as error:
            raise refusal(error) from None

    async def _report(self, result: Result) -> Result:
        self._verifying = True
        try:
            done = await self._ask("verify", self._live.machine, self._job(result=result), 3, self._moved())
        except exceptions.ActivityError as error:
            raise refused(error) or RunBusy("No worker finished verifying the report.", "Report it again.") from None
        finally:
            self._verifying = False
        refuse_if_stopped(self._live.position)
        result = self._fitted(unpack(done, Result))
        if result.by and isinstance(result.content, Fault):
            raise InvalidOutcome(result.content.problems)
        self._apply(result)
        return result

    @workflow.query
    def pulse(self) -> RawValue:
        return pack(Pulse(self._live.position.seq, self._is_busy(), _queue_of(self._live.machine)))

    @workflow.query
    def standing(self) -> RawValue:
        info = workflow.info()
        return pack(Standing(self._saved(self._live), self._is_busy(), info.run_id, info.task_queue))

    @workflow.query
    def entries(self, after: int) -> RawValue:
        live, room = self._live, limits.PAGE
        page: list[Entry] = []
        for entry in live.entries(after):
            if (room := room - size_of(entry)) < 0 and page:
                break
            page.append(entry)
        return pack(Page(self._first, workflow.info().continued_run_id, tuple(page)))


async def _end(activity: asyncio.Task[Any]) -> None:
    """Wait until the worker has ended its command, or is lost. What it answers no longer matters."""
    activity.cancel()
    await asyncio.gather(activity, return_exceptions=True)


def _free_room(position: Position) -> None:
    """Stop carrying the text of closed errors. The trail still has it."""
    # A history without the patch may hold a report that was rejected for want of this room, and must replay so.
    if (ledger := position.ledger.compacted()) != position.ledger and workflow.patched("compact-ledger"):
        position.ledger = ledger


def _queue_of(machine: Machine) -> str:
    return queue_of(workflow.info().task_queue, machine.digest)


def _mended(act: Act) -> Machine | None:
    return machine_from_text(act.machine, act.name) if act.machine else None


def _checkpoint_in(error: exceptions.ActivityError) -> str | None:
    """What a lost worker's last heartbeat held, or a worker that shut down sent as it left."""
    cause = error.cause
    details = getattr(cause, "last_heartbeat_details", None) or getattr(cause, "details", None)
    return details[0] if details else None
