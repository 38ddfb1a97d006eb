"""Streaks, stalls, steps, cost, overruling, and the order of the rules."""

import pytest

from phasegate import Run

from support import error, play, sample, standard


def working(machine=None, **start):
    run = Run.start(machine or standard(), goal="g", **start)
    play(run, "SUCCESS")
    return run


def partial(percent, remaining=2):
    return sample("PARTIAL", percent=percent, remaining=[f"item {n}" for n in range(remaining)])


def refuse(step, outcome):
    return "The file is empty."


def test_an_escalation_gives_the_count_the_limit_and_the_evidence():
    run = working()
    decision = play(run, *["SUCCESS", "FAILURE"] * 3)
    assert decision.reason == "TEST reported FAILURE, which makes 3 FAILUREs in a row; the limit is 3."
    assert (run.error.status, run.error.error_code, run.error.severity) == ("blocked", "failure-limit", "P1")
    assert "Two export tests fail" in run.error.message
    assert "write_rows() assumes a header row" in run.error.message
    assert [entry.streak for entry in run.trail if entry.code == "FAILURE"] == [1, 2, 3]


@pytest.mark.parametrize("between", ["PARTIAL", "TIMEOUT"])
def test_another_code_in_the_same_state_breaks_its_streak(between):
    run = working()
    decision = play(run, "SUCCESS", "FAILURE", "SUCCESS", "FAILURE", "SUCCESS", between, "FAILURE")
    assert (decision.target, run.trail[-1].streak) == ("WORK", 1)


@pytest.mark.parametrize("count", [1, 4])
def test_a_limit_can_be_changed(count):
    run = working(standard(limits={"timeouts": count}))
    assert [play(run, "TIMEOUT").rule for _ in range(count)] == ["table"] * (count - 1) + ["timeout-limit"]


@pytest.mark.parametrize(
    ("line", "stalls"),
    [
        ([(10, 2)], 0),
        ([(0, 2), (0, 2)], 1),
        ([(10, 2), (10.5, 2)], 0),
        ([(10, 2), (10, 1)], 0),
        ([(10, 2), (5, 1)], 0),
        ([(50, 2), (10, 2), (20, 2)], 2),
        ([(10, 1), (10, 3), (10, 2)], 2),
        ([(10, 2), (10, 2), (10, 2), (11, 9)], 0),
        ([(50, 3), (10, 1), (40, 2)], 1),
    ],
)
def test_progress_is_measured_against_the_best_of_the_line(line, stalls):
    run = working()
    play(run, *(partial(*report) for report in line))
    assert (run.trail[-1].stalls or 0) == stalls


def test_any_code_but_timeout_ends_a_line_of_partials():
    run = working()
    play(run, partial(90), partial(90), partial(90), "SUCCESS", "FAILURE")
    assert [play(run, partial(10)).rule for _ in range(4)] == ["table", "table", "table", "stall-limit"]


def test_the_step_limit_stops_steady_progress():
    run = working()
    assert [play(run, partial(n)).rule for n in range(50)] == ["table"] * 49 + ["step-limit"]
    assert (run.state, run.exit_code) == ("ESCALATED", 15)


@pytest.mark.parametrize(("code", "state"), [("SUCCESS", "WORK"), ("FAILURE", "FAILED")])
def test_the_step_limit_spares_a_run_that_stops_or_clears_its_counters(code, state):
    assert play(Run.start(standard(limits={"steps": 1})), code).target == state


@pytest.mark.parametrize(
    ("code", "rule"),
    [("MISSING", "missing"), ("FAILURE", "failure-limit"), ("TIMEOUT", "timeout-limit"), ("PARTIAL", "blocking-error")],
)
def test_the_first_rule_that_holds_decides(code, rule):
    run = working(standard(limits={"failures": 1, "timeouts": 1, "steps": 1}))
    assert run.report(sample(code, errors=[error(severity="P1")])).rule == rule


def test_a_p1_does_not_change_a_stop_that_the_cell_makes_anyway():
    run = working()
    assert run.report(sample("FAILURE", errors=[error(severity="P1")])).rule == "table"
    assert (run.state, run.exit_code, run.error.error_code, run.error.status) == (
        "FAILED",
        10,
        "work-failure",
        "failed",
    )


def test_a_p1_stops_even_the_last_success():
    run = working()
    assert play(run, "SUCCESS", "SUCCESS", sample("SUCCESS", errors=[error(severity="P1")])).rule == "blocking-error"
    assert "Takes 9 s." in run.error.message


@pytest.mark.parametrize(("stop", "exit_code"), [("FAILED", 10), ("ESCALATED", 15), ("HALTED", 6)])
def test_a_cell_may_be_any_stop(stop, exit_code):
    run = working(standard(WORK={"on": {"PARTIAL": stop}}))
    play(run, "PARTIAL")
    assert (run.state, run.exit_code, run.error.error_code) == (stop, exit_code, "work-partial")


def test_the_budget_counts_rejected_attempts_and_halts_in_an_entry_of_its_own():
    run = working(standard(limits={"cost": 1}))
    run.report("No report.", cost=0.6)
    decision = run.report(sample("SUCCESS"), cost=0.6)
    assert (decision.accepted, decision.code, decision.target, decision.rule) == (
        True,
        "SUCCESS",
        "HALTED",
        "cost-limit",
    )
    assert [(entry.target, entry.rule) for entry in run.trail[-2:]] == [("TEST", "table"), ("HALTED", "cost-limit")]
    assert (run.exit_code, run.error.error_code, run.metrics.cost) == (9, "cost-limit", 1.2)
    run.resume("More money.")
    assert (run.state, run.report(sample("SUCCESS"), cost=0.9).target) == ("TEST", "DONE")


def test_a_step_that_the_budget_held_back_keeps_its_id():
    run = working(standard(limits={"cost": 1}))
    before = run.step.id
    assert run.report("No report.", cost=1).rule == "cost-limit"
    run.resume("More money.")
    assert (run.step.id, run.step.attempt) == (before, 1)


def test_small_costs_add_up_exactly():
    run = working(standard(limits={"cost": 1}))
    assert [run.report(partial(n), cost=0.1).rule for n in range(10)] == ["table"] * 9 + ["cost-limit"]


def test_the_budget_spares_a_run_that_stops_anyway():
    run = working(standard(limits={"cost": 1}))
    play(run, "SUCCESS", "SUCCESS")
    assert run.report(sample("SUCCESS"), cost=5).target == "COMPLETED"


def test_a_failed_check_is_work_to_put_right_not_a_failed_run():
    run = working(checks={"WORK": [refuse]})
    decision = play(run, "SUCCESS")
    assert (decision.accepted, decision.overruled, decision.code) == (True, True, "FAILURE")
    assert (decision.target, decision.rule) == ("WORK", "overruled")
    entry = run.trail[-1]
    assert (entry.claim.summary, entry.author) == (sample("SUCCESS")["summary"], "engine")
    assert entry.objections == run.step.feedback.blocking_issues == ("The file is empty.",)
    assert play(run, "SUCCESS", "SUCCESS").rule == "failure-limit"
    run.resume("Go on.")
    assert run.state == "WORK"


def test_a_failed_check_follows_a_cell_that_sends_work_back():
    assert play(working(checks={"TEST": refuse}), "SUCCESS", "SUCCESS").target == "WORK"


def test_a_claim_that_fails_a_check_adds_its_errors_and_loses_its_resolves_and_tasks():
    run = Run.start(standard(), checks={"INIT": refuse})
    run.report(sample("PARTIAL", errors=[error("old")]))
    run.report(sample("SUCCESS", errors=[error("new")], resolves=["old"], tasks=["a"]))
    assert ({entry.error_code for entry in run.open_errors}, run.tasks) == ({"old", "new"}, [])


def test_an_open_p2_lets_a_task_start_and_the_last_success_may_close_it():
    run = Run.start(standard())
    assert run.report(sample("SUCCESS", errors=[error()])).target == "WORK"
    assert play(run, "SUCCESS", "SUCCESS", sample("SUCCESS", resolves=["slow-query"])).target == "COMPLETED"


def test_an_open_p2_holds_back_a_machine_with_no_controller():
    run = working(standard(extends="task"))
    decision = play(run, "SUCCESS", "SUCCESS", sample("SUCCESS", errors=[error()]))
    assert (decision.rule, decision.target) == ("overruled", "WORK")
    assert run.step.feedback.blocking_issues == ("slow-query: Takes 9 s.",)


def test_a_p2_that_holds_back_a_state_whose_failure_cell_is_failed_fails_the_run():
    run = working(standard(DONE={"on": {"FAILURE": "FAILED"}}))
    play(run, "SUCCESS", "SUCCESS", sample("SUCCESS", errors=[error()]))
    assert (run.state, run.error.error_code) == ("FAILED", "overruled")


def test_a_reask_that_the_budget_held_back_is_still_a_reask():
    run = working(standard(limits={"cost": 1}))
    run.report(sample("SUCCESS", summary=""), cost=1)
    run.resume("More money.")
    assert "The last report was rejected" in run.step.prompt
