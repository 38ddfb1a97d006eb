import io
import json
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from replies.samples import CASES, ERROR, FAILURE, OUTCOMES, SUCCESS, filled, make_step, reading

from phasegate.contract import sizes
from phasegate.contract.events import Result, Usage
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import Failure, Outcome, Success, outcome_from
from phasegate.contract.step import Requirements
from phasegate.replies import json_values
from phasegate.replies.reader import read_outcome, read_output, read_reply

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
REPLIES = [filled(case["reply"]) for case in CASES]
PIECES = sorted({line for reply in REPLIES for line in reply.splitlines(keepends=True)})
MARKS = [
    "\n",
    "\r",
    "\u2028",
    "\x85",
    "\0",
    "\x1b[0m",
    "\ud800",
    "```",
    "> ",
    "{",
    "[",
    '"',
    ": ",
    "</think>",
]
texts = st.lists(st.sampled_from(PIECES + REPLIES) | st.sampled_from(MARKS) | st.text(max_size=5)).map("".join)


@seeded
@given(texts)
def test_any_text_gives_an_outcome_or_a_fault(text):
    assert isinstance(read_reply(text, make_step()).content, Outcome | Fault)


@seeded
@given(texts)
def test_no_text_before_a_whole_failure_makes_it_a_success(text):
    assert reading(read_reply(f"{text}\n\n{json.dumps(FAILURE)}")) != "SUCCESS"


@seeded
@given(texts, texts, texts)
def test_a_prompt_never_reads_as_a_report_whatever_it_quotes(goal, feedback, sent):
    failure = Failure(f"r{feedback}", [f"a{feedback}"], [f"b{feedback}"], f"m{feedback}")
    step = make_step(
        Requirements(instructions=sent, verify=(goal,), choices={"FAILURE": ("WORK", "TEST")}, planned_tasks=5),
        goal=goal,
        task=feedback,
        note=sent,
        checkpoint=goal,
        inputs={"x": sent},
        failures={"TEST": failure},
        rejected=rejection([feedback], sent),
    )
    assert reading(read_reply(step.prompt)) == "rejected"
    assert read_reply(step.prompt + json.dumps(FAILURE), step).content == outcome_from(FAILURE)


@pytest.mark.parametrize("indent", [None, 2])
def test_json_cut_at_any_point_is_rejected(indent):
    whole = json.dumps(FAILURE | {"data": {"child": SUCCESS}}, indent=indent)
    for end in range(1, len(whole)):
        for before in ("", "Here:\n```json\n", json.dumps(SUCCESS) + "\n"):
            assert reading(read_reply(before + whole[:end])) == "rejected", before + whole[:end]


items = st.lists(st.sampled_from(["none", " N/A.", "**None**", "None - easy", "none.py", "a"]), max_size=2)


@seeded
@given(items, items, items, st.sampled_from([{}, {"resolves": ["none"]}, {"errors": [ERROR]}, {"notes": "n"}]))
def test_the_short_cut_reads_as_the_long_way_does(deliverables, checks, observations, more):
    data = SUCCESS | {"deliverables": deliverables, "checks_passed": checks, "observations": observations} | more
    replies = [data, json.dumps(data), *([outcome_from(data)] if deliverables or checks else [])]
    expected = read_reply(f"Here: {json.dumps(data)}").content
    for reply in replies:
        content = read_reply(reply).content
        assert content.problems == expected.problems if isinstance(expected, Fault) else content == expected


@pytest.mark.parametrize("code", OUTCOMES)
def test_an_exact_report_is_unchanged_in_every_carrier(code):
    data = OUTCOMES[code] | {"errors": [ERROR], "data": {"a": [1]}, "confidence": 0.9}
    outcome = outcome_from(data)
    for reply in (outcome, data, {"result": data}, json.dumps(data), json.dumps(data).encode()):
        assert read_outcome(reply) == outcome


class Broken(dict):
    def items(self):
        raise RuntimeError


def looped():
    data = dict(SUCCESS)
    data["data"] = data
    return data


@pytest.mark.parametrize("reply", [None, 3, object(), [], [1], {}, {1: 2}, b"\xff\xfe\xfd", Broken(), looped()])
def test_anything_else_is_a_rejection(reply):
    with pytest.raises(InvalidOutcome) as raised:
        read_outcome(reply)
    assert raised.value.problems


@pytest.mark.parametrize(
    ("content", "reads"),
    [
        (SUCCESS, "SUCCESS"),
        ("Done", "rejected"),
        (Fault("no", 7), "permanent"),
        (outcome_from(FAILURE), "FAILURE"),
    ],
)
def test_a_result_keeps_its_usage_and_has_its_content_read(content, reads):
    result = read_reply(Result(content, Usage(0.5)))
    assert (reading(result), result.usage) == (reads, Usage(0.5))


def test_return_to_is_matched_regardless_of_case():
    step = make_step(Requirements(choices={"FAILURE": ("WORK", "Test")}))
    assert read_outcome(FAILURE | {"return_to": "TEST"}, step=step).return_to == "Test"


def test_an_outcome_is_checked_against_the_step():
    with pytest.raises(InvalidOutcome, match="cannot plan tasks"):
        read_outcome(Success("s", ["a"], [], [], tasks=["t"]), step=make_step())


def test_a_rejection_names_every_problem_and_keeps_the_text_and_the_errors():
    step = make_step(Requirements(choices={"FAILURE": ("WORK", "TEST")}))
    report = {"code": "FAILURE", "reason": "x" * 9_000, "return_to": "y" * 900, "errors": [ERROR, {}]}
    text = f"Sorry. {json.dumps(report)}"
    fault = read_reply(text, step).content
    for name in ("attempted", "blocking_issues", "remediation", "return_to", "item 2"):
        assert any(name in problem for problem in fault.problems)
    assert max(map(len, fault.problems)) < 150
    assert fault.reply == text
    assert [error.error_code for error in fault.errors] == ["slow-query"]


@pytest.mark.parametrize(
    ("data", "limit"),
    [
        (json.dumps({"a": "x" * sizes.OUTCOME_BYTES}), "1 MiB"),
        ('{"a":' * 40 + "1" + "}" * 40, "32 levels"),
        ('{"a":' * 100_000 + "1" + "}" * 100_000, "32 levels"),
        ('{"a":' + "9" * 100_000 + "}", "number"),
    ],
    ids=["large", "deep", "very deep", "long number"],
)
def test_a_report_past_a_limit_is_rejected_by_name(data, limit):
    assert limit in read_reply(f'{json.dumps(SUCCESS)[:-1]}, "data": {data}}}').content.message


def test_a_reply_past_the_limit_is_rejected_and_never_trimmed():
    stream = io.BytesIO(json.dumps(SUCCESS).encode() + b" " * sizes.REPLY_BYTES)
    assert "64 MiB" in read_output(stream).content.message


@pytest.mark.parametrize("unit", ['{"a": x ', '{"a":', '{"a": "', '{"a": 1}\n', '```\n{"a": [\n```\n', '[{"a": ['])
def test_the_json_parser_sees_each_character_a_bounded_number_of_times(monkeypatch, unit):
    seen = []
    decode = json_values._decode
    monkeypatch.setattr(json_values, "_decode", lambda piece: seen.append(len(piece)) or decode(piece))

    def work(times):
        seen.clear()
        read_reply(unit * times)
        return sum(seen)

    assert 0 < work(8_000) <= 5 * work(2_000)


def test_a_bare_json_reply_loads_no_text_parser():
    program = (
        "import sys; from phasegate.replies.reader import read_outcome;"
        "print(read_outcome(sys.argv[1]).code, {'yaml', 'phasegate.replies.prose'} & set(sys.modules))"
    )
    for reply in (SUCCESS, {"result": SUCCESS}):
        printed = subprocess.check_output([sys.executable, "-c", program, json.dumps(reply)], text=True)
        assert printed == "SUCCESS set()\n"
