"""Small machines with children, and ways to play them."""

from phasegate import load_machine
from phasegate.testing import failure, missing, success

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
P1 = {"status": "failed", "error_code": "data-loss", "message": "It drops a table.", "severity": "P1"}


def escalation():
    """One report that escalates a run."""
    return success(errors=[P1])


def tree(state, **keys):
    """A machine whose one state, REVIEW, has these keys."""
    states = {"REVIEW": {"on": ENDS, **state}} | {name: keys.pop(name) for name in list(keys) if name.isupper()}
    return load_machine({"name": "tree", "initial": "REVIEW", "retry": {"waits": [0]}, "states": states, **keys})


def reviews(*names, **state):
    return {"parallel": {name: {} for name in names}, **state}


def pages(**state):
    return {"each": "inputs.pages", **state}


STORY = {
    "name": "story",
    "states": {"WORK": {"on": {"SUCCESS": "TEST", "FAILURE": "FAILED"}}, "TEST": {"on": ENDS | {"FAILURE": "WORK"}}},
}

_REPLIES = {"S": success, "F": failure, "M": missing, "E": escalation}


def answer(run, letters, **options):
    """Report SUCCESS, FAILURE, MISSING or an escalation for each letter. Gives the runs that were answered."""
    answered = []
    for letter in letters:
        answered.append(run.step.run_id.removeprefix(f"{run.id}/"))
        run.report(_REPLIES[letter](), **options)
    return answered


def states(run):
    return {child.id.removeprefix(f"{run.id}/"): child.state for child in run.children}
