"""A worker that has a state's class runs its validators."""

import asyncio
import dataclasses
import json

from temporal.harness import in_loop, working

from phasegate import load_machine
from phasegate.testing import success

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


@dataclasses.dataclass
class Refund:
    amount: int

    def __post_init__(self):
        if self.amount > 100:
            raise ValueError("too large")


@in_loop
async def test_validators_judge_a_handlers_report_and_one_from_another_process(server, team):
    states = {"A": {"data": Refund, "on": ENDS | {"SUCCESS": "B"}}, "B": {"data": Refund, "on": ENDS}}
    machine = load_machine({"states": states})

    def learning(step):
        return success(data={"amount": 50 if "too large" in step.prompt else 500})

    async with working(server, machine, handlers={"A": learning}) as runs:
        run = await runs.wait(await runs.start(machine))
        assert run.data("A", Refund) == Refund(50)
        said = await asyncio.to_thread(team, "report", run.id, stdin=json.dumps(learning(run.step).to_dict()))
        assert "too large" in said.stdout + said.stderr
        assert (await runs.wait(run.id)).state == "B"
