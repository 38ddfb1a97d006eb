"""Each fault of a machine's children, files and backlog is named once, at the line and the keys where it stands."""

import pytest
import yaml
from definition.small import CHILD, ON, faults, one

from phasegate import load_machine
from phasegate.definition.delegation import inherited_size

BRANCHES = {"a": {}}
LOOP = {"A": {"controller": {"task": "B", "finished": "COMPLETED"}}, "B": {"on": ON | {"SUCCESS": "A"}}}
BACKLOG = {"backlog": {"verify": "true"}}


def two(first, **second):
    return {"states": {"A": {"on": ON | {"SUCCESS": "B"}, **first}, "B": {"on": ON, **second}}}


def loop(states, **keys):
    return {"states": LOOP | states, **BACKLOG, **keys}


FAULTS = [
    (one(run="x", agent="y"), "states.A: has both `run` and `agent`"),
    (one(manual=True, machine=CHILD), "states.A: has both `manual` and `machine`"),
    (one(parallel=BRANCHES, agent="y"), "states.A: has both `agent` and `parallel`"),
    (one(parallel={"FAILED": {}}), "states.A.parallel.FAILED: FAILED is a stop"),
    (one(parallel={"a": {"on": ON}}), "states.A.parallel.a.on: a branch takes no `on`"),
    (one(parallel={"a": {"require_return_to": True}}), "states.A.parallel.a.require_return_to: a branch takes no"),
    (one(parallel={"a": LOOP["A"]}), "states.A.parallel.a.controller: a branch takes no"),
    (one(parallel={"a": {"parallel": BRANCHES}}), "states.A.parallel.a.parallel: a branch takes no"),
    (one(parallel={"a": {"each": "inputs.x"}}), "states.A.parallel.a.each: a branch takes no"),
    (one(parallel={"a": {"halt_on_missing": False}}), "states.A.parallel.a.halt_on_missing: a child's MISSING"),
    (one(machine=CHILD, halt_on_missing=False, on=ON | {"MISSING": "FAILED"}), "states.A.halt_on_missing: a child's"),
    (one(halt_on_missing=False), "states.A.halt_on_missing: the MISSING cell leads back"),
    (one(fallback="x"), "states.A.fallback: stands in for an `agent`"),
    (one(keep_tests=True), "states.A.keep_tests: reads the report of a `run`"),
    (one(read_only=True, must_change=True), "states.A.must_change: a `read_only` state"),
    (one(parallel={}), "states.A.parallel: names no branch"),
    (one(parallel=BRANCHES, each="inputs.x"), "states.A.each: a state has `parallel` or `each`"),
    (one(parallel=BRANCHES, data={"type": "object"}), "states.A.data: each branch has data of its own"),
    (one(machine={"states": LOOP}, data={"type": "object"}), "states.A.data: this machine ends at its controller"),
    (one(need=1), "states.A.need: goes with `each` only"),
    (one(keep_going=True), "states.A.keep_going: goes with `each` only"),
    (one(jobs=1), "states.A.jobs: goes with `parallel` or `each`"),
    (one(machine=CHILD, timeout=1), "states.A.timeout: a state that a machine does"),
    *(
        (one(**how, **{key: value}), f"states.A.{key}: children do this state, so `{key}` belongs in {where}")
        for how, where in (({"machine": CHILD}, "a state of the machine"), ({"parallel": BRANCHES}, "a branch"))
        for key, value in (("fallback", "x"), ("keep_tests", True), ("exit_codes", "pytest"))
    ),
    (one(machine=one(need=1)), "states.A.machine.states.A.need: goes with"),
    (one(machine={"states": LOOP, **BACKLOG}), "states.A.machine.backlog: only the outermost machine"),
    (one(each="FAILED.x"), "states.A.each: FAILED is a stop"),
    ({"states": {"inputs": {"on": ON, "each": "inputs.x"}}}, "states.inputs.each: `inputs` means the run's inputs"),
    ({"states": LOOP | {"B": LOOP["B"] | {"each": "A.x"}}}, "states.B.each: A is the controller"),
    (two({"each": "B.x"}), "states.A.each: B must succeed before A on every way"),
    (two({"parallel": BRANCHES}, each="A.x"), "states.B.each: the data of A has an object for each branch"),
    (two({"each": "inputs.x"}, each="A.x"), "states.B.each: the data of A has one list"),
    (two({"data": {"properties": {"y": {}}}}, each="A.x"), "states.B.each: the `data` of A has no field 'x'"),
    (one() | {"initial": "FAILED"}, "initial: FAILED is a stop"),
    (one() | {"gates": ["FAILED"]}, "gates: FAILED is a stop"),
    ({"states": LOOP, "gates": ["A"]}, "gates: A is the controller"),
    (two({"on": {"SUCCESS": ["B", "COMPLETED"], "FAILURE": "A"}}) | {"gates": "B"}, "states.A.on.SUCCESS: there is a"),
    (one(on=ON | {"FAILURE": "COMPLETED"}), "states.A.on.FAILURE: only SUCCESS may lead to COMPLETED"),
    ({"states": LOOP | {"B": {"on": {"SUCCESS": "A", "FAILURE": "A"}}}}, "states.B.on.FAILURE: only SUCCESS may"),
    ({"states": {"B": {"on": ON}, "A": LOOP["A"]}}, "states.A: is unreachable from B"),
    (one() | BACKLOG, "backlog: a backlog needs a controller"),
    (loop({}, backlog={"jobs": 2}), "backlog: `verify` is missing"),
    (loop({"LAND": LOOP["B"]}, initial="LAND"), "states.LAND: the backlog adds a state of this name"),
    (loop({}, initial="B"), "initial: B is a task's state. With `backlog`, a task starts and ends only at A."),
    (loop({"B": {"on": ON | {"SUCCESS": ["A", "COMPLETED"]}}}), "states.B.on.SUCCESS: this would complete the run"),
    (loop({"C": {"on": {"SUCCESS": "A", "FAILURE": "B"}}}, initial="C"), "states.C.on.FAILURE: B is a task's state"),
    (one(protect=["a\nb"]), "states.A.protect: expected a pattern"),
    *((one(protect=[text]), "states.A.protect: expected") for text in ("#a", "a/../b", "~/a", "!./", "a\\b")),
    *((one(each=text), "states.A.each: expected STATE.key") for text in ("A", ".x", "A.")),
    *((loop({}, backlog={"verify": "x", "copy": [p]}), "backlog.copy: expected") for p in (".", "/a", "../a", ".git")),
    (one(machine=[]), "states.A.machine: expected a built-in machine's name"),
    (one(data="object"), "states.A.data: expected a JSON Schema"),
    (one(data={"type": "string"}), "states.A.data: an outcome's `data` is an object"),
    (one(instructions_file=" "), "states.A.instructions_file: expected a path"),
    (one(instructions_file="no-such-file"), "states.A.instructions_file: no-such-file cannot be read"),
]


@pytest.mark.parametrize(("machine", "fault"), FAULTS, ids=[fault for _, fault in FAULTS])
def test_a_fault_is_named_once_with_the_keys_that_lead_to_it(machine, fault):
    assert [problem[: len(fault)] for problem in faults(machine)] == [fault]


def test_a_backlog_does_not_finish_in_a_tasks_state():
    machine = loop({"A": {"controller": {"task": "B", "finished": "C"}}, "B": {"on": {"SUCCESS": "C", "FAILURE": "B"}}})
    machine["states"]["C"] = {"on": ON | {"SUCCESS": ["A", "COMPLETED"]}}
    assert faults(machine)[0].startswith("states.A.controller.finished: C is a task's state")


@pytest.mark.parametrize(
    "machine",
    [
        one(agent="x", fallback="y", keep_tests=False, halt_on_missing=True),
        one(run="x", keep_tests=True, read_only=True, must_change=False, manual=False),
        one(parallel={"a": {"halt_on_missing": True}}, jobs=1),
        one(halt_on_missing=False, on=ON | {"MISSING": "FAILED"}),
        one(each="inputs.x", jobs=1, need=1, keep_going=True),
        two({"each": "inputs.x", "data": {"properties": {"y": {}}}}, each="A.items"),
        two({"data": {"type": "object"}}, each="A.x"),
        two({"data": {"properties": {"x": {}}}}, each="A.x"),
        {"states": LOOP, "initial": "B"},
    ],
)
def test_keys_that_go_together_load(machine):
    assert set(load_machine(machine).states) <= {"A", "B"}


def test_a_childs_file_is_found_from_its_parents_and_its_faults_are_placed_in_it(here):
    (here / "in").mkdir()
    (here / "in" / "child.yaml").write_text(yaml.safe_dump(CHILD))
    (here / "in" / "parent.yaml").write_text(yaml.safe_dump(one(machine="child.yaml")))
    assert load_machine("in/parent.yaml").delegations["A"].machines["A"].name == "child"
    (here / "in" / "child.yaml").write_text("states: {}\nstates: {}")
    assert [problem[:16] for problem in faults("in/parent.yaml")] == ["in/child.yaml:2:", "in/child.yaml:1:"]
    (here / "in" / "child.yaml").unlink()
    assert faults("in/parent.yaml")[0].startswith("in/parent.yaml:3: machine: 'child.yaml' is neither a file")


@pytest.mark.parametrize(("text", "fault"), [(" \n", "is empty"), ("a\0b", "holds a NUL character")])
def test_instructions_come_from_a_file_that_holds_text(here, text, fault):
    (here / "do.md").write_text("Do it.")
    assert load_machine(one(instructions_file="do.md")).text == load_machine(one(instructions="Do it.")).text
    both = "states.A.instructions_file: the state has `instructions` too. Keep one."
    assert faults(one(instructions_file="do.md", instructions="x")) == [both]
    (here / "do.md").write_text(text)
    assert faults(one(instructions_file="do.md"))[0].startswith(f"states.A.instructions_file: do.md {fault}")


def test_what_branches_inherit_counts_toward_a_machines_size():
    parent, shared = {"cwd": "x", "parallel": {"a": {}, "b": {}}}, len('{"name":"n"}')
    grown = inherited_size({"name": "n", "states": {"A": parent, "B": {"each": "A.x"}, "C": {}}})
    assert grown == 2 * shared + 2 * (shared + len('{"cwd":"x"}'))


def test_every_childs_file_that_is_not_there_is_named(here):
    assert len(faults(one(parallel={"a": {"machine": "a.yaml"}, "b": {"machine": "b.yaml"}}))) == 2
