"""A person's note to a live run."""

import pytest

import phasegate
from phasegate import Run
from phasegate.runtime.replay import replay

from support import play, sample, standard


def at_work(**options):
    run = Run.start(standard(), tasks=["one", "two"], **options)
    play(run, "SUCCESS")
    return run


def test_a_note_is_in_the_trail_and_in_the_prompts_for_the_rest_of_its_task():
    run = at_work()
    step = run.step
    run.note("Use the csv module.")
    entry = run.trail[-1]
    assert (entry.kind, entry.author, entry.note, entry.task) == ("note", "person", "Use the csv module.", 1)
    assert (run.step.id, run.step.attempt) == (step.id, step.attempt)
    for _ in ("WORK", "TEST", "DONE"):
        assert "Use the csv module." in run.step.prompt
        play(run, "SUCCESS")
    assert (run.step.task, run.step.notes) == ("two", ())


def test_a_note_that_comes_in_the_last_step_of_a_task_goes_to_the_next_task_alone():
    run = Run.start(standard(), tasks=["one", "two", "three"])
    play(run, "SUCCESS", "SUCCESS", "SUCCESS")
    run.note("Late.")
    play(run, "SUCCESS")
    assert (run.step.task, run.step.notes) == ("two", ("Late.",))
    play(run, "SUCCESS", "SUCCESS", "SUCCESS")
    assert (run.step.task, run.step.notes) == ("three", ())


def test_a_note_from_before_the_tasks_goes_to_the_first():
    run = Run.start(standard(), tasks=["one"])
    run.note("Early.")
    play(run, "PARTIAL", "SUCCESS")
    assert (run.step.task, run.step.notes) == ("one", ("Early.",))


def test_a_note_leaves_the_attempt_under_way_alone():
    run, seen = Run.start(standard(), goal="one"), []

    def handler(step):
        seen.append((step.state, step.notes, step.interrupted))
        if step.state == "WORK":
            run.note("Mind the header.")
            assert not run.step.interrupted
        return sample("SUCCESS")

    phasegate.drive(run, dict.fromkeys(run.machine.states, handler))
    told = ("Mind the header.",)
    assert seen == [("INIT", (), False), ("WORK", (), False), ("TEST", told, False), ("DONE", told, False)]


def test_a_note_lands_where_another_writer_has_moved_the_run_and_replays(store):
    run = at_work(store=store)
    stale = Run.open(store, run.id)
    play(run, "SUCCESS")
    stale.note("Still wanted.")
    opened = Run.open(store, run.id)
    assert (opened.state, opened.step.notes) == ("TEST", ("Still wanted.",))
    assert replay(store, run.id).finding is None


def test_a_stopped_run_refuses_a_note_and_says_what_to_do():
    run = at_work()
    play(run, "FAILURE")
    with pytest.raises(phasegate.RunStopped, match="Resume it with that note"):
        run.note("Too late.")
    run.cancel("Enough.")
    with pytest.raises(phasegate.RunStopped, match="cannot be given a note"):
        run.note("Too late.")


def test_a_note_is_not_blank_and_its_secrets_are_masked(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-long-secret-value")
    run = Run.start(standard(secrets=["SHOP_TOKEN"]), goal="one")
    with pytest.raises(phasegate.InvalidArgument):
        run.note(" ")
    run.note("Log in with a-long-secret-value.")
    assert "a-long-secret-value" not in run.trail[-1].note + run.step.prompt
