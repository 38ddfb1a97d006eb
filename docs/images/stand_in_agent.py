"""The stand-in agent of the README's screenshot. It is a script, calls no model, and makes its costs up."""

import json
import os
import sys
import time
from pathlib import Path

CHANGES = {
    "T1": ("export.py", "import csv\n", "Rows are streamed as CSV."),
    "T2": ("quoting.py", "QUOTE = '\"'\n", "Commas and quotes in a field are escaped."),
    "T3": ("dates.py", "OFFSET = 3600\n", "Added the user's UTC offset to each date."),
    "T4": (
        "columns.py",
        "def chosen(names):\n    return names.split(',')\n",
        "Added --columns.",
    ),
}
AT_WORK = {
    "T5": [
        "Reading export.py",
        "Writing rows in batches of 5,000",
        "$ pytest -q tests/test_large.py",
        "3 passed in 4.1s",
    ],
    "T6": ["Reading quoting.py", "Adding a --delimiter option", "Editing tests/test_quoting.py", "$ pytest -q"],
}
FAILURE = {
    "code": "FAILURE",
    "reason": "One test fails on the day that the clocks change.",
    "attempted": ["pytest tests/test_dates.py"],
    "blocking_issues": ["test_dst_change: expected 03:30, got 02:30"],
    "remediation": "Decide which zone a date with none is in.",
}

task, state = os.environ["PHASEGATE_RUN"].rpartition("/")[2], os.environ["PHASEGATE_STATE"]
if task in AT_WORK:
    print(*AT_WORK[task], sep="\n", file=sys.stderr, flush=True)
    time.sleep(600)
name, text, summary = CHANGES[task]
report = {"code": "SUCCESS", "summary": summary, "deliverables": [name], "checks_passed": [], "observations": []}
if state == "WORK":
    Path(name).write_text(text)
else:
    report = FAILURE if task == "T3" else report | {"summary": "All 47 tests pass, and 3 of them are new."}
print(json.dumps({"type": "result", "subtype": "success", "result": json.dumps(report), "total_cost_usd": 0.27}))
