"""`step.history` reaches a worker's handlers, plain or async."""

from embedding.test_history import MACHINE, TWO_TASKS, handler
from temporal.harness import in_loop, working


@in_loop
async def test_plain_and_async_handlers_have_their_tasks_history(server):
    write = handler(seen := [])

    async def check(step):
        return write(step)

    async with working(server, MACHINE, handlers={"WRITE": write, "CHECK": check}) as runs:
        run = await runs.wait(await runs.start(MACHINE, tasks=["a", "b"]))
    assert (run.state, seen) == ("COMPLETED", TWO_TASKS)
