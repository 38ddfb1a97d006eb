"""Runs that a release left under way on Temporal replay, and go on. The fixtures are never regenerated."""

import asyncio
import json

import pytest
from releases.reading import log, output
from releases.stories import Story, as_known_then, then
from temporal.harness import MISSING, PROGRAM, DevServer, in_loop
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer

from phasegate.adapters import temporal
from phasegate.adapters.temporal.child_workflow import ChildWorkflow

from support import sample

UNDER_WAY = {
    "format-1": ["retry", "plain"],
    "format-2": ["retry", "plain", "tree-killed", "watched", "tree", "barred"],
    "format-3": ["concerned", "tree", "overdue"],
}
pytestmark = pytest.mark.parametrize("release", UNDER_WAY)


class Client:
    def __init__(self, address, run_id):
        self.address, self.id = address, run_id

    def after(self, act):
        async def acted():
            runs = temporal.Runs(await temporal.connect(self.address))
            await act(runs)
            return await runs.wait(self.id)

        return asyncio.run(asyncio.wait_for(acted(), 120))

    def go_on(self):
        return self.after(lambda runs: runs.open(self.id))

    def resume(self, note):
        return self.after(lambda runs: runs.resume(self.id, note))

    def approve(self):
        return self.after(lambda runs: runs.report(self.id, sample("SUCCESS"), by="Reviewer"))


@pytest.mark.parametrize("stage", ["unfinished", "finished"])
@in_loop
async def test_each_history_replays(unpack, release, stage):
    paths = sorted((unpack(f"{release}/temporal") / "histories" / stage).iterdir())
    assert len(paths) > len(UNDER_WAY[release])

    async def histories():
        for saved in (json.loads(path.read_text()) for path in paths):
            yield WorkflowHistory.from_json(saved["id"], saved["history"])

    replayer = Replayer(workflows=[temporal.RunWorkflow, ChildWorkflow])
    assert (await replayer.replay_workflows(histories(), raise_on_replay_failure=False)).replay_failures == {}


@pytest.mark.skipif(not PROGRAM, reason=MISSING)
def test_a_new_worker_takes_each_run_of_the_old_server_to_its_end(unpack, release):
    folder = unpack(f"{release}/temporal")
    with DevServer(folder) as server:
        # A worker takes up every run at once, so each story must know the files as they were before it.
        stories = {run_id: Story(folder, Client(server.address, run_id)) for run_id in UNDER_WAY[release]}
        server.worker(*(folder / f"{run_id}.json" for run_id in stories), cwd=folder / "project")
        for run_id, story in stories.items():
            story.tell(run_id)
            old = then(folder)[run_id]
            assert old
            assert as_known_then(log(run_id, "--temporal", server.address)[: len(old)], old) == old
            output("replay", run_id, "--temporal", server.address)
