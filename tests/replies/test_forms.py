import io

import pytest
from replies.samples import CASES, filled, make_step, reading

from phasegate.contract.faults import Fault
from phasegate.replies.reader import read_output, read_reply

each_case = pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
FIELDS = "\nSummary: s\nDeliverables: a\nValidation: b\nObservations: none"


@each_case
@pytest.mark.parametrize("step", [make_step(), None], ids=["step", "no step"])
def test_a_reply_reads_as_its_case_says(case, step):
    result = read_reply(filled(case["reply"]), step)
    allowed = case["reads"] if isinstance(case["reads"], list) else [case["reads"]]
    assert reading(result) in allowed, result.content
    for name, value in case.get("fields", {}).items():
        assert result.content.to_dict()[name] == value
    if "says" in case:
        assert case["says"] in " ".join(result.content.problems)
    if "errors" in case:
        assert [report.error_code for report in result.content.errors] == case["errors"]


@each_case
def test_line_ends_marks_and_encodings_change_nothing(case):
    text = filled(case["reply"])
    expected = read_reply(text)
    windows = text.replace("\n", "\r\n")
    saved = [windows.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")]
    saved.append(f"\ufeff{windows}".encode("utf-16-be"))
    for result in [read_reply("\ufeff" + windows), *(read_output(io.BytesIO(data)) for data in saved)]:
        assert reading(result) == reading(expected)
        assert isinstance(result.content, Fault) or result == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("start", ["", "完成\n"])
def test_utf_16_with_no_mark_is_rejected_with_the_cause(start, encoding):
    content = read_reply(f"{start}Return Code: SUCCESS\nSummary: café".encode(encoding)).content
    assert "UTF-16 with no byte-order mark" in content.problems[0]


@pytest.mark.parametrize(
    "line",
    [
        "Return Code: success",
        "RETURN_CODE: `SUCCESS`",
        "**Return code: SUCCESS**",
        "__Status__: _Success_ ✅",
        "## Final status: 🎉 SUCCESS!",
        "Outcome: [SUCCESS] - no failures",
        "Status: SUCCESS (fixed the timeout)",
        "Status: SUCCESS with notes",
        "Status:\n\nSUCCESS",
        "1. Code: SUCCESS.",
        "# ✅ SUCCESS",
        "\x1b[1mStatus:\x1b[0m \x1b[32mSUCCESS\x1b[0m",
    ],
)
def test_a_code_may_be_decorated(line):
    assert reading(read_reply(line + FIELDS)) == "SUCCESS"


@pytest.mark.parametrize(
    "value",
    [
        "not a success",
        "NOT SUCCESS",
        "no success",
        "UNSUCCESSFUL",
        "SUCCESSFUL",
        "SUCCESS or FAILURE",
        "success or failure",
        "SUCCESS | FAILURE | PARTIAL",
        "success/failure",
        "success, failure, partial",
        "SUCCESS?",
        "SUCCESS-ish",
        "SUCCESS_WITH_ERRORS",
        "SUCCESS (partial)",
        "SUCCESS (not really)",
        "SUCCESS: false",
        "SUCCESS -> FAILURE",
        "SUCCESS was not possible",
        "SUCCESS if the tests pass",
        "Success criteria not met",
        "PARTIAL SUCCESS",
        "~~SUCCESS~~",
        "[ ] SUCCESS",
        "!SUCCESS",
        "不 SUCCESS",
        "success.py",
        "DONE",
        "",
    ],
)
def test_an_unclear_code_is_rejected(value):
    assert reading(read_reply(f"Status: {value}{FIELDS}")) == "rejected"
    report = {"summary": "s", "deliverables": ["a"], "checks_passed": [], "observations": []}
    assert reading(read_reply({"code": value, **report})) == "rejected"
