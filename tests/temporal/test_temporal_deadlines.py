"""A manual state's `timeout`, on Temporal."""

import asyncio
import json
from pathlib import Path

import pytest
from children.trees import ENDS, tree
from temporal.harness import in_loop, new_id, working
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from phasegate import StaleStep, load_machine
from phasegate.adapters import temporal
from phasegate.adapters.temporal.remote import Remote, act_on
from phasegate.contract.events import Author, Result
from phasegate.runtime.run import node_of
from phasegate.testing import success


def asking(timeout):
    """When ASK runs out of time, the run waits in AGAIN without a limit."""
    ask = {"manual": True, "timeout": timeout, "on": ENDS | {"TIMEOUT": "AGAIN"}}
    return load_machine({"name": "m", "states": {"ASK": ask, "AGAIN": {"manual": True, "on": ENDS}}})


async def once_in(runs, run_id, state):
    while (run := await runs.open(run_id)).state != state:
        await asyncio.sleep(0.2)
    return run


def results(run):
    return [(entry.code, entry.author) for entry in run.trail if entry.code]


@in_loop
async def test_it_gives_a_timeout_and_a_later_answer_is_stale(server):
    async with working(server, machine := asking(2)) as runs:
        late, prompt = await runs.start(machine), await runs.start(machine)
        step = (await runs.wait(late)).step
        await runs.report(prompt, success(), by="editor")
        run = await once_in(runs, late, "AGAIN")
        with pytest.raises(StaleStep):
            await runs.report(late, success(), step_id=step.id, by="editor")
        assert results(await runs.open(late)) == [("TIMEOUT", "engine")]
        assert run.trail[1].at >= run.trail[0].at + 2
        assert results(await runs.open(prompt)) == [("SUCCESS", "person")]


@in_loop
async def test_it_passes_while_no_worker_runs_and_beats_an_answer_that_was_waiting(server):
    async with working(server, machine := asking(3)) as runs:
        run = await runs.wait(await runs.start(machine))
    await asyncio.sleep(3)
    answer = act_on(node_of(run), result=Result(success(), by="editor", author=Author.PERSON))
    sending = asyncio.create_task(Remote(await temporal.connect(server.address), run.id).send(answer))
    async with working(server, machine) as runs:
        with pytest.raises(StaleStep):
            await sending
        assert results(await once_in(runs, run.id, "AGAIN")) == [("TIMEOUT", "engine")]


@in_loop
async def test_a_childs_fires_beside_a_step_under_way_and_counts_on_across_continue_as_new(server):
    steps = {f"S{n}": {"on": ENDS | {"SUCCESS": f"S{n + 1}" if n < 4 else "COMPLETED"}} for n in range(5)}
    branches = {"owner": {"machine": json.loads(asking(8).text)}, "work": {"machine": {"name": "w", "states": steps}}}
    machine, run_id, release = tree({"parallel": branches}), new_id(), asyncio.Event()

    async def work(step):
        if step.state == "S4":
            await release.wait()
        return success()

    async with working(server, machine, handlers=work) as runs:
        await runs.start(machine, id=run_id)
        owner = await once_in(runs, f"{run_id}/1/owner", "AGAIN")
        release.set()
        await runs.wait(run_id)
    assert results(owner) == [("TIMEOUT", "engine")]
    began, fired = (entry.at for entry in owner.trail)
    found = (await temporal.connect(server.address)).list_workflows(f"WorkflowId = 'phasegate:{run_id}'")
    continued = [at async for execution in found if began < (at := execution.start_time.timestamp()) < fired]
    assert began + 8 <= fired < min(continued) + 8


@pytest.mark.parametrize("release", ["format-1", "format-2"])
@in_loop
async def test_a_history_in_which_an_earlier_release_took_a_late_answer_replays(release):
    """The run took an approval after the `timeout` of one state, and waits in another that has one."""
    text = (Path(__file__).with_name("late-answer") / f"{release}.json").read_text()
    history = WorkflowHistory.from_json("phasegate:late", text)
    assert (await Replayer(workflows=[temporal.RunWorkflow]).replay_workflow(history)).replay_failure is None
