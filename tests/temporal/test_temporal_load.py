"""A worker whose threads are all taken, and a run that meets error after error."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

from temporal.harness import in_loop, working

import phasegate
from phasegate.adapters import temporal

from support import error, sample, single, standard


@in_loop
async def test_heartbeats_go_on_while_handlers_fill_the_default_thread_pool(server):
    machine, client, heard = phasegate.load_machine(single()), await temporal.connect(server.address), threading.Event()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1))

    async def work(step):
        return sample("SUCCESS" if await asyncio.to_thread(heard.wait, 14) else "FAILURE")

    async def listen(handle):
        while not heard.is_set():
            pending = (await handle.describe()).raw_description.pending_activities
            if any(activity.HasField("heartbeat_details") for activity in pending):
                heard.set()
            await asyncio.sleep(0.1)

    async with working(server, machine, handlers={"WORK": work}) as runs:
        run_id = await runs.start(machine)
        listening = asyncio.create_task(listen(client.get_workflow_handle(f"phasegate:{run_id}")))
        run = await runs.wait(run_id)
        listening.cancel()
    assert (run.state, [entry.kind for entry in run.trail]) == ("COMPLETED", ["start", "attempt", "transition"])


@in_loop
async def test_closed_errors_free_their_room_and_keep_their_counts(server):
    machine, tasks = standard(retry={"waits": []}), [str(number) for number in range(10)]

    def codes(task):
        return [f"slow-{task}-{number}" for number in range(20)]

    def work(step):
        errors = [error(code, "P3", message="x" * 10_000) for code in codes(step.task)]
        return sample("SUCCESS", errors=errors + [error("slow-0-0", "P3")] * (step.task == tasks[-1]))

    handlers = dict.fromkeys(("INIT", "DONE"), lambda step: sample("SUCCESS"))
    handlers |= {"WORK": work, "TEST": lambda step: sample("SUCCESS", resolves=codes(step.task))}
    async with working(server, machine, handlers=handlers) as runs:
        run = await runs.wait(await runs.start(machine, tasks=tasks))
    assert run.state == "COMPLETED"
    assert [(entry.error_code, entry.occurrences) for entry in run.open_errors] == [("slow-0-0", 2)]
