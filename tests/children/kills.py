"""Kill the driver of a tree at seeded moments, then check what survived. `make soak` runs this with a large count.

Usage: kills.py COUNT [SEED]. With `--drive STORE ID`, it is the driver that gets killed.
"""

import random
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from children.trees import ENDS, pages, tree
from durability.kills import acknowledge, drive_and_kill

from phasegate import Run, Store, drive
from phasegate.runtime.replay import replay
from phasegate.runtime.view import entries_of_tree, only_to_look_at

from support import error, sample

ITEMS = list("abcde")
# Each item is a machine of its own, which ends in two branches. One of those is a real command.
CHECKS = {"parallel": {"read": {}, "test": {"run": "true"}}, "on": ENDS}
STORY = {"name": "story", "states": {"WORK": {"on": ENDS | {"SUCCESS": "CHECK"}}, "CHECK": CHECKS}}
MACHINE = tree(pages(machine=STORY, jobs=3, verify=["true"]))


def work(step):
    with Path(f"calls-{step.run_id.partition('/')[0]}").open("a") as calls:
        print(step.id, file=calls)
    report = sample("SUCCESS", errors=[error(severity="P3")] if step.state == "WORK" else [])
    return {"type": "result", "subtype": "success", "total_cost_usd": 1, "structured_output": report}


def be_the_driver(path, run_id):
    with Store(path) as store:
        drive(Run.open(store, run_id, listeners=[acknowledge]), {"REVIEW.WORK": work, "REVIEW.CHECK.read": work})


def resume_if_cut_off_too_often(run):
    """A kill cuts off several attempts, so now and then one reaches the limit on that. No other stop is right."""
    if run.error:
        assert (run.state, "interrupted 10 times" in run.error.message) == ("HALTED", True), run.error.message
        run.resume("It was killed.")


def survive(folder, count, seed):
    """Drive trees to their end until `count` drivers have been killed. Returns the kills and the trees."""
    chance, path, killed, runs = random.Random(seed), folder / "runs.db", 0, 0
    while killed < count:
        with Store(path) as store:
            run = Run.start(MACHINE, inputs={"pages": ITEMS}, cwd=folder, store=store)
        calls, finished, paid = folder / f"calls-{run.id}", set(), 0
        while run.exit_code is None:
            calls.write_text("")
            killed += drive_and_kill(path, run.id, chance, __file__)[1]
            assert not finished & set(calls.read_text().split()), "a finished step was done again"
            paid += len(calls.read_text().split())
            with Store(path) as store:
                resume_if_cut_off_too_often(Run.open(store, run.id))
                run = only_to_look_at(Run.open(store, run.id))
                entries, cost, errors = list(entries_of_tree(run)), run.metrics.cost, run.open_errors
                assert replay(store, run.id).finding is None
            passed = [f"{entry.run_id}:{entry.step}" for entry in entries if entry.outcome and entry.code == "SUCCESS"]
            finished = set(passed)
        assert (run.state, errors[0].occurrences) == ("COMPLETED", len(ITEMS))
        cut_off = sum(entry.kind == "usage" for entry in entries)
        assert cost == 2 * len(ITEMS) + cut_off <= paid, "a cost was lost, or counted twice"
        assert sum(entry.kind == "start" for entry in entries) == 1 + 3 * len(ITEMS)
        assert len(passed) == len(finished) == 1 + 4 * len(ITEMS)
        runs += 1
    return killed, runs


if __name__ == "__main__":
    if sys.argv[1] == "--drive":
        be_the_driver(*sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as scratch:
            figures = survive(Path(scratch), int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
        print("{} kills in {} trees; no finished child was repeated, and no cost or error lost.".format(*figures))
