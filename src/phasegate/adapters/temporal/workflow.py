"""The workflow of a run. It holds no rule: every event goes through the pure step, at the workflow's own time.

Like a local driver, it decides for the run's whole tree. Each child run's steps are done by a child workflow.

A change to the activities, timers or signals that it starts breaks the runs under way, as the committed
histories show.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attrs import evolve
from temporalio import exceptions, workflow
from temporalio.common import RawValue

from phasegate.adapters.temporal import calls, discovery
from phasegate.adapters.temporal.held_tree import HeldTree
from phasegate.adapters.temporal.messages import (
    WORKFLOW,
    Act,
    Answer,
    Call,
    Looked,
    Pulse,
    Saved,
    Standing,
    busy,
    pack,
    refusal,
    refused,
    unpack,
)
from phasegate.adapters.temporal.orders import CANCELLED_THROUGH_TEMPORAL, Orders
from phasegate.adapters.temporal.pages import page_after
from phasegate.contract.events import Begin, Result, Withhold
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError, RunBusy, RunStopped, StaleStep
from phasegate.contract.faults import Fault
from phasegate.contract.step import Step
from phasegate.definition.machine import CANCELLED, COMPLETED, Machine
from phasegate.engine.actions import Action
from phasegate.engine.stops import refuse_if_stopped
from phasegate.runtime.children import tending
from phasegate.runtime.children.tree import action_for
from phasegate.runtime.live import LiveRun
from phasegate.runtime.steps import step_of


# The sandbox would have to pass all of phasegate through, and would then guard nothing.
@workflow.defn(name=WORKFLOW, sandboxed=False, failure_exception_types=[PhasegateError])
class RunWorkflow:
    @workflow.init
    def __init__(self, given: RawValue) -> None:
        self._held = HeldTree(unpack(given, Saved))
        self._root, self._orders = self._held.root, Orders(self._held)
        self._withdrawn: set[str] = set()
        """The ids of the updates whose senders have stopped waiting."""

    @workflow.run
    async def run(self, given: RawValue) -> str:
        held, root = self._held, self._root
        while held.stops or held.duties or root.position.state not in (COMPLETED, CANCELLED):
            try:
                await self._go_on()
            except asyncio.CancelledError:
                with suppress(RunStopped):
                    held.cancel(root, CANCELLED_THROUGH_TEMPORAL)
        await workflow.wait_condition(workflow.all_handlers_finished)
        return root.position.state

    async def _go_on(self) -> None:
        held, root, orders = self._held, self._root, self._orders
        is_free = not held.has_ending_children(root)
        if orders.sending:
            await orders.sent()
        elif orders.answers:
            orders.take(orders.answers.pop(0))
        elif orders.give(only_stops=self._is_long()):
            return
        elif held.stops and is_free:
            await self._see_to_stop(*held.stops[0])
        elif self._is_long():
            workflow.continue_as_new(pack(held.saved()))
        elif run := held.next_look():
            await self._look(run)
        elif root in held.joins and is_free:
            await self._join()
        elif action_for(root) is not Action.IDLE and is_free and (step := step_of(root)):
            await self._attempt(step)
        else:
            await self._wait_for_news()

    def _is_long(self) -> bool:
        suggested, held = workflow.info().is_continue_as_new_suggested(), self._held
        return suggested and bool(held.entries) and not held.stops and workflow.all_handlers_finished()

    async def _wait_for_news(self) -> None:
        held, count = self._held, self._held.count
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: held.count != count or bool(self._orders.answers) or self._is_long(),
                timeout=self._orders.next_wait(),
            )

    async def _attempt(self, step: Step) -> None:
        held, root, checkpoint = self._held, self._root, None
        spend = partial(held.spend, step.run_id)
        if action_for(root) is Action.WAIT and step.wait:
            with suppress(TimeoutError):
                await workflow.wait_condition(_moved(root), timeout=step.wait)
        if root.is_current(step) and action_for(root, waited=True) is Action.WITHHOLD:
            held.apply(root, Withhold())
        while root.is_current(step):
            # After a lost worker this is a second Begin, which the pure step counts as an interruption.
            held.apply(root, Begin(checkpoint))
            if not root.is_current(step):
                return
            try:
                done = await calls.make(held.call("attempt", root), _moved(root), spend=spend)
            except exceptions.ActivityError as error:
                checkpoint = calls.checkpoint_in(error)
                spend(calls.usage_in(error), checkpoint)
                if held.needs_look(root):
                    await self._look(root)
            else:
                if done:
                    held.conclude(root, unpack(done, Result))

    async def _look(self, run: LiveRun) -> None:
        with suppress(exceptions.ActivityError):  # Its worker was lost, and the look is still due.
            if done := await calls.make(self._held.call("look", run), _moved(run)):
                self._held.take_look(run, unpack(done, Looked))

    async def _join(self) -> None:
        held, root = self._held, self._root
        try:
            if done := await calls.make(held.join_call(root), _moved(root)):
                held.conclude(root, unpack(done, Result))
        except exceptions.ActivityError:
            held.let_go(root)

    async def _see_to_stop(self, machine: Machine, call: Call) -> None:
        held, root, is_announced = self._held, self._root, call.activity == "notify" or bool(machine.on_stop)
        with suppress(exceptions.ActivityError):
            await calls.make(call, lambda: root.machine != machine, None if is_announced else calls.TIDY_WITHIN)
        # The machine may have no worker left. That must not hold up a mended one, whose workers announce it instead.
        if is_announced and root.machine != machine and workflow.patched("announce-when-mended"):
            held.stops[0] = root.machine, evolve(call, queue=held.queue)
        else:
            del held.stops[0]

    @workflow.signal(name="answer")
    def _answer(self, message: RawValue) -> None:
        self._orders.answers.append(unpack(message, Answer))

    @workflow.signal(name="withdraw")
    def _withdraw(self, update_id: str) -> None:
        self._withdrawn.add(update_id)

    @workflow.update
    async def act(self, message: RawValue) -> RawValue:
        """Take a report, a resume or a cancel. The answer is the report as it was decided."""
        act, update = unpack(message, Act), workflow.current_update_info()

        def is_withdrawn() -> bool:
            return update is not None and update.id in self._withdrawn

        try:
            if act.result:
                act.result = await self._verified(self._held.member(act.run), act.result, is_withdrawn)
            if is_withdrawn():
                raise RunBusy("No worker answered in time, so nothing was changed.", "Send it again.")
            self._held.act(act)
        except PhasegateError as error:
            raise refusal(error) from None
        return pack(evolve(act, machine=None))

    @act.validator
    def _check(self, message: RawValue) -> None:
        """What is refused here leaves nothing in the history."""
        act, held = unpack(message, Act), self._held
        try:
            run = held.member(act.run)
            if act.result and held.is_at_work(run):
                raise busy(run.position.run_id)
            if act.seq != run.position.seq and not act.cancel:
                raise _stale(run)
            held.check(act)
        except PhasegateError as error:
            raise refusal(error) from None

    async def _verified(self, run: LiveRun, result: Result, is_withdrawn: Callable[[], bool]) -> Result | None:
        """The report after a worker's checks, or None if it was withdrawn."""
        held, moved = self._held, _moved(run)
        held.verifying.add(run)
        try:
            call = held.call("verify", run, result)
            done = await calls.make(call, lambda: moved() or is_withdrawn(), calls.VERIFY_WITHIN)
        except exceptions.ActivityError as error:
            if calls.found_no_worker(error):
                raise discovery.unknown(held.root.machine, workflow.info().task_queue) from None
            raise refused(error) or RunBusy("No worker finished verifying the report.", "Report it again.") from None
        finally:
            held.verifying.discard(run)
        refuse_if_stopped(run.position)
        if is_withdrawn():
            return None
        if not done:
            raise _stale(run)
        result = held.fitted(run, unpack(done, Result))
        if result.by and isinstance(result.content, Fault):
            raise InvalidOutcome(result.content.problems)
        return result

    @workflow.query
    def pulse(self) -> RawValue:
        return pack(Pulse(self._held.count, self._held.is_busy(), self._held.queue))

    @workflow.query
    def standing(self) -> RawValue:
        info = workflow.info()
        return pack(Standing(self._held.saved(), self._held.is_busy(), info.run_id, info.task_queue))

    @workflow.query
    def entries(self, after: int) -> RawValue:
        return pack(page_after(self._held, after))


def _stale(run: LiveRun) -> StaleStep:
    return StaleStep(f"Another writer has moved the run {run.position.run_id} on.", "Look at it again.")


def _moved(run: LiveRun) -> Callable[[], bool]:
    """Whether the run has moved since this call. A move of one of its children counts, since that undoes a join."""
    seen = run.position.seq, tending.progress_of(run)
    return lambda: (run.position.seq, tending.progress_of(run)) != seen
