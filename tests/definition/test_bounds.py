"""The loader's limits, each at its edge, and what a machine inherits. Small limits stand in for the large ones."""

import pytest
from definition.small import CHILD, ON, faults, one

from phasegate import load_machine
from phasegate.contract import sizes
from phasegate.definition.delegation import inherited_size
from phasegate.text.json_data import dumps

TOO_LARGE = "with what it extends and holds, the machine is larger than the limit of 1 MiB."
PAST = "The machine is past the limits"


def test_a_mapping_counts_one_for_each_value_and_each_character(monkeypatch):
    machine = one() | {"x-ballast": [0] * 200}
    size = 207 + len("COMPLETED") + len("FAILED")
    monkeypatch.setattr(sizes, "MACHINE_BYTES", size)
    assert list(load_machine(machine).states) == ["A"]
    monkeypatch.setattr(sizes, "MACHINE_BYTES", size - 1)
    assert faults(machine)[0].startswith(PAST)


@pytest.mark.parametrize("wrap", [lambda inner: [inner], lambda inner: {"key": inner}])
def test_a_mapping_may_be_32_levels_deep(wrap):
    deep = 0
    for _ in range(31):
        deep = wrap(deep)
    assert list(load_machine(one() | {"x-deep": deep}).states) == ["A"]
    assert faults(one() | {"x-deep": wrap(deep)})[0].startswith(PAST)


def test_a_machine_is_measured_as_json_with_what_its_children_inherit(monkeypatch):
    cells = {code: [ON.get(code, "A")] for code in ("SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING")}
    machine = {"name": "m", "initial": "A", "states": {"A": {"on": cells, "each": "inputs.x"}}}
    size = len(dumps(machine)) + inherited_size(machine)
    monkeypatch.setattr(sizes, "MACHINE_BYTES", size / 2)
    assert load_machine(machine).name == "m"
    monkeypatch.setattr(sizes, "MACHINE_BYTES", (size - 1) / 2)
    assert faults(machine) == [TOO_LARGE]


def test_files_of_instructions_are_counted_as_they_are_read(here, monkeypatch):
    monkeypatch.setattr(sizes, "MACHINE_BYTES", 500)
    (here / "do.md").write_text("x" * 500)
    (here / "last.md").write_text("x")
    files = {"a": "do.md", "b": "do.md", "c": "none.md", "d": "last.md"}
    found = faults(one(parallel={name: {"instructions_file": file} for name, file in files.items()}))
    assert found[1:] == [f"states.A.parallel.d.instructions_file: {TOO_LARGE}"]


def test_machines_may_be_nested_as_deep_as_the_limit(monkeypatch):
    monkeypatch.setattr(sizes, "NESTING", 1)
    assert load_machine(one(machine=CHILD)).delegations["A"].machines["A"].name == "A"
    assert "nested more than 1 levels" in faults(one(machine=one(machine=CHILD)))[0]


def test_the_most_that_a_number_or_a_table_may_be():
    most = {"steps": 10**9, "cost": 10**9, "tokens": 10**15, "items": 10_000, "planned_tasks": 10_000}
    assert load_machine(one(env=dict.fromkeys(map(str, range(1_000)), "")) | {"limits": most}).limits.steps == 10**9
    assert len(faults(one() | {"limits": {key: limit + 1 for key, limit in most.items()}})) == len(most)
    assert load_machine(one(env={"A": 2**299 - 1})).states["A"].env["A"] == str(2**299 - 1)
    for value in (2**299, object()):
        assert faults(one(env={"A": value}))[0].startswith("A machine is data only")


@pytest.mark.parametrize(
    "state",
    [
        {"timeout": "1h30"},
        {"timeout": "1m30"},
        {"cwd": "a\0"},
        {"verify": [[None]]},
        {"verify": [["a", None]]},
        {"env": {"a\tb": ""}},
        {"env": {"a=": ""}},
    ],
)
def test_a_value_that_is_unclear_or_is_no_text_is_refused(state):
    assert [problem.split(":")[0].split(".")[2] for problem in faults(one(**state))] == list(state)


def test_a_machine_is_named_by_its_own_key_or_else_its_file(here):
    (here / "base.yaml").write_text(dumps(one() | {"name": "own"}))
    (here / "over.yaml").write_text("extends: base.yaml")
    (here / "bare.yaml").write_text(dumps(one()))
    assert [load_machine(given).name for given in ("base.yaml", "over.yaml", one())] == ["own", "over", "machine"]
    assert load_machine("over.yaml").text == load_machine("base.yaml").text
    assert load_machine("bare.yaml") == load_machine(one() | {"name": "bare"})


def test_a_mapping_may_come_from_pyyaml_and_give_a_type_as_data():
    assert load_machine({"states": {"A": {True: ON}}}) == load_machine(one())
    assert load_machine(one(data=dict[str, int])).states["A"].data[0]["additionalProperties"] == {"type": "integer"}
    assert faults(one(cwd=str))[0].startswith("A machine is data only")


def test_a_state_or_a_branch_named_data_is_merged_and_a_schema_is_not(here):
    def machine(**state):
        return {"states": {"data": {"parallel": {"data": state}}}}

    base = machine(cwd="in", data={"type": "object", "required": ["a"]})
    base["states"]["data"]["on"] = ON
    (here / "base.yaml").write_text(dumps(base))
    merged = load_machine(machine(data={"type": "object"}) | {"extends": "base.yaml"}).paths()["data.data"]
    assert (merged.cwd, merged.data) == ("in", ({"type": "object"},))


def test_instructions_take_the_place_of_an_inherited_file_and_the_other_way_round(here):
    (here / "do.md").write_text("From the file.")
    (here / "file.yaml").write_text(dumps(one(instructions_file="do.md")))
    (here / "text.yaml").write_text(dumps(one(instructions="As text.") | {"extends": "file.yaml"}))
    assert load_machine("text.yaml").states["A"].instructions == "As text."
    again = load_machine(one(instructions_file="do.md") | {"extends": "text.yaml"})
    assert again.states["A"].instructions == "From the file."


def test_a_type_with_no_schema_is_named_even_if_it_has_no_name():
    assert faults(one(data=complex | None))[0].startswith("data: the type complex | None has no JSON Schema")
