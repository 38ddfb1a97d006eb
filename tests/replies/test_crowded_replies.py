"""A reply of countless small items is rejected within the memory that a small container has."""

import json
import subprocess
import sys

import pytest

from phasegate import read_outcome

from support import sample

PROGRAM = """
import resource, sys
from phasegate import InvalidOutcome, read_outcome

resource.setrlimit(resource.RLIMIT_AS, (1_500_000_000,) * 2)
before, item, after = sys.argv[1:]
try:
    read_outcome(before + item * (60_000_000 // len(item)) + after)
except InvalidOutcome as error:
    print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the cap.")
@pytest.mark.parametrize(
    ("before", "item", "after"),
    [
        ("[", "[],", "[]]"),
        ('{"code": "SUCCESS", "data": [', "[],", "[]]}"),
        ('Done: {"code": "SUCCESS", "data": [', '{"a":{}},', "{}]}"),
    ],
)
def test_sixty_megabytes_of_empty_items_are_rejected_under_a_memory_cap(before, item, after):
    ended = subprocess.run([sys.executable, "-c", PROGRAM, before, item, after], capture_output=True, text=True)
    assert "2,000,000 items" in ended.stdout, ended.stderr


def test_commas_and_brackets_in_a_long_text_are_not_items():
    event = {"type": "result", "subtype": "success", "log": '[",' * 5_000_000, "result": json.dumps(sample("SUCCESS"))}
    assert read_outcome(json.dumps(event)).code == "SUCCESS"
