"""`Runs`: start, follow and answer the runs of a Temporal namespace."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from phasegate.adapters.temporal import discovery, limits
from phasegate.adapters.temporal.messages import ID_PREFIX, WORKFLOW, Act, Saved, pack
from phasegate.adapters.temporal.remote import Remote, copy_of
from phasegate.adapters.temporal.server import calling, task_queue_named
from phasegate.contract.arguments import checked_id
from phasegate.contract.events import Cancel, Resume
from phasegate.contract.exceptions import RunExists
from phasegate.contract.replies import Reply
from phasegate.contract.tasks import GivenTask
from phasegate.contract.trail import Decision
from phasegate.definition.machine import Machine
from phasegate.engine.recorded import event_of
from phasegate.runtime.callbacks import Listener, checked_listeners, log, tell
from phasegate.runtime.run import Run, dry
from phasegate.runtime.view import view_of


class Runs:
    """The methods take what those of `Run` take, after the run's id, and raise the same exceptions.

    Each call is first made on a copy in memory. That checks and masks it by the local rules, and gives the event.
    """

    def __init__(self, client: Client, *, task_queue: str | None = None) -> None:
        self._client, self._task_queue, self._offers = client, task_queue_named(task_queue), discovery.Offers(client)

    async def start(
        self,
        machine: Machine,
        *,
        goal: str = "",
        tasks: Iterable[GivenTask] = (),
        inputs: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> str:
        """Hand a new run to the workers, and return its id. Raises `NoWorker` unless one knows the machine."""
        trial = Run.start(machine, goal=goal, tasks=tasks, inputs=inputs, id=id)
        assignment = evolve(view_of(trial).assignment, cwd="")
        saved = Saved(trial.id, machine.text, assignment, list(dry(trial).journal.tasks()), name=machine.name)
        limits.require_room(saved, limits.START)
        offer = await self._offers.get(self._task_queue, machine)
        saved.handled, saved.brief = offer.handled, evolve(assignment, checked=offer.checked)
        try:
            with calling():
                await self._client.start_workflow(
                    WORKFLOW,
                    pack(saved),
                    id=ID_PREFIX + saved.id,
                    task_queue=self._task_queue,
                    id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
                )
        except WorkflowAlreadyStartedError:
            raise RunExists(f"Temporal already has a run {saved.id!r}.", "Open it, or choose another id.") from None
        return saved.id

    async def open(self, id: str) -> Run:
        """A copy of the run as it now stands, with its whole trail. Changing the copy changes nothing else."""
        remote = self._remote(id)
        return await remote.with_trail(await remote.standing())

    async def wait(self, id: str, *, listeners: Iterable[Listener] = ()) -> Run:
        """`open`, once the run has stopped or waits for a report. Listeners get every entry from the first."""
        remote, functions = self._remote(id), checked_listeners(listeners)

        def news(run: Run) -> bool:
            tell(functions, run.trail)
            return True

        return await remote.with_trail(await remote.follow(0 if functions else None, news, log.warning))

    async def report(
        self, id: str, reply: Reply, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """Answer a step that has no handler and no command. A worker verifies a SUCCESS."""
        remote = self._remote(id)
        return (await remote.report(await remote.standing(), self._offers, reply, step_id, by, cost))[1]

    async def resume(
        self,
        id: str,
        note: str,
        *,
        to: str | None = None,
        skip: bool = False,
        resolves: Iterable[str] = (),
        machine: Machine | None = None,
    ) -> None:
        """Continue a FAILED, ESCALATED or HALTED run. A worker must know the machine that it goes on with."""
        remote = self._remote(id)
        trial = copy_of(standing := await remote.standing())
        seq = view_of(trial).position.seq
        trial.resume(note, to=to, skip=skip, resolves=resolves, machine=machine)
        event = event_of(trial.trail[0])
        assert isinstance(event, Resume)
        limits.short(event.note, "The note")
        limits.require_room(evolve(standing.run, machine=trial.machine.text), limits.RESUMED)
        offer = await discovery.ask(self._client, standing.task_queue, trial.machine)
        text, name = (machine.text, machine.name) if machine else (None, None)
        await remote.send(Act(seq, resume=event, machine=text, name=name, handled=offer.handled))

    async def cancel(self, id: str, note: str) -> None:
        """End the run for good. A worker that is doing its step ends the command."""
        remote = self._remote(id)
        trial = copy_of(await remote.standing())
        trial.cancel(note)
        await remote.send(Act(0, cancel=Cancel(limits.short(trial.trail[0].note or "", "The note"))))

    def _remote(self, id: str) -> Remote:
        return Remote(self._client, checked_id(id or ""))
