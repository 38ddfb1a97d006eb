import copy
import json
import pickle

import attrs
import pytest

from phasegate import Code, ErrorReport, Failure, InvalidOutcome, Outcome, Partial, Success
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import outcome_from
from phasegate.storage.codec import from_data

from support import SAMPLES, error, sample

FIELDS = [(code, name) for code, fields in SAMPLES.items() for name in fields if name != "code"]
MAY_BE_EMPTY = {"deliverables", "checks_passed", "observations", "completed", "alternatives"}


def problems(data):
    with pytest.raises(InvalidOutcome) as raised:
        outcome_from(data)
    return raised.value.problems


@pytest.mark.parametrize("code", Code)
def test_an_outcome_is_frozen_and_survives_json_and_pickle(code):
    data = sample(code, errors=[error()], resolves=["old"], return_to="WORK", data={"a": [1]}, reserved={"b": None})
    outcome = outcome_from(data)
    assert isinstance(outcome, Outcome)
    assert outcome.code is code
    assert outcome_from(sample(code)).to_dict() == sample(code)
    assert (outcome.to_dict()["reserved"], outcome.data, outcome.resolves) == ({"b": None}, {"a": [1]}, ("old",))
    copies = outcome_from(json.loads(json.dumps(outcome.to_dict()))), pickle.loads(pickle.dumps(outcome))
    assert {*copies, copy.deepcopy(outcome)} == {outcome}
    with pytest.raises(attrs.exceptions.FrozenInstanceError):
        outcome.return_to = "TEST"
    with pytest.raises(TypeError, match="read-only"):
        outcome.data["a"].append(2)


@pytest.mark.parametrize(("code", "name"), FIELDS)
def test_each_required_field_must_be_present_and_of_its_type(code, name):
    assert problems({k: v for k, v in sample(code).items() if k != name})[0].startswith(f"`{name}` is missing")
    value = SAMPLES[code][name]
    wrong = {str: ["", " \n", 3, ["a"]], list: ["abc", [""], [" "], [1], [None], {"a": 1}], int: ["60", -1, 100.1]}
    for bad in [None, True, *wrong[type(value)]]:
        (problem,) = problems(sample(code, **{name: bad}))
        assert problem.startswith(f"`{name}` must")
    if name in MAY_BE_EMPTY:
        assert getattr(outcome_from(sample(code, **{name: []})), name) == ()
    elif isinstance(value, list):
        assert problems(sample(code, **{name: []})) == [f"`{name}` must list at least one item."]


def test_percent_includes_its_ends_and_no_nan():
    assert [Partial([], ["a"], percent, "why").percent for percent in (0, 100, 0.5)] == [0, 100, 0.5]
    assert problems(sample("PARTIAL", percent=float("nan")))


def test_a_success_needs_evidence():
    with pytest.raises(InvalidOutcome, match="needs evidence"):
        Success("Done.", [], [], ["Trust me."])


def test_every_problem_is_named_at_once():
    with pytest.raises(InvalidOutcome) as raised:
        Failure("", [], "one", " ", errors=[{"status": "broken"}], data=[1], resolves=[3], return_to=4)
    assert len(raised.value.problems) == 10


@pytest.mark.parametrize("code", [None, "DONE", "success", 0, ["SUCCESS"]])
def test_there_are_five_codes_and_no_default(code):
    assert "SUCCESS, FAILURE, PARTIAL, TIMEOUT, MISSING" in problems(sample("SUCCESS") | {"code": code})[0]


@pytest.mark.parametrize("nothing", [None, "", []])
@pytest.mark.parametrize("code", ["SUCCESS", "FAILURE"])
def test_null_or_empty_means_absent_for_optional_fields(code, nothing):
    optional = dict.fromkeys(["errors", "resolves", "data", "tasks"], nothing) | {"return_to": nothing or None}
    assert outcome_from(sample(code, **optional)) == outcome_from(sample(code))


@pytest.mark.parametrize("data", [{"a": {1j}}, {1: "a"}, {"a": float("inf")}, {"a": 10**400}, {"a": int}])
def test_data_must_be_json(data):
    assert problems(sample("SUCCESS", data=data))


def test_an_outcome_does_not_change_with_the_callers_objects():
    data = sample("SUCCESS", deliverables=["a"], data={"list": [1]})
    outcome = outcome_from(data)
    data["deliverables"].append("b")
    data["data"]["list"].append(2)
    assert (outcome.deliverables, outcome.data) == (("a",), {"list": [1]})


def test_an_outcome_is_at_most_1_mib_and_32_levels_deep():
    room = 2**20 - len(json.dumps(sample("SUCCESS", summary=""), separators=(",", ":")))
    assert len(outcome_from(sample("SUCCESS", summary="x" * room)).summary) == room
    for summary in ("x" * (room + 1), "é" * (room // 2 + 1), "x" + "\1" * (room // 6 + 1)):
        assert "limit of 1 MiB" in problems(sample("SUCCESS", summary=summary))[0]
    nested = {}
    for _ in range(30):
        nested = {"a": nested}
    assert outcome_from(sample("SUCCESS", data=nested)).data == nested
    assert "32 levels" in problems(sample("SUCCESS", data={"a": nested}))[0]


@pytest.mark.parametrize(
    "change",
    [
        {"status": "ok"},
        {"error_code": "Slow Query"},
        {"error_code": "a--b"},
        {"message": ""},
        {"severity": "P0"},
        {"files": "a"},
    ],
)
def test_an_error_report_is_checked_too(change):
    with pytest.raises(InvalidOutcome, match=f"`{next(iter(change))}`"):
        ErrorReport(**error() | change)


def test_an_error_report_is_p2_unless_it_says_otherwise():
    assert ErrorReport("failed", "a", "b").severity == ErrorReport.from_dict(error(severity=None)).severity == "P2"


@pytest.mark.parametrize("change", [{"message": None}, {"exit_code": True}, {"problems": "abc"}, {"unknown": 1}])
def test_records_are_converted_strictly(change):
    assert from_data({"message": "m", "exit_code": 20}, Fault) == Fault("m", 20)
    with pytest.raises(ValueError, match="Error"):
        from_data({"message": "m", "exit_code": 20} | change, Fault)
