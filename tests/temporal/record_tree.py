"""Record the histories of a tree of runs, in format-2/. Once that format is released, they are never recorded again.

PYTHONPATH=tests python tests/temporal/record_tree.py
"""

import asyncio
import json
import tempfile
from pathlib import Path

from children.trees import ENDS, tree
from temporal.harness import DevServer

from phasegate.adapters import temporal
from phasegate.testing import missing, success

PAGES = {"name": "pages", "states": {"READ": {"each": "inputs.pages", "jobs": 1, "on": ENDS}}}
BRANCHES = {"pages": {"machine": PAGES}, "owner": {"manual": True}, "slow": {}}
MACHINE = tree({"parallel": BRANCHES}, on_stop="true", retry={"waits": [1]})
FOLDER = Path(__file__).with_name("format-2")


def read(step):
    if step.item == "a":
        return success() if step.attempt > 1 else "No report."
    return success() if step.note else missing()


async def record(address, folder):
    """A tree with a retry, a cancelled attempt, a nested stop, a resumed child, a person's report and two joins."""
    client, stuck = await temporal.connect(address, identity="recorder"), asyncio.Event()
    runs = temporal.Runs(client)

    async def hangs(step):
        stuck.set()
        await asyncio.Event().wait()

    async with temporal.worker(client, MACHINE, handlers={"REVIEW.pages.READ": read, "REVIEW.slow": hangs}, cwd=folder):
        await runs.start(MACHINE, inputs={"pages": ["a", "b"]}, id="tree")
        await stuck.wait()
        await runs.cancel("tree/1/slow", "It is not needed.")
        await runs.wait("tree")
        await runs.resume("tree/1/pages/1/2", "The page is there now.")
        await runs.wait("tree")
        await runs.report("tree/1/owner", success(), by="Reviewer")
        assert (await runs.wait("tree")).state == "FAILED"
        await runs.cancel("tree", "That will do.")
        root = client.get_workflow_handle("phasegate:tree")
        await root.result()
        histories = [await root.fetch_history()]
        for event in histories[0].events:
            if (child := event.child_workflow_execution_started_event_attributes.workflow_execution).workflow_id:
                handle = client.get_workflow_handle(child.workflow_id, run_id=child.run_id)
                histories.append(await handle.fetch_history())
        return histories


def write(path, events):
    for event in events:
        # A traceback holds the paths of this host.
        event.get("activityTaskFailedEventAttributes", {}).get("failure", {}).pop("stackTrace", None)
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    path.write_text(f'{{"events":[\n{lines}\n]}}\n')


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, DevServer(folder) as server:
        recorded = asyncio.run(record(server.address, Path(folder)))
    FOLDER.mkdir(exist_ok=True)
    for number, history in enumerate(recorded):
        name = history.workflow_id.partition(":")[2].replace("/", "-")
        write(FOLDER / f"{number}-{name}.json", history.to_json_dict()["events"])
