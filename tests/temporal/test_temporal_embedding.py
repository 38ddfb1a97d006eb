"""Typed data, usage and the tasks' results reach a worker's handlers as they do local ones."""

import asyncio
import dataclasses
import json

from temporal.harness import in_loop, working

from phasegate import load_machine
from phasegate.testing import success

from support import cli

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


@dataclasses.dataclass
class Work:
    text: str


@in_loop
async def test_steps_after_the_last_task_are_told_more_than_a_payload_holds(server):
    states = {
        "NEXT": {"controller": {"task": "WORK", "finished": "REVIEW"}},
        "WORK": {"data": Work, "on": ENDS | {"SUCCESS": "NEXT"}},
        "REVIEW": {"parallel": {"style": {}}, "on": ENDS | {"SUCCESS": "SIGN"}},
        "SIGN": {"manual": True, "on": ENDS},
    }
    machine, tasks = load_machine({"states": states}), list("abcdefghijk")

    def work(step):
        step.add_usage(cost=1)
        return success(summary=f"Did {step.task}", data=Work(step.task * 200_000))

    def review(step):
        return success(data=Work("".join(task.text + task.data("WORK", Work).text[-1] for task in step.tasks)))

    async with working(server, machine, handlers={"WORK": work, "REVIEW.style": review}) as runs:
        run = await runs.wait(await runs.start(machine, tasks=tasks))
        assert run.data("REVIEW.style", Work).text == "aabbccddeeffgghhiijjkk"
        assert (run.metrics.cost, [task.text for task in run.step.tasks]) == (11, tasks)
        printed = await asyncio.to_thread(cli, "status", run.id, "--json", "--temporal", server.address)
    assert "1. a (done)\n>   WORK: Did a" in json.loads(printed.stdout)["step"]["prompt"]
