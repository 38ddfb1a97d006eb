"""What a worker does for one machine: an attempt or a join's check, a report's checks, a look, a stop, and `notify`."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from attrs import frozen
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import Job, Looked, Offer, pack, refusal, unpack
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.worker_run import WorkerRun
from phasegate.contract.events import Result
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.faults import Fault, PermanentError, classify
from phasegate.definition.machine import Machine
from phasegate.execution.announcing import run_notify, run_on_stop
from phasegate.execution.async_runner import on_loop
from phasegate.execution.attempt import Attempt
from phasegate.execution.executors import perform
from phasegate.execution.leftovers import Leftovers
from phasegate.execution.looks import look
from phasegate.execution.runners import Runner, in_thread
from phasegate.execution.settling import require_checks, settle
from phasegate.runtime.attempts import attempt_at
from phasegate.runtime.callbacks import Checks, Handlers
from phasegate.runtime.children.tending import settle_join
from phasegate.runtime.steps import step_of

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
    async def look(self, job: RawValue) -> RawValue:
        return await self._do(job, _look)

    @activity.defn
    async def stopped(self, job: RawValue) -> RawValue:
        return await self._do(job, _stopped)

    @activity.defn
    async def notify(self, job: RawValue) -> RawValue:
        return await self._do(job, _notify)

    async def _do(self, job: RawValue, work: Callable[[WorkerRun, Runner], Coroutine[Any, Any, Any]]) -> RawValue:
        try:
            run = WorkerRun(self.machine, self.checks, self.cwd, activity.info().namespace, unpack(job, Job))
        except Exception as error:  # Another try would meet the same job.
            raise ApplicationError("The job does not fit this worker's machine.", non_retryable=True) from error
        beating = asyncio.create_task(_beat(run))
        try:
            return pack(await on_loop(lambda runner: work(run, runner)))
        except asyncio.CancelledError:
            # Failing now hands the step on at once, where silence would take a heartbeat's time limit.
            # It answers a cancel too, since only a failure can carry what the attempt had used.
            expected = ApplicationErrorCategory.BENIGN
            raise ApplicationError("The worker let go of the step.", *run.progress(), category=expected) from None
        finally:
            beating.cancel()

    async def _attempt(self, run: WorkerRun, runner: Runner) -> Result:
        """Whatever goes wrong is a fault in the result, so that the machine's retries are the only ones."""
        try:
            result = await self._perform(run, runner)
        except (Exception, SystemExit) as error:
            fault = Fault(str(error), error.exit_code) if isinstance(error, PhasegateError) else classify(error)
            result = await settle(_attempt_at(run, runner), Result(fault))
        run.keep(result.checkpoint)
        result.checkpoint = run.journal.checkpoint
        return limits.sendable(result)

    async def _perform(self, run: WorkerRun, runner: Runner) -> Result:
        if run.job.result:
            return await _settled(run, runner)
        state = run.job.position.state
        handler = self.handlers.get(path := run.live.path_of(state))
        if handler is None and run.job.handled:
            raise PermanentError(f"This worker has no handler for {path}. Give every worker the same handlers.")
        require_checks(path, run.live.checks_of(state))
        await _learn_of_tasks(run)
        await runner.at_length(lambda: _take_over(run))
        async with _attempt_at(run, runner) as run.attempt:
            return await perform(run.attempt, handler)


async def _learn_of_tasks(run: WorkerRun) -> None:
    """A step after the last task is told what each achieved. No job has room for that, so the workflow is asked."""
    if over := next((live for live in reversed(run.live.lineage) if live.position.plan.is_over), None):
        remote = Remote(activity.client(), over.root.position.run_id, over.position.run_id)
        whole = await remote.copy(await remote.standing())
        run.journal.known_tasks = whole.tasks()
        over.task_results().add(whole.task_results().listed())


def _take_over(run: WorkerRun) -> None:
    """End what a lost worker left running. Its checkpoint file may be newer than its last heartbeat."""
    leftovers = Leftovers(run.live.context())
    run.keep(leftovers.checkpoint())
    if run.journal.checkpoint and (interrupted := step_of(run.live)):
        interrupted.save_checkpoint(run.journal.checkpoint)
    leftovers.clear()


def _attempt_at(run: WorkerRun, runner: Runner) -> Attempt:
    step = step_of(run.live)
    assert step
    return attempt_at(run.live, step, runner)


async def _settled(run: WorkerRun, runner: Runner) -> Result:
    assert run.job.result
    await _learn_of_tasks(run)
    await runner.at_length(lambda: Leftovers(run.live.context()).clear())
    async with _attempt_at(run, runner) as attempt:
        return await (settle_join if attempt.step.kind == "children" else settle)(attempt, run.job.result)


async def _verify(run: WorkerRun, runner: Runner) -> Result:
    try:
        return limits.sendable(await _settled(run, runner))
    except PhasegateError as error:
        raise refusal(error) from None


async def _look(run: WorkerRun, runner: Runner) -> Looked:
    try:
        await runner.at_length(lambda: Leftovers(run.live.context()))  # A lost worker's command may still be writing.
        async with _attempt_at(run, runner) as attempt:
            event = await runner.at_length(lambda: look(attempt))
    except Exception as error:  # Anything else would have the workflow ask again without end.
        event = Result(Fault(str(error), error.exit_code) if isinstance(error, PhasegateError) else classify(error))
    return Looked(fault=event) if isinstance(event, Result) else Looked(event)


async def _stopped(run: WorkerRun, runner: Runner) -> None:
    await runner.at_length(lambda: Leftovers(run.live.context()).clear())
    if run.live.parent is None:
        await runner.at_length(lambda: run_on_stop(run.live.context()))


async def _notify(run: WorkerRun, runner: Runner) -> None:
    where = ("--temporal", activity.client().service_client.config.target_host)
    await runner.at_length(lambda: run_notify(run.live.root.context(), run.live.notice(), where))


async def _beat(run: WorkerRun) -> None:
    while True:
        await asyncio.sleep(BEAT)
        # In a thread of its own: handlers can fill asyncio's pool, and a late heartbeat reads as a lost worker.
        activity.heartbeat(*await asyncio.wrap_future(in_thread(run.progress)))
