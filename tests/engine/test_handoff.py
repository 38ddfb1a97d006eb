"""What the next step is told."""

from phasegate import Run

from support import error, play, sample, standard


def test_a_step_has_this_tasks_results_and_those_from_before_the_first():
    run = Run.start(standard(), tasks=["a", "b"])
    play(run, sample("SUCCESS", summary="ready"), sample("SUCCESS", summary="first"), "FAILURE")
    play(run, sample("SUCCESS", summary="second"))
    assert {state: o.summary for state, o in run.step.outcomes.items()} == {"INIT": "ready", "WORK": "second"}
    play(run, "SUCCESS", sample("SUCCESS", summary="accepted"))
    assert (list(run.step.outcomes), run.step.last.summary) == (["INIT"], "accepted")


def test_feedback_stays_until_the_state_that_raised_it_passes():
    run = Run.start(standard())
    play(run, "SUCCESS", "SUCCESS", "SUCCESS", sample("FAILURE", reason="Not what was asked."), "SUCCESS")
    assert (run.state, run.step.feedback.reason) == ("TEST", "Not what was asked.")
    play(run, sample("FAILURE", reason="A test broke."))
    assert run.step.feedback.reason == "A test broke."
    assert run.step.prompt.index("A test broke.") < run.step.prompt.index("Not what was asked.")
    play(run, "SUCCESS", "SUCCESS")
    assert (run.state, run.step.feedback.reason) == ("DONE", "Not what was asked.")


def test_the_remaining_items_follow_a_partial_or_a_timeout():
    run = Run.start(standard())
    seen = [play(run, code) and run.step.remaining for code in ("PARTIAL", "TIMEOUT", "SUCCESS")]
    assert seen == [("date columns", "large files"), ("tables 5 to 10",), ()]


def test_a_checkpoint_belongs_to_its_state_until_that_passes():
    run = Run.start(standard())
    play(run, "SUCCESS", "SUCCESS", "TIMEOUT", "PARTIAL")
    assert run.step.checkpoint == "next_table=5"
    run.step.save_checkpoint("next_table=6")
    seen = [play(run, code) and run.step.checkpoint for code in ("FAILURE", "SUCCESS", "SUCCESS", "FAILURE", "SUCCESS")]
    assert seen == [None, "next_table=6", None, None, None]


def test_a_step_has_the_open_errors_the_goal_and_the_inputs():
    run = Run.start(standard(), goal="The goal", inputs={"issue": 7}, id="night")
    run.report(sample("PARTIAL", errors=[error()]))
    step = run.step
    assert (step.run_id, step.goal, step.inputs, step.kind) == ("night", "The goal", {"issue": 7}, "agent")
    assert [entry.error_code for entry in step.errors] == ["slow-query"]
    assert "slow-query: Takes 9 s." in step.prompt
    assert "`resolves`" in step.prompt
