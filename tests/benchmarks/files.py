"""What watching the files adds to a step, beside `git status`. Usage: files.py [FILES]; 50,000 by default.

The two take turns in each round, so a machine that is busy slows them alike. Times are medians.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from phasegate import Run, Store, drive, load_machine

from repositories import repository, write
from support import sample

ROUNDS = 15
TARGET = 3

LOOP = {"SUCCESS": "COMPLETED", "FAILURE": "STEP"}
STEPS = {
    "an agent's step that edits 3 files": ({"must_change": True}, 3),
    "a reviewer's step": ({"read_only": True}, 0),
    "a command's step, which is looked at twice": ({"read_only": True, "run": "true"}, 0),
}


def seconds(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def one_step(folder, store, keys, edits):
    """A function that drives one more step of a long run. The handler's own edits are too few to matter."""
    states = {"STEP": keys | {"on": {"SUCCESS": "PAUSE", "FAILURE": "FAILED"}}, "PAUSE": {"manual": True, "on": LOOP}}
    watches = any(key in keys for key in ("must_change", "read_only"))
    machine = {"limits": {"steps": 1000, "failures": 1000}, "protect": ["test_*"] if watches else [], "states": states}
    run = Run.start(load_machine(machine), cwd=folder, store=store)

    def handler(step):
        write(folder, {f"p{n}/m{n}/f0.py": f"value = {step.id!r}\n" for n in range(edits)})
        return sample("SUCCESS")

    def step():
        taken = seconds(lambda: drive(run, {} if "run" in keys else {"STEP": handler}))
        assert (run.state, run.metrics.overruled) == ("PAUSE", 0)
        run.report(sample("FAILURE"), by="The benchmark")
        return taken

    return step


def main(count):
    with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch, "runs.db")) as store:
        names = (f"p{n // 1000}/m{n // 20 % 50}/f{n % 20}.py" for n in range(count))
        folder = repository(Path(scratch, "project"), {name: f"# {name}\n" for name in names})
        time.sleep(1)  # Git reads again every file that is as new as its index.

        def status():
            subprocess.run(["git", "status", "--porcelain"], cwd=folder, check=True, capture_output=True)

        status()
        first = seconds(lambda: one_step(folder, store, {"read_only": True}, 0))
        print(f"{count:,} files. The first look of a run takes {first:.2f} s.")
        worst = 0
        for name, (keys, edits) in STEPS.items():
            plain = {key: value for key, value in keys.items() if key == "run"}
            watched, unwatched = one_step(folder, store, keys, edits), one_step(folder, store, plain, 0)
            times = defaultdict(list)
            for _ in range(ROUNDS):
                times["watched"].append(watched())
                times["unwatched"].append(unwatched())
                times["status"].append(seconds(status))
            watching, plainly, git_status = map(statistics.median, times.values())
            added = watching - plainly
            worst = max(worst, added / git_status)
            ratio = f"{added / git_status:.1f} times `git status` ({git_status * 1000:.0f} ms)"
            print(f"  {name:<44}{added * 1000:5.0f} ms, {ratio}")
    return 0 if worst <= TARGET else f"Watching a step costs more than {TARGET} times `git status`."


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50_000))
