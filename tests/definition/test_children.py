import json
import pickle
from pathlib import Path

import jsonschema
import pytest
import yaml

from phasegate import MachineError, load_machine
from phasegate.definition.keys import machine_schema
from phasegate.definition.machine import machine_from_text

from support import single

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
STORY = "on_stop: echo\nstates:\n  WORK: {agent: work, on: {SUCCESS: COMPLETED, FAILURE: FAILED}}\n"
TREE = """\
limits: {failures: 5, cost: 2, items: 7}
retry: {waits: [1]}
shell: strict
secrets: [TOKEN]
on_stop: echo
states:
  PLAN: {agent: plan, on: {SUCCESS: BUILD, FAILURE: FAILED}}
  BUILD: {each: PLAN.stories, machine: parts/story.yaml, jobs: 1, on: {SUCCESS: READ, FAILURE: FAILED}}
  READ:
    each: inputs.pages
    agent: read
    timeout: 5m
    need: 2
    verify: check
    on: {SUCCESS: REVIEW, FAILURE: FAILED}
  REVIEW:
    instructions: Review it.
    env: {A: a, B: b}
    cwd: src
    timeout: 1m
    parallel:
      security: {agent: review, instructions: Look for faults., env: {B: own}}
      tests: {run: pytest, exit_codes: pytest}
      design: {machine: parts/story.yaml}
      checked: {machine: parts/story.yaml, verify: check}
    on: {SUCCESS: COMPLETED, FAILURE: PLAN}
"""


@pytest.fixture
def tree(here):
    Path("flow/parts").mkdir(parents=True)
    Path("flow/parts/story.yaml").write_text(STORY)
    Path("flow/tree.yaml").write_text(TREE)
    return load_machine("flow/tree.yaml")


def one(**keys):
    return {"states": {"A": {"on": ENDS, **keys}}}


def problems(source):
    with pytest.raises(MachineError) as raised:
        load_machine(source)
    return raised.value.problems


def test_a_state_says_how_its_children_do_it(tree):
    found = {name: (list(d.machines), d.parallel, d.each, d.jobs, d.need) for name, d in tree.delegations.items()}
    assert found == {
        "BUILD": (["BUILD"], False, ("PLAN", "stories"), 1, None),
        "READ": (["READ"], False, ("inputs", "pages"), 1, 2),
        "REVIEW": (["security", "tests", "design", "checked"], True, None, 1, None),
    }
    assert [how.first_jobs for how in tree.delegations.values()] == [1, 4, 4]
    assert {(s.kind, s.command, s.timeout) for s in tree.states.values() if s.delegation} == {("children", None, None)}
    assert [how.runs_commands for how in tree.delegations.values()] == [False, False, True]


def test_every_step_has_a_path(tree):
    assert {path: state.command for path, state in tree.paths().items()} == {
        "PLAN": "plan",
        "BUILD": None,
        "BUILD.WORK": "work",
        "READ": "read",
        "REVIEW": None,
        "REVIEW.security": "review",
        "REVIEW.tests": "pytest",
        "REVIEW.design.WORK": "work",
        "REVIEW.checked": None,
        "REVIEW.checked.WORK": "work",
    }


def test_a_branch_inherits_from_its_parent_all_but_the_budget(tree):
    child = tree.delegations["REVIEW"].machines["security"]
    state = child.states["security"]
    assert (child.is_branch, child.strict_shell, child.secrets, child.on_stop) == (True, True, ("TOKEN",), None)
    assert (child.limits.failures, child.limits.cost) == (5, None)
    assert (state.env, state.cwd, state.timeout, state.retry.waits) == ({"A": "a", "B": "own"}, "src", 60, (1,))
    assert state.instructions == "Review it.\n\nLook for faults."
    assert [targets[0] for targets in state.on.values()] == ["COMPLETED", "FAILED", *["security"] * 3]


def test_a_nested_machine_keeps_its_own_limits(tree):
    child = tree.delegations["BUILD"].machines["BUILD"]
    assert (child.name, child.is_branch, child.limits.failures) == ("story", False, 3)
    assert (child.secrets, child.on_stop) == (("TOKEN",), None)


def test_an_item_does_the_work_and_its_parent_verifies(tree):
    item = tree.paths()["READ"]
    assert (item.kind, item.timeout, item.verify, tree.states["READ"].verify) == ("agent", 300, (), ("check",))


def test_the_text_holds_the_whole_tree(tree):
    Path("flow/parts/story.yaml").unlink()
    machine_from_text.cache_clear()
    assert load_machine(json.loads(tree.text)).digest == tree.digest
    assert pickle.loads(pickle.dumps(tree)).paths() == tree.paths()
    for child in tree.delegations["REVIEW"].machines.values():
        again = machine_from_text(child.text)
        assert (again.is_branch, again.paths()) == (child.is_branch, child.paths())


def test_a_childs_wording_changes_the_digest_and_its_cells_change_the_routing(tree):
    Path("flow/parts/story.yaml").write_text(STORY.replace("agent: work", "instructions: Go"))
    worded = load_machine("flow/tree.yaml")
    Path("flow/parts/story.yaml").write_text(STORY.replace("FAILED", "WORK"))
    assert worded.digest != tree.digest
    assert worded.routing == tree.routing != load_machine("flow/tree.yaml").routing


def test_the_schema_follows_the_tree(tree):
    validator = jsonschema.Draft202012Validator(machine_schema())
    validator.validate(json.loads(tree.text) | {"x-anchors": [1]})
    assert not validator.is_valid(one(parallel={"b": {"agnet": "x"}}))
    assert not validator.is_valid(one(machine=one(agnet="x")))


def test_a_fault_is_placed_in_the_file_that_holds_it(tree):
    Path("flow/parts/story.yaml").write_text(STORY.replace("agent", "agnet"))
    assert problems("flow/tree.yaml") == [
        "flow/parts/story.yaml:3: states.WORK.agnet: unknown key 'agnet'. Did you mean 'agent'?"
    ]
    assert problems(one(machine=one(agnet="x")))[0].startswith("states.A.machine.states.A.agnet: unknown key")


def test_a_machine_cannot_hold_itself(here):
    for name, other in ("ab", "ba"):
        Path(f"{name}.yaml").write_text(json.dumps(one(machine=f"{other}.yaml")))
    assert "b.yaml:1: states.A.machine: this makes a cycle: a.yaml -> b.yaml -> a.yaml" in problems("a.yaml")[0]


def chain(levels, width):
    Path("0.yaml").write_text(STORY)
    for level in range(1, levels + 1):
        branches = {f"b{n}": {"machine": f"{level - 1}.yaml"} for n in range(width)}
        Path(f"{level}.yaml").write_text(yaml.safe_dump(one(parallel=branches)))
    return f"{levels}.yaml"


def test_ten_levels_load_and_eleven_do_not(here):
    assert list(load_machine(chain(10, 1)).paths())[-1] == "A.b0." * 10 + "WORK"
    assert "more than 10 levels" in problems(chain(11, 1))[0]


def test_small_files_cannot_expand_to_a_vast_tree(here):
    name = chain(9, 9)
    Path("0.yaml").write_text(f"{STORY}description: {'x' * 20_000}")
    assert "larger than the limit of 1 MiB" in problems(name)[0]
    wide = one(instructions="x" * 100_000, parallel={f"b{n}": {} for n in range(100)})
    assert "larger than the limit of 1 MiB" in problems(wide)[0]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"machine": "standard", "agent": "x"}, "A: has both `agent` and `machine`"),
        ({"machine": "standrad"}, "Did you mean 'standard'?"),
        ({"machine": ["standard"]}, "A.machine: expected a built-in machine's name"),
        ({"machine": "standard", "timeout": 5}, "A.timeout: a state that a machine does has no time limit"),
        ({"machine": "standard", "exit_codes": "pytest"}, "belongs in a state of the machine"),
        ({"machine": "standard", "jobs": 2}, "A.jobs: goes with `parallel` or `each`"),
        ({"parallel": {}}, "A.parallel: names no branch"),
        ({"parallel": {"b": {}}, "each": "inputs.x"}, "`parallel` or `each`, not both"),
        ({"parallel": {"b": {}}, "need": 1}, "A.need: goes with `each` only"),
        ({"parallel": {"b.c": {}}}, "with no '.' or '/'"),
        ({"parallel": {"b/c": {}}}, "with no '.' or '/'"),
        ({"parallel": {"FAILED": {}}}, "FAILED is a stop"),
        ({"parallel": {"b": {"on": ENDS}}}, "A.parallel.b.on: a branch takes no `on`"),
        ({"parallel": {"b": {"run": "x", "agent": "y"}}}, "A.parallel.b: has both"),
        ({"parallel": {"b": {"halt_on_missing": False}}}, "a child's MISSING halts its parent"),
        ({"keep_going": True}, "goes with `each` only"),
        ({"each": "inputs.x", "verify": 'grep "$PHASEGATE_ITEM" a'}, "A.verify: runs once, after all the items"),
        ({"each": "inputs.x", "machine": "task", "verify": [["sh", "-c", "ls ${PHASEGATE_ITEM}"]]}, "a `machine`"),
        ({"each": "stories"}, "expected STATE.key or inputs.key"),
        ({"each": "PLAN.stories"}, "unknown state 'PLAN'"),
        ({"each": "A.stories"}, "A must succeed before A"),
    ],
)
def test_keys_that_do_not_go_together_are_one_fault(keys, said):
    [problem] = problems(one(**keys))
    assert said in problem


def test_an_items_own_machine_may_check_it_and_a_stored_machine_is_not_refused():
    check = ['test -f "$PHASEGATE_ITEM"']
    stored = json.loads(load_machine(one(each="inputs.x", machine=one(verify=check))).text)
    stored["states"]["A"]["verify"] = check
    assert machine_from_text(json.dumps(stored)).states["A"].verify == tuple(check)


def test_the_list_must_be_made_on_every_way_to_its_use():
    states = {"PLAN": {"on": {"SUCCESS": "DO", "FAILURE": "DO"}}, "DO": {"each": "PLAN.x", "on": ENDS}}
    assert problems({"states": states}) == [
        "states.DO.each: PLAN must succeed before DO on every way, and on this one it does not: PLAN -FAILURE-> DO."
    ]


def test_a_list_made_in_a_task_ends_with_that_task():
    def machine(source):
        states = {
            "INIT": {"on": {"SUCCESS": "NEXT", "FAILURE": "FAILED"}},
            "NEXT": {"controller": {"task": "PLAN", "finished": "LAST"}},
            "PLAN": {"on": {"SUCCESS": "NEXT", "FAILURE": "FAILED"}},
            "LAST": {"each": f"{source}.x", "on": ENDS},
        }
        return {"states": states}

    assert load_machine(machine("INIT")).delegations["LAST"].each == ("INIT", "x")
    assert "PLAN must succeed before LAST" in problems(machine("PLAN"))[0]


EDITS = {"agent": "./edit"}


@pytest.mark.parametrize(
    ("state", "before", "now"),
    [
        ({"each": "inputs.pages", **EDITS}, 4, 1),
        ({"each": "inputs.pages", "must_change": True}, 4, 1),
        ({"each": "inputs.pages", "read_only": True, "machine": single(**EDITS)}, 4, 4),
        ({"parallel": {"a": EDITS, "b": EDITS}}, 2, 1),
        ({"parallel": {"a": EDITS, "b": {}}}, 2, 2),
    ],
)
def test_editors_take_turns_from_version_3_of_the_rules(state, before, now):
    how = load_machine(single(**state)).delegations["WORK"]
    assert (how.jobs_under(2), how.jobs_under(3)) == (before, now)


def test_the_file_key_of_an_each_counts_from_version_3_of_the_rules():
    machine = load_machine(single(each="inputs.pages", must_change=True))
    assert (machine.watches_under(2), machine.watches_under(3)) == (False, True)
    assert [(path, state.must_change) for path, state in machine.every_state()] == [("WORK", True), ("WORK", False)]
