"""Ask whether a worker knows a machine, and which of its states have handlers and checks there."""

import asyncio
import os
import time

from temporalio import workflow
from temporalio.client import Client, WorkflowFailureError
from temporalio.common import RawValue

from phasegate.adapters.temporal.messages import Offer, queue_of, unpack
from phasegate.adapters.temporal.server import PATIENCE, NoWorker, calling, is_polled, none_running
from phasegate.definition.machine import Machine
from phasegate.text.phrases import one_line

_LOOKS = 10
"""How many times to look for a worker, at five a second. One that has just started needs a moment to show."""

_FRESH = 10.0
"""For this many seconds, one answer from the workers serves every start and report."""


@workflow.defn(name="phasegate-offer", sandboxed=False)
class OfferWorkflow:
    """A workflow with a local activity is answered even when long steps fill all of a worker's slots."""

    @workflow.run
    async def run(self) -> RawValue:
        offer: RawValue = await workflow.execute_local_activity(
            "offer", result_type=RawValue, start_to_close_timeout=PATIENCE
        )
        return offer


async def ask(client: Client, task_queue: str, machine: Machine) -> Offer:
    """Raises `NoWorker`."""
    queue = queue_of(task_queue, machine.digest)
    for _ in range(_LOOKS):
        if await is_polled(client, queue):
            break
        await asyncio.sleep(0.2)
    else:
        raise unknown(machine, task_queue) if await is_polled(client, task_queue) else none_running(task_queue)
    try:
        with calling():
            offer = await client.execute_workflow(
                OfferWorkflow.run,
                id=f"phasegate-offer:{os.urandom(8).hex()}",
                task_queue=queue,
                execution_timeout=PATIENCE,
            )
    except WorkflowFailureError:
        raise unknown(machine, task_queue) from None
    return unpack(offer, Offer)


class Offers:
    """`ask`, with each answer remembered for a while."""

    def __init__(self, client: Client) -> None:
        self._client, self._asking = client, asyncio.Lock()
        self._known: dict[tuple[str, Machine], tuple[float, Offer]] = {}

    async def get(self, task_queue: str, machine: Machine) -> Offer:
        key = task_queue, machine
        async with self._asking:
            if key not in self._known or time.monotonic() > self._known[key][0]:
                offer = await ask(self._client, *key)
                self._known[key] = time.monotonic() + _FRESH, offer
            return self._known[key][1]


def unknown(machine: Machine, task_queue: str) -> NoWorker:
    return NoWorker(
        f"No running worker knows the machine {one_line(machine.name)} ({machine.digest[:8]}) "
        f"on the task queue {task_queue}.",
        "Start `phasegate worker` with this very definition: a worker runs no other, and an edit needs a restart.",
    )
