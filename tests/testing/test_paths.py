"""`paths`: its scripts do what their names say, and what it calls impossible no run can do."""

import json
from collections import deque
from contextlib import suppress
from functools import cache

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from phasegate import Code, InvalidArgument, PermanentError, TransientError, load_machine
from phasegate.analysis import limits
from phasegate.analysis.explorer import firing_of, firings
from phasegate.analysis.samples import BUILDERS
from phasegate.contract.events import Resume
from phasegate.definition.loader import built_in_machines
from phasegate.engine import decide
from phasegate.testing import attempt, overruled, partial, paths, simulate, success
from phasegate.testing.coverage import Coverage
from phasegate.testing.results import result_of

from strategies import machines
from support import error, single, standard


def cells(after, **others):
    """A state whose SUCCESS leads to `after`, and whose other codes stop the run unless they are given."""
    return {"on": {"SUCCESS": after} | dict.fromkeys(list(BUILDERS)[1:], "FAILED") | others}


def chain(length, **keys):
    """Each state sends a FAILURE back to the one before."""
    names = [*(f"S{number}" for number in range(length)), "COMPLETED"]
    states = {
        name: cells(names[i + 1], FAILURE=names[max(i - 1, 0)], PARTIAL=name, TIMEOUT=name, MISSING=name)
        for i, name in enumerate(names[:-1])
    }
    return load_machine({"states": states, **keys})


def assert_sound(machine):
    """Play every script through a real run, and return the scripts."""
    scripts, coverage = paths(machine), Coverage()
    with coverage.watching():
        for script in scripts:
            run = simulate(machine, script)
            assert run.state == script.state
            assert not any(entry.fault and entry.fault.problems for entry in run.trail)
            if script.name.endswith("by resume"):
                *_, before, last = run.trail
                assert script.name == f"{before.source} MISSING -> {last.target} by resume"
            else:
                assert script.name in [str(firing_of(entry)) for entry in run.trail[-3:]]
    (table,) = coverage.tables()
    assert table.taken == table.total
    accounted = [*map(str, scripts), *scripts.impossible, *scripts.skipped]
    assert sorted(accounted) == sorted(map(str, firings(machine)))
    return scripts


@pytest.mark.parametrize("name", built_in_machines())
def test_the_scripts_cover_every_cell_of_a_built_in_machine(name):
    scripts = assert_sound(load_machine(name))
    assert scripts.skipped == {}
    reported = {tuple(script.name.split()[:2]) for script in scripts}
    assert reported >= {(state, code) for state in load_machine(name).states for code in Code}


@settings(max_examples=40)
@given(machines())
def test_the_scripts_cover_every_cell_of_a_generated_machine(machine):
    assert_sound(machine)


def every_firing(machine):
    """What fires in runs of one task and of two, found by trying everything everywhere."""
    found, seen, queue = set(), set(), deque()

    def reports(state, **fields):
        cells = machine.states[state].on.items()
        return [BUILDERS[code](return_to=to, **fields) for code, targets in cells for to in targets]

    @cache
    def events(state, steps):
        """Those to go on from, and those that are only tried."""
        progress = [partial(return_to=to, percent=60 + steps) for to in machine.states[state].on["PARTIAL"]]
        moves = [
            *reports(state),
            *progress,
            overruled(),
            PermanentError("No."),
            *[TransientError("Later.")] * (not steps),
        ]
        probes = [report for tier in ("P1", "P2") for report in reports(state, errors=[error(severity=tier)])]
        probes += [overruled(claim=success(errors=[error(severity="P1")]))]
        probes += [attempt(move, cost=10**9) for move in moves if machine.limits.cost]
        return list(map(result_of, moves)), list(map(result_of, probes))

    def noted(position, entries):
        found.update(map(firing_of, entries))
        return position

    queue += [noted(*decide.start(machine, "all", tasks, 0)) for tasks in ((0, 2) if machine.controller else (0,))]
    while queue:
        at = queue.popleft()
        key = repr((at.state, at.plan, at.stop.resumes_in if at.stop else (at.attempt, at.counters)))
        if key in seen or at.state == "COMPLETED":
            continue
        seen.add(key)
        acts = [Resume("On."), Resume("On.", skip=True), *(Resume("On.", to) for to in at.visited)]
        moves, probes = (acts, ()) if at.stop else events(at.state, at.counters.steps)
        for event in moves:
            with suppress(InvalidArgument):
                queue.append(noted(*decide.decide(machine, at, event, 0)))
        for event in probes:
            noted(*decide.decide(machine, at, event, 0))
    return set(map(str, found))


SMALL = st.integers(1, 3)


@settings(max_examples=10, phases=[Phase.generate])
@given(machines(), SMALL, SMALL, SMALL, SMALL)
def test_a_rule_is_called_impossible_only_if_trying_everything_never_fires_it(
    machine, failures, timeouts, stalls, steps
):
    data = json.loads(machine.text)
    small = {"failures": failures, "timeouts": timeouts, "stalls": stalls, "steps": steps}
    machine = load_machine(data | {"limits": data.get("limits", {}) | small})
    scripts = paths(machine)
    assert scripts.skipped == {}
    assert every_firing(machine).isdisjoint(scripts.impossible)


def test_the_scripts_of_standard_are_short_and_plain():
    scripts = {script.name: list(script) for script in paths("standard")}
    assert scripts["WORK SUCCESS -> TEST"] == ["SUCCESS", "SUCCESS"]
    assert scripts["INIT TIMEOUT -> ESCALATED by timeout-limit"] == ["TIMEOUT", "TIMEOUT"]
    assert scripts["TEST FAILURE -> ESCALATED by failure-limit"] == ["SUCCESS", *["SUCCESS", "FAILURE"] * 3]
    assert max(len(items) for name, items in scripts.items() if "step-limit" not in name) == 8


def test_rules_that_cannot_fire_are_named():
    impossible = paths("standard").impossible
    assert "DONE SUCCESS -> ESCALATED by step-limit" in impossible
    assert "WORK MISSING -> ESCALATED by blocking-error" in impossible
    assert "WORK FAILURE -> WORK by overruled" in paths(standard(limits={"failures": 1})).impossible
    assert "WORK fault -> WORK by retry" in paths(standard(retry={"waits": []})).impossible
    assert "TEST FAILURE -> ESCALATED by failure-limit" in paths(standard(limits={"steps": 2})).impossible


def test_a_state_that_no_run_reaches_gets_no_script_and_is_left_out_of_coverage():
    # The only way to LATE is to finish a task, and the task's own SUCCESS ends the run.
    states = {"NEXT": {"controller": {"task": "WORK", "finished": "LATE"}}, "WORK": cells("COMPLETED")}
    scripts = assert_sound(load_machine({"states": states | {"LATE": cells("COMPLETED")}}))
    assert "LATE SUCCESS -> COMPLETED" in scripts.impossible


def test_the_budget_is_spent_in_every_state_that_can_be_entered_with_a_cost():
    scripts = assert_sound(standard(limits={"cost": 2.5}, retry={"waits": []}))
    assert [script.name.split()[0] for script in scripts if "cost-limit" in script.name] == [*standard().states]


def test_a_streak_is_found_along_a_chain_of_states():
    states = {"A": cells("B", TIMEOUT="B"), "B": cells("COMPLETED")}
    scripts = assert_sound(load_machine({"states": states}))
    assert [list(s) for s in scripts if "timeout-limit" in s.name] == [["TIMEOUT", "TIMEOUT"]]
    assert "A TIMEOUT -> ESCALATED by timeout-limit" in scripts.impossible


def test_a_lap_goes_round_another_states_limit():
    # B must not time out twice running, so the way back to A needs a PARTIAL at B in between.
    states = {"A": cells("COMPLETED", PARTIAL="B"), "B": cells("COMPLETED", TIMEOUT="A", PARTIAL="B")}
    assert "A PARTIAL -> ESCALATED by stall-limit" in map(str, assert_sound(load_machine({"states": states})))


def test_a_search_that_gives_up_does_not_call_the_rule_impossible(monkeypatch):
    states = {"A": cells("COMPLETED", TIMEOUT=["A", "B"]), "B": cells("COMPLETED", TIMEOUT="A")}
    machine, rule = {"states": states, "limits": {"failures": 1, "timeouts": 9}}, "A TIMEOUT -> ESCALATED by step-limit"
    assert rule in paths(machine).impossible
    monkeypatch.setattr(limits, "SPARE_MOVES", 0)
    assert "gave up" in paths(machine).skipped[rule]


def test_a_limit_too_far_away_is_skipped_with_the_reason():
    machine = standard(limits=dict.fromkeys(["failures", "timeouts", "steps"], 10**9) | {"stalls": 1_500})
    scripts = assert_sound(machine)
    assert {name.split()[-1] for name in scripts.skipped} == {
        f"{n}-limit" for n in ("failure", "timeout", "stall", "step")
    }
    assert set(scripts.skipped.values()) == {"It takes more than 1,000 reports. Raise `longest` to have it."}
    longer = {script.name: script for script in paths(machine, longest=1_501)}
    assert len(longer["INIT PARTIAL -> ESCALATED by stall-limit"]) == 1_501


def test_many_retries_are_skipped_too():
    scripts = paths(single(retry={"waits": [0] * 20}), longest=20)
    assert "20 reports" in scripts.skipped["WORK fault -> HALTED by retries-exhausted"]


def test_states_beyond_the_step_limit_are_reached_by_a_resume():
    scripts = assert_sound(chain(12, limits={"steps": 5}))
    assert "S11 FAILURE -> ESCALATED by failure-limit" in map(str, scripts)


def test_the_work_grows_no_faster_than_the_number_of_states(monkeypatch):
    real, decisions = decide.decide, []
    monkeypatch.setattr(decide, "decide", lambda *arguments: decisions.append(1) or real(*arguments))
    assert paths(chain(200)).skipped == {}
    assert len(decisions) < 200 * 150


@pytest.mark.parametrize("longest", [0, -1, 1.5, True, "9"])
def test_longest_must_be_a_count(longest):
    with pytest.raises(InvalidArgument, match="whole number"):
        paths("standard", longest=longest)
