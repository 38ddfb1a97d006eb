"""Labels and YAML have no closing mark, so they do not count when their program or their model broke off."""

import json
import shlex

import pytest
from replies.samples import reading

from phasegate import Run, drive, load_machine
from phasegate.replies.reader import read_reply
from tests.support import sample, single

LABELS = "Return Code: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nObservations: all pass except"
YAML = "code: SUCCESS\nsummary: s\ndeliverables: [a]\nchecks_passed: [b]\nobservations: all pass except"
FAILURE = "Return Code: FAILURE\nReason: r\nAttempted: a\nBlockers: b\nRemediation: m"
JSON = json.dumps(sample("SUCCESS", errors=[]))


@pytest.mark.parametrize(
    ("reply", "then", "stop"),
    [
        (LABELS, "; kill -9 $$", "HALTED"),
        (LABELS + "\n", "; exit 137", "HALTED"),
        (LABELS, "; exit 1", "HALTED"),
        (LABELS + "\n", "; sleep 9", "ESCALATED"),
        (LABELS, ' > "$PHASEGATE_OUTCOME"; kill -9 $$', "HALTED"),
        (YAML, "; kill -9 $$", "HALTED"),
        (FAILURE, "; kill -9 $$", "HALTED"),
        (LABELS, "", "COMPLETED"),
        (LABELS + "\n", "; exit 1", "HALTED"),
        (YAML + "\n", "; exit 1", "HALTED"),
        (FAILURE, "; exit 129", "HALTED"),
        (FAILURE + "\n", "; exit 129", "FAILED"),
        (FAILURE, "; exit 1", "FAILED"),
        (f"```\n{LABELS}\n```", "; kill -9 $$", "COMPLETED"),
        (f"Status: SUCCESS\n{JSON}", "; kill -9 $$", "COMPLETED"),
    ],
)
def test_a_program_that_broke_off(here, reply, then, stop):
    state = single(agent=f"printf %s {shlex.quote(reply)}{then}", timeout=0.3 if "sleep" in then else 60)
    machine = load_machine(state | {"retry": {"waits": []}, "limits": {"timeouts": 1}})
    assert drive(Run.start(machine)).state == stop


def claude(reason):
    return [{"type": "result", "subtype": "success", "result": LABELS, "stop_reason": reason}]


def opencode(reason):
    parts = {"text": {"text": LABELS}, "step_finish": {"reason": reason}}
    return [{"type": kind, "sessionID": "s", "part": part} for kind, part in parts.items()]


@pytest.mark.parametrize(("events", "whole", "cut"), [(claude, "end_turn", "max_tokens"), (opencode, "stop", "length")])
def test_a_model_that_ran_out_of_tokens(events, whole, cut):
    assert reading(read_reply(events(whole))) == "SUCCESS"
    assert "token limit" in read_reply(events(cut)).content.problems[0]
