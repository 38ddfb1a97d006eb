"""An object comes out of `data` as it went in, and its class's own validators judge each report."""

import dataclasses
import json
import threading
from typing import Annotated, Any

import attrs
import msgspec
import pydantic
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AliasChoices, AliasGenerator, AliasPath, BaseModel, ConfigDict, Field, create_model

from phasegate import InvalidOutcome, MachineError, Run, drive, load_machine
from phasegate.adapters.langgraph import build_graph
from phasegate.testing import paths, simulate, success

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def machine_of(cls, **keys):
    return load_machine({"retry": {"waits": [0]}, "states": {"A": {"data": cls, "on": ENDS, **keys}}})


def model(config=None, **field):
    return create_model("Sum", total=(int, Field(0, **field)), __config__=config).model_construct(total=500)


@pydantic.dataclasses.dataclass
class Checked:
    total: int = Field(0, validation_alias="In", serialization_alias="Out")


class Swapped(BaseModel):
    a: int = Field(0, serialization_alias="b")
    b: int = Field(0, serialization_alias="a")


class Renamed(msgspec.Struct, rename="camel"):
    grand_total: int = 0
    rest: int = msgspec.field(default=0, name="Rest")


@attrs.define
class Aliased:
    total: int = attrs.field(default=0, alias="amount")


ALIASED = [
    model(alias="Total"),
    model(serialization_alias="Total"),
    model(validation_alias="Total"),
    model(validation_alias="In", serialization_alias="Out"),
    model(validation_alias=AliasChoices(AliasPath("a", 0), "In", "Other")),
    model(validation_alias=AliasPath("In")),
    model(ConfigDict(populate_by_name=True), validation_alias=AliasPath("a", "b")),
    model(ConfigDict(validate_by_alias=False, validate_by_name=True), alias="Total"),
    model(ConfigDict(alias_generator=AliasGenerator(validation_alias=str.upper, serialization_alias=str.title))),
    Swapped(a=1, b=2),
]


def comes_back(value):
    run = Run.start(machine_of(type(value)))
    assert run.report(success(data=value)).accepted
    return run.data("A", type(value))


@pytest.mark.parametrize("value", [*ALIASED, Renamed(500, 1), Aliased(amount=500)])
def test_a_field_with_another_name_comes_back_equal(value):
    held = dataclasses.make_dataclass("Held", [("parts", list[type(value)])])([value])
    assert (comes_back(value), comes_back(held)) == (value, held)


@pytest.mark.parametrize("value", [*ALIASED, Checked(In=500)])
def test_so_it_does_deep_inside_a_model(value):
    inner = pydantic.RootModel[dict[int, list[type(value) | None]]]
    outer = create_model("Outer", parts=(inner, Field(serialization_alias="Parts")))(parts=inner({1: [None, value]}))
    assert comes_back(outer) == outer


@pytest.mark.parametrize(
    ("cls", "said"),
    [
        (type(model(validation_alias=AliasPath("a", "b"))), "`total` is read only through an AliasPath"),
        (attrs.make_class("Keyed", {"_total": attrs.field(type=int, default=0)}), "`_total` is private"),
    ],
)
def test_a_class_whose_field_would_be_lost_does_not_load(cls, said):
    with pytest.raises(MachineError, match=said):
        machine_of(cls)


@dataclasses.dataclass
class Cents:
    total: int

    def __post_init__(self):
        self.total *= 100


@dataclasses.dataclass
class Plain:
    total: Annotated[int, Field(serialization_alias="Total")] = 0


@pytest.mark.parametrize(
    "value",
    [
        model(exclude=True),
        Cents(5),
        create_model("Login", total=(pydantic.SecretStr, ...))(total="hidden"),
        create_model("Outer", part=(Plain, ...))(part=Plain(500)),
    ],
)
def test_an_object_that_would_come_back_changed_is_refused(value):
    with pytest.raises(InvalidOutcome, match=r"\.total`, which would be read back from JSON with another value"):
        success(data=value)


def test_a_field_of_any_type_is_kept_in_its_json_form():
    loose = create_model("Loose", part=(Any, ...))
    assert success(data=loose(part=(Cents(1), {1: {2}}))).data == {"part": [{"total": 100}, {"1": [2]}]}


def at_most_100(amount):
    if amount > 100:
        raise ValueError("too large")
    return amount


class AsModel(BaseModel):
    amount: Annotated[int, pydantic.AfterValidator(at_most_100)]


@attrs.define
class AsAttrs:
    amount: int = attrs.field(validator=lambda _, __, amount: at_most_100(amount))


@dataclasses.dataclass
class AsDataclass:
    amount: int

    def __post_init__(self):
        assert self.amount <= 100, "too large"


class AsStruct(msgspec.Struct):
    amount: int

    def __post_init__(self):
        at_most_100(self.amount)


def learning(step):
    """Reports too much, until it is told so."""
    return success(data={"amount": 50 if "too large" in step.prompt else 500})


@pytest.mark.parametrize("cls", [AsModel, AsAttrs, AsDataclass, AsStruct])
def test_a_classs_validators_reject_the_report_that_they_refuse(cls):
    run = Run.start(machine_of(cls))
    assert [run.report(learning(run.step)).accepted for _ in range(2)] == [False, True]
    assert drive(Run.start(machine_of(cls)), {"A": learning}).data("A", cls).amount == 50


def test_so_do_those_of_a_class_that_it_holds():
    checked = pydantic.dataclasses.dataclass(dataclasses.make_dataclass("Checked", AsModel.__annotations__.items()))
    for cls in (AsModel, AsAttrs, AsDataclass, AsStruct, checked):
        run = Run.start(machine_of(dataclasses.make_dataclass("Held", [("parts", list[cls])])))
        assert [run.report(success(data={"parts": [{"amount": n}]})).accepted for n in (500, 50)] == [False, True]


def test_an_object_that_breaks_a_backtracking_pattern_is_rejected():
    cls = dataclasses.make_dataclass("Titled", [("title", Annotated[str, msgspec.Meta(pattern=r"^(\w+\s?)+$")])])
    run = Run.start(machine_of(cls))
    assert [run.report(success(data=cls("Add the search page" * 5 + end))).accepted for end in "!s"] == [False, True]


INNER = {"states": {"B": {"on": ENDS}}}


@pytest.mark.parametrize(
    ("state", "path"),
    [
        ({"data": AsModel, "each": "inputs.items"}, "A"),
        ({"data": AsModel, "machine": INNER}, "A.B"),
        ({"data": AsModel, "machine": INNER, "each": "inputs.items"}, "A.B"),
        ({"parallel": {"b": {"data": AsModel}}}, "A.b"),
        ({"parallel": {"b": {"machine": {"states": {"C": {"data": AsModel, "on": ENDS}}}}}}, "A.b.C"),
    ],
)
def test_they_judge_a_child_run(state, path):
    run = Run.start(load_machine({"states": {"A": state | {"on": ENDS}}}), inputs={"items": [1]})
    assert drive(run, {path: learning}).state == "COMPLETED"
    assert [entry.outcome.data for entry in run.children[0].trail if entry.outcome] == [{"amount": 50}]


def test_they_judge_a_stored_run_in_a_process_that_has_loaded_the_machine(store):
    machine = machine_of(AsModel)
    Run.start(load_machine(json.loads(machine.text)), store=store, id="kept")
    assert not Run.open(store, "kept").report(success(data={"amount": 500})).accepted


def test_they_judge_a_langgraph_node():
    graph = build_graph(machine_of(AsModel), {"A": learning}).compile(InMemorySaver())
    assert graph.invoke({"goal": "g"}, {"configurable": {"thread_id": "1"}})["outcome"]["data"] == {"amount": 50}


def refund(check):
    return create_model("Refund", amount=(Annotated[int, pydantic.AfterValidator(check)], ...))


def test_classes_with_one_schema_are_not_taken_for_each_other():
    strict, lax = machine_of(refund(at_most_100)), machine_of(refund(abs))
    assert strict.digest == lax.digest
    assert [Run.start(m).report(success(data={"amount": 500})).accepted for m in (strict, lax)] == [False, True]
    states = {"A": {"data": refund(abs), "on": ENDS | {"SUCCESS": "B"}}, "B": {"data": refund(at_most_100), "on": ENDS}}
    run = Run.start(load_machine({"states": states}))
    assert [run.report(success(data={"amount": 500})).accepted for _ in "AB"] == [True, False]


def test_a_validator_is_held_to_the_states_time_limit():
    released = threading.Event()
    run = Run.start(machine_of(refund(lambda amount: released.wait(30)), timeout=0.1))
    run.report(success(data={"amount": 1}))
    released.set()
    assert "did not finish within" in run.trail[-1].fault.message


def test_a_simulation_holds_only_given_data_to_them():
    machine = machine_of(refund(lambda amount: at_most_100(amount + 100)))
    assert all(simulate(machine, script).state == script.state for script in paths(machine))
    assert "too large" in simulate(machine, [success(data={"amount": 7})]).trail[-1].fault.message


def test_a_models_pattern_may_name_a_unicode_property():
    run = Run.start(machine_of(create_model("Person", name=(str, Field(pattern=r"^\p{L}+$")))))
    assert [run.report(success(data={"name": name})).accepted for name in ("Z0", "Zoë")] == [False, True]


def test_a_bug_in_a_validator_is_named_with_its_place():
    @dataclasses.dataclass
    class Priced:
        item: int

        def __post_init__(self):
            raise KeyError(self.item)

    run = Run.start(machine_of(Priced))
    run.report(success(data={"item": 1}))
    assert f"its validator raised KeyError(1) at {__file__}:" in run.step.prompt
