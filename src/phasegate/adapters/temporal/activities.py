"""What a worker does for one machine: an attempt or a join's check, a report's checks, a look, a stop, and `notify`."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from attrs import evolve, field, frozen
from temporalio import activity
from temporalio.common import RawValue
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.history import Known
from phasegate.adapters.temporal.messages import Job, Looked, Offer, pack, refusal, unpack
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.worker_host import WorkerHost
from phasegate.contract.events import Result, Scanned
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.faults import Fault, PermanentError, classify
from phasegate.definition.machine import Machine
from phasegate.engine.notices import Notice
from phasegate.execution.announcing import send
from phasegate.execution.async_runner import on_loop
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.leftovers import Leftovers
from phasegate.execution.runners import Runner, in_thread
from phasegate.executors.perform import perform
from phasegate.executors.settling import judge_and_mask, require_checks
from phasegate.runtime.callbacks import Checks, Handlers
from phasegate.tree import schedule
from phasegate.tree.apply import Joined, TreeEvent
from phasegate.tree.schedule import Work

BEAT = 1.0
"""The seconds between heartbeats. A cancel arrives as the answer to one."""


@frozen
class Activities:
    machine: Machine
    handlers: Handlers
    checks: Checks
    cwd: str
    known: dict[str, Known] = field(factory=dict, eq=False)

    @activity.defn
    async def offer(self) -> RawValue:
        return pack(Offer(tuple(self.handlers), tuple(state for state, given in self.checks.items() if given)))

    @activity.defn
    async def attempt(self, job: RawValue) -> RawValue:
        return await self._do(job, _attempt)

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

    async def _do(self, job: RawValue, work: Callable[[WorkerHost, Runner], Coroutine[Any, Any, Any]]) -> RawValue:
        try:
            host = WorkerHost(
                self.machine,
                self.handlers,
                self.checks,
                self.cwd,
                activity.info().namespace,
                unpack(job, Job),
                self.known,
            )
        except Exception as error:  # Another try would meet the same job.
            raise ApplicationError("The job does not fit this worker's machine.", non_retryable=True) from error
        beating = asyncio.create_task(_beat(host))
        try:
            return pack(await on_loop(lambda runner: work(host, runner)))
        except asyncio.CancelledError:
            # Failing now hands the step on at once, where silence would take a heartbeat's time limit.
            # It answers a cancel too, since only a failure can carry what the attempt had used.
            expected = ApplicationErrorCategory.BENIGN
            raise ApplicationError("The worker let go of the step.", *host.progress(), category=expected) from None
        finally:
            beating.cancel()


async def _attempt(host: WorkerHost, runner: Runner) -> Result:
    """Whatever goes wrong is a fault in the result, so that the machine's retries are the only ones."""
    try:
        result = await (_judged(host, runner) if host.job.result else _attempted(host, runner))
    except (Exception, SystemExit) as error:
        result = await judge_and_mask(_attempt_at(host, runner, Work.ATTEMPT), Result(_fault(error)))
    host.keep(result.checkpoint)
    result.checkpoint = host.checkpoint
    return limits.sendable(result)


async def _attempted(host: WorkerHost, runner: Runner) -> Result:
    context = host.context
    path = context.run.path_of(context.run.state)
    if host.job.handled and path not in host.handlers:
        raise PermanentError(f"This worker has no handler for {path}. Give every worker the same handlers.")
    require_checks(path, context.checks)
    await _learn_of_tasks(host)
    await runner.at_length(lambda: _take_over(host))
    return _result_in(await _perform(host, runner, Work.ATTEMPT))


async def _judged(host: WorkerHost, runner: Runner) -> Result:
    """The report, or the join, that the job brings."""
    await _learn_of_tasks(host)
    await _learn_of_children(host)
    await runner.at_length(lambda: Leftovers(host.context).clear())
    return _result_in(await _perform(host, runner, Work.JOIN if host.run_id in host.tree.present else Work.CHECK))


def _attempt_at(host: WorkerHost, runner: Runner, work: Work) -> Attempt:
    return Attempt(schedule.Job(work, host.tree, host.run_id, result=host.job.result), host, runner)


async def _perform(host: WorkerHost, runner: Runner, work: Work) -> TreeEvent:
    async with _attempt_at(host, runner, work) as host.attempt:
        return await perform(host.attempt)


def _result_in(event: TreeEvent) -> Result:
    assert isinstance(event, Result | Joined)
    return event.result if isinstance(event, Joined) else event


def _fault(error: BaseException) -> Fault:
    return Fault(str(error), error.exit_code) if isinstance(error, PhasegateError) else classify(error)


async def _learn_of_tasks(host: WorkerHost) -> None:
    """A step after the last task is told what each achieved. No job has room for that, so the workflow is asked."""
    lineage = host.tree.lineage(host.tree[host.run_id])
    if over := next((run for run in reversed(lineage) if run.position.plan.is_over), None):
        remote = Remote(activity.client(), host.tree.root_id)
        trail = await remote.trail(standing := await remote.standing())
        host.tree = host.tree.with_nodes([trail.with_results(evolve(over, tasks=standing.run.tree()[over.id].tasks))])


async def _learn_of_children(host: WorkerHost) -> None:
    """The judges of the files read a join's children, for their concerns and approvals. No job has room for those.

    If the children have moved since the job was given, the workflow drops its result.
    """
    if host.run_id in host.tree.present and host.tree.root.machine.watches:
        held = (await Remote(activity.client(), host.tree.root_id).standing()).run.tree()
        below = [run for run in held.nodes.values() if run.id.startswith(f"{host.run_id}/")]
        tree = evolve(host.tree, present={}, handled=held.handled)
        host.tree = tree.with_nodes([*tree.nodes.values(), *below])


def _take_over(host: WorkerHost) -> None:
    """End what a lost worker left running. Its checkpoint file may be newer than its last heartbeat."""
    leftovers = Leftovers(host.context)
    host.keep(leftovers.checkpoint())
    if host.checkpoint:
        host.save_checkpoint(None, host.checkpoint)
    leftovers.clear()


async def _verify(host: WorkerHost, runner: Runner) -> Result:
    try:
        return limits.sendable(await _judged(host, runner))
    except PhasegateError as error:
        raise refusal(error) from None


async def _look(host: WorkerHost, runner: Runner) -> Looked:
    try:
        await runner.at_length(lambda: Leftovers(host.context))  # A lost worker's command may still be writing.
        event = await _perform(host, runner, Work.SCAN)
    except Exception as error:  # Anything else would have the workflow ask again without end.
        event = Result(_fault(error))
    return Looked(event if isinstance(event, Scanned) else None, event if isinstance(event, Result) else None)


async def _stopped(host: WorkerHost, runner: Runner) -> None:
    await runner.at_length(lambda: Leftovers(host.context).clear())
    if not host.job.above:
        await runner.at_length(lambda: send(host.context, Notice(host.job.position, "", for_on_stop=True)))


async def _notify(host: WorkerHost, runner: Runner) -> None:
    where = ("--temporal", activity.client().service_client.config.target_host)
    notice = Notice(host.job.position, host.job.task or host.context.run.assignment.goal)
    await runner.at_length(lambda: send(Context.of(host, host.tree, host.tree.root_id), notice, where))


async def _beat(host: WorkerHost) -> None:
    while True:
        await asyncio.sleep(BEAT)
        # In a thread of its own: handlers can fill asyncio's pool, and a late heartbeat reads as a lost worker.
        activity.heartbeat(*await asyncio.wrap_future(in_thread(host.progress)))
