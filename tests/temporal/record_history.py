"""Record history.json again. Do so only for a change that is meant to break the runs under way.

PYTHONPATH=tests python tests/temporal/record_history.py
"""

import asyncio
import tempfile
from pathlib import Path

from temporal.harness import DevServer
from temporal.record_tree import write

from phasegate.adapters import temporal

from support import error, sample, standard

MACHINE = standard(TEST={"run": "test -f mended"}, DONE={"manual": True}, on_stop="true", retry={"waits": [1]})
SUCCESS = sample("SUCCESS")


async def record(address, folder):
    """A run with a timer, an interruption, a stop, `on_stop`, a resume, a person's report and a cancel."""
    # The identity stands in the history, and by default it holds the host's name.
    client, stuck = await temporal.connect(address, identity="recorder"), asyncio.Event()
    runs = temporal.Runs(client)

    async def hangs(step):
        step.save_checkpoint("row 40")
        stuck.set()
        await asyncio.Event().wait()

    handlers = {"INIT": lambda step: SUCCESS if step.attempt > 1 else "No report.", "WORK": hangs}
    async with temporal.worker(client, MACHINE, handlers=handlers, cwd=folder):
        await runs.start(MACHINE, tasks=["Write the rows", "Write the header"], id="recorded")
        await stuck.wait()
    handlers["WORK"] = lambda step: sample("SUCCESS", errors=[error(severity="P3")])
    async with temporal.worker(client, MACHINE, handlers=handlers, cwd=folder):
        await runs.wait("recorded")
        (folder / "mended").touch()
        await runs.resume("recorded", "Mended.")
        await runs.wait("recorded")
        await runs.report("recorded", SUCCESS, by="Reviewer")
        await runs.wait("recorded")
        await runs.cancel("recorded", "One task is enough.")
        handle = client.get_workflow_handle("phasegate:recorded")
        await handle.result()
        return (await handle.fetch_history()).to_json_dict()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, DevServer(folder) as server:
        events = asyncio.run(record(server.address, Path(folder)))["events"]
    write(Path(__file__).with_name("history.json"), events)
