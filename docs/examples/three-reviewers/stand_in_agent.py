"""A stand-in for the author and for two reviewers. It is a script, and calls no model.

The author's first draft has two faults. It mends each one only when its prompt holds the reviewer's complaint.
"""

import json
import sys
from pathlib import Path

SOURCE = Path("users.py")
UNSAFE = "The name is pasted into the SQL."
UNCLEAR = "Nothing says what an unknown name gives."


def success(summary, *files):
    return {
        "code": "SUCCESS",
        "summary": summary,
        "deliverables": files,
        "checks_passed": [summary],
        "observations": [],
    }


def review(passes, complaint, remedy):
    if passes:
        return success(f"Found nothing wrong in {SOURCE}.")
    found = {"reason": complaint, "attempted": [f"Read {SOURCE}"], "blocking_issues": [complaint]}
    return {"code": "FAILURE", **found, "remediation": remedy}


def write(prompt):
    note = '    """The id of the user, or None if there is none."""\n' if UNCLEAR in prompt else ""
    query = '"SELECT id FROM users WHERE name = ?", [name]'
    if UNSAFE not in prompt:
        query = "f\"SELECT id FROM users WHERE name = '{name}'\""
    SOURCE.write_text(
        f"def find(db, name):\n{note}    row = db.execute({query}).fetchone()\n    return row and row[0]\n"
    )
    return success("Wrote find().", str(SOURCE))


ROLES = {
    "write": write,
    "security": lambda _: review("{name}" not in SOURCE.read_text(), UNSAFE, "Pass it as a parameter."),
    "clarity": lambda _: review('"""' in SOURCE.read_text(), UNCLEAR, "Add a docstring."),
}
print(json.dumps(ROLES[sys.argv[1]](sys.stdin.read())))
