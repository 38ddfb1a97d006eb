"""The root's side of the child workflows: one for each descendant that has not stopped, and the orders that it gets."""

import asyncio
from collections.abc import Iterator
from functools import partial

from temporalio import exceptions, workflow

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.held_tree import HeldTree, now
from phasegate.adapters.temporal.messages import (
    CHILD_ID_PREFIX,
    CHILD_WORKFLOW,
    Answer,
    AnswerKind,
    Call,
    Duty,
    Order,
    pack,
    size_of,
)
from phasegate.contract.events import Cancel
from phasegate.definition.machine import STOPS
from phasegate.tree.schedule import Job, Work, progress_of, step_job
from phasegate.tree.totals import may_attempt

CANCELLED_THROUGH_TEMPORAL = Cancel("The workflow was cancelled through Temporal.")


class Orders:
    def __init__(self, held: HeldTree) -> None:
        self._held, self._duties = held, held.duties
        self.answers: list[Answer] = []
        """The answers that have arrived, and have not been taken."""
        self.sending: asyncio.Future[list[None]] | None = None
        """The orders on their way. The next wait for these, since Temporal keeps no order among signals in flight."""

    def give(self, *, only_stops: bool) -> bool:
        """Send the orders that are due, as many as one request to Temporal holds. False if nothing was due."""
        version, room, sends = self._held.tree.version, limits.BATCH, []
        started = set(self._duties)
        for order in self._due(only_stops):
            sends.append(self._signal(order) if order.run_id in started else self._start(order))
            if (room := room - size_of(order)) < 0:
                break
        self.sending = asyncio.gather(*sends) if sends else None
        return bool(sends) or self._held.tree.version != version

    async def sent(self) -> None:
        if sending := self.sending:
            await workflow.wait_condition(sending.done)
            self.sending = None
            sending.result()

    def _due(self, only_stops: bool) -> Iterator[Order]:
        """Each order is taken as given once it is yielded."""
        held = self._held
        order = partial(Order, held.tree.root_id)
        for run_id, duty in list(self._duties.items()):
            if not duty.is_ending and (state := held.member(run_id).position.state) in STOPS:
                duty.is_ending = True
                yield order(run_id, stopped_in=state)
        if only_stops:
            return
        for job in held.jobs():
            if job.run.parent and (call := self._call_for(job)):
                self._duties.setdefault(job.run_id, Duty()).progress = progress_of(held.tree, held.tree[job.run_id])
                yield order(job.run_id, call)
        for run in held.tree.unfinished(held.root)[1:]:
            if run.state not in STOPS and run.id not in self._duties:
                self._duties[run.id] = Duty()
                yield order(run.id)

    def _call_for(self, listed: Job) -> Call | None:
        """The call for a child's job, if its workflow is to have it done now. The root's own sees to a scan."""
        held, run = self._held, self._held.tree[listed.run_id]
        if listed.work is Work.JOIN:
            return None if held.has_ending_children(run.id) else held.begin(listed, None)
        job = step_job(held.tree, run, now())  # The orders before this one have moved the tree.
        if job is None or job.work is Work.SCAN or not may_attempt(held.tree, run, now()):
            return None
        held.take_up(run.id)
        if job.wait:
            return None
        duty = self._duties.get(run.id, Duty())
        checkpoint, duty.checkpoint = duty.checkpoint, None
        return held.begin(job, checkpoint)

    def next_wait(self) -> float | None:
        """The seconds until a child's retry is due."""
        return min((job.wait for job in self._held.jobs() if job.wait and job.run.parent), default=None)

    def take(self, answer: Answer) -> None:
        held, duty = self._held, self._duties.get(answer.run_id)
        if duty and answer.kind is AnswerKind.ENDED:
            del self._duties[answer.run_id]
        elif duty is None or duty.is_ending or (run := held.member(answer.run_id)).position.state in STOPS:
            pass
        elif answer.kind is AnswerKind.CANCELLED:
            held.commit(run.id, CANCELLED_THROUGH_TEMPORAL)
        elif answer.kind is AnswerKind.CALLED:
            is_for_now, duty.progress = duty.progress == progress_of(held.tree, run), None
            if is_for_now and answer.result:
                held.conclude(run.id, answer.result)
                return
            if is_for_now:
                duty.checkpoint = answer.checkpoint
                held.let_go(run.id)
        held.spend(answer.run_id, answer.result.usage if answer.result else answer.usage, answer.checkpoint)

    async def _start(self, order: Order) -> None:
        while True:
            try:
                await workflow.start_child_workflow(
                    CHILD_WORKFLOW,
                    pack(order),
                    id=CHILD_ID_PREFIX + order.run_id,
                    # Any other policy would end it when the root's workflow continues as new.
                    parent_close_policy=workflow.ParentClosePolicy.ABANDON,
                )
            except exceptions.WorkflowAlreadyStartedError:
                await workflow.sleep(1)  # The run was resumed at once, and its last workflow is about to close.
            else:
                return

    async def _signal(self, order: Order) -> None:
        try:
            await workflow.get_external_workflow_handle(CHILD_ID_PREFIX + order.run_id).signal("order", pack(order))
        except exceptions.ApplicationError:
            await self._start(order)  # Someone has terminated it.
