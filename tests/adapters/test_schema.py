"""`step.schema` as structured output: strict mode takes it, and what it admits is never misread."""

import copy
import json

import jsonschema
import pytest
from agents.strict_schema import ensure_strict_json_schema
from hypothesis import given, settings
from hypothesis import strategies as st

from phasegate import InvalidOutcome, Run, read_outcome

from scenarios import SUCCESS
from support import error, play, standard


def step_after(*replies):
    run = Run.start(standard(), goal="Add the export")
    for reply in replies:
        play(run, reply)
    return run.step


STEPS = {
    "may-plan": step_after(),
    "plain": step_after(SUCCESS),
    "may-resolve": step_after(SUCCESS | {"errors": [error()]}),
    "may-choose": step_after(SUCCESS, SUCCESS, SUCCESS),
}
each_step = pytest.mark.parametrize("step", STEPS.values(), ids=STEPS)

TRICKY = ["none", "N/A", "FAILURE", "SUCCESS", "code: MISSING", '{"code": "FAILURE"}', "```", "<think>", "slow-query"]
ANY_TEXT = st.text(min_size=1, max_size=12).filter(str.strip) | st.sampled_from(TRICKY)
ANY_NUMBER = st.integers(-5, 105) | st.floats(allow_nan=False, allow_infinity=False)


def admitted(schema, texts, numbers, fewest=0):
    """The values that a schema admits. It knows only the keywords that strict mode allows."""
    assert schema.keys() <= {
        "type",
        "enum",
        "anyOf",
        "items",
        "properties",
        "required",
        "additionalProperties",
        "description",
    }
    if "anyOf" in schema:
        return st.one_of([admitted(option, texts, numbers, fewest) for option in schema["anyOf"]])
    if "enum" in schema:
        return st.sampled_from(schema["enum"])
    if schema["type"] == "object":
        parts = schema["properties"].items()
        return st.fixed_dictionaries({name: admitted(part, texts, numbers, fewest) for name, part in parts})
    if schema["type"] == "array":
        return st.lists(admitted(schema["items"], texts, numbers, fewest), min_size=fewest, max_size=2)
    return {"string": texts, "number": numbers, "null": st.none()}[schema["type"]]


@each_step
def test_openais_strict_check_leaves_it_unchanged(step):
    jsonschema.Draft202012Validator.check_schema(step.schema)
    assert json.dumps(ensure_strict_json_schema(copy.deepcopy(step.schema))) == json.dumps(step.schema)


@each_step
def test_what_it_admits_reads_as_that_outcome_or_is_rejected_by_field(step):
    validator = jsonschema.Draft202012Validator(step.schema)

    @settings(max_examples=100)
    @given(admitted(step.schema, ANY_TEXT, ANY_NUMBER))
    def check(reply):
        validator.validate(reply)
        sent, outcome, problems = reply["result"], None, []
        try:
            outcome = read_outcome(json.dumps(reply), step=step)
        except InvalidOutcome as rejection:
            problems = rejection.problems
        assert all(any(name in problem for name in sent) for problem in problems)
        if not problems:
            assert outcome.code == sent["code"]
            assert len(outcome.errors) == len(sent["errors"] or ())

    check()


@each_step
def test_what_follows_its_descriptions_too_reads_back_exactly(step):
    @settings(max_examples=40)
    @given(admitted(step.schema, st.sampled_from(["slow-query", "two-tests", "rows"]), st.integers(0, 100), fewest=1))
    def check(reply):
        sent, read = reply["result"], read_outcome(json.dumps(reply), step=step).to_dict()
        errors = [(e["error_code"], e["severity"]) for e in sent.pop("errors") or ()]
        assert [(e["error_code"], e["severity"]) for e in read.pop("errors", ())] == errors
        assert read == {name: value for name, value in sent.items() if value is not None}

    check()


def unions_in(schema):
    if isinstance(schema, list):
        return sum(map(unions_in, schema))
    if not isinstance(schema, dict):
        return 0
    return ("anyOf" in schema or isinstance(schema.get("type"), list)) + unions_in(list(schema.values()))


def test_it_leaves_ten_of_anthropics_sixteen_unions_for_data():
    cells = {code: ["WORK", "FAILED"] for code in ("FAILURE", "PARTIAL", "TIMEOUT", "MISSING")}
    run = Run.start(standard(INIT={"on": cells | {"SUCCESS": ["CONTROLLER", "INIT"]}, "require_return_to": False}))
    play(run, SUCCESS | {"errors": [error()], "return_to": "INIT"})
    assert {"tasks", "resolves"} <= run.step.schema["properties"]["result"]["anyOf"][0]["properties"].keys()
    assert unions_in(run.step.schema) == 6
