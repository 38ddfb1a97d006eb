import pytest

from phasegate import InvalidArgument, Run, RunStopped, load_machine

from support import error, play, sample, standard

ESCALATE = ["SUCCESS", "FAILURE"] * 3


def escalated(tasks=("a", "b"), machine=None, **start):
    run = Run.start(machine or standard(), tasks=tasks, **start)
    play(run, "SUCCESS", *ESCALATE)
    return run


def test_a_resume_clears_the_counters_and_hands_on_the_note():
    run = escalated()
    run.resume("The fixture was wrong.")
    assert (run.state, run.error, run.exit_code, run.step.note) == ("WORK", None, None, "The fixture was wrong.")
    assert run.step.feedback.reason == sample("FAILURE")["reason"]
    entry = run.trail[-1]
    assert (entry.kind, entry.source, entry.target, entry.author) == ("resume", "ESCALATED", "WORK", "person")
    assert [play(run, code) and run.step.note for code in ("PARTIAL", "SUCCESS")] == ["The fixture was wrong.", None]
    assert play(run, "FAILURE", "SUCCESS", "FAILURE").rule == "table"


def test_a_resume_closes_every_p1_and_the_errors_that_it_lists():
    run = Run.start(standard())
    run.report(sample("PARTIAL", errors=[error("blocker", "P1"), error("listed"), error("kept"), error("small", "P3")]))
    run.resume("Mended.", resolves=["listed", "unknown"])
    assert [entry.error_code for entry in run.open_errors] == ["kept", "small"]


@pytest.mark.parametrize("note", ["", "  ", None])
def test_a_resume_and_a_cancel_need_a_note(note):
    run = escalated()
    for act in (run.resume, run.cancel):
        with pytest.raises(InvalidArgument, match="note"):
            act(note)
    assert run.state == "ESCALATED"


def test_only_a_stopped_run_is_resumed():
    with pytest.raises(InvalidArgument, match="has not stopped"):
        Run.start(standard()).resume("Go on.")


def test_a_person_may_name_a_state_that_this_task_has_been_in():
    run = escalated()
    for state in ("DONE", "INIT", "CONTROLLER", "COMPLETED", "TSET"):
        with pytest.raises(InvalidArgument, match="Resume in one of: WORK, TEST"):
            run.resume("Past the gate.", to=state)
    run.resume("The test was flaky.", to="TEST")
    assert run.state == "TEST"


def test_the_states_of_an_earlier_task_do_not_count():
    run = Run.start(standard(), tasks=["a", "b"])
    play(run, *["SUCCESS"] * 4, "FAILURE")
    with pytest.raises(InvalidArgument, match="has not been in DONE"):
        run.resume("Past the gate.", to="DONE")


def test_with_no_task_every_state_since_the_start_counts():
    run = escalated((), load_machine("task"))
    run.resume("From the top.", to="INIT")
    assert run.state == "INIT"


def test_a_skipped_task_is_marked_and_the_next_starts_afresh():
    run = escalated()
    run.resume("Not tonight.", skip=True)
    assert (run.state, run.step.task, run.step.feedback, run.step.outcomes.keys()) == ("WORK", "b", None, {"INIT"})
    play(run, *["SUCCESS"] * 3)
    assert (run.state, [task.status for task in run.tasks]) == ("COMPLETED", ["skipped", "done"])
    assert run.outcome().observations == ("Skipped: a",)


def test_a_run_whose_tasks_were_all_skipped_fails_and_can_take_up_the_last_again():
    run = escalated(["a"])
    run.resume("Not tonight.", skip=True)
    assert (run.state, run.exit_code, run.error.error_code) == ("FAILED", 10, "all-skipped")
    assert "take up its last task again" in run.error.recovery
    run.resume("On second thoughts.")
    assert (run.state, run.step.task, run.tasks[0].status) == ("WORK", "a", "active")


def test_a_skip_that_would_complete_the_run_is_refused_while_a_p2_stays_open():
    run = Run.start(standard(), tasks=["a", "b"])
    play(run, *["SUCCESS"] * 4, sample("FAILURE", errors=[error()]))
    with pytest.raises(InvalidArgument, match="slow-query"):
        run.resume("Leave it.", skip=True)
    assert (run.state, run.tasks[1].status) == ("FAILED", "active")
    run.resume("Leave it.", skip=True, resolves=["slow-query"])
    assert run.state == "COMPLETED"


@pytest.mark.parametrize("tasks", [["a"], ["a", "b"]])
def test_any_other_skip_is_allowed_with_a_p2_open(tasks):
    run = Run.start(standard(), tasks=tasks)
    play(run, "SUCCESS", sample("FAILURE", errors=[error()]))
    run.resume("Leave it.", skip=True)
    assert (run.tasks[0].status, len(run.open_errors)) == ("skipped", 1)


def test_a_skip_needs_a_task_and_names_no_state():
    run = Run.start(standard(), tasks=["a"])
    play(run, "FAILURE")
    with pytest.raises(InvalidArgument, match="No task is in progress"):
        run.resume("Skip.", skip=True)
    with pytest.raises(InvalidArgument, match="both"):
        escalated().resume("Skip.", skip=True, to="WORK")


def test_later_steps_follow_a_mended_machine(store):
    run, mended = escalated(store=store), standard(limits={"failures": 1})
    run.resume("Fail sooner.", machine=mended)
    run = Run.open(store, run.id)
    assert (run.machine, run.trail[-1].machine) == (mended, mended.digest)
    assert play(run, "SUCCESS", "FAILURE").rule == "failure-limit"


def test_a_mended_machine_must_have_the_state_and_a_controller_for_the_tasks():
    run = escalated()
    without_work = standard(
        WORK=None,
        CONTROLLER={"controller": {"task": "TEST"}},
        gates=[],
        TEST={"on": {"FAILURE": "TEST"}},
        DONE={"on": {"FAILURE": "TEST", "MISSING": "TEST"}},
    )
    for machine, why in ((without_work, "no working state 'WORK'"), (load_machine("task"), "no controller")):
        with pytest.raises(InvalidArgument, match=why):
            run.resume("Mended.", machine=machine)
    assert (run.state, run.machine) == ("ESCALATED", standard())


@pytest.mark.parametrize("script", [["PARTIAL"], ["FAILURE"], ["MISSING"], ["TIMEOUT", "TIMEOUT"]])
def test_cancel_ends_any_run_that_is_not_over(script):
    run = Run.start(standard())
    play(run, *script)
    run.cancel("No longer wanted.")
    assert (run.state, run.exit_code, run.step) == ("CANCELLED", 130, None)
    assert (run.error.error_code, run.error.status, run.trail[-1].kind) == ("cancelled", "failed", "cancel")
    assert "No longer wanted." in run.error.message


@pytest.mark.parametrize("over", ["COMPLETED", "CANCELLED"])
def test_a_run_that_is_over_stays_over(over):
    run = Run.start(standard())
    play(run, *["SUCCESS"] * 4) if over == "COMPLETED" else run.cancel("No.")
    for act in (run.resume, run.cancel):
        with pytest.raises(RunStopped, match=over):
            act("Again.")
