"""Record a Temporal server's database with runs under way, and their histories, unfinished and finished.

Run it with a release, as recording.py says.
"""

import asyncio
import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from releases.recording import archive_of, fixture, hanging, kill, options_of, pack, save
from temporal.harness import DevServer

from phasegate import load_machine
from phasegate.adapters import temporal

from support import cli, eventually, sample

RUN_IDS = {
    "format-1": ["lost", "plain", "retry"],
    "format-2": ["lost", "plain", "retry", "cancelled", "watched", "tree", "tree-killed", "barred"],
    "format-3": ["concerned", "tree", "overdue"],
}[sys.argv[1]]


def connect(address):
    # The identity stands in the history, and by default it holds the host's name.
    return temporal.connect(address, identity="recorder")


def machine_of(run_id):
    return load_machine(f"../{run_id}.json")


async def work(address):
    sys.tracebacklimit = 0  # A traceback holds the paths of this host.
    async with temporal.worker(await connect(address), *map(machine_of, RUN_IDS)):
        print("Working.", flush=True)
        await asyncio.Event().wait()


def hire(address):
    worker = subprocess.Popen([sys.executable, __file__, sys.argv[1], address], stdout=subprocess.PIPE)
    worker.stdout.readline()
    return worker


async def until(runs, run_id, happened):
    while not happened(await runs.open(run_id)):
        await asyncio.sleep(0.3)


async def save_histories(client, folder):
    """Those of the roots, and of every child workflow that they started."""
    folder.mkdir(parents=True)
    handles = [client.get_workflow_handle(f"phasegate:{run_id}") for run_id in RUN_IDS]
    for number, handle in enumerate(handles):
        history = await handle.fetch_history()
        name = handle.id.partition(":")[2].replace("/", "-")
        save(folder / f"{number}-{name}.json", {"id": handle.id, "history": history.to_json_dict()})
        for event in history.events:
            if (child := event.child_workflow_execution_started_event_attributes.workflow_execution).workflow_id:
                handles.append(client.get_workflow_handle(child.workflow_id, run_id=child.run_id))


async def leave_half_done(address, folder):
    client = await connect(address)
    runs = temporal.Runs(client)

    async def start(run_id, hangs=0):
        await runs.start(machine_of(run_id), id=run_id, **options_of(run_id))
        eventually(lambda: len(hanging(folder)) >= hangs)

    worker = hire(address)
    try:
        await start("lost", hangs=1)
        await asyncio.sleep(3)  # for a heartbeat to carry the checkpoint
        kill(worker, folder)
        worker = hire(address)
        if "tree" in RUN_IDS:
            await start("cancelled", hangs=1)
            await runs.cancel("cancelled", "It is not wanted.")
            (folder / "hanging").unlink()
            await start("tree-killed", hangs=1)
            for run_id in ("watched", "tree", "barred"):
                await start(run_id)
                await runs.wait(run_id)
            await until(runs, "tree-killed", lambda run: run.children[-1].state == "HALTED")
        await start("plain", hangs=len(hanging(folder)) + 1)
        await runs.wait("lost")
        await asyncio.sleep(3)
        logs = {run_id: cli("log", run_id, "--json", "--temporal", address).stdout for run_id in RUN_IDS}
        await start("retry")
        await until(runs, "retry", lambda run: run.metrics.retries)
        logs["retry"] = cli("log", "retry", "--json", "--temporal", address).stdout
        save(folder / "then.json", {key: [json.loads(line) for line in log.splitlines()] for key, log in logs.items()})
    finally:
        kill(worker, folder)
    await save_histories(client, folder / "histories" / "unfinished")


async def leave_waiting(address, folder):
    client = await connect(address)
    runs, worker, logs = temporal.Runs(client), hire(address), {}
    try:
        for run_id in RUN_IDS:
            await runs.start(machine_of(run_id), id=run_id, **options_of(run_id))
            await runs.wait(run_id)
            if run_id == "concerned":
                await runs.report(run_id, sample("SUCCESS"), by="Reviewer")
                await runs.wait(run_id)
            log = cli("log", run_id, "--json", "--temporal", address).stdout
            logs[run_id] = [json.loads(line) for line in log.splitlines()]
        save(folder / "then.json", logs)
    finally:
        kill(worker, folder)
    await save_histories(client, folder / "histories" / "unfinished")


async def finish(address, folder):
    client = await connect(address)
    runs, worker = temporal.Runs(client), hire(address)

    async def to_its_end(run_id):
        if run_id == "overdue":
            await until(runs, run_id, lambda run: run.state == "LATE")
        while (run := await runs.wait(run_id)).state not in ("COMPLETED", "CANCELLED"):
            if run.step:
                await runs.report(run.step.run_id, sample("SUCCESS"), by="Reviewer")
            else:
                await runs.resume(run_id, "It is there now.")
        await client.get_workflow_handle(f"phasegate:{run_id}").result()

    try:
        await asyncio.gather(*map(to_its_end, RUN_IDS))
    finally:
        worker.kill()
        worker.wait()
    await save_histories(client, folder / "histories" / "finished")


def record():
    with fixture("temporal", *RUN_IDS) as folder, tempfile.TemporaryDirectory() as scratch:
        kept, database = Path(scratch, "kept"), Path(scratch, "temporal.db")
        with DevServer(scratch) as server:
            asyncio.run((leave_waiting if "overdue" in RUN_IDS else leave_half_done)(server.address, folder))
            shutil.copytree(folder, kept)
            with closing(sqlite3.connect(database)) as live:
                live.execute("VACUUM INTO ?", [str(kept / "temporal.db")])
            asyncio.run(finish(server.address, kept))
        with closing(sqlite3.connect(kept / "temporal.db", isolation_level=None)) as copy:
            # Or the next server would look for this one at its ports.
            copy.execute("DELETE FROM cluster_membership")
        pack(kept, "temporal")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        asyncio.run(work(sys.argv[2]))
    elif not archive_of("temporal").exists():
        record()
