"""Record stores with their files, one run in each. Run it with a release, as recording.py says."""

import json
import os
import subprocess
import sys

from releases.recording import UPGRADED, archive_of, fixture, hanging, kill, options_of, pack, save

from phasegate import Run, Store, load_machine

import postgres_server
from support import CLI, cli, eventually, sample


def opened():
    return Store(os.environ.get("PHASEGATE_STORE", ".phasegate/runs.db"))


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
    with opened() as store:
        Run.open(store, run_id).report(sample("SUCCESS"), by="Reviewer")


def at_the_second_review(run_id, folder):
    between_steps(run_id, folder)
    driven(run_id, folder)


def forked_and_upgraded(run_id, folder):
    driven("origin", folder)
    with opened() as store:
        Run.open(store, "origin").fork("origin:2", note="Ask again.", id=run_id).upgrade(load_machine(UPGRADED))


def changed(run_id, folder):
    killed(1, (f"{run_id}/Stopped", "WORK"), (f"{run_id}/Landed", "LAND"))(run_id, folder)
    with opened() as store:
        run = Run.open(store, run_id)
        run.add([{"id": "Added", "text": "Added", "needs": ["Killed"]}], first=True)
        run.skip("Dropped", "It is not wanted.")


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
FORMAT_3 = {
    "concerned": at_the_second_review,
    "overdue": driven,
    "forked": forked_and_upgraded,
    "backlog-changed": changed,
}


def record(run_id, leave, server=None):
    if archive_of(name := f"{'postgres' if server else 'store'}-{run_id}").exists():
        return
    with fixture(name, run_id) as folder:
        with opened() as store:
            first = "origin" if run_id == "forked" else run_id
            Run.start(load_machine(folder / f"{run_id}.json"), id=first, store=store, **options_of(run_id))
        leave(run_id, folder)
        if server:
            # A killed driver's lease has this host's name, and would run out a moment later.
            server.sql("UPDATE phasegate.leases SET holder = 'The recorder', expires = now()")
        save(folder / "then.json", {"status": json.loads(cli("status", run_id, "--json").stdout), "log": log(run_id)})
        if server:
            dump = [server.programs / "pg_dump", "--no-owner", "--file", folder / "dump.sql", server.url()]
            subprocess.run(dump, check=True)
            server.sql("DROP SCHEMA phasegate CASCADE")
        pack(folder, name)


if __name__ == "__main__":
    for run_id, leave in {"format-1": FORMAT_1, "format-2": FORMAT_2, "format-3": FORMAT_3}[sys.argv[1]].items():
        record(run_id, leave)
    if sys.argv[1] == "format-3":
        with postgres_server.running() as server:
            os.environ["PHASEGATE_STORE"] = server.url()
            for run_id, leave in FORMAT_3.items():
                record(run_id, leave, server)
