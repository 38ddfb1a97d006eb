"""The join, played one step at a time: in memory, through a snapshot after each report, and in a store."""

import json

import pytest
from children.trees import ENDS, P1, STORY, answer, escalation, pages, reviews, states, tree

from phasegate import InvalidArgument, Run, RunStopped, StaleStep, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import failure, missing, partial, success, timeout

from support import error


@pytest.fixture(params=["memory", "store", "postgres_store"])
def start(request, store):
    """Starts the run `r`. Whatever a stored one comes to must replay."""
    store = store if request.param == "memory" else request.getfixturevalue(request.param)
    kept = None if request.param == "memory" else store
    yield lambda machine, **arguments: Run.start(machine, id="r", store=kept, **arguments)
    assert [replay(store, run.id).finding for run in store.runs()] == [None] * len(store.runs())


def test_branches_that_all_complete_are_one_success(start):
    run = start(tree(reviews("security", "style")))
    assert [(step.id, step.state, step.path) for step in run.steps] == [
        ("r/1/security:1", "security", "REVIEW.security"),
        ("r/1/style:1", "style", "REVIEW.style"),
    ]
    run.report(success(deliverables=["b.md"], checks_passed=["B"], data={"n": 2}), step_id="r/1/style:1", cost=2)
    run.report(success(deliverables=["a.md"], checks_passed=["A"], data={"n": 1}), cost=0.5)
    joined = run.trail[-1]
    assert (run.state, joined.author, run.metrics.cost) == ("COMPLETED", "engine", 2.5)
    assert (joined.outcome.deliverables, joined.outcome.checks_passed) == (("a.md", "b.md"), ("A", "B"))
    assert joined.outcome.data == {"security": {"n": 1}, "style": {"n": 2}}
    assert [(child.name, child.parent) for child in run.children] == [("security", run), ("style", run)]


def test_a_failure_has_every_childs_issues_under_its_name(start):
    run = start(tree(reviews("a", "b", "c")))
    run.report(failure(reason="Unsafe.", blocking_issues=["No escaping", "No limit"], remediation="Bind them."))
    run.report(success())
    run.children[2].cancel("Not needed.")
    issues = run.trail[-1].outcome.blocking_issues
    assert (run.state, issues[:4]) == (
        "FAILED",
        ("a: Unsafe.", "a: No escaping", "a: No limit", "a: Remedy: Bind them."),
    )
    assert issues[4].startswith("c: A person cancelled")


@pytest.mark.parametrize("filler", ["", "x" * 20_000])
def test_the_next_prompt_has_every_complaint_of_every_child(start, filler):
    run = start(tree(reviews("a", "b", "c", on=ENDS | {"FAILURE": "FIX"}), FIX={"on": ENDS | {"SUCCESS": "REVIEW"}}))
    issues = [f"Issue {number}." for number in range(20)]
    for _ in "abc":
        run.report(failure(reason=f"Why.{filler}", blocking_issues=[i + filler for i in issues], remediation="How."))
    prompt = run.step.prompt
    assert all(f"{name}: {text}" in prompt for name in "abc" for text in ("Why.", *issues, "Remedy: How."))
    assert len(prompt) < 160_000


@pytest.mark.parametrize(
    ("letters", "state", "code", "exit_code"),
    [("MES", "ESCALATED", "FAILURE", 15), ("FMS", "HALTED", "MISSING", 6)],
)
def test_a_stopped_child_stops_the_parent_without_using_a_step(start, letters, state, code, exit_code):
    run = start(tree(reviews("a", "b", "c", on=ENDS | {"FAILURE": "REVIEW"})))
    answer(run, letters)
    last = run.trail[-1]
    assert (run.state, last.code, last.rule, run.exit_code) == (state, code, "child-stopped", exit_code)
    assert (run.step, run.error.error_code) == (None, "child-stopped")
    assert run.metrics.steps == sum(child.metrics.steps for child in run.children)
    assert f"r/1/b is {run.children[1].state}." in run.error.message


def test_the_parent_waits_for_a_person_who_comes_last(start):
    run = start(tree({"parallel": {"owner": {"manual": True}, "bot": {}}}))
    assert answer(run, "S") == ["1/bot"]
    assert (run.state, run.step.kind) == ("REVIEW", "manual")
    run.report(success(), by="a reviewer")
    assert run.state == "COMPLETED"


def test_a_waiting_child_takes_its_report_under_a_stopped_parent(start):
    run = start(tree({"parallel": {"owner": {"manual": True}, "bot": {}}}))
    answer(run, "E")
    run.children[0].report(success(), by="a reviewer")
    assert (run.state, states(run)) == ("ESCALATED", {"1/owner": "COMPLETED", "1/bot": "ESCALATED"})


def test_each_gives_a_child_its_item_and_joins_their_data_in_order(start):
    run = start(tree(pages(need=2)), inputs={"pages": ["a.html", {"url": "b"}, 3]}, goal="Extract")
    assert [(step.item, step.goal, step.path) for step in run.steps] == [
        (item, "Extract", "REVIEW") for item in ("a.html", {"url": "b"}, 3)
    ]
    assert "a.html" in run.step.prompt
    for reply in (success(data={"n": 1}), failure(), success(data={"n": 3})):
        run.report(reply)
    assert run.trail[-1].outcome.data == {"items": [{"n": 1}, None, {"n": 3}]}


def test_an_empty_list_is_a_success_at_once(start):
    run = start(tree(pages()), inputs={"pages": []})
    assert (run.step, run.state, run.trail[-1].outcome.data) == (None, "COMPLETED", {"items": []})


@pytest.mark.parametrize("given", [{}, {"pages": "a, b"}, {"pages": list(range(101))}])
def test_a_start_without_a_fitting_list_is_refused(start, given):
    with pytest.raises(InvalidArgument, match=r"inputs\.pages"):
        start(tree(pages()), inputs=given)


def test_data_past_an_outcomes_limit_is_a_failure_and_is_not_cut(start):
    run = start(tree(reviews("a", "b")))
    for _ in "ab":
        run.report(success(data={"text": "x" * 600_000}))
    assert (run.state, "too much" in run.trail[-1].outcome.reason) == ("FAILED", True)


@pytest.mark.parametrize(
    ("keys", "letters", "state"),
    [
        ({}, "M", "HALTED"),
        ({"keep_going": True}, "MSSSS", "HALTED"),
        ({"keep_going": True}, "E", "ESCALATED"),
        ({}, "SFFF", "FAILED"),
    ],
)
def test_when_no_further_child_starts(start, keys, letters, state):
    run = start(tree(pages(jobs=1, **keys)), inputs={"pages": list("abcde")})
    answer(run, letters)
    assert (run.state, len(run.children)) == (state, len(letters))


def test_a_nested_machine_is_done_each_child_to_its_rest(start):
    run = start(tree(pages(machine=STORY)), inputs={"pages": ["Log in", "Log out"]})
    assert (run.step.goal, run.step.state, run.step.path) == ("Log in", "WORK", "REVIEW.WORK")
    assert answer(run, "SFSSSS") == ["1/1"] * 4 + ["1/2"] * 2
    assert run.state == "COMPLETED"


def test_a_branch_repeats_itself_after_a_partial_or_a_timeout(start):
    run = start(tree(reviews("a")))
    run.report(partial())
    run.report(timeout())
    assert (run.step.id, run.step.checkpoint) == ("r/1/a:3", "One part is done.")


def test_errors_pass_up_with_their_origin_and_count_once(start):
    run = start(tree(reviews("a", "b", on=ENDS | {"FAILURE": "FIX"}), FIX={"on": ENDS | {"SUCCESS": "REVIEW"}}))
    for _ in "ab":
        run.report(success(errors=[error(origin="linter")]))
    (entry,) = run.open_errors
    assert [child.state for child in run.children] == ["COMPLETED"] * 2
    assert (entry.origins, entry.strikes) == (("REVIEW/a/linter", "REVIEW/b/linter"), 1)
    assert (run.state, run.trail[-1].rule) == ("FIX", "overruled")


@pytest.mark.parametrize(("reply", "left"), [(success, []), (failure, ["slow-query"])])
def test_only_a_completed_childs_resolves_pass_up(start, reply, left):
    run = start(tree(reviews("a"), initial="PLAN", PLAN={"on": ENDS | {"SUCCESS": "REVIEW"}}))
    run.report(success(errors=[error()]))
    run.report(reply(resolves=["slow-query"]))
    assert [entry.error_code for entry in run.open_errors] == left


def test_a_child_is_told_what_its_parent_would_be_and_nothing_of_its_siblings(start):
    machine = tree(reviews("a", "b"), initial="PLAN", PLAN={"on": ENDS | {"SUCCESS": "REVIEW"}})
    run = start(machine, goal="Ship it", inputs={"issue": 7})
    run.report(success(summary="The plan.", errors=[error(severity="P3")]))
    run.report(failure(reason="What a saw."))
    run.note("Mind the cache.")
    step = run.step
    assert (step.goal, step.inputs, list(step.outcomes), step.feedback) == ("Ship it", {"issue": 7}, ["PLAN"], None)
    assert (step.notes, step.errors[0].error_code) == (("Mind the cache.",), "slow-query")
    assert "What a saw" not in step.prompt


def test_children_that_hold_a_command_are_withheld_under_an_open_p2(start):
    run = start(
        tree({"parallel": {"deploy": {"run": "true"}}}, initial="PLAN", PLAN={"on": ENDS | {"SUCCESS": "REVIEW"}})
    )
    run.report(success(errors=[error()]))
    assert (run.children, run.trail[-1].withheld) == ([], True)


def test_the_parents_checks_judge_the_join_and_not_its_items(start):
    seen = []
    machine = tree(pages(), limits={"failures": 1})
    run = start(machine, inputs={"pages": [1, 2]}, checks={"REVIEW": lambda step, claim: seen.append(step.id) or "No."})
    answer(run, "SS")
    assert (seen, run.trail[-1].objections) == (["r:1"], ("No.",))


def test_a_resume_after_the_join_keeps_the_completed_children(start):
    run = start(tree(reviews("a", "b")))
    run.report(success(errors=[error(severity="P3")], data={"n": 1}), cost=1)
    run.report(failure(), cost=2)
    with pytest.raises(RunStopped, match="has gone on"):
        run.children[1].resume("Again.")
    run.resume("Mended.")
    assert answer(run, "S", cost=4) == ["2/b"]
    assert (run.state, run.metrics.cost, run.open_errors[0].occurrences) == ("COMPLETED", 7, 1)
    assert run.trail[-1].outcome.data == {"a": {"n": 1}, "b": {}}


def test_a_resume_back_into_the_state_keeps_them_too_and_any_other_visit_does_not(start):
    machine = tree(
        reviews("a", "b", on=ENDS | {"FAILURE": "FIX"}),
        FIX={"on": ENDS | {"SUCCESS": "REVIEW"}},
        limits={"failures": 2},
    )
    run = start(machine)
    assert answer(run, "SFSSF") == ["1/a", "1/b", "r", "3/a", "3/b"]
    run.resume("The review was wrong.", to="REVIEW")
    assert answer(run, "S") == ["5/b"]


def test_resuming_a_child_lifts_its_ancestors_and_renews_nothing_of_theirs(start):
    inner = {"name": "inner", "states": {"CHECK": reviews("a", "b", on=ENDS)}}
    run = start(tree({"machine": inner}, limits={"cost": 5}))
    answer(run, "MS", cost=2)
    (middle,) = run.children
    assert (run.state, middle.state, middle.children[0].id) == ("HALTED", "HALTED", "r/1/REVIEW/1/a")
    middle.children[0].resume("It is there now.")
    assert (run.state, run.step.path, run.step.note) == ("REVIEW", "REVIEW.CHECK.a", "It is there now.")
    run.report(partial(), cost=2)
    assert (run.state, run.error.error_code, run.metrics.cost) == ("HALTED", "cost-limit", 6)


@pytest.mark.parametrize(("letters", "resumed"), [("SES", ["b"]), ("MEM", ["a", "c"])])
def test_resuming_the_parent_resumes_its_one_stopped_child_or_the_halted_ones(start, letters, resumed):
    run = start(tree(reviews("a", "b", "c")))
    answer(run, letters)
    run.resume("Mended.")
    assert [step.state for step in run.steps] == resumed


def test_resuming_the_parent_of_several_escalated_children_lists_them(start):
    run = start(tree(reviews("a", "b")))
    answer(run, "EE")
    with pytest.raises(InvalidArgument) as refused:
        run.resume("Mended.")
    assert "Resume each by its id: r/1/a, r/1/b." in str(refused.value)
    assert [entry.error_code for entry in run.open_errors] == [P1["error_code"]]


def test_a_resumed_child_goes_behind_the_one_at_work(start):
    run = start(tree(pages(machine=STORY)), inputs={"pages": ["a", "b"]})
    answer(run, "MS")
    run.children[0].resume("It is there now.")
    assert answer(run, "SSS") == ["1/2", "1/1", "1/1"]


def test_a_mended_machine_reaches_the_child_that_it_is_for(start):
    run = start(tree(reviews("a", "b")))
    answer(run, "SM")
    with pytest.raises(InvalidArgument, match="no place"):
        run.resume("Mended.", machine=tree(reviews("a", "c")))
    run.resume("Mended.", machine=tree({"parallel": {"a": {}, "b": {"instructions": "Look in db/."}}}))
    assert "Look in db/." in run.step.prompt
    answer(run, "S")
    assert run.state == "COMPLETED"


def test_a_spent_budget_starts_no_further_attempt_and_a_resume_goes_on(start):
    run = start(tree(pages(jobs=2), limits={"cost": 3}), inputs={"pages": list("abcde")})
    answer(run, "SS", cost=1.5)
    assert (run.state, run.exit_code, run.step, run.children[2].step) == ("HALTED", 9, None, None)
    run.resume("Go on.")
    answer(run, "SSS", cost=0.5)
    assert (run.state, run.metrics.cost, len(run.children)) == ("COMPLETED", 4.5, 5)


def test_cancel_ends_the_descendants_and_keeps_what_they_used_and_found(start):
    run = start(tree(pages(machine=STORY)), inputs={"pages": ["a", "b"]})
    run.report(success(errors=[error()]), cost=2)
    run.cancel("Enough.")
    assert (run.state, set(states(run).values()), run.metrics.cost) == ("CANCELLED", {"CANCELLED"}, 2)
    assert [(entry.origins, entry.occurrences) for entry in run.open_errors] == [(("REVIEW/1/WORK",), 1)]


def test_leaving_for_another_state_gives_the_children_up(start):
    run = start(tree(reviews("a", "b"), initial="PLAN", PLAN={"on": ENDS | {"SUCCESS": "REVIEW"}}))
    answer(run, "SSM", cost=1)
    run.resume("Plan again.", to="PLAN")
    assert (run.state, states(run), run.metrics.cost) == ("PLAN", {"2/a": "COMPLETED", "2/b": "CANCELLED"}, 3)


def test_a_step_that_was_answered_takes_no_second_report(start):
    run = start(tree(reviews("a", "b")))
    first = run.step.id
    run.report(success(), step_id=first)
    with pytest.raises(StaleStep):
        run.report(success(), step_id=first)


def test_the_roots_listeners_hear_the_whole_tree_and_only_its_on_stop_runs(start, here):
    heard, inner = [], STORY | {"on_stop": "echo child >> stops"}
    run = start(tree({"machine": inner}, on_stop="echo root >> stops"), listeners=[heard.append])
    run.report(missing())
    assert [(entry.run_id, entry.target) for entry in heard] == [
        ("r", "REVIEW"),
        ("r/1/REVIEW", "WORK"),
        ("r/1/REVIEW", "HALTED"),
        ("r", "HALTED"),
    ]
    assert (here / "stops").read_text() == "root\n"


def test_a_snapshot_holds_the_live_children_and_the_results_of_finished_ones():
    machine = tree(pages(machine=STORY, jobs=2))
    run = Run.start(machine, inputs={"pages": ["a", "b", "c"]})
    first = success(summary="Only the first child's work says this.", deliverables=["a.py"])
    for reply in (first, success(data={"n": 1}), escalation(), success(), success()):
        run.report(reply, cost=1)
        text = json.dumps(run.snapshot(), sort_keys=True)
        run = Run.restore(machine, json.loads(text))
    assert (run.state, first.summary in text) == ("ESCALATED", False)
    run.children[1].resume("Mended.", machine=load_machine(STORY | {"limits": {"failures": 9}}))
    run = Run.restore(machine, run.snapshot())
    assert run.step.run_id.endswith("/2")
    assert run.children[1].machine.limits.failures == 9
    answer(run, "S")
    joined = run.trail[-1].outcome
    assert (joined.deliverables, joined.data["items"][0], run.metrics.cost) == (("a.py",), {"n": 1}, 5)
