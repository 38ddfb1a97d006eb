"""`Runs`: start, follow and answer the runs of a Temporal namespace."""

import builtins
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from attrs import evolve
from temporalio.client import Client
from temporalio.common import WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError

from phasegate.adapters.temporal import discovery, limits, listing
from phasegate.adapters.temporal.copies import Trail
from phasegate.adapters.temporal.messages import ID_PREFIX, WORKFLOW, Saved, Standing, pack
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.server import calling, task_queue_named
from phasegate.contract.arguments import checked_text
from phasegate.contract.exceptions import RunExists, RunNotFound
from phasegate.contract.outcomes import Data
from phasegate.contract.replies import Reply
from phasegate.contract.tasks import GivenTask
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import Machine
from phasegate.engine.decide import RULES
from phasegate.engine.entries import decision_of
from phasegate.runtime.backlogs import refuse_backlog
from phasegate.runtime.callbacks import Listener, checked_listeners, log, tell
from phasegate.runtime.run import Run, live_of, parse_act, start_run
from phasegate.storage.backend import RunSummary
from phasegate.storage.filters import checked_filter
from phasegate.storage.snapshot import data_of
from phasegate.text.phrases import one_line


class Runs:
    """The methods take what those of `Run` take, after the run's id, and raise the same exceptions."""

    def __init__(self, client: Client, *, task_queue: str | None = None) -> None:
        self._client, self._task_queue, self._offers = client, task_queue_named(task_queue), discovery.Offers(client)

    async def start(
        self,
        machine: Machine,
        *,
        goal: str = "",
        tasks: Iterable[GivenTask] = (),
        inputs: Data | None = None,
        id: str | None = None,
        tags: Mapping[str, str] | None = None,
    ) -> str:
        """Hand a new run to the workers, and return its id. Raises `NoWorker` unless one knows the machine."""
        tree = live_of(start_run(machine, goal=goal, tasks=tasks, inputs=inputs, id=id, tags=tags, dry=True)).tree
        refuse_backlog(machine)
        trial, assignment = tree.root, evolve(tree.root.assignment, cwd="")
        saved = Saved(trial.id, machine.text, assignment, list(trial.tasks), name=machine.name, rules=RULES)
        limits.require_room(saved, limits.START)
        limits.require_room(evolve(saved, children=data_of(tree, trial).get("children", [])), limits.CARRIED)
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
                    memo={listing.TAGS: dict(assignment.tags)} if tags else None,
                )
        except WorkflowAlreadyStartedError:
            raise RunExists(f"Temporal already has a run {saved.id!r}.", "Open it, or choose another id.") from None
        return saved.id

    async def list(
        self,
        state: str | None = None,
        *,
        machine: str | None = None,
        tags: Mapping[str, str] | None = None,
        waiting: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[RunSummary]:
        """What `Store.runs` gives, for the runs of this task queue. A new run may take a moment to appear."""
        wanted = checked_filter(state, machine, tags, waiting, after, limit)
        return [summary async for summary, _ in listing.matching(self._client, self._task_queue, wanted)]

    async def open(self, id: str) -> Run:
        """A copy of the run as it now stands, with its whole trail. Changing the copy changes nothing else."""
        remote, standing = await self._find(id)
        return await remote.with_trail(standing)

    async def wait(self, id: str, *, listeners: Iterable[Listener] = ()) -> Run:
        """`open`, once the run's tree has stopped or waits for a report. Listeners get every entry from the first."""
        functions, remote = checked_listeners(listeners), Remote(self._client, checked_text(id, "The id"))

        def news(_: Standing, trail: Trail) -> bool:
            tell(functions, trail.entries)
            return True

        if "/" in id:  # A root is followed even while no worker answers.
            remote, _ = await self._find(id)
        return await remote.with_trail(await remote.follow(0 if functions else None, news, log.warning))

    async def report(
        self, id: str, reply: Reply, *, step_id: str | None = None, by: str | None = None, cost: float | None = None
    ) -> Decision:
        """Answer a step that has no handler and no command. A worker verifies a SUCCESS."""
        return decision_of(await self._act(id, "report", reply=reply, step_id=step_id, by=by, cost=cost))

    async def resume(
        self,
        id: str,
        note: str,
        *,
        to: str | None = None,
        skip: bool = False,
        resolves: Iterable[str] = (),
        machine: Machine | None = None,
        unprotect: bool = False,
    ) -> None:
        """Continue a FAILED, ESCALATED or HALTED run. A worker must know the machine that it goes on with."""
        await self._act(
            id, "resume", note=note, to=to, skip=skip, resolves=resolves, machine=machine, unprotect=unprotect
        )

    async def cancel(self, id: str, note: str) -> None:
        """End the run and its descendants for good. A worker that is doing one of their steps ends the command."""
        await self._act(id, "cancel", note=note)

    async def _act(self, id: str, name: str, **fields: Any) -> builtins.list[Entry]:
        remote, standing = await self._find(id)
        copy = await remote.copy(standing)
        return await remote.act(standing, copy, parse_act(copy, name, **fields), self._offers)

    async def _find(self, id: str) -> tuple[Remote, Standing]:
        return await find(self._client, checked_text(id, "The id"))


async def find(client: Client, name: str, *, by_prefix: bool = False) -> tuple[Remote, Standing]:
    """A root's id wins over a child's, and either over a prefix."""
    try:
        return (remote := Remote(client, name)), await remote.standing()
    except RunNotFound as error:
        absent = error
    for root, rest in _splits(name):
        with suppress(RunNotFound):
            return (remote := Remote(client, root, root + rest)), await remote.standing()
    for start, rest in [(name, ""), *_splits(name)] if by_prefix else ():
        if start == "last":
            raise RunNotFound(
                "`last` names no run on Temporal, where the latest may be someone else's.", "Give the run's id."
            )
        if len(found := await _beginning_with(client, start)) > 1:
            raise RunNotFound(f"{one_line(start)!r} begins several ids: {', '.join(found)}.", "Give more of the id.")
        if found:
            return (remote := Remote(client, found[0], found[0] + rest if rest else None)), await remote.standing()
    raise absent


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a root's and some `/STEP/NAME` parts, the longest root first."""
    root = name
    while child := re.fullmatch(r"(.+)/[0-9]+/[^/]+", root):
        root = child[1]
        yield root, name.removeprefix(root)


async def _beginning_with(client: Client, name: str) -> list[str]:
    # Only plain characters go into the query.
    if not re.fullmatch(r"[\w .:/@-]+", name):
        return []
    query = f"WorkflowType = '{WORKFLOW}' AND WorkflowId STARTS_WITH '{ID_PREFIX}{name}'"
    with calling():
        listed = client.list_workflows(f"{query} AND ExecutionStatus != 'ContinuedAsNew'", limit=6)
        ids = {execution.id.removeprefix(ID_PREFIX) async for execution in listed}
    return sorted(run_id for run_id in ids if run_id.startswith(name))
