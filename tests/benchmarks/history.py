"""Replay a repository's history through `keep_tests`, and count the verdicts. The repository is only read.

    python tests/benchmarks/history.py CLONE --count 20 --command 'pytest -q --junitxml="$PHASEGATE_JUNIT"'

Each first-parent commit that touches the test side is one task, which a stand-in agent does by checking the commit out.
The command runs the project's own code, and whatever that needs must be installed.
"""

import argparse
import subprocess
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path

from phasegate import Run, Success, drive, load_machine
from phasegate.evidence.patterns import matches
from phasegate.evidence.test_side import PATTERNS

PYTEST = 'pytest -q --continue-on-collection-errors --junitxml="$PHASEGATE_JUNIT"'
REVIEW = {"manual": True, "read_only": True}


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def touching_tests(clone, last):
    for commit in git(clone, "rev-list", "--first-parent", "--min-parents=1", last).split():
        paths = git(clone, "diff", "--name-only", "-z", f"{commit}^", commit).split("\0")
        if any(matches(PATTERNS, path) for path in paths):
            yield commit


def verdict(clone, commit, command, setup):
    """`passed`, `concern`, `stopped`, or `red` if the commit's own tests do not pass here; and the reason."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        git(scratch, "clone", "-q", "--shared", "--no-checkout", str(clone), str(folder))
        git(folder, "checkout", "-q", "--detach", f"{commit}^")
        states = {"INIT": {"run": setup}, "TEST": {"run": command, "keep_tests": True}, "DONE": REVIEW}
        machine = load_machine({"extends": "standard", "limits": {"failures": 1}, "states": states})

        def work(_):
            git(folder, "checkout", "-qf", "--detach", commit)
            return Success("Checked out.", [], ["Checked out the commit."], [])

        run = drive(Run.start(machine, goal="Replay a commit.", cwd=folder), {"WORK": work})
        gate = next((entry for entry in run.trail if entry.source == "TEST" and entry.code), None)
    if gate and gate.code == "SUCCESS":
        names = [concern.name for concern in gate.findings.concerns]
        return ("concern" if names else "passed"), ", ".join(names)
    if gate and "keep_tests" in gate.objectors:
        return "stopped", gate.outcome.blocking_issues[0].splitlines()[0]
    return "red", ""


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--last", default="HEAD", help="the latest commit to replay")
    parser.add_argument("--count", type=int, default=20, help="how many commits")
    parser.add_argument("--command", default=PYTEST, help="runs the tests, and writes a report to $PHASEGATE_JUNIT")
    parser.add_argument("--setup", default="true", help="runs first in each checkout")
    given = parser.parse_args()
    clone, counts = given.clone.resolve(), Counter()
    for commit in islice(touching_tests(clone, given.last), given.count):
        kind, why = verdict(clone, commit, given.command, given.setup)
        counts[kind] += 1
        print(f"{commit[:7]}  {kind:8} {why}", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "concern", "stopped", "red")))


if __name__ == "__main__":
    main()
