"""What the engine makes of child runs: their list, their join, their stops and what they have used."""

import pytest
from attrs import evolve
from children.trees import STORY, pages, reviews, tree
from engine.events import P1, P2, P3, Events, move_at

from phasegate import ErrorReport, InvalidArgument
from phasegate.contract import sizes
from phasegate.contract.events import Cancel, ChildResumed, ChildStopped, Collect, Resume, Usage, Withhold
from phasegate.contract.faults import Fault
from phasegate.engine.items import items_of, require_input_lists
from phasegate.engine.join import ChildResult, child_result, child_stopped, fitting, join
from phasegate.engine.metrics import Tally
from phasegate.engine.notices import Notice, child_needs_a_person, is_worth_telling, reason_at
from phasegate.engine.position import Stop, Visit
from phasegate.testing import failure, missing, partial, success
from phasegate.text.json_data import dumps
from phasegate.tree.children import NewChild

from support import standard

MACHINE = standard(WORK=reviews("a", "b"), limits={"cost": 5})
BRANCHES = MACHINE.delegations["WORK"]


def waiting(*events):
    return Events(MACHINE, success(), *events)


def child(name, state="COMPLETED", message="It stopped.", **fields):
    stop = None if state == "COMPLETED" else Stop(ErrorReport("failed", "stopped", message), 4, "WORK")
    return ChildResult(id=f"r/{name}", state=state, stop=stop, **fields)


def test_a_childs_stop_and_its_lifting_are_recorded_and_renew_nothing():
    run = waiting(Collect(Usage(1)), ChildStopped(missing(), 4))
    move = {"kind": "transition", "source": "WORK", "step": 2, "attempt": 1, "task": 1, "author": "engine"}
    stopped = {"code": "MISSING", "target": "HALTED", "rule": "child-stopped", "exit_code": 4, "stop_code": 4}
    assert run.written == [move | stopped | {"reason": "A child run of WORK has stopped."}]
    assert (run.stop, run.at.visited["WORK"]) == (("HALTED", "child-stopped", "WORK", 4, "WORK"), 1)
    assert run.at.stop.error.message.startswith("A child run of WORK has stopped.\nNeeded for: ")
    lifted = {"kind": "resume", "source": "HALTED", "target": "WORK", "rule": "resume", "task": 1, "author": "engine"}
    named = {"machine": "digest", "name": "standard", "reason": "The child runs of WORK go on."}
    assert run(ChildResumed("digest")).written == [lifted | named]
    assert (run.at.stop, run.at.step, run.at.spent) == (None, 2, 1)


@pytest.mark.parametrize("events", [(), (failure(),)])
def test_only_a_childs_stop_can_be_lifted(events):
    with pytest.raises(InvalidArgument, match="not stopped by a child"):
        waiting(*events, ChildResumed())


def test_what_children_have_used_is_counted_and_may_halt_the_run():
    run = waiting(Collect(Usage(2), 7, (P3,)))
    reason = "What the child runs have used is counted."
    facts = {"kind": "collect", "source": "WORK", "author": "engine", "reason": reason, "usage": {"cost": 2}}
    assert run.written == [facts | {"seconds": 7, "errors": [P3.to_dict()]}]
    assert (run.at.visit, run.at.worked, list(run.at.ledger)) == (Visit("WORK", 2, 2, Usage(2), False), 7, [])
    assert (run(Collect(Usage(3))).at.state, run.at.visit.collected) == ("HALTED", Usage(5))
    assert run(Collect(Usage(1))).at.visit == Visit("WORK", 2, 2, Usage(6))


def test_children_that_are_given_up_leave_their_errors_and_halt_nothing():
    run = waiting(Collect(Usage(5), errors=(P2,), final=True))
    assert (run.at.state, run.at.visit.given_up) == ("WORK", True)
    assert [entry.error_code for entry in run.at.ledger] == ["error-2"]


def test_children_that_completed_still_count_after_a_join_that_stopped_the_run():
    run = waiting(failure())
    assert run.at.visit == Visit("WORK", 3, 2, Usage(), False)
    assert run(Resume("Again."), failure()).at.visit == Visit("WORK", 4, 2)
    assert waiting(success()).at.visit is None
    assert waiting(success(), missing()).at.visit is None


def test_a_resume_in_a_state_whose_join_stopped_the_run_keeps_its_children():
    run = waiting(success(errors=[P1]))
    assert (run.at.stop.resumes_in, run.at.visit) == ("TEST", Visit("WORK", 3, 2))
    assert (run(Resume("Back.", "WORK")).at.step, run.at.visit) == (4, Visit("WORK", 4, 2))
    assert waiting(success(), missing(), Resume("Back.", "WORK")).at.visit is None


@pytest.mark.parametrize(
    ("branch", "errors", "move"),
    [({"run": "ship"}, [P2], Withhold), ({"run": "ship"}, [], NewChild), ({}, [P2], NewChild)],
)
def test_children_that_run_commands_are_withheld_like_a_command(branch, errors, move):
    machine = standard(DONE={"parallel": {"a": branch}})
    assert type(move_at(machine, Events(machine, success(), success(), success(errors=errors)).at)) is move


def test_a_join_sees_a_childs_end_and_passes_its_errors_up_once():
    tally, run = Tally(deliverables=("a.md",), checks_passed=("A",), resolves=("old",)), waiting(failure())
    seen = ChildResult(
        id="r", state="FAILED", stop=run.at.stop, last=failure(), deliverables=("a.md",), checks_passed=("A",)
    )
    assert (child_result(run.at, tally, None), seen.errors, seen.resolves) == (seen, (), ())
    assert child_result(run.at, tally, (P2,)) == evolve(seen, errors=(P2,), resolves=("old",))
    assert child_result(waiting(partial()).at, tally, ()).last is None


def test_a_join_that_succeeds_has_what_each_child_achieved():
    a = child("a", last=success(summary="Fine.", data={"n": 1}), deliverables=("a.md",), errors=(P3,), resolves=("x",))
    joined = join(BRANCHES, ["a", "b"], {"b": child("b", errors=(P2,)), "a": a})
    count = "2 of 2 child runs completed."
    evidence = ["a.md"], [count], ["a: Fine."]
    assert joined == type(joined)(count, *evidence, data={"a": {"n": 1}, "b": {}}, errors=[P2, P3], resolves=["x"])


def test_a_join_that_fails_says_why_for_each_child():
    refused = failure(reason="Why.", blocking_issues=["No.", "Why."], remediation="How.")
    results = {
        "a": child("a", "FAILED", last=refused, errors=(P2,), resolves=("x",)),
        "b": child("b", "CANCELLED", last=refused),
        "c": child("c", resolves=("y",)),
    }
    assert join(BRANCHES, list("abcd"), results) == failure(
        reason="1 of 4 child runs completed, and 4 must.",
        attempted=["The child runs"],
        blocking_issues=["a: Why.", "a: No.", "a: Remedy: How.", "b: It stopped.", "d: It was not started."],
        remediation="Put right what each of them found.",
        errors=[P2],
        resolves=["y"],
    )
    assert join(BRANCHES, ["a"], results, rules=2).blocking_issues == ("a: No.", "a: Why.")


def test_a_list_that_is_shorter_than_the_need_fails_unless_it_is_empty():
    how = tree(pages(need=2)).delegations["REVIEW"]
    assert join(how, ["1"], {"1": child("1")}).blocking_issues == ("The list has too few items.",)
    assert join(how, [], {}).data == {"items": []}


def test_a_stop_names_each_child_with_its_message():
    line = "r/a b is HALTED.\nIt stopped."
    halted, escalated = child("a b", "HALTED"), child("c", "ESCALATED")
    waits = missing(missing=[line, "More."], searched=["The child runs"], needed_for="The child runs to go on")
    assert child_stopped([halted], ["More."]) == ChildStopped(waits, 4)
    stop = child_stopped([halted, escalated])
    assert (stop.outcome.code, stop.outcome.blocking_issues[0], stop.exit_code) == ("FAILURE", line, None)


@pytest.mark.parametrize(("count", "room"), [(3, 5_000), (100, 1_500), (2_500, 60), (2_501, 60)])
def test_each_of_many_issues_is_clipped_to_its_share(count, room):
    for length, kept in ((room, "a: " + "x" * (room - 3)), (room + 1, "a: " + "x" * (room - 6) + "...")):
        last = failure(reason="x" * (length - 3), blocking_issues=[f"{n}" for n in range(count - 2)])
        issues = join(BRANCHES, ["a"], {"a": child("a", "FAILED", last=last)}).blocking_issues
        assert (issues[0], len(issues), issues[2_500:]) == (kept, count, ("(1 more)",) * (count > 2_500))


def test_errors_that_do_not_fit_are_counted_in_one_as_severe_as_any_of_them():
    room = sizes.OUTCOME_BYTES // 4 - len(dumps(P1.to_dict())) - len(dumps(P2.to_dict())) + len(P2.message)
    fits, too_long = (evolve(P2, message="x" * length) for length in (room, room + 1))
    assert fitting([fits, P1]) == [P1, fits]
    message, recovery = "2 more errors did not fit in this report.", "See the run's own errors."
    assert fitting([P3, too_long, P1]) == [P1, ErrorReport("partial", "more-errors", message, recovery, severity="P2")]
    assert fitting([fits, P1, P3])[-1].severity == "P3"


LISTING = tree(pages(), limits={"items": 2})


@pytest.mark.parametrize("given", [["a", "b"], '["a", "b"]'])
def test_a_list_of_inputs_may_be_given_as_json(given):
    assert items_of(LISTING, ("inputs", "pages"), {"pages": given}, {}) == ["a", "b"]


@pytest.mark.parametrize(
    ("source", "given", "why", "remedy"),
    [
        ("inputs", None, "it was not given", "Give it as JSON"),
        ("inputs", "[a", "it is text", "Give it as JSON"),
        ("inputs", "[" * 5_000, "it is text", "Give it as JSON"),
        ("inputs", [1, 2, 3], "has 3 items, and the limit is 2", "Give fewer"),
        ("PLAN", "[1]", "it is text", "Do PLAN again"),
        ("OTHER", [1], "it was not given", "Do OTHER again"),
    ],
    ids=range(6),
)
def test_what_is_no_list_or_too_long_a_one_is_refused(source, given, why, remedy):
    with pytest.raises(InvalidArgument, match=why) as refused:
        items_of(LISTING, (source, "pages"), {"pages": given}, {"PLAN": success(data={"pages": given})})
    assert refused.value.recovery.startswith(remedy)


def test_a_list_that_only_a_child_needs_is_asked_for_at_the_start():
    machine = tree({"machine": STORY | {"states": {"WORK": pages(on={"SUCCESS": "COMPLETED", "FAILURE": "FAILED"})}}})
    require_input_lists(machine, {"pages": []})
    with pytest.raises(InvalidArgument, match=r"inputs\.pages"):
        require_input_lists(machine, {})


ASKING = standard(WORK=reviews("a"), TEST={"manual": True})


@pytest.mark.parametrize(
    ("events", "of_a_root", "of_a_child", "reason"),
    [
        ([], None, None, None),
        ([success()], "waiting", "waiting", "TEST waits for a person's approval."),
        ([success(), Fault("Busy.", 32)], None, None, None),
        ([success()] * 3, "completed", None, "The run is complete."),
        ([failure()], "stopped", None, "WORK reported FAILURE, and the machine sends that straight to FAILED."),
        ([missing()], "stopped", "stopped", "WORK reported MISSING, and the first MISSING halts the run."),
        ([ChildStopped(missing())], "stopped", None, "A child run of WORK has stopped."),
        ([Cancel("No.")], "stopped", None, "A person cancelled the run in WORK."),
    ],
)
def test_which_moves_a_person_hears_of(events, of_a_root, of_a_child, reason):
    run = Events(ASKING, success(), *events)
    told = [is_worth_telling(ASKING, run.at, run.entries[-1], is_child=is_child) for is_child in (False, True)]
    heard = [Notice(run.at, "The task.").event if is_told else None for is_told in told]
    assert (heard, reason and reason_at(run.at)) == ([of_a_root, of_a_child], reason)


def test_a_task_that_has_failed_needs_a_person():
    machine = standard(backlog={"verify": "true"}).of_one_task
    assert child_needs_a_person(machine, Events(machine, failure()).at)


def test_the_data_of_a_lone_child_is_the_states_own():
    how = tree({"machine": STORY}).delegations["REVIEW"]
    assert join(how, ["REVIEW"], {"REVIEW": child("REVIEW", last=success(data={"n": 1}))}).data == {"n": 1}


def test_a_join_that_has_enough_names_the_items_that_it_did_without():
    how, names = tree(pages(need=1)).delegations["REVIEW"], list("123456")
    results = {"3": child("3")} | {name: child(name, "HALTED") for name in "1245"}
    joined = join(how, names, results, outlasts_stops=True)
    assert joined.summary == "1 of 6 child runs completed. Failed: items 1-2, 4-5. Never tried: item 6."
    assert joined.observations[0] == "1: It stopped."
    assert type(join(how, names, results)) is type(join(how, names[:2], results, outlasts_stops=True)) is ChildStopped


def test_a_stop_under_the_first_rules_keeps_their_words():
    stop = join(BRANCHES, ["a b"], {"a b": child("a b", "HALTED")}, rules=1)
    assert stop.outcome.missing == (
        """r/a b is HALTED. To go on: phasegate resume 'r/a b' --note "..."\nIt stopped.""",
    )
