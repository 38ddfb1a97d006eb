"""No pattern and no long list holds a driver up, and the keywords that see to that judge as jsonschema's do."""

import json
import subprocess
from itertools import combinations, count
from types import SimpleNamespace

import pytest
from jsonschema import Draft202012Validator

from phasegate import MachineError, load_machine
from phasegate.contract import schema_keywords
from phasegate.contract.data_schema import flaw_in, mismatches

from support import CLI, sample, single

WORDS, SENTENCE = r"^(\w+\s?)+$", "Add the search page for all recipes and ingredients, then test"
SLOW, TRAP = "^(a|aa)+$", "a" * 100 + "!"


def test_a_run_ends_although_its_pattern_backtracks(here):
    (here / "reply").write_text(json.dumps(sample("SUCCESS", data={"title": SENTENCE})))
    schema = {"type": "object", "properties": {"title": {"pattern": WORDS}}}
    (here / "m.yaml").write_text(json.dumps(single(agent="cat reply", data=schema, retry={"waits": []})))
    ended = subprocess.run([*CLI, "run", "m.yaml", "--goal", "g"], capture_output=True, text=True, timeout=30)
    assert ended.returncode
    assert json.dumps(WORDS) in ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("schema", "data"),
    [
        ({"properties": {"a": {"items": {"pattern": SLOW}}}}, {"a": [TRAP] * 50}),
        ({"properties": {"a": {"not": {"pattern": SLOW}}}}, {"a": TRAP}),
        ({"propertyNames": {"pattern": SLOW}}, {TRAP: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {TRAP: 1}),
        ({"unevaluatedProperties": False, "patternProperties": {SLOW: {}}}, {TRAP: 1}),
        (
            {"$schema": Draft202012Validator.META_SCHEMA["$id"], "properties": {"a": {"$ref": "#"}}, "pattern": SLOW},
            {"a": TRAP},
        ),
    ],
)
def test_a_match_that_would_never_end_is_a_mismatch(schema, data, monkeypatch):
    monkeypatch.setattr(schema_keywords, "MATCHING_SECONDS", 0.01)
    (said,) = mismatches(schema, data)
    assert f'took too long to check against {{"pattern":"{SLOW}"}}' in said


def test_all_the_matches_of_one_report_share_a_second(monkeypatch):
    ticks, timeouts = count(100, 0.375), []
    pattern = SimpleNamespace(search=lambda text, timeout: timeouts.append(timeout) or text)
    monkeypatch.setattr(schema_keywords, "time", SimpleNamespace(thread_time=lambda: next(ticks)))
    monkeypatch.setattr(schema_keywords, "regex", SimpleNamespace(compile=lambda _: pattern))
    assert mismatches({"properties": {"a": {"items": {"pattern": "."}}}}, {"a": list("abcd")}) == []
    assert timeouts == [1, 0.625, 0.25, 0]


def test_a_field_too_many_is_told_the_patterns_that_a_name_may_match():
    said = mismatches({"additionalProperties": False, "patternProperties": {"^a": {}, "^b": {}}}, {"c": 1})
    assert said[1:] == ['A name in `data` may also match "^a" or "^b".']


def test_a_field_that_a_pattern_names_is_judged_under_its_name_and_only_in_an_object():
    schema = {"properties": {"a": {"patternProperties": {"^b": {"type": "string"}}}}}
    assert mismatches(schema, {"a": {"b": 1}}) == ["`data.a.b` must be text, not a number."]
    assert mismatches(schema, {"a": 1}) == []


def test_a_pattern_may_name_a_unicode_property():
    schema = {"type": "object", "patternProperties": {r"^\p{Lu}": {"pattern": r"^\p{L}+$"}}}
    schema["additionalProperties"] = False
    assert flaw_in(schema) is None
    assert [bool(mismatches(schema, data)) for data in ({"É": "Zoë"}, {"É": "Z0"}, {"é": "Zoë"})] == [False, True, True]


def test_a_pattern_that_is_none_does_not_load():
    with pytest.raises(MachineError, match="is not a 'regex'"):
        load_machine(single(data={"type": "object", "properties": {"a": {"pattern": "("}}}))


def test_a_long_list_of_objects_is_checked_for_repeats():
    schema, items = {"properties": {"a": {"uniqueItems": True}}}, [{"n": n} for n in range(40_000)]
    assert mismatches(schema, {"a": items}) == []
    assert mismatches(schema, {"a": [*items, {"n": 7.0}]}) == ['`data.a` does not meet {"uniqueItems":true}.']


def test_items_are_equal_as_jsonschema_has_it():
    schema = {"properties": {"a": {"uniqueItems": True}}}
    values = [0, 1, 1.0, True, False, None, "1", [], {}, [1], [True], [1.0], {"a": 1, "b": 0}, {"b": 0, "a": 1}]
    for pair in combinations(values, 2):
        data = {"a": list(pair)}
        assert (not mismatches(schema, data)) == Draft202012Validator(schema).is_valid(data), pair


A, B = {"properties": {"a": {"const": 1}}, "required": ["a"]}, {"patternProperties": {"^b": {"const": 1}}}


@pytest.mark.parametrize("word", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize("rest", [False, {"const": 2}])
@pytest.mark.parametrize(
    "schema",
    [
        A | B,
        {"allOf": [A, B, True]},
        {"anyOf": [A, B]},
        {"oneOf": [A, B]},
        {"if": A, "then": B, "else": {"properties": {"c": {}}}},
        {"allOf": [B], "if": A},
        {"allOf": [{"allOf": [A], "unevaluatedProperties": {"const": 1}}]},
        {"allOf": [{"anyOf": [A, B]}]},
        {"dependentSchemas": {"a": B}, "properties": {"a": {}}},
        {"$ref": "#/$defs/b", "$defs": {"b": B}},
        {"allOf": [A | {"additionalProperties": {"const": 1}}]},
    ],
)
def test_other_fields_are_judged_as_jsonschema_judges_them(schema, rest, word):
    schema = schema | {word: rest}
    for keys in (keys for size in range(4) for keys in combinations("abc", size)):
        for data in (dict.fromkeys(keys, 1), dict.fromkeys(keys, 2)):
            assert (not mismatches(schema, data)) == Draft202012Validator(schema).is_valid(data), data


def test_of_a_schemas_own_formats_only_its_patterns_are_checked_whatever_is_installed():
    assert list(schema_keywords.PATTERN_FORMAT.checkers) == ["regex"]
