"""A small project with a failing test, the machine that `init` writes for it, and stand-ins for its agents."""

import shlex
import sys

from phasegate import Run, drive, load_machine
from phasegate.cli.starters import starter
from phasegate.projects import find_project
from phasegate.projects.project import Folder

from repositories import repository, write
from support import sample, standard

BUGGY = "def total(prices):\n    return sum(prices[1:])\n\n\ndef count(prices):\n    return len(prices)\n"
FIXED = BUGGY.replace("prices[1:]", "prices")
HEAD = "import pytest\nfrom shop import count, total\n\n\n"
COUNT = "def test_count():\n    assert count([1, 2]) == 2\n\n\n"
TOTAL = "def test_total():\n    assert total([1, 2]) == 3\n"
SHOP = {"shop.py": BUGGY, "test_shop.py": HEAD + COUNT + TOTAL, "pytest.ini": "[pytest]\n"}

# The "tests" are the lines of the file `tests`, so that no test tool has to start.
REPORTING = """sed 's|.*|<testcase classname="c" name="&"/>|;1s|^|<s>|;$s|$|</s>|' tests > "$PHASEGATE_JUNIT\""""
EVERY_KEY = {"protect": ["test_*"], "TEST": {"run": REPORTING, "keep_tests": True}}

STORY = [
    ({}, ["WORK overruled WORK"]),
    ({"test_old": "weaker\n"}, ["WORK overruled WORK"]),
    ({"test_old": "check\n", "tests": "one\n"}, ["WORK SUCCESS TEST", "TEST overruled WORK"]),
    ({"tests": "one\ntwo\n", "code": "new\n"}, ["WORK SUCCESS TEST", "TEST SUCCESS DONE"]),
    ({"code": "newer\n"}, ["DONE stale-gate TEST", "TEST SUCCESS DONE"]),
    ({}, ["DONE SUCCESS CONTROLLER"]),
]
"""What is edited before each claim of SUCCESS, and what follows. Each of the four keys objects once."""


def initialised(folder, protect="phasegate.yaml"):
    """The machine that `init` writes in the folder, with this interpreter's pytest."""
    text = starter("shop", None, find_project(Folder(folder, folder)), watch=True)
    text = text.replace("run: pytest", f"run: {shlex.quote(sys.executable)} -m pytest")
    write(folder, {"phasegate.yaml": text.replace("[phasegate.yaml]", f"[{protect}]")})
    return load_machine(folder / "phasegate.yaml")


def agent(folder, *turns):
    """A stand-in that makes one turn's edits and claims SUCCESS. With no turn left, it asks for a person."""
    left = list(turns)

    def handler(step):
        handler.steps.append(step)
        if not left:
            return sample("MISSING")
        turn = left.pop(0)
        turn(folder) if callable(turn) else write(folder, turn)
        return sample("SUCCESS")

    handler.steps = []
    return handler


def approve(step):
    return sample("SUCCESS")


def worked(folder, machine, *turns, reviews=None, **options):
    """A run in which the worker takes these turns."""
    handlers = {"WORK": agent(folder, *turns), "DONE": agent(folder, *reviews) if reviews else approve}
    return drive(Run.start(machine, goal="Fix the total.", cwd=folder, **options), handlers, replace=handlers)


def moves(run):
    """Each outcome of a run or a trail, with the rule that routed it if that was not the table."""
    routed = (entry for entry in getattr(run, "trail", run) if entry.steps)
    return [f"{e.source} {e.code if e.rule == 'table' else e.rule} {e.target}" for e in routed]


def objection(run):
    """All that the first overruled claim was told."""
    outcome = next(entry.outcome for entry in run.trail if entry.claim or entry.withheld)
    return "\n".join([outcome.reason, *outcome.blocking_issues, outcome.remediation])


def watching(**keys):
    """`standard` with the keys that `init` writes, and no test tool: TEST passes if `code` does not say `broken`."""
    states = {
        "INIT": {"run": "true"},
        "WORK": {"must_change": True},
        "TEST": {"run": "! grep -q broken code", "read_only": True},
        "DONE": {"read_only": True},
    }
    merged = {name: spec | keys.pop(name, {}) for name, spec in states.items()}
    return standard(**merged | {"retry": {"waits": [0, 0]}} | keys)


def plain_project(folder):
    return repository(folder, {"code": "old\n", "test_old": "check\n"})
