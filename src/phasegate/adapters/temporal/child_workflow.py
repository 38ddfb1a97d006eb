"""The workflow of one child run. It has the workers do the child's steps, on orders from the root's workflow.

The two address each other by id, so either can continue as new while the other is at work.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from attrs import evolve
from temporalio import exceptions, workflow
from temporalio.common import RawValue

from phasegate.adapters.temporal import calls
from phasegate.adapters.temporal.messages import (
    CHILD_WORKFLOW,
    ID_PREFIX,
    Answer,
    AnswerKind,
    Call,
    Order,
    pack,
    unpack,
)
from phasegate.contract.events import Result, Usage

_ASK_AFTER = timedelta(days=1)
"""With no order for this long, it makes sure that the root's workflow has not been terminated."""


@workflow.defn(name=CHILD_WORKFLOW, sandboxed=False)
class ChildWorkflow:
    @workflow.init
    def __init__(self, given: RawValue) -> None:
        self._order = unpack(given, Order)
        """The latest. The root gives no call while one is under way, so only a stop ever replaces a call."""
        self._unfinished: Call | None = None
        """A call that no worker finished. It may have left a command running, and its files."""
        self._used: Usage | None = None
        """What an attempt that was ended from here had used."""

    @workflow.signal
    def order(self, message: RawValue) -> None:
        self._order = unpack(message, Order)

    @workflow.run
    async def run(self, given: RawValue) -> str | None:
        """Returns the state in which the child run stopped, or None if the root's workflow is gone."""
        while not self._order.stopped_in:
            if (answer := await self._next_answer()) and not await self._tell_the_root(answer):
                return None
            if workflow.info().is_continue_as_new_suggested() and not self._unfinished:
                workflow.continue_as_new(pack(self._order))
        if self._unfinished:
            with suppress(exceptions.ActivityError, asyncio.CancelledError):
                await calls.make(evolve(self._unfinished, activity="stopped"), lambda: False, calls.TIDY_WITHIN)
        await self._tell_the_root(Answer(self._order.run_id, AnswerKind.ENDED, usage=self._used))
        return self._order.stopped_in

    async def _next_answer(self) -> Answer | None:
        """Wait for an order, and carry it out. None if that is to stop."""
        run_id = self._order.run_id
        try:
            await workflow.wait_condition(lambda: bool(self._order.call or self._order.stopped_in), timeout=_ASK_AFTER)
            if call := self._order.call:
                self._order.call, self._unfinished = None, call
                if done := await calls.make(call, lambda: bool(self._order.stopped_in), spend=self._spend):
                    self._unfinished = None
                    return Answer(run_id, AnswerKind.CALLED, unpack(done, Result))
        except exceptions.ActivityError as error:
            return Answer(run_id, AnswerKind.CALLED, checkpoint=calls.checkpoint_in(error), usage=calls.usage_in(error))
        except asyncio.CancelledError:
            return Answer(run_id, AnswerKind.CANCELLED)
        except TimeoutError:
            return Answer(run_id, AnswerKind.IDLE)
        return None

    def _spend(self, usage: Usage | None) -> None:
        self._used = usage

    async def _tell_the_root(self, answer: Answer) -> bool:
        """False if its workflow is gone."""
        root = workflow.get_external_workflow_handle(ID_PREFIX + self._order.root_id)
        sending = asyncio.ensure_future(root.signal("answer", pack(answer)))
        try:
            await workflow.wait_condition(sending.done)
        except asyncio.CancelledError:
            await asyncio.gather(sending, return_exceptions=True)
            await self._tell_the_root(Answer(answer.run_id, AnswerKind.CANCELLED))
        return sending.exception() is None
