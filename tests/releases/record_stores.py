"""Record stores with their files, one run in each. Run it with commit 4077a74 or e76d157, as recording.py says."""

import json
import subprocess
import sys

from releases.recording import RUNS, archive_of, fixture, hanging, kill, pack, save

from phasegate import Run, Store, load_machine

from support import CLI, cli, eventually, sample

STORE = ".phasegate/runs.db"


def log(run_id):
    return [json.loads(line) for line in cli("log", run_id, "--json").stdout.splitlines()]


def killed(hangs, *moves):
    """Kill the driver once so many steps hang, and each (run, state) of `moves` has been decided."""

    def leave(run_id, folder):
        driver = subprocess.Popen([*CLI, "resume", run_id])
        try:
            eventually(lambda: len(hanging(folder)) == hangs)
            eventually(lambda: set(moves) <= {(e["run_id"], e["source"]) for e in log(run_id) if "code" in e})
        finally:
            kill(driver, folder)

    return leave


def driven(run_id, folder):
    print(cli("resume", run_id).stdout)


def between_steps(run_id, folder):
    driven(run_id, folder)
    with Store(STORE) as store:
        Run.open(store, run_id).report(sample("SUCCESS"), by="Reviewer")


FORMAT_1 = {"plain": killed(1)}
FORMAT_2 = FORMAT_1 | {
    "watched": driven,
    "watched-between": between_steps,
    "watched-killed": killed(1),
    "tree": driven,
    "tree-killed": killed(
        1, ("tree-killed/2/quick", "quick"), ("tree-killed/2/stuck", "stuck"), ("tree-killed/2/pages", "READ")
    ),
    "barred": driven,
    "backlog": killed(2, ("backlog/Stopped", "WORK"), ("backlog/Queued", "LAND")),
}


def record(run_id, leave):
    with fixture(f"store-{run_id}", run_id) as folder:
        with Store(STORE) as store:
            Run.start(load_machine(folder / f"{run_id}.json"), id=run_id, store=store, **RUNS[run_id][1])
        leave(run_id, folder)
        save(folder / "then.json", {"status": json.loads(cli("status", run_id, "--json").stdout), "log": log(run_id)})
        pack(folder, f"store-{run_id}")


if __name__ == "__main__":
    for run_id, leave in {"format-1": FORMAT_1, "format-2": FORMAT_2}[sys.argv[1]].items():
        if not archive_of(f"store-{run_id}").exists():
            record(run_id, leave)
