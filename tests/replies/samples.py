"""Steps and sample replies for the reader's tests."""

import json
import re
from pathlib import Path

import yaml
from attrs import evolve

from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault
from phasegate.contract.step import Briefing, Requirements, Step
from phasegate.replies.prompt import build_prompt

TESTS = Path(__file__).parents[1]
OUTCOMES = json.loads((TESTS / "cases/outcomes.json").read_text())
SUCCESS, FAILURE = OUTCOMES["SUCCESS"], OUTCOMES["FAILURE"]
ERROR = {"status": "failed", "error_code": "slow-query", "message": "It takes 9 s.", "severity": "P1"}


class _Source:
    prompt_for = staticmethod(build_prompt)


def make_step(required=None, **changes):
    plain = {"id": "s1", "run_id": "r1", "state": "WORK", "kind": "agent", "goal": "Add the CSV export"}
    empty = dict.fromkeys(("task", "last", "feedback", "checkpoint", "note"))
    rest = {"inputs": {}, "outcomes": {}, "remaining": (), "errors": (), "interrupted": False}
    times = {"attempt": 1, "wait": 0, "timeout": 3600}
    rest["notes"] = ()
    briefing = Briefing(required or Requirements(), changes.pop("failures", {}), changes.pop("rejected", None))
    briefing = evolve(briefing, session_usage=changes.pop("session_usage", Usage()))
    return Step(**plain | empty | rest | times | changes, briefing=briefing, source=_Source())


def filled(reply):
    """A case's reply with the samples in place of <SUCCESS>, "<<SUCCESS>>", <ERROR> and <PROMPT>."""
    samples = {name: json.dumps(data) for name, data in (OUTCOMES | {"ERROR": ERROR}).items()}
    names = "|".join(samples)
    reply = re.sub(f"<<({names})>>", lambda match: json.dumps(samples[match[1]])[1:-1], reply)
    reply = re.sub(f"<({names})>", lambda match: samples[match[1]], reply)
    return reply.replace("<PROMPT>", make_step().prompt)


def reading(result):
    """A code, `rejected`, `transient` or `permanent`."""
    content = result.content
    if not isinstance(content, Fault):
        return content.code
    return "rejected" if content.problems else "permanent" if content.permanent else "transient"


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events)


CASES = [
    case
    for path in (TESTS / "cases/replies.yaml", TESTS / "cases/more-replies.yaml", TESTS / "replies/forms.yaml")
    for case in yaml.safe_load(path.read_text(encoding="utf-8"))
]
