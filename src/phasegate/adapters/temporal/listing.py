"""Find the runs of a task queue, with no search attribute to set up.

The server lists the workflows, each with its tags in its memo. The rest is asked of each run that has the right tags.
"""

import asyncio
from collections.abc import AsyncIterator, Mapping

from attrs import define, evolve
from temporalio.client import Client, WorkflowExecution, WorkflowExecutionStatus

from phasegate.adapters.temporal.copies import copy_of
from phasegate.adapters.temporal.messages import ID_PREFIX, WORKFLOW
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.server import PATIENCE, calling
from phasegate.contract.exceptions import RunNotFound
from phasegate.runtime.run import Run
from phasegate.storage.backend import Filter, RunSummary, not_found
from phasegate.tree import schedule

TAGS = "tags"
"""The key in a workflow's memo."""
_AT_ONCE = 10


@define
class _Listed:
    id: str
    started: float
    latest: WorkflowExecution

    @property
    def is_open(self) -> bool:
        """The list lags, so it may lack the execution that one has continued as."""
        return self.latest.status in (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)

    async def has(self, tags: Mapping[str, str]) -> bool:
        return not tags or tags.items() <= (await self.latest.memo_value(TAGS, {})).items()


async def matching(client: Client, task_queue: str, wanted: Filter) -> AsyncIterator[tuple[RunSummary, Run]]:
    """The runs that pass every filter, the oldest first, each with a copy that has no trail."""
    listed = await _listed(client, task_queue)
    if wanted.after is not None:
        if wanted.after not in (ids := [each.id for each in listed]):
            raise not_found(wanted.after, f"the task queue {task_queue}")
        listed = listed[ids.index(wanted.after) + 1 :]
    listed = [each for each in listed if (each.is_open or not wanted.waiting) and await each.has(wanted.tags)]
    room = wanted.limit or len(listed)
    while listed and room:
        count = min(room, _AT_ONCE)
        batch, listed = listed[:count], listed[count:]
        for found in filter(None, await asyncio.gather(*(_look(client, each, wanted) for each in batch))):
            room -= 1
            yield found


async def _listed(client: Client, task_queue: str) -> list[_Listed]:
    """A run that has continued as new has several executions, and began with the first."""
    with calling():
        found = client.list_workflows(f"WorkflowType = '{WORKFLOW}'", rpc_timeout=PATIENCE)
        executions = [execution async for execution in found if execution.task_queue == task_queue]
    runs: dict[str, _Listed] = {}
    for execution in sorted(executions, key=lambda execution: (execution.start_time, execution.id)):
        run_id = execution.id.removeprefix(ID_PREFIX)
        runs.setdefault(run_id, _Listed(run_id, execution.start_time.timestamp(), execution)).latest = execution
    return list(runs.values())


async def _look(client: Client, listed: _Listed, wanted: Filter) -> tuple[RunSummary, Run] | None:
    try:
        standing = await Remote(client, listed.id).standing()
    except RunNotFound:  # Its retention period has just ended.
        return None
    live = copy_of(evolve(standing, busy=standing.busy and listed.is_open))
    root, waits = live.tree.root, listed.is_open and bool(schedule.waiting(live.tree, live.tree.root))
    if (
        wanted.state in (None, root.state)
        and wanted.machine in (None, root.machine.name)
        and wanted.waiting in (None, waits)
    ):
        name, goal = root.machine.name, Run(live).goal
        row = RunSummary(root.id, root.state, name, goal, listed.started, root.tally.at, live.driver(root))
        return evolve(row, tags=dict(root.assignment.tags)), Run(live)
    return None
