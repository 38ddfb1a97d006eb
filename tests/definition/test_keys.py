"""The edges of what loads, and what each key of a file becomes."""

import hashlib
import importlib.util
import json

import pytest
from jsonschema import Draft202012Validator

from phasegate import MachineError, load_machine
from phasegate.contract.exceptions import MachineNotFound
from phasegate.contract.step import Requirements
from phasegate.definition.graph import Graph
from phasegate.definition.keys import machine_schema
from phasegate.definition.machine import Controller, Limits, Retry, State

from support import ROOT, single, standard

ON = single()["states"]["WORK"]["on"]
CELLS = {code: (target,) for code, target in ON.items()}


def problems(data):
    try:
        load_machine(data)
    except MachineError as error:
        assert all(problem and "None" not in problem for problem in error.problems)  # noqa: PT017
        return error.problems
    return []


def test_what_a_machine_has_when_its_file_says_nothing():
    machine = load_machine({"states": {"WORK": {"on": ON}}})
    retry = Retry((0, 2, 8), 21_600)
    assert machine.states == {
        "WORK": State(
            "WORK", CELLS, "agent", None, None, "", 3600, retry, (), False, None, True, None, {}, {}, ("SUCCESS",)
        )
    }
    assert (machine.name, machine.description, machine.gates, machine.on_stop) == ("machine", "", (), None)
    assert (machine.limits, machine.controller) == (Limits(3, 2, 3, 50, 50, None), None)
    assert machine.requirements("WORK", True) == Requirements("", (), False, {}, 0, None, must_choose=("SUCCESS",))


def test_what_each_key_becomes():
    state = {"run": ["make", ""], "instructions": "Do.", "timeout": "1h1m1.5s", "retry": {"max_wait": 0}}
    state |= {"verify": ["a", ["b", "c"]], "verify_deliverables": "Yes", "exit_codes": {2: "retry"}, "cwd": "sub"}
    state |= {"on": {"MISSING": "FAILED", "FAILURE": ["INIT", "FAILED"]}, "halt_on_missing": "no", "env": {"A": 1}}
    limits = {"failures": 1, "timeouts": 4, "stalls": 5, "steps": 6, "planned_tasks": 7, "cost": 0.25}
    keys = {"description": "All.", "on_stop": ["tell"], "limits": limits, "retry": {"waits": 1}}
    machine = standard(INIT=state, WORK={"agent": "ask"}, DONE={"manual": True}, **keys)
    cells = {"SUCCESS": ("CONTROLLER",), "FAILURE": ("INIT", "FAILED"), "MISSING": ("FAILED",)}
    cells |= dict.fromkeys(["PARTIAL", "TIMEOUT"], ("INIT",))
    assert machine.states["INIT"] == State(
        *("INIT", cells, "run", "run", ("make", ""), "Do.", 3661.5, Retry((1,), 0), ("a", ("b", "c")), True),
        *({2: "retry"}, False, "sub", {"A": "1"}),
        must_choose=("SUCCESS",),
    )
    assert [(s.kind, s.command, s.timeout) for s in map(machine.states.get, ["WORK", "DONE"])] == [
        ("agent", "ask", 3600),
        ("manual", None, None),
    ]
    assert (machine.description, machine.on_stop, machine.limits) == ("All.", ("tell",), Limits(**limits))
    assert machine.controller == Controller("CONTROLLER", "WORK", "COMPLETED")
    assert machine.requirements("INIT", True) == Requirements(
        "Do.", ("a", "b c"), True, {"FAILURE": cells["FAILURE"]}, 7, "CONTROLLER", must_choose=("SUCCESS",)
    )
    assert (machine.requirements("INIT", False).planned_tasks, machine.requirements("WORK", True).planned_tasks) == (
        0,
        0,
    )


def test_machines_are_equal_by_their_text_and_a_digest_never_changes():
    machine = load_machine(single())
    assert len({machine, load_machine(single()), standard()}) == 2
    assert machine.digest == hashlib.sha256(machine.text.encode()).hexdigest()[:32]


def named(name):
    return {"states": {name: {"on": dict.fromkeys(ON, "FAILED") | {"SUCCESS": "COMPLETED"}}}}


def limit(**limits):
    return single() | {"limits": limits}


@pytest.mark.parametrize(
    ("loads", "refused"),
    [
        *(
            (limit(**{key: 1}), limit(**{key: 0}))
            for key in ("failures", "timeouts", "stalls", "steps", "planned_tasks")
        ),
        (limit(steps=10**9), limit(steps=10**9 + 1)),
        (limit(steps=20.0), limit(steps=1.5)),
        (single(env={"A": 2**299 - 1}), single(env={"A": 2**299})),
        (single(env=dict.fromkeys(range(1_000), "")), single(env=dict.fromkeys(range(1_001), ""))),
        (limit(steps=2), limit(steps="2")),
        (limit(steps=2), limit(steps=[2])),
        (limit(steps=2), limit(steps=2**400)),
        (limit(planned_tasks=10_000), limit(planned_tasks=10_001)),
        (limit(cost=10**9), limit(cost=10**9 + 1)),
        (limit(cost=1e-9), limit(cost=0.0)),
        (single(timeout=0.5), single(timeout=0)),
        (single(timeout="1h30m"), single(timeout="1h30")),
        (single(timeout="1m30s"), single(timeout="1m30")),
        (single(timeout="30"), single(timeout="soon")),
        (single(manual="false"), single(manual="maybe")),
        (single(run=["a", ""]), single(run=["", "a"])),
        (single(run="a"), single(run=[])),
        (single(run="a"), single(run=" ")),
        (single(run=["a", "b"]), single(run=["a", None])),
        (single(run="a", manual=False), single(run="a", manual=True)),
        (single(agent="a"), single(run="a", agent="a")),
        (single(instructions=" "), single(instructions="\0")),
        (single(instructions="X"), single(instructions="\ud800")),
        (single(instructions="a"), single(instructions={"a": "b"})),
        (single(cwd="a"), single(cwd=" ")),
        (single(verify=[]), single(verify=[" "])),
        (single(env={"a b": ""}), single(env={"a=b": ""})),
        (single(env={}), single(env=[])),
        (single(exit_codes="pytest"), single(exit_codes="unknown")),
        (single(exit_codes={0: "FAILURE", 255: "SUCCESS"}), single(exit_codes={256: "SUCCESS"})),
        (single(exit_codes={1: "TIMEOUT"}), single(exit_codes={1: "PARTIAL"})),
        (single(on=ON | {"FAILURE": ["FAILED"]}), single(on=ON | {"FAILURE": []})),
        (named("a" * 100), named("a" * 101)),
        (named("a b"), named("a\tb")),
        (single() | {"name": "a"}, single() | {"name": " "}),
        (single() | {"extends": None}, single() | {"extends": ["standard"]}),
        (single() | {"gates": "WORK"}, single() | {"gates": ["COMPLETED"]}),
        (single() | {"initial": "WORK"}, single() | {"initial": "COMPLETED"}),
        (single(), {"states": {}}),
        (single(), {"states": []}),
        (single(), {}),
        (single(), 7),
        (single(), single(cwd=b"a")),
    ],
)
def test_each_bound_has_a_side_that_loads_and_one_that_is_one_fault(loads, refused):
    assert problems(loads) == []
    assert len(problems(refused)) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"CONTROLLER": {"controller": {"finished": "FAILED"}}},
        {"CONTROLLER": {"controller": {"finished": "CONTROLLER"}}},
        {"CONTROLLER": {"controller": "WORK"}},
        {"CONTROLLER": {"manual": True}},
        {"WORK": {"on": {"PARTIAL": "CONTROLLER"}}},
        {"WORK": {"on": {"PARTIAL": "COMPLETED"}}},
        {"WORK": {"on": {"SUCCESS": ["TEST", "CANCELLED"]}}},
        {"WORK": {"on": {"PARTIAL": ["WORK", "WORK"]}}},
        {"WORK": {"on": {"FAILURE": None}}},
        {"WORK": {"on": None}},
        {"WORK": {"halt_on_missing": False}},
        {"WORK": "text"},
        {"INIT": {"on": {"SUCCESS": "WORK"}}, "DONE": {"on": {"SUCCESS": "COMPLETED"}}},
        {"FAILED": {"on": ON}},
        {"LOST": {"on": ON | {"SUCCESS": "WORK"}}},
    ],
    ids=str,
)
def test_one_wrong_state_is_one_fault(change):
    assert len(problems({"extends": "standard", "states": change})) == 1


@pytest.mark.parametrize("task", [None, "COMPLETED"])
def test_a_controllers_task_is_a_working_state(task):
    first, *_ = problems({"extends": "standard", "states": {"CONTROLLER": {"controller": {"task": task}}}})
    assert "states.CONTROLLER.controller" in first


def test_a_mapping_may_hold_1_mib_and_32_levels():
    # Each value counts as one, and text as its length too. Keys are free.
    room = 2**20 - 6 - len("standard")
    mapping = {"extends": "standard", "limits": {"steps": 9}, "gates": []}
    assert problems(mapping | {"description": "x" * room}) == []
    assert "past the limits" in problems(mapping | {"description": "x" * (room + 1)})[0]
    for wrap in (lambda inner: [inner], lambda inner: {"a": inner}):
        nested = "x"
        for _ in range(31):
            nested = wrap(nested)
        assert "expected text" in problems(single() | {"description": nested})[0]
        assert "past the limits" in problems(single() | {"description": wrap(nested)})[0]


def test_a_machine_with_what_it_extends_may_be_2_mib_as_json(here):
    (here / "a.json").write_text(json.dumps(single(instructions="x" * 800_000)))
    (here / "b.json").write_text(json.dumps({"extends": "a.json", "on_stop": "x" * 800_000}))
    room = 2**21 - len(load_machine({"extends": "b.json", "description": ""}).text)
    assert problems({"extends": "b.json", "description": "x" * room}) == []
    assert "larger than the limit" in problems({"extends": "b.json", "description": "x" * (room + 1)})[0]


def test_a_base_is_found_beside_the_file_that_names_it_and_is_not_needed_afterwards(here):
    (here / "sub").mkdir()
    (here / "sub" / "base.yaml").write_text("extends: task")
    (here / "sub" / "top.yaml").write_text("extends: base.yaml")
    assert "extends" not in json.loads(load_machine("sub/top.yaml").text)
    (here / "sub" / "base.yaml").write_text("extends: top.yaml")
    assert "sub/top.yaml -> sub/base.yaml -> sub/top.yaml." in problems("sub/top.yaml")[0]


@pytest.mark.parametrize(("source", "kind"), [("absent", MachineNotFound), ({"extends": "absent"}, MachineError)])
def test_a_missing_base_is_an_invalid_machine_and_not_a_missing_one(source, kind):
    with pytest.raises(MachineError) as caught:
        load_machine(source)
    assert caught.type is kind


@pytest.mark.parametrize("last", ["COMPLETED", "NEXT", "LAST"])
def test_the_all_success_path_takes_the_task_loop_once_and_ends_where_it_would_repeat(last):
    successes = {"INIT": ["NEXT"], "NEXT": ["WORK", "LAST"], "WORK": ["NEXT"], "LAST": [last]}
    graph = Graph("INIT", {state: {"SUCCESS": targets} for state, targets in successes.items()}, "NEXT")
    assert graph.main_path == {"INIT": 0, "NEXT": 1, "WORK": 2, "LAST": 3}


def test_a_gate_before_the_tasks_holds_when_work_after_them_is_sent_back():
    after = {"on": ON | {"SUCCESS": "SIGN", "PARTIAL": "PACK", "TIMEOUT": "PACK", "MISSING": "PACK"}}
    sign = {"on": dict.fromkeys(ON, "PACK") | {"SUCCESS": "COMPLETED"}}
    machine = standard(gates=["INIT"], CONTROLLER={"controller": {"finished": "PACK"}}, PACK=after, SIGN=sign)
    assert machine.gates == ("INIT",)


def test_the_schema_has_no_keyword_that_a_validator_would_pass_over():
    def keywords(schema):
        yield from schema
        inner = [*schema.get("anyOf", ()), *schema.get("properties", {}).values()]
        for part in (*inner, *map(schema.get, ["items", "additionalProperties", "propertyNames"])):
            yield from keywords(part) if isinstance(part, dict) else ()

    schema = machine_schema()
    assert schema["$schema"] == Draft202012Validator.META_SCHEMA["$id"]
    assert set(keywords(schema)) <= {*Draft202012Validator.VALIDATORS, "$schema", "title", "description"}


def test_an_installed_package_has_its_built_in_machines_inside_it(here):
    (here / "machines").mkdir()
    (here / "machines" / "shipped.yaml").touch()
    spec = importlib.util.find_spec("phasegate.definition.loader")
    installed = importlib.util.module_from_spec(spec)
    installed.__file__ = str(here / "machine" / "loader.py")
    spec.loader.exec_module(installed)
    assert list(installed.built_in_machines()) == ["shipped"]


def test_numbers_keep_their_plainest_form(here):
    (here / "whole.yaml").write_text("extends: standard\nlimits: {failures: 4.0}\n")
    assert repr(load_machine("whole.yaml").limits.failures) == "4"
    state = load_machine(single(timeout="3s", env={"A": 1.5, "B": 20.0})).states["WORK"]
    assert (repr(state.timeout), state.env) == ("3", {"A": "1.5", "B": "20"})


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"zzzz": 1}, ["unknown key"]),
        ({"intial": []}, ["unknown key"]),
        ({"intial": "NOWHERE"}, ["unknown key", "unknown state"]),
        ({"gates": ["FAILED"]}, ["is a stop"]),
        ({"states": {"FAILED": {"on": ON}}}, ["is a stop"]),
    ],
)
def test_a_fault_is_named_once_and_hides_no_other(keys, named):
    found = problems(single() | keys)
    assert len(found) == len(named)
    assert all(words in problem for words, problem in zip(named, found, strict=True))


def test_the_schema_admits_the_least_that_loads():
    least = single(run=["true"]) | {"limits": {"failures": 1, "cost": 0.01}, "retry": {"waits": [0]}}
    assert problems(least) == []
    Draft202012Validator(machine_schema()).validate(least)


def test_the_routing_digest_is_the_one_in_stored_snapshots():
    folder = ROOT / "tests" / "durability" / "format-1"
    stored = json.loads((folder / "snapshot.json").read_text())["routing"]
    assert load_machine(folder / "machine.json").routing == stored
