"""A program's own types, asked directly: what their validators refuse, and what would not be read back as it was."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest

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
