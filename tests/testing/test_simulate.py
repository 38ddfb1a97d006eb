"""Builders, `simulate`, its items, and the scripted agent."""

import asyncio
import time

import pytest

from phasegate import (
    Code,
    InvalidArgument,
    InvalidOutcome,
    PermanentError,
    Run,
    RunStopped,
    TransientError,
    adrive,
    drive,
    load_machine,
    read_outcome,
    testing,
)
from phasegate.contract.clock import SYSTEM_CLOCK
from phasegate.testing import (
    ScriptedAgent,
    attempt,
    cancel,
    failure,
    overruled,
    rejected,
    resume,
    simulate,
    success,
    withheld,
)
from phasegate.testing.agent import ScriptEnded

from scenarios import GOAL, SCENARIOS
from support import error, sample, standard


@pytest.mark.parametrize("code", Code)
def test_a_builder_gives_a_valid_outcome_that_a_bare_code_stands_for(code):
    outcome = getattr(testing, code.lower())()
    assert outcome.code is code
    assert read_outcome(outcome.to_dict()) == outcome
    assert [simulate("task", [item]).trail[1].outcome for item in (code, str(code))] == [outcome, outcome]


def test_a_builders_fields_can_be_given_and_are_checked():
    assert failure(reason="Two tests fail.", return_to="TEST").to_dict() == failure().to_dict() | {
        "reason": "Two tests fail.",
        "return_to": "TEST",
    }
    with pytest.raises(InvalidOutcome, match="needs evidence"):
        success(checks_passed=[])


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.name)
def test_a_simulation_comes_to_the_decisions_of_every_other_front_end(scenario):
    script = list(scenario.replies)
    if scenario.name == "overruled":
        script[1] = overruled()
    if scenario.note:
        script.insert(2, resume(scenario.note))
    run = simulate(scenario.machine, script, goal=GOAL, tasks=scenario.tasks)
    scenario.assert_played(run.trail)
    assert (run.state, run.exit_code) == (scenario.state, scenario.exit_code)


def test_codes_outcomes_mappings_text_and_exceptions_mix():
    text = '{"code": "SUCCESS", "summary": "Ok.", "deliverables": ["a"], "checks_passed": [], "observations": []}'
    run = simulate("task", ["SUCCESS", success(), "All done!", ConnectionError(), sample("SUCCESS"), text])
    assert [str(entry.kind) for entry in run.trail[3:5]] == ["rejection", "fault"]
    assert run.state == "COMPLETED"


def test_no_command_runs_and_no_name_is_needed(here):
    touch = "touch ran"
    machine = standard(
        on_stop=touch,
        INIT={"run": touch},
        WORK={"agent": touch, "verify": [touch, "false"], "verify_deliverables": True},
        TEST={"manual": True},
    )
    assert simulate(machine, ["SUCCESS", "SUCCESS", "SUCCESS", "MISSING"]).state == "HALTED"
    assert list(here.iterdir()) == []


def test_waits_go_to_the_fake_clock(clock, monkeypatch):
    monkeypatch.delattr(time, "sleep")
    busy = TransientError("Busy.")
    run = simulate("standard", [busy, busy, TransientError("Busy.", retry_after=900), busy], clock=clock)
    assert clock.waits == [0, 2, 900]
    assert run.error.error_code == "retries-exhausted"


def test_a_real_clock_is_refused():
    with pytest.raises(InvalidArgument, match="FakeClock"):
        simulate("standard", [], clock=SYSTEM_CLOCK)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (["FAILURE", "SUCCESS"], r"item 2, .* FAILED \(init-failure\)\. End the script there, or resume"),
        (["SUCCESS"] * 5, r"item 5, .* COMPLETED\. End the script there\.$"),
        ([cancel(), resume()], "cannot be resumed"),
    ],
)
def test_a_script_that_goes_on_after_a_stop_is_an_error(script, message):
    with pytest.raises(RunStopped, match=message):
        simulate("standard", script)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: simulate("standard", "SUCCESS"), "Put it in a list"),
        (lambda: simulate("standard", success()), "Put it in a list"),
        (lambda: simulate("standard", [success]), r"Call it: `success\(...\)`"),
        (lambda: simulate("standard", [attempt(ConnectionError)]), "Call it"),
        (lambda: simulate("standard", [withheld()]), "would have run"),
        (lambda: overruled(claim=failure()), "Only a SUCCESS"),
        (lambda: overruled(" "), "must not be blank"),
        (lambda: rejected(errors=[{"status": "failed"}]), "`error_code` is missing"),
        (lambda: attempt("SUCCESS", cost=-1), "US dollars"),
        (lambda: attempt("SUCCESS", exit_code="11"), "whole number"),
        (lambda: attempt(resume()), "no attempt"),
        (lambda: ScriptedAgent([resume()]), "Use `simulate`"),
        (lambda: ScriptedAgent([overruled()]), "Use `simulate`"),
    ],
)
def test_a_mistake_in_a_script_is_named(make, message):
    with pytest.raises(InvalidArgument, match=message):
        make()


def test_an_overruled_claim_keeps_its_objections_even_when_python_checks_pass():
    claim = success(summary="It works.")
    run = simulate("task", ["SUCCESS", overruled("ruff failed", claim=claim)], checks={"WORK": lambda *_: None})
    assert (run.trail[-1].claim, run.trail[-1].objections, run.state) == (claim, ("ruff failed",), "WORK")


def test_python_checks_and_listeners_do_run():
    heard = []
    run = simulate("task", ["SUCCESS"], checks={"INIT": lambda *_: "No."}, listeners=[heard.append], inputs={"a": 1})
    assert (run.trail[-1].objections, run.step.inputs) == (("No.",), {"a": 1})
    assert heard == run.trail


def test_a_cost_counts_towards_the_budget_whatever_the_reply():
    script = [attempt("SUCCESS", cost=0.25), attempt(rejected(), cost=0.25), attempt(overruled(), cost=0.5)]
    run = simulate(standard(limits={"cost": 1}), script)
    assert (run.error.error_code, run.metrics.cost, run.metrics.overruled) == ("cost-limit", 1, 1)


@pytest.mark.parametrize(("reply", "exit_code"), [("FAILURE", 11), ("MISSING", 4), (PermanentError("No."), 3)])
def test_an_attempts_exit_code_becomes_the_runs(reply, exit_code):
    assert simulate("standard", [attempt(reply, exit_code=exit_code)]).exit_code == exit_code


def test_a_rejected_reports_errors_join_the_next_outcome():
    run = simulate("standard", [rejected("No code.", errors=[error()]), "SUCCESS"])
    assert run.trail[1].fault.problems == ("No code.",)
    assert [entry.error_code for entry in run.open_errors] == ["slow-query"]


def test_a_command_is_withheld_while_a_p2_is_open():
    run = simulate(standard(DONE={"run": "deploy"}), ["SUCCESS", "SUCCESS", success(errors=[error()]), withheld()])
    assert (run.trail[-1].withheld, run.state) == (True, "WORK")


def test_a_resume_takes_what_a_person_may_give():
    mended = {"extends": "standard", "name": "mended"}
    script = ["SUCCESS", success(errors=[error()]), "MISSING", resume(to="WORK", resolves="slow-query", machine=mended)]
    run = simulate("standard", script)
    assert (run.state, run.open_errors, run.machine.name) == ("WORK", [], "mended")
    run = simulate("standard", ["SUCCESS", "FAILURE", resume(skip=True), cancel("Enough.")], tasks=["a", "b"])
    assert ([task.status for task in run.tasks], run.trail[-1].note) == (["skipped", "active"], "Enough.")


@pytest.mark.parametrize("driver", [drive, lambda *arguments: asyncio.run(adrive(*arguments))], ids=["sync", "async"])
def test_a_scripted_agent_drives_a_run_and_records_its_steps(driver, clock):
    machine, sent_back = load_machine("task"), failure(reason="Two tests fail.")
    script = ["SUCCESS", OSError(), "Done!", attempt("SUCCESS", cost=2), sent_back, *["SUCCESS"] * 3, "PARTIAL"]
    agent = ScriptedAgent(script)
    run = driver(Run.start(machine, clock=clock), dict.fromkeys(machine.states, agent))
    assert [step.state for step in agent.steps] == ["INIT", "WORK", "WORK", "WORK", "TEST", "WORK", "TEST", "DONE"]
    assert agent.steps[5].feedback == sent_back
    assert (run.state, run.metrics.cost, clock.waits, agent.unused) == ("COMPLETED", 2, [0, 2], [testing.partial()])


def test_an_agent_whose_script_has_ended_fails_the_test_and_is_not_retried():
    machine, agent = load_machine("task"), ScriptedAgent(["SUCCESS"])
    with pytest.raises(ScriptEnded, match="no item 2, for attempt 1 at WORK"):
        drive(Run.start(machine), dict.fromkeys(machine.states, agent))
