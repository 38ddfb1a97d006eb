"""Which states review a task's work or approve its files, and where it is too late for either."""

import pytest

from phasegate import load_machine
from phasegate.definition import approvals, gates, reviewers

from support import standard

LOOKS, ASKS, RUNS = {"read_only": True}, {"manual": True}, {"run": "true"}
ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
SHIPPING = {"CONTROLLER": {"controller": {"finished": "SHIP"}}}
MENDING = {
    "TEST": {"on": {"FAILURE": "MEND"}},
    "MEND": ASKS | {"on": {"SUCCESS": ["TEST", "MEND"], "FAILURE": "FAILED"}},
}


def branches(*kinds):
    return {"parallel": {f"b{number}": kind for number, kind in enumerate(kinds)}}


def in_a_row(**states):
    """A machine with no controller, whose states follow each other."""
    onward = [*list(states)[1:], "COMPLETED"]
    cells = ({"on": ENDS | {"SUCCESS": target}} for target in onward)
    return load_machine({"states": {name: keys | next(cells) for name, keys in states.items()}})


def test_a_gate_is_listed_only_looks_or_keeps_the_tests():
    machine = standard(gates=["DONE"], INIT=LOOKS, TEST=RUNS | {"keep_tests": True})
    assert [reviewers.is_gate(machine, state) for state in machine.states.values()] == [True, False, True, True]
    strict = standard(TEST=branches(RUNS | {"keep_tests": "strict"}))
    assert (reviewers.is_strict(machine), reviewers.is_strict(strict)) == (False, True)


@pytest.mark.parametrize(
    ("name", "keys", "reviews", "under_strict"),
    [
        ("DONE", {}, False, False),
        ("DONE", LOOKS, True, False),
        ("DONE", LOOKS | RUNS, False, False),
        ("DONE", LOOKS | ASKS, True, True),
        ("DONE", LOOKS | branches(RUNS, {}), True, False),
        ("DONE", ASKS, True, True),
        ("DONE", ASKS | {"must_change": True}, False, False),
        ("WORK", ASKS, False, False),
    ],
)
def test_who_reviews(name, keys, reviews, under_strict):
    for machine in (standard(**{name: keys}), in_a_row(**{"WORK": {}, "DONE": {}} | {name: keys})):
        found = [reviewers.is_reviewer(machine, machine.states[name], strict=strict) for strict in (False, True)]
        assert found == [reviews, under_strict]


def test_only_a_later_state_of_the_same_task_reviews_a_success():
    machine = standard(TEST=LOOKS)
    assert [reviewers.is_reviewed_after(machine, name, strict=False) for name in machine.states] == [0, 1, 0, 0]
    assert not reviewers.is_reviewed_after(machine, "WORK", strict=True)
    assert reviewers.ahead(machine, "WORK") == ["WORK", "TEST", "DONE", "CONTROLLER"]
    assert reviewers.ahead(machine, "WORK", avoiding="TEST") == ["WORK", "TEST"]


@pytest.mark.parametrize(
    ("machine", "sources"),
    [
        (standard(), []),
        (standard(TEST=LOOKS), ["DONE"]),
        (standard(gates=[], TEST=LOOKS | RUNS, DONE=RUNS), ["TEST", "DONE"]),
        (standard(TEST=LOOKS, SHIP={"on": ENDS}, **SHIPPING), ["DONE", "SHIP"]),
        (standard(backlog={"verify": "true"}), ["INIT", "DONE"]),
        (standard(backlog={"verify": "true"}, gates=[], DONE=RUNS).of_one_task, ["TEST", "DONE"]),
        (standard(TEST=branches(LOOKS)).delegations["TEST"].machines["b0"], []),
    ],
)
def test_the_last_chance_for_a_review_is_before_the_end_or_a_last_command(machine, sources):
    moves = ((name, state.target("SUCCESS")) for name, state in machine.states.items())
    assert [source for source, target in moves if reviewers.is_last_chance(machine, source, target)] == sources


@pytest.mark.parametrize(
    ("machine", "names"),
    [
        (standard(INIT=ASKS, WORK=ASKS, TEST=ASKS), ["TEST"]),
        (standard(gates=[], DONE=ASKS), ["DONE"]),
        (standard(INIT=ASKS | LOOKS, TEST=LOOKS, DONE=ASKS | {"must_change": True}), ["INIT"]),
        (standard(SHIP=ASKS | {"on": ENDS}, **SHIPPING), ["SHIP"]),
        (standard(SHIP={"on": ENDS}, **SHIPPING, **MENDING), []),
        (in_a_row(WORK=branches(ASKS), DONE=branches(ASKS)), ["DONE"]),
        (standard(gates=["TEST"], TEST=branches(ASKS, RUNS), DONE=branches(ASKS, RUNS)), ["TEST"]),
        (standard(WORK=branches(ASKS), TEST=branches({}), DONE=branches(ASKS) | {"must_change": True}), []),
        (standard(TEST=branches(ASKS | LOOKS)).delegations["TEST"].machines["b0"], []),
    ],
)
def test_an_approval_is_a_persons_look_at_work_that_is_done(machine, names):
    assert approvals.approvals_in(machine) == names


def test_there_is_no_approval_where_no_one_watches_the_files():
    machines = standard(DONE=ASKS), standard(DONE=ASKS, TEST=LOOKS)
    assert [approvals.is_approval(machine, machine.states["DONE"]) for machine in machines] == [False, True]


def test_the_gates_before_a_state_are_an_unbroken_row():
    machine = in_a_row(EARLY=LOOKS, WORK={}, LINT=LOOKS, TEST=LOOKS, DONE=ASKS)
    assert approvals.gates_before(machine, "DONE") == ["DONE", "TEST", "LINT"]


PASSED = [("WORK", "SUCCESS", "TEST"), ("TEST", "SUCCESS", "DONE")]


@pytest.mark.parametrize(
    ("moves", "state", "in_a_task", "way"),
    [
        ([], "WORK", True, None),
        ([], "DONE", True, "DONE -SUCCESS-> CONTROLLER"),
        ([], "DONE", False, "DONE -SUCCESS-> CONTROLLER -SUCCESS-> COMPLETED"),
        (PASSED, "DONE", True, None),
        ([*PASSED, ("DONE", "FAILURE", "WORK")], "DONE", True, "DONE -SUCCESS-> CONTROLLER"),
    ],
)
def test_work_that_is_under_way_may_have_a_way_around_a_gate(moves, state, in_a_task, way):
    found = gates.way_around_after(gates.graph_of(standard()), "TEST", moves, state, in_a_task=in_a_task)
    assert (found and str(found)) == way


def test_a_machine_with_no_controller_is_a_graph_too():
    graph = gates.graph_of(in_a_row(WORK={}, DONE={}))
    assert (graph.initial, graph.controller, gates.graph_of(standard()).controller) == ("WORK", None, "CONTROLLER")
    assert str(gates.way_around_after(graph, "WORK", [], "DONE", in_a_task=True)) == "DONE -SUCCESS-> COMPLETED"


def test_a_tasks_work_is_final_once_it_is_to_land():
    machine, names = standard(backlog={"verify": "true"}), ("DONE", "LAND", "CONTROLLER", "COMPLETED", "FAILED")
    assert [name for name in names if reviewers.is_end(machine, name)] == ["LAND", "CONTROLLER", "COMPLETED"]
