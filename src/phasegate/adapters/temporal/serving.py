"""A worker: it decides for any run on its task queue, and does the steps of its own machines only."""

import os
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio.client import Client
from temporalio.worker import Worker

from phasegate.adapters.temporal.activities import BEAT, Activities
from phasegate.adapters.temporal.child_workflow import ChildWorkflow
from phasegate.adapters.temporal.discovery import OfferWorkflow
from phasegate.adapters.temporal.messages import express_of, pack, queue_of
from phasegate.adapters.temporal.server import is_polled, task_queue_named
from phasegate.adapters.temporal.workflow import RunWorkflow
from phasegate.contract.arguments import checked_cwd
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.engine import decide
from phasegate.execution.host import Handler
from phasegate.runtime.backlogs import refuse_backlog
from phasegate.runtime.callbacks import Checks, Handlers, by_state, checked_checks, checked_handlers, checked_machine

_STICKY = timedelta(seconds=2)
"""How long a run's next decision waits for the worker that made the last one."""


@asynccontextmanager
async def worker(
    client: Client,
    *machines: Machine,
    handlers: Handler | Handlers | None = None,
    replace: Iterable[str] = (),
    checks: Checks | None = None,
    cwd: str | os.PathLike[str] | None = None,
    task_queue: str | None = None,
    concurrency: int = 10,
) -> AsyncIterator[None]:
    """Work for as long as the block lasts. Leaving it ends the steps under way, and other workers take them over.

    `handlers` and `replace` are as for `drive`. A handler or a check serves its state in each machine that has that
    state. `concurrency` is the most steps of one machine that this worker does at once.
    """
    if not machines or concurrency < 1:
        raise InvalidArgument("A worker needs at least one machine, and a concurrency of at least 1.")
    known, queue = list(dict.fromkeys(map(checked_machine, machines))), task_queue_named(task_queue)
    doers, replaced = [], dict.fromkeys([replace] if isinstance(replace, str) else replace or ())
    for machine in known:
        refuse_backlog(machine)
        given = handlers if callable(handlers) else _share(handlers, machine, known)
        handled = dict(checked_handlers(machine, given, _share(replaced, machine, known)))
        checked = checked_checks(machine, _share(checks, machine, known))
        doers.append(Activities(machine, handled, checked, checked_cwd(cwd)))
        pack(decide.start(machine, "", 0, 0)[0])  # This does the slow imports before any workflow task.
    await is_polled(client, queue)  # A wrong namespace or key fails here, in plain words.
    async with AsyncExitStack() as stack:
        for doer in doers:
            own, beat = queue_of(queue, doer.machine.digest), timedelta(seconds=BEAT)
            express = [doer.verify, doer.notify]
            await stack.enter_async_context(
                Worker(client, task_queue=express_of(own), activities=express, max_heartbeat_throttle_interval=beat)
            )
            await stack.enter_async_context(
                Worker(
                    client,
                    task_queue=own,
                    workflows=[OfferWorkflow],
                    # A stored history may have an express activity waiting on this queue.
                    activities=[doer.offer, doer.attempt, doer.look, doer.stopped, *express],
                    max_cached_workflows=0,
                    max_concurrent_activities=concurrency,
                    max_heartbeat_throttle_interval=beat,
                )
            )
        # This one leaves first, so that the steps that the others let go of are decided by a worker that stays.
        await stack.enter_async_context(
            Worker(
                client,
                task_queue=queue,
                workflows=[RunWorkflow, ChildWorkflow],
                sticky_queue_schedule_to_start_timeout=_STICKY,
            )
        )
        yield


def _share(given: Mapping[str, Any] | None, machine: Machine, known: list[Machine]) -> dict[str, Any]:
    """One machine's part of a mapping of states. A state that no machine has is left in, to be refused."""
    if given is not None and not isinstance(given, Mapping):
        by_state(machine, given)
    others = {state for other in known for state in other.paths()} - machine.paths().keys()
    return {state: value for state, value in (given or {}).items() if state not in others}
