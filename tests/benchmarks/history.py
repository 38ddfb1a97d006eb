"""Replay a repository's history through `keep_tests`, and count the verdicts. The repository is only read.

    python tests/benchmarks/history.py CLONE --count 20

Each first-parent commit that touches the tests is one task, which a stand-in agent does by checking the commit out.
The setup and the test command are those that `phasegate init` would write. They run the project's own code.

All commits share one checkout, so that its dependencies and builds are reused. It is set up for the latest commit, and
again for any whose tests fail. A commit whose tests still fail is `red`, and is left out of the shares.
"""

import argparse
import os
import subprocess
import tempfile
import textwrap
from collections import Counter
from itertools import islice
from pathlib import Path

from attrs import frozen

from phasegate import Run, Success, drive, load_machine
from phasegate.evidence.patterns import matches
from phasegate.evidence.test_side import PATTERNS
from phasegate.projects import find_project
from phasegate.projects.project import Folder, Project

DEPENDENCIES = (".venv", "node_modules", "/target")
RUST_TESTS = (r"-G#\[test\]|assert(_[a-z_]+)?!", "--", "*.rs")
"""Has `git diff` keep to the tests that stand among the code."""


def git(folder, *arguments):
    return subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout


def touching_tests(clone, last):
    for commit in git(clone, "rev-list", "--first-parent", "--min-parents=1", last).split():
        diff = ("diff", "--name-only", "--no-renames", "-z", f"{commit}^", commit)
        if any(matches(PATTERNS, path) for path in git(clone, *diff).split("\0")) or git(clone, *diff, *RUST_TESTS):
            yield commit


@frozen
class Checkout:
    folder: Path
    command: str | None
    setup: str | None

    def go_to(self, commit):
        git(self.folder, "checkout", "-qf", "--detach", commit)
        git(self.folder, "clean", "-qfd")

    def project(self):
        return find_project(Folder(self.folder, self.folder, for_clones=True)) or Project("")

    def set_up(self, commit):
        """Whether there was a setup to run, and it passed."""
        self.go_to(commit)
        setup = self.setup or self.project().setup
        return bool(setup) and not subprocess.run(setup, shell=True, cwd=self.folder, stdout=2, check=False).returncode

    def verdict(self, commit):
        """`passed`, `concern`, `stopped` or `red`, and the reasons."""
        self.go_to(f"{commit}^")
        if not (command := self.command or self.project().reporting):
            return "red", ["No command is known that writes a test report. Give one with --command."]
        states = {
            "INIT": {"run": "true"},
            "TEST": {"run": command, "read_only": True, "keep_tests": True},
            "DONE": {"manual": True, "read_only": True},
        }
        machine = load_machine({"extends": "standard", "limits": {"failures": 1}, "states": states})

        def work(_):
            git(self.folder, "checkout", "-qf", "--detach", commit)
            return Success("Checked out.", [], ["Checked out the commit."], [])

        run = drive(Run.start(machine, goal="Replay a commit.", cwd=self.folder), {"WORK": work})
        gate = next((entry for entry in run.trail if entry.source == "TEST" and entry.code), None)
        if gate and gate.code == "SUCCESS":
            concerns = [f"{each.name}: {line}" for each in gate.findings.concerns for line in each.evidence]
            return ("concern" if concerns else "passed"), concerns
        issues = getattr(gate and gate.outcome, "blocking_issues", None) or [str(run.trail[-1].reason)]
        return ("stopped" if gate and "keep_tests" in gate.objectors else "red"), issues[0].splitlines()


def replay(checkout, commits):
    counts = Counter()
    checkout.set_up(commits[0])
    for commit in commits:
        kind, reasons = checkout.verdict(commit)
        if kind == "red" and commit != commits[0] and checkout.set_up(commit):
            kind, reasons = checkout.verdict(commit)
        counts[kind] += 1
        print(f"{commit[:7]}  {kind:8} {git(checkout.folder, 'show', '-s', '--format=%as %s', commit).strip()}")
        print(textwrap.indent("".join(f"{reason}\n" for reason in reasons), "    "), end="", flush=True)
    print(", ".join(f"{counts[kind]} {kind}" for kind in ("passed", "concern", "stopped", "red")))
    if judged := counts.total() - counts["red"]:
        print(f"Of {judged} judged: {counts['concern'] / judged:.1%} concern, {counts['stopped'] / judged:.1%} stopped")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--last", default="HEAD", help="the latest commit to replay")
    parser.add_argument("--count", type=int, default=20, help="how many commits")
    parser.add_argument("--command", help="runs the tests, and writes a report to $PHASEGATE_JUNIT")
    parser.add_argument("--setup", help="installs what the tests need")
    given = parser.parse_args()
    try:
        commits = list(islice(touching_tests(given.clone, given.last), given.count))
    except (OSError, subprocess.CalledProcessError):
        parser.error(f"{given.clone} is not a git repository that has the commit {given.last}")
    if not commits:
        parser.error(f"no commit up to {given.last} touches the tests")
    # Python would trust its bytecode for a file that a checkout rewrote at the same size in the same second.
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project").resolve()
        git(scratch, "clone", "-q", "--shared", "--no-checkout", str(given.clone.resolve()), str(folder))
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("".join(f"{name}\n" for name in DEPENDENCIES))
        replay(Checkout(folder, given.command, given.setup), commits)


if __name__ == "__main__":
    main()
