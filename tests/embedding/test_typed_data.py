"""A state's `data` key: the schema goes out, a mismatch is rejected by field, and the type comes back."""

import copy
import dataclasses
import datetime as dt
import enum
import json
import uuid
from pathlib import Path
from typing import Any, Literal, TypedDict

import attrs
import jsonschema
import pydantic
import pytest
from agents.strict_schema import ensure_strict_json_schema

from phasegate import InvalidArgument, InvalidOutcome, MachineError, Run, drive, load_machine, read_outcome
from phasegate.replies.prompt import MOST_DATA
from phasegate.replies.strict import is_strict
from phasegate.testing import failure, paths, simulate, success

from support import sample

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
NOON = dt.datetime(2030, 1, 2, 12)


class Tone(enum.Enum):
    DRY = "dry"
    WARM = "warm"


@dataclasses.dataclass
class Source:
    url: str
    seen: dt.datetime | None = None


@dataclasses.dataclass
class AsDataclass:
    title: str
    due: dt.date
    tone: Tone
    sources: list[Source]


@attrs.frozen
class AsAttrs:
    title: str
    due: dt.date
    tone: Tone
    sources: list[Source]


class AsTypedDict(TypedDict):
    title: str
    due: dt.date
    tone: Tone
    sources: list[Source]


class AsModel(pydantic.BaseModel):
    title: str
    due: dt.date
    tone: Tone
    sources: list[Source]


each_type = pytest.mark.parametrize("cls", [AsDataclass, AsAttrs, AsTypedDict, AsModel])


def draft(cls):
    return cls(title="Tides", due=dt.date(2030, 1, 2), tone=Tone.DRY, sources=[Source("a", NOON)])


def writing(data, **keys):
    states = {"WRITE": {"data": data, "on": ENDS | {"SUCCESS": "CHECK"}, **keys}, "CHECK": {"on": ENDS}}
    return load_machine({"retry": {"waits": [0]}, "states": states})


def problems_of(data, schema):
    with pytest.raises(InvalidOutcome) as rejected:
        read_outcome(json.dumps(sample("SUCCESS", data=data)), step=Run.start(writing(schema)).step)
    return rejected.value.problems


def data_in(step):
    return step.schema["properties"]["result"]["anyOf"][0]["properties"]["data"]


@each_type
@pytest.mark.parametrize("form", [success, lambda **fields: sample("SUCCESS", **fields)])
def test_an_object_goes_in_and_comes_back_as_its_type(cls, form):
    run = Run.start(writing(cls))
    assert run.report(form(data=draft(cls))).accepted
    assert run.step.outcomes["WRITE"].data["due"] == "2030-01-02"
    assert Run.restore(run.machine, json.loads(json.dumps(run.snapshot()))).step.data("WRITE", cls) == draft(cls)


@each_type
def test_a_mismatch_names_each_field(cls):
    wrong = {"due": "next week", "tone": "loud", "sources": [{"url": 3, "seen": "yesterday"}]}
    assert sorted(problems_of(wrong, cls)) == [
        '`data.due` does not meet {"format":"date"}.',
        '`data.sources[0].seen` does not meet {"format":"date-time"}.',
        "`data.sources[0].url` must be text, not a number.",
        "`data.title` is missing.",
        '`data.tone` must be one of "dry", "warm".',
    ]


@each_type
def test_the_schema_and_the_prompt_ask_for_it_and_strict_mode_takes_it(cls):
    step = Run.start(writing(cls)).step
    assert list(data_in(step)["properties"]) == ["title", "due", "tone", "sources"]
    assert ensure_strict_json_schema(copy.deepcopy(step.schema)) == step.schema
    assert is_strict(step.schema)
    jsonschema.validate({"result": success(data=draft(cls)).to_dict() | {"errors": []}}, step.schema)
    assert '"due":{' in step.prompt
    with pytest.raises(InvalidOutcome, match="holds no report"):
        read_outcome(step.prompt)


@each_type
def test_a_machine_with_a_type_is_still_plain_data(cls):
    assert load_machine(json.loads(writing(cls).text)).digest == writing(cls).digest


def test_only_a_success_is_held_to_the_schema():
    assert Run.start(writing(AsModel)).report(failure()).target == "FAILED"


def test_bounds_are_told_in_words_and_still_bind():
    schema = {"type": "object", "properties": {"score": {"type": "integer", "maximum": 5}}}
    told = {"type": "integer", "description": 'It must meet {"maximum":5}.'}
    assert data_in(Run.start(writing(schema)).step)["properties"] == {"score": told}
    assert problems_of({"score": 6}, schema) == ['`data.score` does not meet {"maximum":5}.']


class Part(pydantic.BaseModel):
    kind: Literal["part"] = "part"
    part_id: uuid.UUID = pydantic.Field(alias="partId")
    parts: list["Part"] = []


@dataclasses.dataclass
class Holder:
    part: Part


def test_a_model_may_be_recursive_have_aliases_and_sit_in_a_dataclass():
    held = Holder(Part(partId=uuid.uuid4(), parts=[Part(partId=uuid.uuid4())]))
    run = Run.start(writing(Holder))
    assert not is_strict(run.step.schema)
    run.report(success(data=held))
    assert run.step.data("WRITE", Holder) == held
    deep = {"part": {"partId": str(uuid.uuid4()), "parts": [{}]}}
    assert problems_of(deep, Holder) == ["`data.part.parts[0].partId` is missing."]


@pytest.mark.parametrize("kind", [dict[str, int], Any, tuple[int, str]])
def test_a_field_with_no_strict_form_is_left_open(kind):
    step = Run.start(writing(dataclasses.make_dataclass("Open", [("field", kind)]))).step
    value = {"a": 1} if kind == dict[str, int] else [1, "a"]
    jsonschema.validate({"field": value}, data_in(step))
    assert not is_strict(step.schema)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ({"type": "object", "properties": {"a": {"$ref": "other.json"}}}, "the reference 'other.json' is remote"),
        ({"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}}, "leads nowhere"),
        ({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/a"}}}, "round in a circle"),
        ({"type": "object", "properties": {"a": {"type": "text"}}}, "not a valid JSON Schema at `data.properties.a"),
        ({"type": "object", "requried": ["a"]}, "Did you mean 'required'"),
        ({"type": "object", "properties": {"a": {"min_length": 1}}}, "Did you mean 'minLength'"),
        ({"score": "integer"}, "Write `type: object`"),
        (list[str], "`data` is an object"),
        ("Draft", "expected a JSON Schema, found 'Draft'"),
        (dataclasses.make_dataclass("Odd", [("lock", type(NOON.isoformat))]), "the type Odd has no JSON Schema"),
    ],
)
def test_a_schema_that_could_not_work_does_not_load(data, said):
    with pytest.raises(MachineError, match=said):
        writing(data)


def test_references_cannot_blow_a_schema_up():
    levels = {f"l{n}": {"properties": {k: {"$ref": f"#/$defs/l{n + 1}"} for k in "abcdefgh"}} for n in range(9)}
    with pytest.raises(MachineError, match="more than 10,000 parts"):
        writing({"$ref": "#/$defs/l0", "$defs": levels | {"l9": {}}})


def test_extends_replaces_a_schema_whole(here):
    (here / "base.yaml").write_text(writing(AsModel).text)
    schema = {"type": "object", "properties": {"words": {"type": "integer"}}}
    machine = load_machine({"extends": "base.yaml", "states": {"WRITE": {"data": schema}}})
    assert machine.states["WRITE"].data == (schema,)


def test_a_command_that_only_exits_0_has_given_no_data(here):
    run = drive(Run.start(writing(AsModel, run="true")), {"CHECK": lambda step: success()})
    assert run.state == "HALTED"
    assert any("`data.title` is missing" in str(entry.fault) for entry in run.trail)


def test_with_children_the_key_describes_the_success_that_completes_each():
    inner = {"states": {"THINK": {"on": ENDS | {"SUCCESS": "SAY"}}, "SAY": {"on": ENDS}}}

    def held(**keys):
        machine = writing(AsModel, **keys)
        (child,) = machine.delegations["WRITE"].machines.values()
        return [len(state.data) for state in (machine.states["WRITE"], *child.states.values())]

    assert held(each="inputs.topics") == [0, 1]
    assert held(each="inputs.topics", machine=inner) == [0, 0, 1]
    assert held(machine=inner) == [1, 0, 1]


@pytest.mark.parametrize(
    ("keys", "said"), [({"parallel": {"a": {}}}, "belongs in a branch"), ({"machine": "standard"}, "at its controller")]
)
def test_a_key_that_no_report_could_meet_does_not_load(keys, said):
    with pytest.raises(MachineError, match=said):
        writing(AsModel, **keys)


def test_asking_for_data_that_is_not_there_says_why():
    run = Run.start(writing(AsModel))
    with pytest.raises(InvalidArgument, match="no SUCCESS of 'WRITE'"):
        run.step.data("WRITE", AsModel)
    run.report(success(data=draft(AsModel)))
    with pytest.raises(InvalidArgument, match=r"The data of WRITE is not a Source: .*`url`"):
        run.step.data("WRITE", Source)


def test_an_object_with_no_json_form_is_named():
    with pytest.raises(InvalidOutcome, match="holds a object, which is not JSON data"):
        success(data=Source(object()))


@pytest.mark.parametrize(("size", "whole"), [(MOST_DATA - 20, True), (MOST_DATA, False)])
def test_data_reaches_the_next_prompt_whole_or_the_prompt_says_that_it_does_not(size, whole):
    run = Run.start(writing({"type": "object"}))
    run.report(success(data={"text": "x" * size}))
    assert ("x" * size in run.step.prompt, "NOT WHOLE" in run.step.prompt) == (whole, not whole)


def test_a_joined_success_is_held_to_the_schema_too():
    branches = {"states": {"BOTH": {"parallel": {"a": {}}, "on": ENDS}}}
    run = Run.start(writing(AsModel, machine=branches))
    drive(run, dict.fromkeys(["WRITE.BOTH.a", "CHECK"], lambda step: success()))
    assert run.exit_code
    assert any("`data.title` is missing." in entry.objections for entry in run.children[0].trail)


def test_a_completed_runs_outcome_has_the_last_successs_data():
    run = Run.start(writing(AsModel))
    run.report(success(data=draft(AsModel)))
    run.report(success(data={"score": 3}))
    assert run.outcome().data == {"score": 3}


def test_data_that_does_not_fit_in_the_runs_outcome_is_said_to_be_left_out():
    run = Run.start(writing({"type": "object"}))
    run.report(success(deliverables=[f"{number}" * 100 for number in range(100)]))
    run.report(success(data={"text": "x" * (2**20 - 500)}))
    assert (run.outcome().data, "does not fit" in run.outcome().observations[-1]) == ({}, True)


@each_type
def test_a_bare_success_in_a_script_has_data_of_the_type(cls):
    assert simulate(writing(cls), ["SUCCESS"]).step.data("WRITE", cls)
    assert all(simulate(writing(cls), script).state == script.state for script in paths(writing(cls)))


def test_a_path_is_kept_as_text():
    cls = dataclasses.make_dataclass("Written", [("file", Path)])
    run = Run.start(writing(cls))
    run.report(success(data=cls(Path("a/b.md"))))
    assert (run.step.outcomes["WRITE"].data, run.data("WRITE", cls).file) == ({"file": "a/b.md"}, Path("a/b.md"))


def test_a_type_whose_own_objects_could_not_meet_its_schema_does_not_load():
    with pytest.raises(MachineError, match="its field `_key` is private"):
        writing(attrs.make_class("Keyed", {"_key": attrs.field(type=str)}))


def test_an_each_takes_its_items_and_their_shape_from_the_type():
    def fanning(each):
        states = {"WRITE": {"data": AsModel, "on": ENDS | {"SUCCESS": "VISIT"}}, "VISIT": {"each": each, "on": ENDS}}
        return load_machine({"states": states})

    with pytest.raises(MachineError, match=r"has no field 'source'\. Did you mean 'sources'"):
        fanning("WRITE.source")
    run = Run.start(fanning("WRITE.sources"))
    assert list(data_in(run.step)["properties"]["sources"]["items"]["properties"]) == ["url", "seen"]
    run.report(success(data=draft(AsModel)))
    run.report(success(data=run.step.item))
    assert run.data("VISIT", list[Source]) == [Source("a", NOON)]
