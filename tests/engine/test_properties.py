import itertools
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from phasegate import Run
from phasegate.runtime.replay import decide_again
from phasegate.runtime.run import node_of
from phasegate.testing import FakeClock

from strategies import happen, happenings, machines
from support import standard

any_machine = machines() | st.just(standard())
scripts = st.lists(happenings, min_size=1, max_size=12)


def started(machine, tasks=0):
    return Run.start(machine, goal="g", tasks=["t"] * tasks if machine.controller else (), clock=FakeClock())


def go_on(run):
    """Lift a stop, if there is one. False once the run is over."""
    if run.error:
        run.resume("Go on.")
    return run.step is not None


@settings(max_examples=150)
@given(any_machine, scripts, st.integers(0, 3))
def test_every_run_stops_whatever_is_reported(machine, script, tasks):
    run = started(machine, tasks)
    # Before, in and after each task: at most `steps` outcomes, each after at most all its retries.
    bound = (max(tasks, machine.limits.planned_tasks) + 2) * machine.limits.steps * 4
    for happening in itertools.islice(itertools.cycle(script), bound):
        if run.step is None:
            break
        happen(run, happening)
    assert run.step is None
    assert (run.exit_code == 0) == (run.state == "COMPLETED") == (run.error is None)
    assert run.trail[-1].stop_code == run.exit_code


@settings(max_examples=100)
@given(any_machine, scripts)
def test_a_rejection_with_retries_left_moves_nothing(machine, script):
    def standing():
        position = node_of(run).position
        return position.state, position.step, position.counters, position.plan, position.ledger, position.handoff

    run = started(machine)
    for happening in script:
        if not go_on(run):
            break
        before, attempt = standing(), run.step.attempt
        if attempt <= len(machine.states[run.state].retry.waits):
            decision = run.report("I think that it went well.")
            assert (decision.accepted, decision.rule, decision.code) == (False, "retry", None)
            assert (standing(), run.step.attempt) == (before, attempt + 1)
        happen(run, happening)


@settings(max_examples=100)
@given(any_machine, scripts, st.integers(0, 2))
def test_a_snapshot_restores_to_a_run_that_decides_the_same(machine, script, tasks):
    run = copy = started(machine, tasks)
    for happening in script:
        copy = Run.restore(machine, json.loads(json.dumps(copy.snapshot())), clock=FakeClock())
        seen = len(run.trail)
        assert (copy.step, copy.tasks, copy.error, copy.metrics) == (run.step, run.tasks, run.error, run.metrics)
        if not all([go_on(copy), go_on(run)]):
            break
        assert copy.step.prompt == run.step.prompt
        assert happen(copy, happening) == happen(run, happening)
        assert [entry.to_dict() for entry in copy.trail] == [entry.to_dict() for entry in run.trail[seen:]]


@settings(max_examples=150)
@given(any_machine, scripts)
def test_no_reported_error_vanishes(machine, script):
    run, last_reported = started(machine), {}
    for happening in script:
        if not go_on(run):
            break
        seq = len(run.trail) + 1
        happen(run, happening)
        if isinstance(happening[0], dict):
            last_reported |= {report["error_code"]: seq for report in happening[0].get("errors", ())}
    if run.step:
        run.cancel("Enough.")
    still_open = {entry.error_code for entry in run.open_errors}
    for code, seq in last_reported.items():
        later = run.trail[seq:]
        closed = any(code in (e.claim or e.outcome).resolves for e in later if e.outcome)
        lifted = any(e.kind == "resume" for e in later)
        assert code in still_open or closed or lifted
        assert code in [entry.error_code for entry in node_of(run).position.ledger.entries]


@settings(max_examples=75)
@given(any_machine, scripts, st.integers(0, 2))
def test_a_trail_alone_leads_to_the_same_position(machine, script, tasks):
    run = started(machine, tasks)
    for happening in script:
        if go_on(run):
            happen(run, happening)
    assert decide_again(run.trail, lambda _: machine) == node_of(run).position
