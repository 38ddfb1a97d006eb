"""The figures of docs/backlog.md: how well tasks overlap, and how the cost grows with their number.

Each figure is the wall time of a whole `phasegate run`, on a real repository with a stand-in agent.
Usage: backlog.py [SMALL LARGE [OVERLAPPING]]: the two numbers of tasks to compare, and the number to overlap.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from backlogs import NO_SETTINGS, subjects
from repositories import repository
from support import CLI, sample


def night(tasks, *, wait, files, suite=0):
    """The seconds for that many tasks at 4 jobs. They take turns at a number of files, which bounds the checkout."""
    edit = f"n=${{PHASEGATE_RUN#*/}}; echo $n > $((n % {files})).txt"
    machine = {
        "extends": "standard",
        "backlog": {"verify": [f"sleep {suite}" if suite else "true"], "jobs": 4},
        "states": {
            "INIT": {"run": "true"},
            "WORK": {"agent": f"sleep {wait}; {edit}; echo '{json.dumps(sample('SUCCESS'))}'", "must_change": True},
            "TEST": {"run": "true", "read_only": True},
            "DONE": {"run": "true", "read_only": True},
        },
    }
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as work:
        committed = {"machine.json": json.dumps(machine), "tasks.txt": "".join(f"Add {n}\n" for n in range(tasks))}
        project = repository(Path(scratch), committed | {f"{n}.txt": "" for n in range(files)})
        command, began = [*CLI, "run", "machine.json", "--tasks-file", "tasks.txt", "--id", "night"], time.monotonic()
        env = os.environ | NO_SETTINGS | {"PHASEGATE_WORK": work}
        subprocess.run(command, cwd=project, env=env, check=True, capture_output=True)
        seconds = time.monotonic() - began
        assert len(subjects(project)) == tasks
    return seconds


if __name__ == "__main__":
    small, large, tasks = [*map(int, sys.argv[1:]), *(100, 1000, 16)[len(sys.argv) - 1 :]]
    for wait, suite in ((1, 2), (2, 0)):
        # The suite also runs once on the starting commit, before any task.
        seconds, ideal = night(tasks, wait=wait, files=50, suite=suite), suite + math.ceil(tasks / 4) * (wait + suite)
        what = f"{tasks} tasks of {wait} s with {f'a `verify` of {suite} s' if suite else 'no suite'}, at 4 jobs"
        print(f"{what}: {seconds:.1f} s, which is {seconds / ideal:.2f} times the ideal {ideal} s.")
    few, many = (night(count, wait=0, files=50) for count in (small, large))
    print(f"{small:,} tasks: {few:.1f} s. {large:,} tasks: {many:.1f} s, which is {many / few:.1f} times as long.")
