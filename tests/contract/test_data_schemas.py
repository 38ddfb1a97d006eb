"""The schema of a state's `data`: which are sound, what a mismatch is told, and those that are made from types."""

import datetime
from pathlib import Path
from typing import Annotated, Generic, TypedDict, TypeVar

import attrs
import msgspec
import pydantic
import pytest

from phasegate.contract import data_schema
from phasegate.contract.data_schema import flaw_in, inlined, mismatches
from phasegate.contract.typed import json_of, schema_of

OBJECT, TEXT = {"type": "object"}, {"type": "string"}
TIME = {"type": "string", "format": "time"}
ITSELF = {"$ref": "#"}
T = TypeVar("T")


def having(field, **keys):
    return {"properties": {"a": field}, **keys}


@pytest.mark.parametrize(
    "schema",
    [
        having(True),
        having(ITSELF),
        OBJECT | {"$id": "urn:a"},
        *({word: [OBJECT]} for word in ("anyOf", "oneOf", "allOf")),
    ],
)
def test_a_schema_of_objects_is_sound(schema):
    assert flaw_in(schema) is None


@pytest.mark.parametrize(
    ("schema", "why"),
    [
        ({"anyOf": [True, TEXT]}, "`data` is an object"),
        (having({"$id": "urn:a"}), "an inner `$id`"),
        (having({"$dynamicRef": "#a"}), "a `$dynamicRef`"),
        (OBJECT | ITSELF, "in a circle"),
        (OBJECT | {"dependentSchemas": {"a": ITSELF}}, "in a circle"),
        (having({"$ref": "#/properties/a"}), "in a circle"),
        *((OBJECT | {word: [ITSELF]}, "in a circle") for word in ("allOf", "anyOf", "oneOf")),
        *((OBJECT | {"if": OBJECT, word: ITSELF}, "in a circle") for word in ("not", "if", "then", "else")),
        (having({"min_length": 1}), "'min_length' is not a keyword"),
    ],
)
def test_a_schema_that_could_not_work_has_its_flaw_named(schema, why):
    assert why in flaw_in(schema)


def test_a_schema_may_have_as_many_parts_as_the_limit(monkeypatch):
    monkeypatch.setattr(data_schema, "_MOST_PARTS", 2)
    assert flaw_in(having({})) is None
    assert "more than 2 parts" in flaw_in(having(having({})))


def test_references_are_written_out_and_one_to_an_enclosing_schema_is_told_in_words():
    named = {"Text": TEXT, "Any": True, "Node": having({"$ref": "#/$defs/Node"})}
    options = [{"$ref": "#"}, *({"$ref": f"#/$defs/{name}"} for name in named)]
    whole, node = ({"description": f"The same shape as the {name} that this is in."} for name in ("whole", "Node"))
    dropped = {"$defs": named, "definitions": {}, "$schema": "urn:s", "$id": "urn:a"}
    assert inlined({"anyOf": options, **dropped}) == {"anyOf": [whole, TEXT, {}, having(node)]}


@pytest.mark.parametrize(
    ("field", "value", "sentence"),
    [
        ({"additionalProperties": False}, {"b": 1}, "`data.a` has a field too many."),
        ({"type": ["string", "integer", "number"]}, [], "`data.a` must be text or a whole number or a number, not"),
        (
            {"type": ["boolean", "array", "object", "null"]},
            1,
            "`data.a` must be true or false or a list or an object or null,",
        ),
        ({"const": "xy"}, 1, '`data.a` must be one of "xy".'),
        ({"anyOf": [TEXT, {"required": ["b"]}]}, {}, "`data.a.b` is missing."),
        ({"anyOf": [TEXT, {"properties": {"b": TEXT}}]}, {"b": 1}, "`data.a.b` must be text"),
        ({"anyOf": [{"required": ["b"], "minProperties": 1}, {"required": ["c"]}]}, {}, "`data.a.c` is missing."),
        *(
            ({"format": name}, "x", "`data.a` does not meet")
            for name in ("date", "date-time", "time", "uuid", "decimal")
        ),
    ],
)
def test_a_mismatch_is_one_sentence_that_says_where_and_what(field, value, sentence):
    assert [found[: len(sentence)] for found in mismatches(having(field), {"a": value})] == [sentence]


def test_only_the_first_hundred_mismatches_are_told_and_only_our_formats_are_checked():
    assert len(mismatches(having({"items": TEXT}), {"a": [0] * 101})) == 100
    assert mismatches(having({"format": "email"}), {"a": "x"}) == []


def test_a_remote_reference_is_never_fetched(here):
    (here / "other.json").write_text("{}")
    with pytest.raises(data_schema.Unresolvable):
        mismatches({"$ref": (here / "other.json").as_uri()}, {})


class Inner(pydantic.BaseModel):
    day: datetime.date

    @pydantic.computed_field
    def year(self) -> int:
        return self.day.year


class Outer(pydantic.BaseModel):
    inner: Inner


class Pair(TypedDict, Generic[T]):
    z: T
    a: datetime.time


@attrs.define
class Loose:
    at: datetime.time = None


def test_json_has_only_text_for_keys_a_fixed_order_and_what_a_model_can_be_made_from_again():
    assert json_of(Inner(day="2020-01-02")) == {"day": "2020-01-02"}
    assert (json_of({1: {3, 8, 1}}), list(json_of({"b": 1, "a": 2}))) == ({"1": [1, 3, 8]}, ["a", "b"])


def test_a_models_schema_is_its_own_wherever_it_stands():
    assert (schema_of(Path), schema_of(Outer)) == (TEXT, Outer.model_json_schema())
    assert schema_of(list[Inner])["items"] == Inner.model_json_schema()
    assert inlined(schema_of(list[Outer]))["items"] == inlined(Outer.model_json_schema())


@pytest.mark.parametrize(
    ("kind", "schema"),
    [
        (Annotated[datetime.time, msgspec.Meta(description="At.")], TIME | {"description": "At."}),
        (dict[str, datetime.time], OBJECT | {"additionalProperties": TIME}),
        (dict, OBJECT),
        (None | datetime.time | int, {"anyOf": [TIME, {"type": "integer"}, {"type": "null"}]}),
    ],
)
def test_a_time_has_its_format_wherever_it_stands(kind, schema):
    assert schema_of(kind) == schema


def test_a_typed_dicts_fields_keep_their_order_and_a_class_may_require_none():
    assert list(inlined(schema_of(Pair[int]))["properties"].items()) == [("z", {"type": "integer"}), ("a", TIME)]
    assert inlined(schema_of(Loose))["properties"]["at"] == TIME | {"default": None}
    assert len(schema_of(list[Loose] | dict[str, Loose])["anyOf"]) == 2


def test_a_model_is_written_by_its_own_class_even_if_that_is_a_dataclass(recwarn):
    @pydantic.dataclasses.dataclass
    class Aliased:
        n: Annotated[int, pydantic.Field(alias="number")]

    assert (json_of(Aliased(number=1)), recwarn.list) == ({"number": 1}, [])


def test_a_class_has_the_fields_that_it_inherits():
    @attrs.define
    class Derived(Loose):
        n: int = 0

    assert list(inlined(schema_of(Derived))["properties"]) == ["at", "n"]


def test_a_union_may_have_fewer_options_in_its_schema_than_it_has_types():
    first, second = (msgspec.defstruct(name, [], tag=True) for name in ("First", "Second"))
    assert schema_of(first | second | datetime.time | None)["anyOf"][2:] == [{"type": "null"}]
