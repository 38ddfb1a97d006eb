"""Decisions at the corners of the table: cells with several targets, and work around the tasks."""

from types import SimpleNamespace

import pytest
from attrs import evolve
from engine.events import job_at

from phasegate import Code, InvalidOutcome, Ledger, Run, exit_codes
from phasegate.analysis.samples import failure, missing, partial, success, timeout
from phasegate.contract.events import Result, Withhold
from phasegate.definition.machine import machine_from_text
from phasegate.engine.counters import Counters
from phasegate.engine.decide import decide, start
from phasegate.engine.rules import compiled, rules_of
from phasegate.engine.stops import exit_code_of
from phasegate.runtime.run import node_of
from phasegate.tree.schedule import Work

from support import error, play, standard

DEGRADED = success(errors=[error()])
FINAL = {"on": dict.fromkeys(Code, "FINAL") | {"SUCCESS": "COMPLETED"}}
WITH_FINAL = {"CONTROLLER": {"controller": {"finished": "FINAL"}}, "FINAL": FINAL}


def last(machine, *outcomes):
    """The rule and the target of the last decision."""
    decision = play(Run.start(machine), *outcomes)
    return decision.rule, decision.target


@pytest.mark.parametrize(
    ("choice", "decided"),
    [(None, ("retry", "DONE")), ("CONTROLLER", ("overruled", "WORK")), ("TEST", ("table", "TEST"))],
)
def test_a_p2_holds_back_only_the_target_that_would_finish_the_task(choice, decided):
    machine = standard(DONE={"on": {"SUCCESS": ["CONTROLLER", "TEST"]}})
    assert last(machine, success(), success(), DEGRADED, success(return_to=choice)) == decided


def test_a_p2_overrules_nothing_but_a_success():
    assert last(standard(), success(), success(), DEGRADED, partial()) == ("table", "DONE")


def test_after_the_tasks_a_p2_holds_back_a_pass_only_if_that_completes_the_run():
    again = WITH_FINAL | {"FINAL": {"on": FINAL["on"] | {"SUCCESS": ["CONTROLLER", "COMPLETED"]}}}
    degraded = evolve(DEGRADED, return_to="CONTROLLER")
    assert last(standard(**again), *[success()] * 4, degraded) == ("table", "FINAL")


def test_the_step_limit_spares_a_pass_that_starts_or_finishes_a_task_even_if_work_follows():
    assert last(standard(limits={"steps": 1}, **WITH_FINAL), success()) == ("table", "WORK")
    assert last(standard(limits={"steps": 3}, **WITH_FINAL), *[success()] * 4) == ("table", "FINAL")


def test_a_limit_that_applies_to_one_target_leaves_the_others_alone():
    machine = standard(INIT={"on": {"MISSING": ["INIT", "FAILED"]}})
    assert last(machine, missing(return_to="FAILED")) == ("table", "FAILED")


def test_a_states_timeouts_add_up_across_other_states_outcomes():
    machine = standard(TEST={"on": {"TIMEOUT": "WORK"}})
    assert last(machine, success(), success(), timeout(), success(), timeout()) == ("timeout-limit", "ESCALATED")


def test_a_streak_counts_only_its_own_code():
    counters = Counters()
    for outcome in (success(), partial(), partial(), partial()):
        counters = counters.after("A", outcome).after("B", failure())
    assert [counters.streak("A", code) for code in (Code.PARTIAL, Code.FAILURE, Code.SUCCESS)] == [3, 1, 0]
    assert (counters.streak("C", Code.TIMEOUT), counters.stalls("C")) == (0, 0)


def test_feedback_is_the_newest_failure_even_from_a_state_that_failed_before():
    machine = standard(limits={"failures": 9}, WORK={"on": {"FAILURE": "TEST"}}, gates=None)
    run = Run.start(machine)
    for outcome in (success(), failure(reason="One."), failure(reason="Two."), failure(reason="Three.")):
        run.report(outcome)
    assert run.step.feedback.reason == "Three."


def test_the_engine_itself_refuses_tasks_that_no_reader_has_checked():
    machine = standard()
    with pytest.raises(InvalidOutcome, match="cannot plan"):
        decide(machine, start(machine, "r", 1, 0)[0], Result(success(tasks=["a"])), 0)


@pytest.mark.parametrize(("cost", "state"), [(1 - 4e-10, "HALTED"), (1 - 6e-10, "WORK")])
def test_cost_is_counted_to_a_billionth(cost, state):
    assert Run.start(standard(limits={"cost": 1})).report(success(), cost=cost).target == state


def test_a_rule_shows_transitions_its_target():
    assert all(rule.transition().dest == rule.target for rule in rules_of(standard()))


def held_at_done(**done):
    """A run that has reached DONE with a P2 open."""
    run = Run.start(standard(DONE=done))
    play(run, success(), success(), DEGRADED)
    return run.machine, node_of(run).position


def is_withheld(machine, position):
    return getattr(job_at(machine, position), "work", None) is Work.WITHHOLD


def test_only_a_command_that_could_not_pass_is_withheld():
    machine, position = held_at_done(run="git commit")
    assert is_withheld(machine, position)
    assert not is_withheld(machine, evolve(position, ledger=Ledger()))
    assert not is_withheld(*held_at_done(agent="review"))


def test_a_withheld_command_follows_a_failure_cell_that_fails_the_run():
    machine, position = held_at_done(run="git commit", on={"FAILURE": "FAILED"})
    assert decide(machine, position, Withhold(), 0)[0].state == "FAILED"


def test_a_halt_with_no_status_of_its_own_is_an_unmet_dependency():
    assert exit_code_of("HALTED") == exit_codes.EXIT_BLOCKER_DEPENDENCY_UNMET


def test_the_transitions_library_sees_the_same_start_and_guards():
    machine = machine_from_text(standard(limits={"failures": 1}).text)
    assert compiled(machine).initial == "INIT"
    rule = next(rule for rule in rules_of(machine) if rule.name == "failure-limit")
    turns = [SimpleNamespace(machine=machine, streak=streak) for streak in (0, 1)]
    assert [rule.transition().conditions[0].func(turn) for turn in turns] == [False, True]
