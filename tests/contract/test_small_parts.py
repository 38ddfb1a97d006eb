"""Steps, results, tasks, the ledger and faults, each asked directly what a run would ask of it."""

import pickle

import pytest

from phasegate import ErrorReport, InvalidArgument, InvalidOutcome, Ledger, PermanentError, Run, load_machine
from phasegate.contract import sizes
from phasegate.contract.client_errors import first_time, is_final, status_of
from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault, classify
from phasegate.contract.ledger import Entries, LedgerEntry
from phasegate.contract.meter import Meter
from phasegate.contract.results import FinishedTask, typed_data
from phasegate.contract.scans import Checkout, Findings, Scan
from phasegate.contract.step import Requirements
from phasegate.contract.tasks import Origin, TaskSpec, checked_tasks, in_order, unpacked
from phasegate.contract.trail import Decision, Entry, Kind
from phasegate.testing import success
from phasegate.text.json_data import dumps

from support import error, single, standard

A, B = (ErrorReport.from_dict(error(code, origin="WORK")) for code in "ab")
ON = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def test_the_ledger_knows_whether_a_tier_is_open_as_errors_come_and_go():
    ledger, is_open = Ledger(), []
    for errors, resolves in (([A], ""), ([B], ""), ([], "a"), ([], "b")):
        ledger = ledger.after(errors, resolves=resolves)
        is_open.append(ledger.entries.has_open("P2"))
    assert is_open == [True, True, True, False]


def test_entries_are_values_and_know_which_of_them_changed():
    first = Ledger().after([A])
    entries = first.after([B]).entries
    assert entries.changed_since(first.entries) == [(2, entries.get("b"))]
    assert Entries(entries).changed_since(first.entries) == [(2, entries.get("b"))]
    assert (entries == Entries(entries), entries == first.entries, entries == 1) == (True, False, False)
    assert (hash(entries), repr(entries)) == (hash(tuple(entries)), repr(tuple(entries)))


def test_a_compacted_ledger_keeps_only_the_counts_of_what_is_closed():
    ledger = Ledger().after([A, B]).after(resolves="a")
    assert list(ledger.compacted().entries) == [LedgerEntry("a", occurrences=1, strikes=1), *ledger]


def test_a_lone_optional_field_is_checked_and_an_outcome_may_be_as_large_as_the_limit(monkeypatch):
    assert (success(resolves=["a"]).resolves, success(return_to=" A ").return_to) == (("a",), "A")
    monkeypatch.setattr(sizes, "OUTCOME_BYTES", len(dumps(success(summary="x" * 50).to_dict())))
    assert len(success(summary="x" * 50).summary) == 50
    with pytest.raises(InvalidOutcome, match="larger than"):
        success(summary="x" * 51)


def test_a_planned_task_is_kept_as_its_text_unless_it_has_an_id_or_needs():
    planned = success(tasks=[{"text": "First"}, {"text": "Second", "id": "b", "needs": [1]}])
    assert planned.tasks == ("First", TaskSpec("Second", "b", ("1",)))
    assert [unpacked(task, 1) for task in planned.tasks] == [TaskSpec("First", "1"), planned.tasks[1]]
    assert planned.to_dict()["tasks"] == ["First", {"text": "Second", "id": "b", "needs": ["1"]}]
    assert planned.all_text().endswith("First\nSecond\nb")


@pytest.mark.parametrize(("tasks", "why"), [([{}], "In `tasks`: Task 1"), ([" "], "a blank item"), (1, "a list")])
def test_planned_tasks_are_checked(tasks, why):
    with pytest.raises(InvalidOutcome, match=why):
        success(tasks=tasks)


def test_tasks_are_a_list_up_to_the_limit_and_are_done_after_their_needs(monkeypatch):
    monkeypatch.setattr(sizes, "TASKS", 2)
    assert [task.text for task in in_order(checked_tasks([{"text": "A", "needs": [2]}, "B"]))] == ["B", "A"]
    for given in ("AB", 1):
        with pytest.raises(InvalidArgument, match="must be a list"):
            checked_tasks(given)


def test_a_finished_task_has_its_data_and_each_branchs():
    joined = success(data={"a": {"n": 1}, "items": {"n": 2}})
    task = FinishedTask("Do it.", "done", "1", {"S.1": joined, "EACH": success(data={"items": [1]})})
    assert (task.data("S.1.a", dict[str, int]), task.data("EACH", list[int])) == ({"n": 1}, [1])
    assert task.data("EACH", dict) == {"items": [1]}
    outcomes = {state: outcome.to_dict() for state, outcome in task.outcomes.items()}
    assert task.to_dict() == {"text": "Do it.", "status": "done", "id": "1", "outcomes": outcomes}


@pytest.mark.parametrize(
    ("outcomes", "state", "why"),
    [
        ({}, "PLAN", "No state has succeeded"),
        ({"PLAN": success()}, "PLAM", "Did you mean 'PLAN'"),
        ({"PLAN": success()}, "PLAN", r"is not a list\[int\]"),
    ],
)
def test_data_that_is_not_there_is_refused(outcomes, state, why):
    with pytest.raises(InvalidArgument, match=why):
        typed_data(outcomes, state, list[int])


def test_what_a_state_asks_of_a_report():
    schemas = ({"required": ["a"]}, {"required": ["b"]})
    asked = Requirements(choices={"FAILURE": ("A", "B")}, must_choose=("FAILURE",), lists={"x": 1}, data=schemas)
    assert asked.omissions("FAILURE", None, None) == ["A FAILURE here needs `return_to`: A or B."]
    assert asked.omissions("FAILURE", "A", None) == asked.omissions("SUCCESS", None, {"a": 1, "b": 1, "x": [1]}) == []
    assert asked.data_problems({"a": 1, "b": 1, "x": [1, 2]}) == ["`data.x` lists 2 items, and the limit is 1."]
    *fields, items = asked.data_problems("no object")
    assert (fields, "whose `x` is a list" in items) == (["`data.a` is missing.", "`data.b` is missing."], True)
    planning = [Requirements(planned_tasks=1, linked_tasks=linked) for linked in (False, True)]
    refused = ["`tasks` must hold only text, not an object."]
    assert [asked.problems("SUCCESS", None, [{"text": "A"}]) for asked in planning] == [refused, []]


def test_a_step_after_the_tasks_has_them_even_as_a_copy():
    run = Run.start(standard(CONTROLLER={"controller": {"finished": "SHIP"}}, SHIP={"on": ON}), tasks=["A", "B"])
    earlier = run.step
    for _ in range(7):
        run.report(success())
    step = run.step
    assert earlier.tasks == ()
    copied = pickle.loads(pickle.dumps(step))
    assert [task.text for task in step.tasks] == ["A", "B"]
    assert (copied, copied.to_dict(), copied.schema) == (step, step.to_dict(), step.schema)
    with pytest.raises(InvalidArgument, match="A copy of a step"):
        copied.add_usage(cost=1)


def test_a_step_has_its_item_and_counts_what_it_is_told_it_used():
    run = Run.start(standard(INIT={"each": "inputs.x"}), inputs={"x": [{"n": 1}]})
    assert run.step.to_dict()["item"] == {"n": 1}
    run = Run.start(load_machine(single()))
    run.step.add_usage(cost=1, input_tokens=2, output_tokens=3)
    run.report(success())
    assert (run.trail[-1].usage, Meter().plus(Usage())) == (Usage(1, 2, 3), Usage())


def test_entries_and_decisions_are_plain_data():
    look = Entry("r", 1, 2, Kind.LOOK, **Scan("tree", ("a",)).facts)
    assert look.to_dict() == {"run_id": "r", "seq": 1, "at": 2, "kind": "look", "tree": "tree", "changed": ["a"]}
    decided = {"accepted": True, "overruled": False, "source": "A", "code": None, "target": "B", "rule": "r"}
    assert Decision(**decided, reason="Why.").to_dict() == decided | {"reason": "Why."}


def test_a_worktree_is_unready_until_it_has_its_base_and_its_work():
    changes = ({}, {"is_behind": True}, {"work": "tree"}, {"has_resolved": True})
    states = [(c.is_unready, c.is_resolving) for c in (Checkout("base", "start", **change) for change in changes)]
    assert states == [(False, False), (True, True), (True, False), (False, True)]


def test_a_fault_that_was_raised_and_escapes_keeps_its_kind_and_its_errors():
    raised = Fault("Gone.", 7, errors=(A,)).as_exception(0)
    assert type(raised) is PermanentError
    assert classify(ExceptionGroup("One.", [raised])) == Fault("Gone.", 7, errors=(A,))
    assert classify(ExceptionGroup("Two.", [raised, raised])).exit_code == 23


def exception(**attributes):
    made = Exception()
    vars(made).update(attributes)
    return made


def test_only_what_a_service_states_as_a_code_is_read_as_one():
    assert (status_of(exception(code=404)), status_of(exception(code=404, details={}))) == (None, 404)
    assert not is_final(exception(body={"message": "insufficient_quota"}))
    assert not is_final(exception(response={"code": "insufficient_quota"}))
    assert first_time("Mon, 01 Jan 99999999999999999999 00:00:00 GMT") == {}
    body = {"code": "insufficient_quota"}
    for _ in range(5):
        body = [body]
    assert (is_final(exception(body=body)), is_final(exception(body=[body]))) == (True, False)


@pytest.mark.parametrize(("items", "remedy"), [([1, None], "An item that did not complete"), (["a"], "Name the type")])
def test_a_list_with_gaps_has_its_own_remedy(items, remedy):
    with pytest.raises(InvalidArgument) as refused:
        typed_data({"EACH": success(data={"items": items})}, "EACH", list[int])
    assert refused.value.recovery.startswith(remedy)


def test_a_task_that_is_checked_again_keeps_its_origin():
    origin = Origin("TASKS.md", "hash")
    assert checked_tasks([TaskSpec("First", "1", origin=origin)])[0].origin == origin


def test_an_entry_is_printed_in_plain_text_and_with_the_keys_that_programs_read():
    printed = Entry("r", 1, 2, Kind.LOOK, findings=Findings(checkout=Checkout(has_resolved=True))).to_dict()
    assert (type(printed["kind"]), printed["findings"]) == (str, {"checkout": {"has_mended": True}})
