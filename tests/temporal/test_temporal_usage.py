"""What an attempt had used counts once, however it is cut off."""

import asyncio
import json
from datetime import timedelta

import pytest
from temporal.harness import in_loop, working

import phasegate
from phasegate.adapters.temporal import calls
from phasegate.testing import success

from support import single

SHAPES = {
    "root": {},
    "child": {"parallel": {"a": {}}},
    "grandchild": {"parallel": {"a": {"machine": single(parallel={"b": {}})}}},
}


class Spender:
    """A handler that uses $4 and hangs. After an interruption it uses $1 and succeeds."""

    def __init__(self, machine):
        self.hangs, self.run_id = asyncio.Event(), None
        self.handlers = {path: self for path, state in machine.paths().items() if state.kind == "agent"}

    async def __call__(self, step):
        step.add_usage(cost=1 if step.interrupted else 4)
        if not step.interrupted:
            step.save_checkpoint("row 40")
            self.run_id = step.run_id
            self.hangs.set()
            await asyncio.Event().wait()
        return success()


@pytest.mark.parametrize(
    ("shape", "whom"), [*((shape, "root") for shape in SHAPES), ("child", "own"), ("child", "own workflow")]
)
@in_loop
async def test_a_cancelled_attempt_counts(server, shape, whom):
    machine = phasegate.load_machine(single(**SHAPES[shape]))
    spender = Spender(machine)
    async with working(server, machine, handlers=spender.handlers) as runs:
        run_id = await runs.start(machine)
        await spender.hangs.wait()
        if whom == "own workflow":
            await runs._client.get_workflow_handle(f"phasegate-child:{spender.run_id}").cancel()
        else:
            await runs.cancel(run_id if whom == "root" else spender.run_id, "No.")
        metrics = (await runs.wait(run_id)).metrics
    assert metrics.cost == 4
    assert metrics.cost_is_partial


@pytest.mark.parametrize("shape", ["root", "child"])
@pytest.mark.parametrize(("limit", "ends"), [(10, ("COMPLETED", 5)), (3, ("HALTED", 4))])
@in_loop
async def test_an_attempt_whose_worker_shut_down_counts_toward_the_limit(server, shape, limit, ends):
    machine = phasegate.load_machine(single(**SHAPES[shape]) | {"limits": {"cost": limit}})
    spender = Spender(machine)
    async with working(server, machine, handlers=spender.handlers) as runs:
        run_id = await runs.start(machine)
        await spender.hangs.wait()
    async with working(server, machine, handlers=spender.handlers) as runs:
        run = await runs.wait(run_id)
        trail = (await runs.open(spender.run_id)).trail
    assert (run.state, run.metrics.cost) == ends
    assert "row 40" in [entry.checkpoint for entry in trail]


@in_loop
async def test_what_a_killed_workers_agent_had_printed_counts(server, team, here, monkeypatch):
    """The agent is a stand-in that prints Claude Code's last event, and the first time then hangs."""
    monkeypatch.setattr(calls, "LOST_AFTER", timedelta(seconds=5))
    event = {"type": "result", "subtype": "success", "session_id": "s", "total_cost_usd": 4}
    (here / "event").write_text(json.dumps(event | {"result": json.dumps(success().to_dict())}) + "\n")
    team.write(single(agent="cat event; if [ ! -f began ]; then touch began; exec sleep 100; fi"))
    machine, worker = phasegate.load_machine(here / "phasegate.yaml"), team.hire()
    async with working(server, phasegate.load_machine(single())) as runs:
        run_id = await runs.start(machine)
        handle = runs._client.get_workflow_handle(f"phasegate:{run_id}")
        while not any(
            activity.heartbeat_details.payloads
            for activity in (await handle.describe()).raw_description.pending_activities
        ):
            await asyncio.sleep(0.1)
        worker.kill()
        async with working(server, machine):
            run = await runs.wait(run_id)
    assert (run.state, run.metrics.cost) == ("COMPLETED", 8)
