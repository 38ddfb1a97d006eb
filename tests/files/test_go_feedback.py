"""What a worker is told of failing Go tests."""

import json

from files.projects import agent, watching

from phasegate import Run, drive

from repositories import repository

EVENTS = [
    {"Action": "output", "Test": "TestSum/Empty", "Output": "wanted 0\n"},
    {"Action": "fail", "Test": "TestSum/Empty"},
    {"Action": "fail", "Test": "TestSum"},
]


def test_each_failure_is_told_once_and_a_parent_says_why_it_failed(here):
    repository(here, {"events": "".join(json.dumps({"Package": "shop"} | e, separators=",:") + "\n" for e in EVENTS)})
    machine = watching(TEST={"run": 'cat events > "$PHASEGATE_JUNIT"; exit 1', "keep_tests": True})
    worker = agent(here, {"code": "new\n"})
    drive(Run.start(machine, goal="Mend it.", cwd=here), {"WORK": worker, "DONE": worker})
    told = "\n".join(worker.steps[1].feedback.blocking_issues)
    assert told == "These tests failed:\nshop::TestSum/Empty: wanted 0\nshop::TestSum: A subtest failed."
