"""Read one run's workflow, and send it acts."""

from __future__ import annotations

import asyncio
import math
import re
import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from attrs import evolve, frozen
from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowQueryFailedError,
    WorkflowUpdateFailedError,
    WorkflowUpdateRPCTimeoutOrCancelledError,
)
from temporalio.common import RawValue
from temporalio.service import RPCError, RPCStatusCode

from phasegate.adapters.temporal import discovery, limits
from phasegate.adapters.temporal.messages import (
    ID_PREFIX,
    WORKFLOW,
    Act,
    Page,
    Pulse,
    Standing,
    busy,
    pack,
    refused,
    unpack,
)
from phasegate.adapters.temporal.server import (
    PATIENCE,
    NoWorker,
    ServerError,
    calling,
    is_absent,
    is_polled,
    none_running,
)
from phasegate.contract.events import Result
from phasegate.contract.exceptions import RunNotFound, RunStopped, StoreError
from phasegate.contract.replies import Reply
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import STOPS
from phasegate.engine.recorded import decision_of, event_of
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.text.phrases import one_line

T = TypeVar("T")

_UNANSWERED = (RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.DEADLINE_EXCEEDED, RPCStatusCode.CANCELLED)
_ENDED_FROM_OUTSIDE = (
    WorkflowExecutionStatus.TERMINATED,
    WorkflowExecutionStatus.FAILED,
    WorkflowExecutionStatus.TIMED_OUT,
)
_FIRST_PAUSE = 0.02
_LOOK_EVERY = 10.0
"""How often a follower makes sure that the run can go on at all, in seconds."""


def live_copy(standing: Standing, entries: Iterable[Entry] = ()) -> LiveRun:
    """The run in memory. It starts no command, and whatever is done to it stays here."""
    live = evolve(standing.run, brief=evolve(standing.run.brief, checked=())).live(entries=entries)
    live.began = live.driven = standing.busy and live.position.state not in STOPS
    return live


def copy_of(standing: Standing, entries: Iterable[Entry] = ()) -> Run:
    return Run(live_copy(standing, entries))


@frozen
class Remote:
    client: Client
    id: str

    async def standing(self) -> Standing:
        return await self._query("standing", Standing)

    async def entries(self, standing: Standing, after: int = 0) -> list[Entry]:
        """The trail from `after` up to the standing. Each execution keeps its own part, and names the one before."""
        assert standing.run.position
        parts: list[list[Entry]] = []
        execution, last = standing.execution, standing.run.position.seq
        while last > after:
            page = await self._query("entries", Page, after, execution=execution)
            part = list(page.entries)
            while part and part[-1].seq < last:
                part += (await self._query("entries", Page, part[-1].seq, execution=execution)).entries
            parts.append([entry for entry in part if entry.seq <= last])
            execution, last = page.previous or "", page.first - 1
        return [entry for part in reversed(parts) for entry in part]

    async def with_trail(self, standing: Standing) -> Run:
        return copy_of(standing, await self.entries(standing))

    async def report(
        self,
        standing: Standing,
        offers: discovery.Offers,
        reply: Reply,
        step_id: str | None,
        by: str | None,
        cost: float | None,
    ) -> tuple[Run, Decision]:
        """A copy of the run just after the report, and the decision."""
        trial, live = copy_of(standing), live_copy(standing)
        view_of(trial).step_named(step_id)
        if standing.busy:
            raise busy(trial.id)
        trial.report(reply, by=by, cost=cost)
        result = event_of(trial.trail[0])
        assert isinstance(result, Result)
        await offers.get(standing.task_queue, live.machine)
        decided = (await self.send(Act(live.position.seq, limits.sendable(result)))).result
        assert decided
        return Run(live), decision_of(live.apply(decided))

    async def send(self, act: Act) -> Act:
        handle = self.client.get_workflow_handle(ID_PREFIX + self.id)
        with calling():
            try:
                return unpack(await handle.execute_update("act", pack(act), result_type=RawValue), Act)
            except WorkflowUpdateFailedError as error:
                raise refused(error) or StoreError(f"The run {self.id} refused the call: {error.cause}") from None
            except WorkflowUpdateRPCTimeoutOrCancelledError:
                raise ServerError("The call was cut off.", "`phasegate status` shows whether it arrived.") from None
            except RPCError as error:
                if is_absent(error):
                    raise RunStopped(f"The workflow of the run {self.id} has ended.", "Start a new run.") from None
                raise

    async def follow(
        self,
        after: int | None,
        news: Callable[[Run], bool],
        notice: Callable[[str], object],
    ) -> Standing:
        """Wait until the run needs a person or has ended, or until `news` says False.

        With `after`, `news` gets the run whenever it has moved, with the entries that are new as its trail. An
        absent server or worker is waited out, and `notice` is told of it once.
        """
        pause, told, looked, seq = _FIRST_PAUSE, False, -math.inf, -1
        while True:
            asked = time.monotonic()
            try:
                pulse = await self._query("pulse", Pulse)
                if asked - looked > _LOOK_EVERY:
                    looked = asked
                    await self._require_a_way_on(pulse)
                if not pulse.busy or (after is not None and pulse.seq != seq):
                    standing, pause = await self.standing(), _FIRST_PAUSE
                    run = copy_of(standing, () if after is None else await self.entries(standing, after))
                    after = None if after is None else view_of(run).position.seq
                    if not (news(run) and standing.busy):
                        return standing
                seq, told = pulse.seq, told and pulse.seq == seq
            except (ServerError, NoWorker) as error:
                if not told:
                    notice(f"{error.message} Still waiting.")
                told = True
            # The pause grows with the time that an answer takes, so that many followers cannot swamp the workers.
            pause = min(pause * 1.5, 1.0)
            await asyncio.sleep(min(max(pause, 3 * (time.monotonic() - asked)), 5.0))

    async def require_alive(self) -> None:
        """A workflow that was terminated still answers queries, as if its run went on."""
        with calling():
            status = (await self.client.get_workflow_handle(ID_PREFIX + self.id).describe(rpc_timeout=PATIENCE)).status
        if status in _ENDED_FROM_OUTSIDE:
            raise RunStopped(f"Temporal shows the workflow of the run {self.id} as {status.name}.", "Start a new run.")

    async def _require_a_way_on(self, pulse: Pulse) -> None:
        await self.require_alive()
        if pulse.busy and not await is_polled(self.client, pulse.queue):
            standing = await self.standing()
            raise discovery.unknown(copy_of(standing).machine, standing.task_queue)

    async def _query(self, name: str, cls: type[T], *arguments: object, execution: str | None = None) -> T:
        handle = self.client.get_workflow_handle(ID_PREFIX + self.id, run_id=execution)
        with calling():
            try:
                return unpack(await handle.query(name, args=arguments, result_type=RawValue, rpc_timeout=PATIENCE), cls)
            except WorkflowQueryFailedError as error:
                raise StoreError(
                    f"A worker cannot read the run {self.id}: {one_line(error.message, 300)}",
                    "Use workers of the phasegate release that it was started with.",
                ) from None
            except RPCError as error:
                if is_absent(error):
                    raise self._gone(bool(execution)) from None
                if error.status in _UNANSWERED:
                    raise none_running((await handle.describe(rpc_timeout=PATIENCE)).task_queue) from None
                raise

    def _gone(self, in_part: bool) -> RunNotFound | StoreError:
        if in_part:
            return StoreError(
                f"The early part of the trail of the run {self.id} is past the namespace's retention period.",
                "The run itself is whole, and `phasegate status` shows it. A longer period keeps later trails.",
            )
        return RunNotFound(
            f"There is no run {one_line(self.id)!r} in the Temporal namespace {self.client.namespace}.",
            "Check the id and TEMPORAL_NAMESPACE. A run that has ended is kept for the namespace's retention period.",
        )


async def find(client: Client, name: str) -> tuple[Remote, Standing]:
    """The run that a whole id or a unique prefix stands for."""
    try:
        return (remote := Remote(client, name)), await remote.standing()
    except RunNotFound:
        if name == "last":
            raise RunNotFound(
                "`last` names no run on Temporal, where the latest may be someone else's.", "Give the run's id."
            ) from None
        if not (found := await _beginning_with(client, name)):
            raise
    if len(found) > 1:
        raise RunNotFound(f"{one_line(name)!r} begins several ids: {', '.join(found)}.", "Give more of the id.")
    return (remote := Remote(client, found[0])), await remote.standing()


async def _beginning_with(client: Client, name: str) -> list[str]:
    # Only plain characters go into the query.
    if not re.fullmatch(r"[\w .:/@-]+", name):
        return []
    query = f"WorkflowType = '{WORKFLOW}' AND WorkflowId STARTS_WITH '{ID_PREFIX}{name}'"
    with calling():
        listed = client.list_workflows(f"{query} AND ExecutionStatus != 'ContinuedAsNew'", limit=6)
        ids = {execution.id.removeprefix(ID_PREFIX) async for execution in listed}
    return sorted(run_id for run_id in ids if run_id.startswith(name))
