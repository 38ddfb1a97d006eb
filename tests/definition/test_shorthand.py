from pathlib import Path

import pytest

from phasegate import MachineError, load_machine

from support import single

SHORT = "states:\n  WORK:\n    on: {SUCCESS: COMPLETED, FAILURE: FAILED}\n"


def load(text, name="flow/machine.yaml"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return load_machine(name)


def test_cells_that_are_left_out_lead_to_the_state_itself(here):
    assert load(SHORT).states["WORK"].on == load_machine(single()).states["WORK"].on


def test_x_keys_hold_anchors_and_are_no_part_of_the_machine(here):
    anchored = load("x-ends: &ends {SUCCESS: COMPLETED, FAILURE: FAILED}\nx-branch: 1\nstates: {WORK: {on: *ends}}")
    assert (anchored.digest, anchored.is_branch) == (load(SHORT).digest, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_instructions_are_read_at_load_from_beside_the_file_that_names_them(here, encoding):
    Path("flow").mkdir()
    Path("flow/work.md").write_bytes("Café.\r\nGo on.\r\n".encode(encoding))
    load(f"{SHORT}    instructions_file: work.md\n")
    machine = load("extends: flow/machine.yaml", "top.yaml")
    assert machine.states["WORK"].instructions == "Café.\nGo on.\n"
    assert "instructions_file" not in machine.text


def test_either_way_of_giving_instructions_replaces_the_inherited_one(here):
    Path("work.md").write_text("From the file.")
    base = load("extends: standard\nstates: {WORK: {instructions_file: work.md}}", "base.yaml")
    top = load("extends: base.yaml\nstates: {WORK: {instructions: Its own.}}", "top.yaml")
    assert [machine.states["WORK"].instructions for machine in (base, top)] == ["From the file.", "Its own."]


@pytest.mark.parametrize(
    ("keys", "content", "said"),
    [
        ("instructions_file: none.md", "Go.", "none.md cannot be read"),
        ("instructions_file: .", "Go.", "cannot be read"),
        ("instructions_file: work.md", " \n", "work.md is empty"),
        ("instructions_file: work.md", "Go on\0.", "NUL"),
        ("instructions_file: work.md\n    instructions: Go.", "Go.", "has `instructions` too"),
    ],
)
def test_a_fault_of_the_instructions_file_is_placed_at_its_key(here, keys, content, said):
    Path("work.md").write_text(content)
    with pytest.raises(MachineError) as raised:
        load(f"{SHORT}    {keys}\n", "machine.yaml")
    [problem] = raised.value.problems
    assert problem.startswith("machine.yaml:4: states.WORK.instructions_file: ")
    assert said in problem
