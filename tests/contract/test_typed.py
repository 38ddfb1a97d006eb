"""A program's own types, asked directly: what their validators refuse, and what would not be read back as it was."""

from contextlib import nullcontext
from dataclasses import dataclass, make_dataclass
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest
from typing_extensions import TypedDict

from phasegate.contract.typed import json_of, refusals, schema_of


class Order(pydantic.BaseModel):
    counts: list[pydantic.PositiveInt]


@pydantic.dataclasses.dataclass
class Line:
    count: pydantic.PositiveInt


@dataclass
class Basket:
    lines: dict[str, list[Line]]


def test_a_pydantic_model_names_each_field_that_it_refuses():
    assert refusals({"counts": [1]}, Order) == []
    why = "is not valid: Input should be greater than 0."
    assert refusals({"counts": [0, 1, 0]}, Order) == [f"`data.counts.0` {why}", f"`data.counts.2` {why}"]


def test_a_pydantic_dataclass_is_validated_wherever_it_stands():
    assert refusals({"lines": {"a": [{"count": 1}]}}, Basket) == []
    (said,) = refusals({"lines": {"a": [{"count": 0}]}}, Basket)
    assert said.startswith("`data` is not valid: 1 validation error for Line count Input should be greater than 0")


class Faulty(Exception):
    def errors(self):
        return []


@pytest.mark.parametrize(
    ("error", "said"), [(AssertionError("Too few."), "Too few"), (AssertionError(), "AssertionError")]
)
def test_a_validator_refuses_in_its_own_words(error, said):
    @dataclass
    class Checked:
        def __post_init__(self):
            raise error

    assert refusals({}, Checked) == [f"`data` is not valid: {said}."]


def test_a_validators_own_bug_is_given_with_its_place():
    class Checked(pydantic.BaseModel):
        def model_post_init(self, _):
            raise Faulty

    place = f"{__file__}:{Checked.model_post_init.__code__.co_firstlineno + 1}"
    assert refusals({}, Checked) == [f"`data` is not valid: its validator raised Faulty() at {place}."]


@dataclass
class Doubled:
    n: int

    def __post_init__(self):
        self.n *= 2


@attrs.define
class Box:
    inside: dict[str, list[Doubled]]


class Crate(msgspec.Struct):
    inside: Doubled


@dataclass
class Coded:
    code: Annotated[str, msgspec.Meta(pattern="^a")]
    inside: Doubled


class Emptied(pydantic.BaseModel):
    n: Annotated[int | None, pydantic.PlainSerializer(lambda n: None if n else 1)]


class Shortened(pydantic.BaseModel):
    n: Annotated[list[int], pydantic.PlainSerializer(lambda n: n[1:])]


@pytest.mark.parametrize(
    ("value", "place"),
    [
        (Box({"a": [Doubled(0), Doubled(1)]}), "Box.inside.a[1].n"),
        (Crate(Doubled(1)), "Crate.inside.n"),
        (Coded("a", Doubled(1)), "Coded.inside.n"),
        (Crate({"n": 0}), "Crate.inside"),
        (Emptied(n=1), "Emptied.n"),
        (Emptied(n=None), "Emptied.n"),
        (Shortened(n=[1, 1]), "Shortened.n"),
    ],
)
def test_a_field_that_would_be_read_back_changed_is_named(value, place):
    with pytest.raises(ValueError, match="with another value") as refused:
        json_of(value)
    assert f"`{place}`" in str(refused.value)


@attrs.define
class Loose:
    anything: Any
    uncompared: Doubled = attrs.field(eq=False)
    _private: int = 0


def test_only_the_fields_that_make_up_a_value_must_be_read_back_and_only_if_they_fit():
    assert json_of(Loose({1}, Doubled(1), 5)) == {"anything": [1], "uncompared": {"n": 2}}
    assert json_of(Coded("b", Doubled(1))) == {"code": "b", "inside": {"n": 2}}


@pytest.mark.parametrize(
    ("options", "is_refused"),
    [
        ({"default": 0}, True),
        ({"eq": False}, True),
        ({"default": 0, "eq": False}, False),
        ({"default": 0, "init": False}, False),
    ],
)
def test_a_private_field_is_refused_if_the_object_depends_on_it(options, is_refused):
    cls = attrs.make_class("Keeper", {"_kept": attrs.field(type=int, **options)})
    with pytest.raises(ValueError, match="`_kept` is private") if is_refused else nullcontext():
        assert "Keeper" in schema_of(cls)["$defs"]


PATHED = {"n": Annotated[int, pydantic.Field(validation_alias=pydantic.AliasPath("a", "b"))]}


def holding(cls, config=None, default=...):
    return pydantic.create_model("Holder", __config__=config, inside=(cls, default))


def kinds_with_a_path(**config):
    """A model, a dataclass and a TypedDict, each with a field that is read only from deep in the data."""
    plain = pydantic.dataclasses.dataclass(make_dataclass("Plain", PATHED.items()), config=config)
    keyed = pydantic.with_config(config)(TypedDict("Keyed", PATHED))
    return pydantic.create_model("Model", __config__=config, **PATHED), plain, keyed


def test_a_field_that_is_read_only_through_a_path_is_refused_wherever_it_stands():
    kinds = kinds_with_a_path()
    for cls in (*map(holding, kinds), holding(kinds[0], default=None), list[kinds[0]]):
        with pytest.raises(ValueError, match="`n` is read only through an AliasPath"):
            schema_of(cls)
    for cls in kinds_with_a_path(validate_by_name=True):
        assert schema_of(holding(cls))["required"] == ["inside"]


def test_a_nested_class_with_no_config_follows_the_model_that_holds_it():
    cls = holding(make_dataclass("Plain", PATHED.items()) | None, config={"validate_by_name": True})
    assert schema_of(cls)["required"] == ["inside"]


def test_a_field_named_default_is_looked_at_and_a_default_value_is_not():
    assert "inside" in schema_of(holding(dict, default={"type": "model-fields"}))["properties"]
    with pytest.raises(ValueError, match="AliasPath"):
        schema_of(pydantic.create_model("Holder", default=kinds_with_a_path()[0]))


def test_a_pydantic_dataclass_is_written_with_the_names_that_it_reads():
    @pydantic.dataclasses.dataclass(config={"validate_by_alias": False, "validate_by_name": True})
    class Named:
        total: int = pydantic.Field(alias="Total")

    assert json_of(Named(total=1)) == {"total": 1}


def test_a_field_that_only_one_side_has_is_a_change():
    base = attrs.make_class("Base", {"n": attrs.field(type=int, default=0)}, slots=True)
    wider, holder = attrs.make_class("Wider", ["more"], bases=(base,), kw_only=True), make_dataclass("A", [("b", base)])
    emptied = base()
    del emptied.n
    for value, place in ((holder(wider(more=1)), "A.b.more"), (emptied, "Base.n")):
        with pytest.raises(ValueError, match=place):
            json_of(value)


def test_what_a_serializer_writes_is_kept_and_is_read_back_even_if_it_fits_no_schema():
    joined = pydantic.create_model("Joined", n=Annotated[list[str], pydantic.PlainSerializer(",".join)])
    assert json_of(joined(n=["a", "b"])) == {"n": "a,b"}
    raised = pydantic.create_model("Raised", n=Annotated[int, pydantic.PlainSerializer(lambda n: str(n + 1))])
    with pytest.raises(ValueError, match="with another value"):
        json_of(raised(n=1))


def test_a_pydantic_dataclass_is_validated_once():
    @pydantic.dataclasses.dataclass
    class Counted:
        n: Annotated[int, pydantic.Field(le=1), pydantic.AfterValidator(lambda n: n + 1)]

    assert refusals({"n": 1}, Counted) == []


def test_a_class_with_a_private_cache_may_be_used_twice():
    cls = attrs.make_class("Keeper", {"_kept": attrs.field(type=int, default=0, eq=False)})
    assert set(schema_of(make_dataclass("Pair", [("a", cls), ("b", cls)]))["$defs"]) == {"Keeper", "Pair"}
