import pytest

from phasegate import PermanentError, Run, TransientError, drive

from support import error, play, sample, standard


def raising(exception):
    def handler(step):
        raise exception

    return dict.fromkeys(["INIT", "WORK", "TEST", "DONE"], handler)


def test_a_transient_fault_is_retried_after_0_2_and_8_seconds(clock):
    run = drive(Run.start(standard(), clock=clock), raising(ConnectionError("reset")))
    assert clock.waits == [0, 2, 8]
    assert (run.state, run.exit_code) == ("HALTED", 32)
    assert (run.error.status, run.error.error_code) == ("blocked", "retries-exhausted")
    last = run.trail[-1]
    assert (last.kind, last.code, last.author) == ("transition", "FAILURE", "engine")
    said = [attempt.rpartition(f" (at {__file__}:")[0] for attempt in last.outcome.attempted]
    assert said == [f"Attempt {n}: ConnectionError: reset" for n in range(1, 5)]


def test_every_attempt_has_the_same_step_id_and_an_accepted_outcome_clears_them(clock):
    run = Run.start(standard(), clock=clock)
    steps = [run.step]
    for reply in ("?", "?", "?", "PARTIAL"):
        play(run, reply)
        steps.append(run.step)
    assert [(step.attempt, step.wait) for step in steps] == [(1, 0), (2, 0), (3, 2), (4, 8), (1, 0)]
    assert len({step.id for step in steps[:4]}) == 1
    assert steps[4].id != steps[0].id


def test_the_last_fault_gives_a_decision_that_is_not_accepted():
    decision = Run.start(standard()).fault(PermanentError("No such model."))
    assert (decision.accepted, decision.code, decision.target) == (False, "FAILURE", "HALTED")
    assert decision.rule == "permanent-fault"


@pytest.mark.parametrize(("asked", "waits"), [(1, [1, 2, 8]), (21_600, [21_600] * 3), (21_601, [])])
def test_a_longer_wait_is_honoured_up_to_max_wait(clock, asked, waits):
    run = drive(Run.start(standard(), clock=clock), raising(TransientError("Busy.", retry_after=asked)))
    assert (clock.waits, run.error.error_code) == (waits, "retries-exhausted")


def test_a_state_can_have_retries_of_its_own(clock):
    machine = standard(retry={"waits": [5], "max_wait": "1m"}, INIT={"retry": {"waits": []}})
    assert machine.states["INIT"].retry.max_wait == 60
    run = Run.start(machine, clock=clock)
    assert run.fault(OSError()).rule == "retries-exhausted"
    run.resume("Go on.")
    assert (play(run, "SUCCESS", "?").rule, run.step.wait) == ("retry", 5)


def test_a_wait_goes_on_from_where_it_was_after_a_restart(store, clock):
    run = Run.start(standard(), store=store, clock=clock)
    run.fault(TransientError("Usage limit.", retry_after=3_000))
    clock.advance(1_000)
    assert Run.open(store, run.id, clock=clock).step.wait == 2_000
    clock.advance(5_000)
    assert Run.open(store, run.id, clock=clock).step.wait == 0


@pytest.mark.parametrize("ending", ["fault", "cancel", "budget"])
def test_errors_held_from_a_rejected_report_join_any_stop(ending):
    run = Run.start(standard(limits={"cost": 1}))
    run.report(sample("SUCCESS", summary="", errors=[error()]))
    assert run.open_errors == []
    {
        "fault": lambda: run.fault(PermissionError()),
        "cancel": lambda: run.cancel("No."),
        "budget": lambda: run.report("?", cost=1),
    }[ending]()
    assert [(entry.error_code, entry.origins) for entry in run.open_errors] == [("slow-query", ("INIT",))]


def test_the_rejected_report_is_still_shown_after_a_later_fault():
    run = Run.start(standard())
    run.report(sample("SUCCESS", summary=""))
    run.fault(ConnectionError())
    assert "`summary` must not be blank" in run.step.prompt


def test_a_stop_by_a_fault_keeps_what_was_left_to_do():
    run = Run.start(standard())
    play(run, "PARTIAL")
    run.fault(PermissionError())
    run.resume("Signed in again.")
    assert (run.state, run.step.remaining, run.step.feedback) == ("INIT", ("date columns", "large files"), None)
