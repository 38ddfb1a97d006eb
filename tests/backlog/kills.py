"""Kill the drivers of real backlogs at seeded moments, then check what landed. `make soak` runs this with 1,000.

Usage: kills.py COUNT [SEED].
"""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from phasegate import Run, Store
from phasegate.runtime.replay import replay

from backlogs import NO_SETTINGS, failing_commits, subjects, task, worktrees
from repositories import git, repository
from support import CLI, eventually, is_alive, sample

TASKS = [task("X"), task("Y"), task("A"), task("B"), task("C", "A"), task("Z")]
VERIFY = "! grep -q '^<' list.txt && test ! -e red"
MOMENTS = ["any", "any", "any", "landing", "landing", "queue", "queue", "verify", "setup", "agent"]
PAUSE = 'if rm "$SCRATCH/pause-$0" 2>/dev/null; then echo $$ >> "$SCRATCH/paused"; exec sleep 600; fi'
"""When the test asks it to, a command stays until something ends it."""

# A, B and C add their names to one line, so those that work side by side conflict. X, Y and Z can queue behind any
# other, and X is red until LAND has sent it back, so those behind it are made again.
AGENT = f"""
name=${{PHASEGATE_RUN#*/}}; touch "$name.txt"
line=$({{ grep -v '^[<=>]' list.txt | tr ' ' '\\n'; echo "$name"; }} | sort -u | xargs)
case $name in
  [ABC]) echo "$line" > next; mv next list.txt;;
  X) if grep -q 'clean checkout of'; then rm -f red; touch mended; elif test ! -e mended; then touch red; fi;;
esac
echo '{json.dumps(sample("SUCCESS"))}'
"""


def pausing(name, script):
    return ["sh", "-c", f"{PAUSE}\n{script}", name]


MACHINE = {
    "extends": "standard",
    "backlog": {
        "verify": [pausing("verify", f"sleep 0.2; {VERIFY}")],
        "setup": pausing("setup", "touch built"),
        "jobs": 3,
    },
    "retry": {"waits": [0, 0.1, 0.5]},
    "states": {
        "INIT": {"run": "touch begun"},
        "CONTROLLER": {"controller": {"finished": "NOTES"}},
        "WORK": {"agent": pausing("agent", AGENT), "must_change": True},
        "TEST": {"run": "true", "read_only": True},
        "DONE": {"run": "true", "read_only": True},
        "NOTES": {"run": "cp list.txt notes", "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
    },
}


def kill_with_git(pid, number):
    """Git is in a process group of its own, which a signal to the driver's does not reach."""
    os.kill(pid, signal.SIGSTOP)
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with suppress(psutil.Error, ProcessLookupError):
                if child.name() == "git":
                    os.killpg(child.pid, number)
    os.killpg(pid, number)


def drive_and_kill(project, command, moment, chance):
    """Kill the driver alone, or with the git that it is running. False if it finished first, or there is no moment."""
    scratch, output = project.parent, {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    env = os.environ | NO_SETTINGS | {"SCRATCH": str(scratch), "PHASEGATE_WORK": str(scratch / "work")}
    pause = scratch / f"pause-{moment}"
    pause.touch()
    with subprocess.Popen([*CLI, *command], cwd=project, env=env, start_new_session=True, **output) as driver:
        if moment == "any":
            list(itertools.islice(driver.stdout, chance.randint(2, 12)))
        elif moment == "landing":
            any("-> LAND" in line for line in driver.stdout)
        elif moment == "queue":
            list(itertools.islice((line for line in driver.stdout if "-> LAND" in line), 2))
        elif moment:
            eventually(lambda: not pause.exists() or driver.poll() is not None)
        time.sleep(chance.uniform(0, 0.2 if moment in ("landing", "queue") else 0.03))
        if moment and driver.poll() is None:
            chance.choice([os.kill, kill_with_git])(driver.pid, signal.SIGKILL)
        said = driver.communicate()[0]
    pause.unlink(missing_ok=True)
    assert "Traceback" not in said, said
    return driver.returncode == -signal.SIGKILL


def one_night(scratch, chance, tally, count):
    project = repository(scratch / "project", {"list.txt": "0\n"})
    (scratch / "machine.json").write_text(json.dumps(MACHINE))
    (scratch / "tasks.json").write_text(json.dumps(TASKS))
    command = start = ["run", "../machine.json", "--tasks-file", "../tasks.json", "--id", "night"]
    for _ in range(500):
        tally["kills"] += drive_and_kill(
            project, command, chance.choice(MOMENTS) if tally["kills"] < count else None, chance
        )
        with Store(project / ".phasegate" / "runs.db") as store:
            run = Run.open(store, "night") if store.runs() else None
            if run and run.state == "COMPLETED":
                assert replay(store, "night").finding is None
                tally["landings cut off"] += sum(
                    e.interrupted for t in run.children for e in t.trail if e.source == "LAND"
                )
                break
            command = start
            tally["kills with several landing"] += bool(run) and [t.state for t in run.children].count("LAND") > 1
            if run and run.error:  # An attempt that is cut off again and again uses up its retries.
                assert "interrupted" in run.error.message, run.error.message
                command = ["resume", "night", "--note", "It was killed."]
    else:
        raise AssertionError("The run never completed.")
    check(project)


def check(project):
    first, *tasks, last = (subject.partition(":")[0] for subject in subjects(project))
    assert (first, sorted(tasks), last) == ("INIT", sorted(task["text"] for task in TASKS), "NOTES")
    assert git(project, "show", "phasegate/night:notes") == "0 A B C"
    for name in "ABCXYZ":
        assert git(project, "log", "--format=%s", "phasegate/night", "--", f"{name}.txt") == f"Do {name}"
    assert failing_commits(project, VERIFY, project.parent / "clone") == []
    assert (worktrees(project, project.parent / "work"), list(project.glob(".phasegate/**/list.txt"))) == ([], [])
    assert git(project, "status", "--porcelain") == ""
    paused = project.parent / "paused"
    assert not any(is_alive(int(pid)) for pid in (paused.read_text().split() if paused.exists() else ()))


def survive(folder, count, seed):
    """Drive backlogs to their end until `count` drivers have been killed."""
    chance, tally = random.Random(seed), Counter()
    while tally["kills"] < count:
        tally["runs"] += 1
        one_night(folder / str(tally["runs"]), chance, tally, count)
    return tally


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        found = survive(Path(temporary), int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
    print(", ".join(f"{count} {what}" for what, count in found.items()) + "; each task landed exactly once.")
