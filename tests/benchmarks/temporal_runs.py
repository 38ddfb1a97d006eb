"""Many runs at once on Temporal: a development server, two worker processes and one client, on this host.

    python tests/benchmarks/temporal_runs.py [--json] [RUNSxTASKS | each:ITEMS]...

Each case has a new server. Its runs follow `standard`, and every state is a command that does nothing. INIT
waits until the last run has started, so all are open at once. The clock runs from the first start to the last end.
An `each` case is one run with a child for each item, of one such command.
"""

import asyncio
import json
import os
import runpy
import sys
import tempfile
import time
from pathlib import Path

import psutil

import phasegate
from phasegate.adapters import temporal

DevServer = runpy.run_path(str(Path(__file__).parents[2] / "docs/examples/temporal/dev_server.py"))["DevServer"]

CASES = ("50x1", "500x1", "1x30", "1x300", "each:30", "each:300")
COMMANDS = {"INIT": "until [ -f go ]; do sleep 0.5; done", "WORK": "true", "TEST": "true", "DONE": "true"}
MACHINE = {"extends": "standard", "states": {state: {"run": command} for state, command in COMMANDS.items()}}
_ITEM = {"each": "inputs.items", "run": "true", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}
FAN_OUT = {"name": "fan-out", "limits": {"items": 1000}, "states": {"WORK": _ITEM}}
LIMIT = 900
"""The seconds after which a case gives up."""


def cpu(processes):
    """Seconds, with those of the commands that they ran."""
    return sum(sum(psutil.Process(process.pid).cpu_times()[:4]) for process in processes)


async def measure(server, definition, count, **arguments):
    client, machine = await temporal.connect(server.address), phasegate.load_machine(definition)
    runs = temporal.Runs(client)
    began, workers_cpu, server_cpu = time.monotonic(), cpu(server.workers), cpu([server.process])
    ids = [await runs.start(machine, **arguments) for _ in range(count)]
    (server.folder / "go").touch()
    for run_id in ids:
        await client.get_workflow_handle(f"phasegate:{run_id}").result()
    seconds = time.monotonic() - began
    workers_cpu, server_cpu = cpu(server.workers) - workers_cpu, cpu([server.process]) - server_cpu
    memory = max(psutil.Process(worker.pid).memory_info().rss for worker in server.workers)
    began, ended = time.monotonic(), [await runs.open(run_id) for run_id in ids]
    steps = sum(run.metrics.steps for run in ended)
    return {
        "runs": count,
        "completed": sum(run.state == "COMPLETED" for run in ended),
        "steps": steps,
        "interruptions": sum(entry.interrupted for run in ended for entry in run.trail),
        "seconds": round(seconds, 1),
        "steps_per_second": round(steps / seconds),
        "workers_cpu_ms_per_step": round(1000 * workers_cpu / steps, 1),
        "server_cpu_ms_per_step": round(1000 * server_cpu / steps, 1),
        "worker_mib": round(memory / 2**20),
        "open_ms_per_run": round(1000 * (time.monotonic() - began) / count),
    }


def main(arguments):
    for case in [argument for argument in arguments if argument != "--json"] or CASES:
        if case.startswith("each:"):
            definition, count, given = FAN_OUT, 1, {"inputs": {"items": list(range(int(case.removeprefix("each:"))))}}
        else:
            count, tasks = map(int, case.split("x"))
            definition, given = MACHINE, {"tasks": [f"Task {number}" for number in range(tasks)]}
        load = os.getloadavg()[0]
        with tempfile.TemporaryDirectory() as folder, DevServer(folder) as server:
            Path(folder, "phasegate.yaml").write_text(json.dumps(definition))
            for _ in range(2):
                server.worker(cwd=folder)
            measuring = measure(server, definition, count, **given)
            figures = asyncio.run(asyncio.wait_for(measuring, LIMIT)) | {"load": round(load, 1)}
        print(json.dumps(figures) if "--json" in arguments else ", ".join(f"{k} {v}" for k, v in figures.items()))
        if figures["completed"] != count:
            sys.exit(f"Only {figures['completed']} of {count} runs completed.")


if __name__ == "__main__":
    main(sys.argv[1:])
