"""The root's side of the child workflows: one for each descendant that has not stopped, and the orders that it gets.

Who starts, who may make an attempt and when children are joined is all read from `runtime/children/tree.py` and
`tending.py`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from functools import partial

from temporalio import exceptions, workflow

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.held_tree import HeldTree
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
from phasegate.contract.events import Begin, Cancel, Withhold
from phasegate.definition.machine import STOPS
from phasegate.engine.actions import Action
from phasegate.runtime.children import tending, tree
from phasegate.runtime.live import LiveRun
from phasegate.runtime.steps import step_of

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
        version, room, sends = self._held.root.version, limits.BATCH, []
        started = set(self._duties)
        for order in self._due(only_stops):
            sends.append(self._signal(order) if order.run_id in started else self._start(order))
            if (room := room - size_of(order)) < 0:
                break
        self.sending = asyncio.gather(*sends) if sends else None
        return bool(sends) or self._held.root.version != version

    async def sent(self) -> None:
        if sending := self.sending:
            await workflow.wait_condition(sending.done)
            self.sending = None
            sending.result()

    def _due(self, only_stops: bool) -> Iterator[Order]:
        """Each order is taken as given once it is yielded."""
        held = self._held
        order = partial(Order, held.root.position.run_id)
        for run_id, duty in list(self._duties.items()):
            if not duty.is_ending and (state := held.member(run_id).position.state) in STOPS:
                duty.is_ending = True
                yield order(run_id, stopped_in=state)
        if only_stops:
            return
        for run in [*held.joins, *tree.ready(held.root)]:
            run_id = run.position.run_id
            if run.parent and not held.is_with_a_worker(run_id) and (call := self._call_for(run)):
                self._duties.setdefault(run_id, Duty()).progress = tending.progress_of(run)
                yield order(run_id, call)
        for run in tree.unfinished(held.root)[1:]:
            if run.position.state not in STOPS and run.position.run_id not in self._duties:
                self._duties[run.position.run_id] = Duty()
                yield order(run.position.run_id)

    def _call_for(self, run: LiveRun) -> Call | None:
        """Commit what comes before the run's next piece of work, and give that if a worker is to do it now."""
        held, step = self._held, step_of(run)
        if held.needs_look(run):
            return None
        if run in held.joins:
            return None if held.has_ending_children(run) else held.join_call(run)
        if step is None or tree.action_for(run) is Action.IDLE or not tree.may_attempt(run):
            return None
        tending.start_clocks(run)
        if step.wait:
            return None
        if tree.action_for(run, waited=True) is Action.WITHHOLD:
            held.apply(run, Withhold())
            return None
        # After a lost worker this is a second Begin, which the pure step counts as an interruption.
        duty = self._duties.get(step.run_id, Duty())
        held.apply(run, Begin(duty.checkpoint))
        duty.checkpoint = None
        return held.call("attempt", run) if run.is_current(step) else None

    def next_wait(self) -> float | None:
        """The seconds until a child's retry is due."""
        waiting = (run for run in tree.ready(self._held.root) if tree.action_for(run) is Action.WAIT)
        return min((step.wait for run in waiting if run.parent and (step := step_of(run)) and step.wait), default=None)

    def take(self, answer: Answer) -> None:
        held, duty = self._held, self._duties.get(answer.run_id)
        if duty and answer.kind is AnswerKind.ENDED:
            del self._duties[answer.run_id]
        elif duty is None or duty.is_ending or (run := held.member(answer.run_id)).position.state in STOPS:
            pass
        elif answer.kind is AnswerKind.CANCELLED:
            held.cancel(run, CANCELLED_THROUGH_TEMPORAL)
        elif answer.kind is AnswerKind.CALLED:
            is_for_now, duty.progress = duty.progress == tending.progress_of(run), None
            if is_for_now and answer.result:
                held.conclude(run, answer.result)
                return
            if is_for_now:
                duty.checkpoint = answer.checkpoint
                held.let_go(run)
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
