"""What is derived from a machine's text: its children's machines, its task's machine, its seals and its digests."""

import json
import pickle

import pytest

from phasegate import load_machine
from phasegate.contract.step import Requirements
from phasegate.definition import derived
from phasegate.definition.machine import Backlog, Limits, machine_from_text
from phasegate.definition.seals import sealers, stale_targets

ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
CELLS = {"SUCCESS": ["COMPLETED"], "FAILURE": ["FAILED"]}
LOOKS = {"read_only": True}
SCHEMA = {"type": "object"}
CALLS = {"on_stop": "page", "notify": "mail"}
LIMITS = {"steps": 9, "cost": 1, "tokens": 2, "time": 3, "task_cost": 4}


def loaded(keys=None, **states):
    return load_machine({"states": {name: {"on": ON} | spec for name, spec in states.items()}, **(keys or {})})


def to(success, failure="FAILED", **spec):
    return {"on": {"SUCCESS": success, "FAILURE": failure}, **spec}


def backlog(**keys):
    states = {"NEXT": {"controller": {"task": "WORK", "finished": "SHIP"}}, "WORK": to("NEXT"), "SHIP": {"on": ON}}
    return load_machine({"states": states, "backlog": {"verify": "test"}, **keys})


def test_a_backlog_adds_land_as_a_read_only_gate_that_sends_a_failure_back():
    machine = backlog()
    land = machine.states["LAND"]
    again = dict.fromkeys(("PARTIAL", "TIMEOUT", "MISSING"), ("LAND",))
    assert (land.kind, land.read_only, land.on) == ("run", True, {"SUCCESS": ("NEXT",), "FAILURE": ("WORK",)} | again)
    assert (machine.states["WORK"].on["SUCCESS"], machine.gates) == (("LAND",), ("LAND",))
    assert (machine.is_landing("LAND"), machine.is_landing("WORK"), loaded(LAND={}).is_landing("LAND")) == (1, 0, 0)
    assert machine.backlog == Backlog(("test",), None, (), 1, False)


def test_a_backlogs_keys_and_another_number_of_jobs():
    keys = {"verify": [["a", "b"]], "setup": ["c"], "copy": ["./d/e/"], "jobs": 2, "keep_going": True}
    machine, plain = machine_from_text(backlog(backlog=keys).text, "night"), loaded(A={})
    assert machine.backlog == Backlog((("a", "b"),), ("c",), ("d/e",), 2, True)
    assert machine.with_jobs(2) is machine
    assert plain.with_jobs(2) is plain
    assert (machine.with_jobs(3).backlog.jobs, machine.with_jobs(3).name, machine.of_one_task.name) == (
        3,
        *["night"] * 2,
    )


def test_a_tasks_machine_is_the_loop_alone_and_calls_no_one():
    machine = backlog(gates=["WORK", "SHIP"], limits=LIMITS, **CALLS)
    task = machine.of_one_task
    assert (list(task.states), task.gates, task.initial) == (["WORK", "LAND"], ("WORK", "LAND"), "NEXT")
    assert (task.limits, task.on_stop, task.notify) == (Limits(steps=9, task_cost=4), None, None)
    assert (machine.on_stop, machine.notify, json.loads(task.text)["x-task"]) == ("page", "mail", True)
    assert backlog().of_one_task.gates == ("LAND",)
    facts = [(m.is_task, m.has_backlog, m.has_children, m.has_steps_after_tasks) for m in (machine, task, loaded(A={}))]
    assert facts == [(False, True, True, True), (True, False, False, False), (False, False, False, False)]


def one_state(name, state, **keys):
    on = CELLS | {code: [name] for code in ("PARTIAL", "TIMEOUT", "MISSING")}
    return {"name": name, "x-branch": True, "initial": name, "limits": {}, "states": {name: state | {"on": on}}} | keys


def test_a_branch_has_its_own_keys_over_its_states_and_no_budget_of_its_own():
    shared = {"retry": {"waits": [1]}, "env": {"A": "1"}, "cwd": "in", "timeout": 5, "instructions": " All. \n"}
    own = {"retry": {"max_wait": 2}, "env": {"B": "2"}, "instructions": "Mine."}
    spec = shared | {"protect": ["p"], "verify": ["v"], "parallel": {"a": own, "b": {}}}
    handed_down = {"retry": {"waits": [0]}, "shell": "strict", "secrets": ["KEY"]}
    merged = {"retry": {"waits": [1], "max_wait": 2}, "env": {"A": "1", "B": "2"}, "instructions": " All.\n\nMine."}
    keys = handed_down | {"limits": {"steps": 9}, "protect": ["p"]}
    assert derived.children_of("S", spec, handed_down | CALLS | {"limits": LIMITS, "protect": ["q"]}) == {
        "a": one_state("a", shared | merged | {"protect": ["p"]}, **keys),
        "b": one_state("b", shared | {"protect": ["p"]}, **keys),
    }
    assert derived.children_of("S", {"parallel": {"a": own}}, {}) == {"a": one_state("a", own)}


def test_a_machine_runs_under_its_parents_protections_and_calls_no_one():
    child = {"states": {}, "protect": ["mine", "q"], "secrets": ["MINE"], **CALLS}
    assert derived.children_of(
        "S", {"parallel": {"a": {"machine": child}}}, {"protect": ["q"], "secrets": ["KEY"]}
    ) == {"a": {"states": {}, "protect": ["q", "mine"], "secrets": ["KEY", "MINE"]}}


def test_the_keys_of_a_state_with_plain_items_are_parted_between_it_and_them():
    parents = {"on": CELLS, "require_return_to": True, "each": "inputs.x", "jobs": 1, "need": 1, "keep_going": True}
    parents |= {"verify": ["v"], "verify_deliverables": True, "read_only": True, "must_change": False}
    both, items = {"cwd": "in"}, {"run": "r", "data": SCHEMA}
    spec = parents | both | items
    assert derived.children_of("S", spec, {}) == {"S": one_state("S", both | items)}
    assert derived.own_keys(spec) == parents | both
    for whole in (spec | {"machine": {}}, items):
        assert derived.own_keys(whole) == whole


@pytest.mark.parametrize(("outer", "inner", "owed"), [(3, 5, 3), (5, 3, 3)])
def test_the_success_that_completes_a_child_owes_its_parents_list_and_data(outer, inner, owed):
    states = {"FIRST": to("LAST"), "LAST": to(["COMPLETED", "USE"]), "USE": {"on": ON, "each": "LAST.x"}}
    nested = to("B", machine={"states": states, "limits": {"items": inner}}, data=SCHEMA)
    machine = loaded({"limits": {"items": outer}}, **{"A.1": nested, "B": {"each": "A.1.x"}})
    owing = {path: (state.lists, state.data) for path, state in machine.paths().items()}
    assert owing == {
        "A.1": ({"x": outer}, (SCHEMA,)),
        "A.1.FIRST": ({}, ()),
        "A.1.LAST": ({"x": owed}, (SCHEMA,)),
        "A.1.USE": ({}, ()),
        "B": ({}, ()),
    }
    child = machine.delegations["A.1"].machines["A.1"]
    assert (child.states["USE"].lists, child.states["USE"].data) == ({"x": outer}, (SCHEMA,))


def test_with_each_the_data_key_is_for_the_items_machine():
    for keys, owed in (({"data": SCHEMA}, (SCHEMA,)), ({}, ())):
        paths = loaded(A={"each": "inputs.x", "machine": {"states": {"C": {"on": ON}}}, **keys}).paths()
        assert (paths["A"].data, paths["A.C"].data) == ((), owed)


def test_how_children_do_a_state():
    inline = {"machine": {"states": {"C": {"on": ON, "run": "r"}}}}
    machine = loaded(
        A=to("B", parallel={"a": {}, "b": inline}),
        B=to("C", each="inputs.x"),
        C=to("D", each="inputs.y", jobs=2, need=3, keep_going=True, **inline),
        D={},
    )
    assert list(machine.paths()) == ["A", "A.a", "A.b.C", "B", "C", "C.C", "D"]
    assert [
        (d.parallel, d.each, d.jobs, d.need, d.keep_going, d.runs_commands) for d in machine.delegations.values()
    ] == [
        (True, None, 2, None, False, True),
        (False, ("inputs", "x"), 4, None, False, False),
        (False, ("inputs", "y"), 2, 3, True, True),
    ]
    children = machine.delegations["A"].machines
    assert [(child.name, child.is_branch) for child in children.values()] == [("a", True), ("b", False)]
    assert (machine.states["A"].kind, machine.states["A"].timeout, machine.has_children) == ("children", None, True)
    assert machine.delegations["B"].prefix("TOP.B", "B") == "TOP."


def test_the_keys_that_judge_the_files():
    own = to("B", run="r", keep_tests=True, read_only=True, protect=[" ./a ", "!./b", r"\#c"])
    machine = loaded({"protect": ["all"]}, A=own, B=to("C", must_change=True), C={"protect": []})
    assert [(state.file_keys, state.has_own_protect) for state in machine.states.values()] == [
        (("read_only", "protect", "keep_tests"), True),
        (("must_change", "protect"), False),
        ((), True),
    ]
    assert machine.protections == {("/a", "!/b", r"\#c"), ("all",)}
    assert [m.watches for m in (machine, loaded(A={"parallel": {"a": LOOKS}}), loaded(A={}))] == [True, True, False]


def test_a_state_that_sets_nothing_and_one_that_sets_what_it_asks_of_a_report():
    plain = loaded(A={})
    state = plain.states["A"]
    assert plain.requirements("A", True) == Requirements(must_choose=("SUCCESS",))
    assert (plain.description, plain.secrets, plain.not_secrets, plain.strict_shell) == ("", (), (), True)
    unset = state.must_change, state.read_only, state.keep_tests
    assert (unset, state.verify_deliverables, state.timeout, state.env) == ((False,) * 3, False, 3600, {})
    asking = to(["B", "COMPLETED"], instructions="Do.", verify=[["a", "b c"]], verify_deliverables=True, data=SCHEMA)
    keys = {"require_return_to": True, "shell": "strict", "secrets": ["KEY"]}
    machine = loaded(keys, A=asking, B={"each": "A.x", "require_return_to": False})
    codes = ("SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING")
    asked = Requirements(
        "Do.", ("a 'b c'",), True, {"SUCCESS": ("B", "COMPLETED")}, 0, None, {"x": 100}, (SCHEMA,), codes
    )
    assert (machine.requirements("A", True), machine.states["B"].must_choose) == (asked, ())
    assert (machine.strict_shell, machine.secrets, backlog().requirements("WORK", True).linked_tasks) == (
        1,
        ("KEY",),
        1,
    )


def test_machines_are_equal_by_their_text_alone_and_keep_their_name_through_a_pickle():
    machine = backlog()
    named = pickle.loads(pickle.dumps(machine_from_text(machine.text, "other")))
    assert (named, hash(named), named.name) == (machine, hash(machine), "other")


def test_the_digest_of_the_routing_does_not_change_between_releases():
    machine = loaded(A=to("B", parallel={"a": {}}, protect=["p"]), B={"each": "inputs.x", "need": 2})
    assert (loaded(A={}).routing, machine.routing, backlog().routing) == (
        "85460bd6cc6eef05",
        "b17398d46a30515b",
        "ee82fb615168c583",
    )


def test_a_read_only_state_is_under_the_seal_of_those_that_a_run_can_enter_before_it():
    states = {"A": to("B", **LOOKS), "B": to("C", "A", run="r", **LOOKS), "C": to("D", "B", **LOOKS), "D": to("E")}
    machine = loaded(**states, E=to("F", "C", **LOOKS), F=LOOKS | to("COMPLETED", "E"))
    assert sealers(machine) == {
        "A": ("A", "E"),
        "B": ("A", "B", "E"),
        "C": ("A", "B", "C", "E"),
        "E": ("E",),
        "F": ("E", "F"),
    }
    assert [stale_targets(machine, name) for name in "ABD"] == [("E",), ("A", "B", "E"), ()]


def test_a_controller_enters_both_of_its_states():
    states = {"N": {"controller": {"task": "A", "finished": "C"}}, "A": to("N", "B", **LOOKS), "B": to("N", **LOOKS)}
    states |= {"C": to("COMPLETED", "D", **LOOKS), "D": to("COMPLETED", **LOOKS)}
    found = sealers(load_machine({"states": states}))
    assert (found["B"], found["D"]) == (("A", "B"), ("C", "D"))


def test_a_states_fallback_its_choice_of_target_and_a_pattern_of_one_letter():
    machine = loaded(A=to("COMPLETED", ["A", "FAILED"], agent="a", fallback=["b"], protect=["X"]))
    state = machine.states["A"]
    assert (state.fallback, state.halt_on_missing, state.protect, len(machine.digest)) == (("b",), True, ("X",), 32)
    assert [state.target("FAILURE", asked) for asked in (None, "FAILED", "OTHER")] == ["A", "FAILED", "A"]


def test_the_first_state_is_entered_in_a_machine_with_a_controller_too():
    states = {"A": to("N", "B", **LOOKS), "B": to("N", **LOOKS), "W": to("N")}
    machine = load_machine({"states": states | {"N": {"controller": {"task": "W", "finished": "COMPLETED"}}}})
    assert sealers(machine)["B"] == ("A", "B")


def test_a_childs_text_is_a_machine_file_that_notes_what_it_owes():
    nested = to("B", machine={"states": {"C": {"on": ON}}}, data=SCHEMA, retry={"waits": [1]})
    machine = loaded(A=nested, B={"each": "A.x"})
    text = json.loads(machine.delegations["A"].machines["A"].text)
    assert (text["x-lists"], text["x-data"], list(load_machine(text).states)) == ({"x": 100}, [SCHEMA], ["C"])
    assert machine.states["A"].retry.waits == (1,)
