"""Sentences that a person reads when a run stops, or while it is at work."""

import pytest

from phasegate import Run, drive, load_machine
from phasegate.views import terminal
from phasegate.views.advice import Commands

from support import play, sample, single, standard


@pytest.mark.parametrize("stop", ["FAILED", "HALTED", "ESCALATED"])
def test_a_failure_that_stops_the_run_at_once_counts_no_tries(stop):
    run = Run.start(standard(INIT={"on": {"FAILURE": stop}}))
    assert play(run, "FAILURE").reason == f"INIT reported FAILURE, and the machine sends that straight to {stop}."


def test_a_failure_that_sends_work_back_counts_its_tries():
    decision = play(Run.start(standard()), "SUCCESS", "SUCCESS", "FAILURE")
    assert decision.reason == "TEST reported FAILURE (failure 1 of 3), so the run goes to WORK."


def test_a_command_that_lacks_something_says_missing_once(here):
    run = drive(Run.start(load_machine(single(run="false", exit_codes={1: "MISSING"}))))
    assert "Missing: Something that the command needs. `false` exited" in terminal.entry_line(run.trail[-1], run)
    assert "is missing" not in run.error.message


def test_the_status_of_a_driven_run_points_to_its_log(store):
    shown = []

    def work(step):
        shown.extend(terminal.status(Run.open(store, "r"), Commands("r")))
        return sample("SUCCESS")

    drive(Run.start(load_machine(single()), id="r", store=store), {"WORK": work})
    assert shown[-2:] == ["What to do: A driver is running it. To see its steps so far:", "  phasegate log r"]
