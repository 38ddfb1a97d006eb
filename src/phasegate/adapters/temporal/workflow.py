"""The workflow of a run. It holds no rule: every event goes through the pure step, at the workflow's own time.

Like a local driver, it decides for the run's whole tree. Each child run's steps are done by a child workflow.

A change to the activities, timers or signals that it starts breaks the runs under way, as the committed
histories show.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from attrs import evolve
from temporalio import exceptions, workflow
from temporalio.common import RawValue

from phasegate.adapters.temporal import calls, discovery
from phasegate.adapters.temporal.deadlines import Deadlines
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
from phasegate.contract.events import Result
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError, RunBusy, RunStopped, StaleStep
from phasegate.contract.faults import Fault
from phasegate.definition.machine import Machine
from phasegate.engine.stops import refuse_if_stopped
from phasegate.tree.apply import Unchanged
from phasegate.tree.schedule import Job, Work, progress_of


# The sandbox would have to pass all of phasegate through, and would then guard nothing.
@workflow.defn(name=WORKFLOW, sandboxed=False, failure_exception_types=[PhasegateError])
class RunWorkflow:
    @workflow.init
    def __init__(self, given: RawValue) -> None:
        self._held = HeldTree(unpack(given, Saved))
        self._orders, self._deadlines = Orders(self._held), Deadlines(self._held)
        self._checkpoint: str | None = None
        """What a lost worker left for the next start of the root's attempt."""
        self._withdrawn: set[str] = set()
        """The ids of the updates whose senders have stopped waiting."""

    @workflow.run
    async def run(self, given: RawValue) -> str:
        held = self._held
        while held.stops or held.duties or not held.root.is_over:
            try:
                await self._go_on()
            except asyncio.CancelledError:
                with suppress(RunStopped):
                    held.commit(held.root.id, CANCELLED_THROUGH_TEMPORAL)
        await workflow.wait_condition(workflow.all_handlers_finished)
        return held.root.state

    async def _go_on(self) -> None:
        held, orders = self._held, self._orders
        if orders.sending:
            await orders.sent()
        elif orders.answers:
            orders.take(orders.answers.pop(0))
        elif orders.give(only_stops=self._is_long()):
            return
        elif held.stops and not held.has_ending_children(held.root.id):
            await self._see_to_stop(*held.stops[0])
        elif self._is_long():
            workflow.continue_as_new(pack(held.saved(held.tree)))
        elif self._deadlines.expire_one():
            return
        elif job := self._own_job():
            await self._do(job)
        else:
            await self._wait_for_news()

    def _own_job(self) -> Job | None:
        """The next job that is for no child's workflow: a scan for any run of the tree, or the root's own."""
        held = self._held
        own = (job for job in held.jobs() if job.work is Work.SCAN or not job.run.parent)
        return next((job for job in own if not held.has_ending_children(job.run_id)), None)

    def _is_long(self) -> bool:
        held = self._held
        is_at_rest = not (held.stops or held.root.under_way) and workflow.all_handlers_finished()
        return workflow.info().is_continue_as_new_suggested() and bool(held.entries) and is_at_rest

    async def _wait_for_news(self) -> None:
        held, version = self._held, self._held.tree.version
        waits = self._orders.next_wait(), self._deadlines.next_wait()
        with suppress(TimeoutError):
            await workflow.wait_condition(
                lambda: held.tree.version != version or bool(self._orders.answers) or self._is_long(),
                timeout=min(filter(None, waits), default=None),
            )

    async def _do(self, job: Job) -> None:
        held, run_id = self._held, job.run_id
        if job.wait and job.work is not Work.SCAN:
            with suppress(TimeoutError):
                return await workflow.wait_condition(self._moved(run_id), timeout=job.wait)
        if (call := held.begin(job, self._checkpoint if job.run.under_way else None)) is None:
            return None
        spend = partial(held.spend, run_id) if job.work is Work.ATTEMPT else None
        try:
            done = await calls.make(call, self._moved(run_id), spend=spend)
        except exceptions.ActivityError as error:  # Its worker was lost, and the job is still due.
            if job.work is Work.ATTEMPT:
                self._checkpoint = calls.checkpoint_in(error)
                held.spend(run_id, calls.usage_in(error), self._checkpoint)
            elif job.work is Work.JOIN:
                held.let_go(run_id)
            return None
        if done and job.work is Work.SCAN:
            looked = unpack(done, Looked)
            held.commit(run_id, looked.fault or looked.look or Unchanged())
        elif done:
            held.conclude(run_id, unpack(done, Result))
        return None

    def _moved(self, run_id: str) -> Callable[[], bool]:
        """Whether the run has moved since this call. A move of one of its children counts, since that undoes a join."""

        def standing() -> tuple[int, int]:
            run = self._held.tree[run_id]
            return run.position.seq, progress_of(self._held.tree, run)

        seen = standing()
        return lambda: standing() != seen

    async def _see_to_stop(self, machine: Machine, call: Call) -> None:
        held, is_announced = self._held, call.activity == "notify" or bool(machine.on_stop)
        with suppress(exceptions.ActivityError):
            await calls.make(call, lambda: held.root.machine != machine, None if is_announced else calls.TIDY_WITHIN)
        # The machine may have no worker left. That must not hold up a mended one, whose workers announce it instead.
        if is_announced and held.root.machine != machine and workflow.patched("announce-when-mended"):
            held.stops[0] = held.root.machine, evolve(call, queue=held.queue)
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
                run = self._held.member(act.run)
                self._deadlines.refuse_if_late(run, update.id if update else "")
                act.result = await self._verified(run.id, act.result, is_withdrawn)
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
                raise busy(run.id)
            if act.seq != run.position.seq and not act.cancel:
                raise _stale(run.id)
            held.check(act)
        except PhasegateError as error:
            raise refusal(error) from None

    async def _verified(self, run_id: str, result: Result, is_withdrawn: Callable[[], bool]) -> Result | None:
        """The report after a worker's checks, or None if it was withdrawn."""
        held, moved = self._held, self._moved(run_id)
        held.verifying.add(run_id)
        try:
            call = held.call("verify", held.tree[run_id], result)
            done = await calls.make(call, lambda: moved() or is_withdrawn(), calls.VERIFY_WITHIN)
        except exceptions.ActivityError as error:
            if calls.found_no_worker(error):
                raise discovery.unknown(held.root.machine, workflow.info().task_queue) from None
            raise refused(error) or RunBusy("No worker finished verifying the report.", "Report it again.") from None
        finally:
            held.verifying.discard(run_id)
        refuse_if_stopped(held.tree[run_id].position)
        if is_withdrawn():
            return None
        if not done:
            raise _stale(run_id)
        result = held.fitted(run_id, unpack(done, Result))
        if result.by and isinstance(result.content, Fault):
            raise InvalidOutcome(result.content.problems)
        return result

    @workflow.query
    def pulse(self) -> RawValue:
        return pack(Pulse(self._held.tree.version, self._held.is_busy(), self._held.queue))

    @workflow.query
    def standing(self) -> RawValue:
        info = workflow.info()
        return pack(Standing(self._held.saved(self._held.tree), self._held.is_busy(), info.run_id, info.task_queue))

    @workflow.query
    def entries(self, after: int) -> RawValue:
        return pack(self._held.page_after(after))


def _stale(run_id: str) -> StaleStep:
    return StaleStep(f"Another writer has moved the run {run_id} on.", "Look at it again.")
