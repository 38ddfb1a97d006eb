"""Read one run's workflow, and send it acts."""

import asyncio
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn, TypeVar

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
from phasegate.adapters.temporal.copies import Trail, copy_of
from phasegate.adapters.temporal.messages import (
    ID_PREFIX,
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
from phasegate.contract.clock import read
from phasegate.contract.events import Cancel, Note, Result, Resume
from phasegate.contract.exceptions import InvalidArgument, RunNotFound, RunStopped, StoreError
from phasegate.contract.trail import Entry
from phasegate.engine.entries import event_of
from phasegate.execution.runners import blocking
from phasegate.runtime import acts
from phasegate.runtime.acts import Answer
from phasegate.runtime.live import LiveTree
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.runtime.view import step_named
from phasegate.text.phrases import one_line
from phasegate.tree.acts import Act as PersonsAct
from phasegate.tree.acts import ResumeWith
from phasegate.tree.apply import apply
from phasegate.tree.node import Node
from phasegate.tree.schedule import step_job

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
_ANSWER_WITHIN = 3.0
"""The seconds in which a running worker takes an act or its withdrawal."""


def act_on(run: Node, **fields: Any) -> Act:
    """An act for a run as the sender sees it."""
    return Act(run.position.seq, run=run.id if run.parent else None, **fields)


def _cut_off() -> ServerError:
    return ServerError("The call was cut off.", "`phasegate status` shows whether it arrived.")


@frozen
class Remote:
    client: Client
    id: str
    """The root's, whose workflow answers for the whole tree."""
    child: str | None = None
    """The id of the descendant that is meant, if it is not the root."""

    async def standing(self) -> Standing:
        return await self._query("standing", Standing)

    async def trail(self, standing: Standing, after: int = 0) -> Trail:
        """The entries from `after` up to the standing. Each execution keeps its own, and names the one before."""
        pages: list[Page] = []
        execution, last = standing.execution, standing.run.count
        while last > after:
            part = [await self._query("entries", Page, after, execution=execution)]
            seen = max(after, part[0].first - 1)
            while part[-1].entries and (seen := seen + len(part[-1].entries)) < last:
                part.append(await self._query("entries", Page, seen, execution=execution))
            execution, last, pages = part[0].previous or "", part[0].first - 1, part + pages
        trail = Trail()
        for page in pages:
            trail.add(page)
        del trail.entries[standing.run.count - after :]
        return trail

    async def copy(self, standing: Standing, trail: Trail | None = None) -> Run:
        """The run that is meant, in memory. A child that has been joined is found in the trail."""
        run_id, live = self.child or self.id, copy_of(standing, trail)
        if run_id not in live.tree.nodes:
            live = copy_of(standing, await self.trail(standing))
        if run_id not in live.tree.nodes:
            raise RunNotFound(f"The run {self.id} has no child run {one_line(run_id)!r}.", "Its `status` lists them.")
        if trail is None:
            await self.add_task_results(live, standing)
        return Run(live, run_id)

    async def add_task_results(self, copy: LiveTree, standing: Standing) -> None:
        runs = copy.tree.unfinished(copy.tree.root)
        if told := [run for run in runs if run.position.plan.is_over and run.state in run.machine.states]:
            trail = await self.trail(standing)
            copy.update(lambda tree: tree.with_nodes(map(trail.with_results, told)))

    async def with_trail(self, standing: Standing) -> Run:
        return await self.copy(standing, await self.trail(standing))

    async def act(
        self, standing: Standing, copy: Run, act: PersonsAct | Answer, offers: discovery.Offers
    ) -> list[Entry]:
        """Try an act on the standing's copy, so that it is refused as it would be locally, and then send it.

        Gives the entries that an answer made. The copy takes those too.
        """
        if isinstance(act, Answer):
            return await self._answer(standing, copy, act, offers)
        if isinstance(act, Note):
            raise InvalidArgument(
                "On Temporal, a run takes no act but a cancel while a worker has its step, so it takes no note.",
                "Give the hint with `reject --note` or `resume --note`, when the run waits for you.",
            )
        assert isinstance(act, Resume | ResumeWith | Cancel)  # The other acts are a backlog's, and Temporal has none.
        live, run, event = live_of(copy), node_of(copy), act.resume if isinstance(act, ResumeWith) else act
        followed = apply(live.tree, run.id, act, read(live.clock)).tree.root.machine
        limits.short(event.note, "The note")
        if isinstance(event, Cancel):
            await self.send(act_on(run, cancel=event))
            return []
        limits.require_room(evolve(standing.run, machine=followed.text), limits.RESUMED)
        offer = await discovery.ask(self.client, standing.task_queue, followed)
        mended = {"machine": act.machine.text, "name": act.machine.name} if isinstance(act, ResumeWith) else {}
        await self.send(act_on(run, resume=event, handled=offer.handled, **mended))
        return []

    async def _answer(self, standing: Standing, copy: Run, answer: Answer, offers: discovery.Offers) -> list[Entry]:
        live, step = live_of(copy), step_named(copy, answer.step_id)
        owner, machine = live.tree[step.run_id], live.tree.root.machine
        if step_job(live.tree, owner, read(live.clock)) or (standing.busy and step.run_id == self.id):
            await discovery.ask(self.client, standing.task_queue, machine)  # It may be waiting for one.
            raise busy(step.run_id)
        trial = partial(acts.carry_out, live_of(await self.copy(standing)), copy.id, evolve(answer, step_id=step.id))
        result = event_of(blocking(trial)[0])
        assert isinstance(result, Result)
        await offers.get(standing.task_queue, machine)
        decided = (await self.send(act_on(owner, result=limits.sendable(result)))).result
        assert decided
        return list(live.commit(owner.id, decided).commits[0].entries)

    async def send(self, act: Act) -> Act:
        """Have the workflow take the act, and wait for as long as a worker answers.

        Temporal would keep the act for whichever worker comes next, however late. So if the workers are gone, or the
        caller leaves, it is withdrawn by a signal, which the server records with no worker's help.
        """
        update_id = os.urandom(8).hex()
        sending, watching = asyncio.create_task(self._update(act, update_id)), asyncio.create_task(self._watch())
        try:
            try:
                await asyncio.wait([sending, watching], return_when=asyncio.FIRST_COMPLETED)
            finally:
                if not sending.done():
                    await self._withdraw(update_id)
            await asyncio.wait([sending], timeout=_ANSWER_WITHIN)  # A worker may have come back first.
            return (sending if sending.done() else watching).result()
        finally:
            sending.cancel()
            watching.cancel()
            await asyncio.gather(sending, watching, return_exceptions=True)

    async def _watch(self) -> NoReturn:
        """Raise `NoWorker` once none answers."""
        while True:
            await asyncio.sleep(_ANSWER_WITHIN)
            with suppress(ServerError):  # The act's own call finds that out.
                await self._query("pulse", Pulse)

    async def _withdraw(self, update_id: str) -> None:
        handle = self.client.get_workflow_handle(ID_PREFIX + self.id)
        try:
            await handle.signal("withdraw", update_id, rpc_timeout=PATIENCE)
        except RPCError as error:
            if not is_absent(error):
                raise _cut_off() from None

    async def _update(self, act: Act, update_id: str) -> Act:
        handle = self.client.get_workflow_handle(ID_PREFIX + self.id)
        with calling():
            try:
                return unpack(await handle.execute_update("act", pack(act), id=update_id, result_type=RawValue), Act)
            except WorkflowUpdateFailedError as error:
                raise refused(error) or StoreError(f"The run {self.id} refused the call: {error.cause}") from None
            except WorkflowUpdateRPCTimeoutOrCancelledError:
                raise _cut_off() from None
            except RPCError as error:
                if is_absent(error):
                    raise RunStopped(f"The workflow of the run {self.id} has ended.", "Start a new run.") from None
                raise

    async def follow(
        self,
        after: int | None,
        news: Callable[[Standing, Trail], bool],
        notice: Callable[[str], object],
    ) -> Standing:
        """Wait until the run needs a person or has ended, or until `news` says False.

        With `after`, `news` is called whenever the tree has moved, with the entries that are new. An absent
        server or worker is waited out, and `notice` is told of it once.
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
                    trail = Trail() if after is None else await self.trail(standing, after)
                    after = None if after is None else standing.run.count
                    if not (news(standing, trail) and standing.busy):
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
            raise discovery.unknown(copy_of(standing).tree.root.machine, standing.task_queue)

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
