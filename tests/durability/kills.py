"""Kill real drivers at seeded moments, then check what survived. `make soak` runs this with a large count.

Usage: kills.py COUNT [SEED]. With `--drive STORE ID`, it is the driver that gets killed.
"""

import itertools
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from phasegate import Run, Store, drive
from phasegate.runtime.replay import replay

from support import sample, standard

TASKS = 6
# Each task is sent back once. TEST is a real command, and the other states are handlers.
MACHINE = standard(TEST={"run": 'test -e "passes-$PHASEGATE_RUN-$PHASEGATE_TASK"'})
PER_TASK = ["WORK PARTIAL", "WORK SUCCESS", "TEST FAILURE", "WORK SUCCESS", "TEST SUCCESS", "DONE SUCCESS"]
EXPECTED = ["INIT SUCCESS", *PER_TASK * TASKS]


def work(step):
    if step.feedback:
        Path(f"passes-{step.run_id}-{step.task}").touch()
    return sample("SUCCESS" if step.remaining or step.feedback else "PARTIAL", data={"step": step.id})


def acknowledge(entry):
    os.write(1, f"{entry.seq} {entry.kind} {entry.at!r}\n".encode())


def be_the_driver(path, run_id):
    with Store(path) as store:
        run = Run.open(store, run_id, listeners=[acknowledge])
        drive(run, {"INIT": lambda step: sample("SUCCESS"), "WORK": work, "DONE": lambda step: sample("SUCCESS")})


def drive_and_kill(path, run_id, chance, program=__file__):
    """The entries that the driver acknowledged, and whether it was killed before it finished."""
    command = [sys.executable, program, "--drive", path, run_id]
    with subprocess.Popen(command, cwd=path.parent, stdout=subprocess.PIPE, text=True) as driver:
        lines = list(itertools.islice(driver.stdout, chance.randint(1, 12)))
        time.sleep(chance.uniform(0, 0.004))
        driver.kill()
        lines += driver.stdout
    assert driver.returncode in (0, -9)
    return lines, driver.returncode == -9


def survive(folder, count, seed):
    """Drive runs to their end until `count` drivers have been killed. Returns the runs and the repeated attempts."""
    chance, path, killed, runs, repeated = random.Random(seed), folder / "runs.db", 0, 0, 0
    while killed < count:
        with Store(path) as store:
            run = Run.start(MACHINE, tasks=[str(n) for n in range(TASKS)], cwd=folder, store=store)
        acknowledged = []
        while run.step:
            lines, was_killed = drive_and_kill(path, run.id, chance)
            acknowledged, killed = acknowledged + lines, killed + was_killed
            # Nothing else has the store open, so each driver's successor has to recover its log.
            with Store(path) as store:
                run = Run.open(store, run.id)
                trail, finding, _ = run.trail, replay(store, run.id).finding, run.step
            assert finding is None
        assert run.state == "COMPLETED"
        assert len(acknowledged) == len(set(acknowledged))
        assert set(acknowledged) <= {f"{entry.seq} {entry.kind} {entry.at!r}\n" for entry in trail}
        assert [f"{entry.source} {entry.code}" for entry in trail if entry.outcome] == EXPECTED
        assert [entry.step for entry in trail if entry.outcome] == list(range(1, len(EXPECTED) + 1))
        assert {entry.attempt for entry in trail if entry.attempt} == {1}
        runs, repeated = runs + 1, repeated + sum(entry.interrupted for entry in trail)
    return killed, runs, repeated


if __name__ == "__main__":
    if sys.argv[1] == "--drive":
        be_the_driver(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            figures = survive(Path(scratch), int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
        print("{} kills in {} runs; {} attempts were handed out again; nothing was lost or repeated.".format(*figures))
