"""What a worker does for one machine: an attempt, the verification of an outside report, and a stop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from attrs import frozen
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import Job, Offer, pack, refusal, unpack
from phasegate.adapters.temporal.worker_run import Desk
from phasegate.contract.events import Result
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.faults import Fault, PermanentError, classify, shortened
from phasegate.definition.machine import Machine
from phasegate.execution.attempt import Attempt, require_checks
from phasegate.execution.on_stop import run_on_stop
from phasegate.execution.runners import Bridge, off_loop
from phasegate.execution.workspace import Leftovers
from phasegate.runtime.driver import Handlers
from phasegate.runtime.live import Checks

BEAT = 1.0
"""The seconds between heartbeats. A cancel arrives as the answer to one."""


@frozen
class Activities:
    machine: Machine
    handlers: Handlers
    checks: Checks
    cwd: str

    @activity.defn
    async def offer(self) -> RawValue:
        return pack(Offer(tuple(self.handlers), tuple(state for state, given in self.checks.items() if given)))

    @activity.defn
    async def attempt(self, job: RawValue) -> RawValue:
        return await self._do(job, self._attempt)

    @activity.defn
    async def verify(self, job: RawValue) -> RawValue:
        return await self._do(job, _verify)

    @activity.defn
    async def stopped(self, job: RawValue) -> RawValue:
        return await self._do(job, _stopped)

    async def _do(self, job: RawValue, work: Callable[[Desk, Bridge], Result | None]) -> RawValue:
        desk = Desk(self.machine, self.checks, self.cwd, activity.info().namespace, unpack(job, Job))
        beating = asyncio.create_task(_beat(desk))
        try:
            return pack(await off_loop(lambda bridge: work(desk, bridge)))
        except asyncio.CancelledError:
            if (why := activity.cancellation_details()) and why.cancel_requested:
                raise
            # Failing now hands the step on at once, where silence would take a heartbeat's time limit.
            checkpoint, expected = desk.latest_checkpoint(), ApplicationErrorCategory.BENIGN
            raise ApplicationError("The worker let go of the step.", checkpoint, category=expected) from None
        finally:
            beating.cancel()

    def _attempt(self, desk: Desk, bridge: Bridge) -> Result:
        """Whatever goes wrong is a fault in the result, so that the machine's retries are the only ones."""
        try:
            result = self._perform(desk, bridge)
        except (Exception, SystemExit) as error:
            fault = Fault(str(error), error.exit_code) if isinstance(error, PhasegateError) else classify(error)
            result = Result(fault)
            desk.core.secrets().result(result)
            result.content = shortened(result.content) if isinstance(result.content, Fault) else result.content
        desk.keep(result.checkpoint)
        result.checkpoint = desk.checkpoint
        return limits.sendable(result)

    def _perform(self, desk: Desk, bridge: Bridge) -> Result:
        core, state = desk.core, desk.job.position.state
        handler = self.handlers.get(state)
        if handler is None and desk.job.handled:
            raise PermanentError(f"This worker has no handler for {state}. Give every worker the same handlers.")
        require_checks(core, state)
        leftovers = Leftovers(core)
        # A lost worker's checkpoint file may be newer than its last heartbeat.
        desk.keep(leftovers.checkpoint())
        if desk.checkpoint and (interrupted := core.step()):
            interrupted.save_checkpoint(desk.checkpoint)
        leftovers.clear()
        with _attempt_at(desk, bridge) as desk.attempt:
            return desk.attempt.perform(handler)


def _attempt_at(desk: Desk, bridge: Bridge) -> Attempt:
    step = desk.core.step()
    assert step
    return Attempt(desk.core, step, bridge)


def _verify(desk: Desk, bridge: Bridge) -> Result:
    assert desk.job.result
    try:
        Leftovers(desk.core).clear()
        with _attempt_at(desk, bridge) as attempt:
            return limits.sendable(attempt.settle(desk.job.result))
    except PhasegateError as error:
        raise refusal(error) from None


def _stopped(desk: Desk, _: Bridge) -> None:
    Leftovers(desk.core).clear()
    run_on_stop(desk.core)


async def _beat(desk: Desk) -> None:
    while True:
        await asyncio.sleep(BEAT)
        # In a thread of its own: handlers can fill asyncio's pool, and a late heartbeat reads as a lost worker.
        activity.heartbeat(await off_loop(lambda _: desk.latest_checkpoint()))
