"""A state's `fallback`. The agents are shell stand-ins."""

import json
import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from phasegate import MachineError, PermanentError, Run, TransientError, drive, load_machine
from phasegate.analysis.worst_case import worst_case
from phasegate.runtime.replay import replay
from phasegate.testing import FakeClock, paths, simulate

from support import cli, play, sample, single, standard

BOTH = {"agent": "first", "fallback": "second"}
BUSY, REFUSED = TransientError("Busy."), PermanentError("No key.")


def working(machine=None, **arguments):
    run = Run.start(machine or standard(WORK=BOTH), tasks=["a", "b"], clock=FakeClock(), **arguments)
    play(run, "SUCCESS")
    return run


def saying(code):
    return f"echo {shlex.quote(json.dumps(sample(code)))}"


@pytest.mark.parametrize(
    ("replies", "turns"),
    [
        ("TIMEOUT PARTIAL", [True, False]),
        ("SUCCESS FAILURE SUCCESS FAILURE", [False, False, False, True]),
        ("SUCCESS SUCCESS FAILURE SUCCESS FAILURE", [False, False, False, False, False]),
        ("SUCCESS FAILURE SUCCESS FAILURE PARTIAL SUCCESS SUCCESS SUCCESS", [False] * 3 + [True] * 2 + [False] * 3),
    ],
)
def test_it_does_the_step_when_a_streak_of_this_task_is_one_short_of_its_limit(replies, turns):
    run = working()
    assert [play(run, reply) and run.step.fallback for reply in replies.split()] == turns


def test_a_limit_of_one_leaves_no_step_for_it():
    assert not working(standard(WORK=BOTH, limits={"failures": 1, "timeouts": 1})).step.fallback


@pytest.mark.parametrize(
    ("faults", "rule"),
    [
        ([REFUSED], "fallback"),
        ([BUSY] * 3, "retry"),
        ([BUSY] * 4, "fallback"),
        ([TransientError("Later.", retry_after=900)], "retry"),
        ([TransientError("Later.", retry_after=901)], "fallback"),
        ([TransientError("Next week.", retry_after=600_000)], "fallback"),
    ],
)
def test_it_takes_over_from_faults_that_would_halt_the_run_or_wait_long(faults, rule):
    run = working()
    assert [run.fault(fault).rule for fault in faults][-1] == rule
    assert (run.step.fallback, run.step.wait == 0) == (rule == "fallback",) * 2


def test_it_has_attempts_of_its_own_and_then_a_person_is_called(store):
    run = working(store=store)
    for fault in (BUSY, REFUSED, BUSY, BUSY, TransientError("Later.", retry_after=3600), BUSY):
        Run.open(store, run.id, clock=FakeClock()).fault(fault)
    run = Run.open(store, run.id)
    faults = [(entry.attempt, entry.fallback, entry.wait) for entry in run.trail if entry.fault]
    assert faults == [(1, False, 0), (2, False, 0), (3, True, 0), (4, True, 2), (5, True, 3600), (6, True, None)]
    assert (run.error.error_code, run.metrics.retries) == ("retries-exhausted", 5)
    assert run.error.message.startswith("The fallback's attempt 4 of 4 at WORK failed")
    assert replay(store, run.id).finding is None
    run.resume("The key is back.")
    assert not run.step.fallback


def test_nothing_takes_over_from_the_fallback():
    run = working()
    play(run, "TIMEOUT")
    assert run.fault(REFUSED).rule == "permanent-fault"


def test_each_agent_continues_only_its_own_session():
    def said(code, session):
        return {"type": "result", "subtype": "success", "session_id": session, "result": json.dumps(sample(code))}

    run, offered = working(), []
    for reply in (said("TIMEOUT", "first"), said("PARTIAL", "second"), said("TIMEOUT", "first")):
        run.report(reply)
        offered.append((run.step.fallback, run.step.session))
    assert offered == [(True, None), (False, "first"), (True, "second")]


def test_a_persons_report_is_not_put_down_to_the_fallback():
    run = working()
    play(run, "TIMEOUT")
    run.report(sample("SUCCESS"), by="owner")
    assert (run.trail[-1].by, run.trail[-1].fallback) == ("owner", False)


def test_its_command_runs_under_the_same_checks_and_the_trail_says_who_did_what(here, store):
    work = {"agent": saying("SUCCESS"), "fallback": f"touch fixed; {saying('SUCCESS')}", "verify": "test -e fixed"}
    run = drive(Run.start(load_machine(single(**work)), store=store))
    done = [(entry.code, entry.fallback) for entry in run.trail if entry.code]
    assert done == [("FAILURE", False), ("FAILURE", False), ("SUCCESS", True)]
    assert cli("log", run.id).stdout.splitlines()[-1].endswith("(by the fallback)")
    assert replay(store, run.id).finding is None


def test_the_states_exit_codes_are_not_applied_to_it(here, clock):
    machine = single(agent="exit 7", fallback="exit 9", exit_codes={7: "retry", 9: "SUCCESS"})
    run = drive(Run.start(load_machine(machine), clock=clock))
    assert (run.state, [entry.fallback for entry in run.trail if entry.fault]) == ("HALTED", [False] * 4 + [True] * 4)


@pytest.mark.parametrize("keys", [{}, {"run": "true"}, {"manual": True}])
def test_it_needs_an_agent_command(keys):
    with pytest.raises(MachineError, match="fallback: stands in for an `agent` command"):
        load_machine(single(fallback="second", **keys))


def test_it_needs_an_agent_command_in_a_branch_too():
    with pytest.raises(MachineError, match=r"review\.fallback: stands in for"):
        standard(TEST={"parallel": {"review": {"fallback": "second"}}})


def test_the_worst_case_counts_it_and_an_agent_can_cost_that_much():
    machine = load_machine(single(**BOTH) | {"limits": {"steps": 3}})
    run, calls = Run.start(machine, clock=FakeClock()), 0
    while run.step:
        calls += 1
        run.fault(BUSY) if run.step.attempt < 8 else run.report(sample("PARTIAL", percent=calls))
    assert calls == worst_case(machine).calls == 24


@given(st.lists(st.sampled_from([BUSY, BUSY, REFUSED, "FAILURE", "TIMEOUT", "PARTIAL", "Done."]), min_size=40))
def test_no_agent_costs_more_than_the_worst_case(moves):
    machine = load_machine(single(**BOTH) | {"limits": {"steps": 2}, "retry": {"waits": [0]}})
    run, calls = Run.start(machine, clock=FakeClock()), 0
    while run.step:
        run.fault(moves[calls]) if isinstance(moves[calls], Exception) else play(run, moves[calls])
        calls += 1
    assert calls <= worst_case(machine).calls


def test_generated_paths_reach_the_fallback_and_the_stops_behind_it():
    machine = standard(WORK=BOTH)
    fired = {(entry.source, entry.rule) for script in paths(machine) for entry in simulate(machine, script).trail}
    assert {("WORK", "fallback"), ("WORK", "permanent-fault"), ("WORK", "retries-exhausted")} <= fired
