import itertools
import random

import pytest

import phasegate
from phasegate.analysis import worst_case
from phasegate.analysis.loops import loops_of, only_steps_bound
from phasegate.analysis.worst_case import WorstCase
from phasegate.contract.events import Result
from phasegate.contract.outcomes import outcome_from
from phasegate.engine import decide

from support import play, sample, single, standard

CODES = list(map(str, phasegate.Code))
STOPPING = dict.fromkeys(CODES[1:], "FAILED") | {"MISSING": "HALTED"}


def calls(machine):
    return worst_case.worst_case(machine)


def test_the_worst_agent_on_standard_costs_just_the_stated_number(clock):
    """It uses every retry, and mixes FAILURE, TIMEOUT, PARTIAL and overruled claims so that no streak stops it."""
    machine, made = phasegate.load_machine("standard"), []
    lap = ["TIMEOUT", "lie", "PARTIAL", "lie", "SUCCESS", "FAILURE", "SUCCESS", "TIMEOUT", "PARTIAL"]
    codes = itertools.chain(lap, itertools.cycle(["FAILURE", "lie", "SUCCESS", "TIMEOUT"]))

    def agent(step):
        if step.task is None:
            return sample("SUCCESS")
        made.append(step)
        if step.attempt < 4:
            return "No report yet."
        code = next(codes)
        return sample("SUCCESS", summary="lie") if code == "lie" else sample(code)

    checks = {"WORK": lambda step, claim: "It is not so." if claim.summary == "lie" else None}
    run = phasegate.Run.start(machine, tasks=["one"], checks=checks, clock=clock)
    phasegate.drive(run, dict.fromkeys(machine.states, agent))
    assert run.error.error_code == "step-limit"
    assert calls(machine) == WorstCase(len(made), exact=True) == WorstCase(200, exact=True)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"retry": {"waits": []}}, 50),
        ({"limits": {"steps": 1}}, 4),
        ({"limits": {"steps": 10**9, "failures": 10**9}}, 4 * 10**9),
        ({"WORK": {"manual": True}}, 49 * 4),
        ({"WORK": {"manual": True}, "TEST": {"run": "true"}, "DONE": {"manual": True}}, 0),
        ({"DONE": {"retry": {"waits": [0] * 9}}}, 4 + 4 + 48 * 10),
        ({"INIT": {"retry": {"waits": [0] * 9}}}, 200),
    ],
)
def test_only_attempts_in_an_agent_s_state_within_the_task_count(keys, expected):
    assert calls(standard(**keys)) == WorstCase(expected, exact=True)


def test_overruled_claims_count_where_nothing_else_repeats():
    machine = phasegate.load_machine(single(on=STOPPING | {"SUCCESS": "COMPLETED"}))
    assert calls(machine) == WorstCase(3 * 4, exact=True)


def test_alternating_codes_escape_both_of_their_limits():
    machine = phasegate.load_machine(single(on=STOPPING | {"SUCCESS": "COMPLETED", "TIMEOUT": "WORK"}))
    assert calls(machine) == WorstCase(50 * 4, exact=True)


def random_machine(chance):
    names = ["A", "B", "C"][: chance.randint(1, 3)]
    states = {}
    for name, after in zip(names, [*names[1:], "COMPLETED"], strict=True):
        on = {code: chance.sample([*names, "FAILED"], chance.choice([1, 1, 2])) for code in CODES[1:]}
        on = {code: cell if chance.random() < 0.4 else ["FAILED"] for code, cell in on.items()}
        states[name] = {
            "on": on | {"SUCCESS": after},
            "retry": {"waits": [0] * chance.randint(0, 3)},
            "manual": chance.random() < 0.3,
            "halt_on_missing": name in on["MISSING"] or chance.random() < 0.5,
        }
    limits = {name: chance.randint(1, 3) for name in ("failures", "timeouts", "stalls")}
    return phasegate.load_machine({"name": "r", "states": states, "limits": limits | {"steps": chance.randint(1, 7)}})


def by_brute_force(machine, position, known):
    """Every outcome at every step, with the engine's own counters and nothing simplified."""
    state = machine.states.get(position.state)
    if state is None:
        return 0
    key = position.state, repr(position.counters)
    if key not in known:
        results = [Result(outcome_from(sample("SUCCESS")), objections=("no",))]
        for code in CODES:
            fields = {"percent": position.counters.steps} if code == "PARTIAL" else {}
            results += (Result(outcome_from(sample(code, return_to=to, **fields))) for to in state.on[code])
        rest = max(by_brute_force(machine, decide.decide(machine, position, r, 0)[0], known) for r in results)
        known[key] = rest + (len(state.retry.waits) + 1) * (state.kind == "agent")
    return known[key]


@pytest.mark.parametrize("seed", range(60))
def test_the_number_is_that_of_a_brute_force_search_and_a_bound_is_never_below_it(seed, monkeypatch):
    machine = random_machine(random.Random(seed))
    true = by_brute_force(machine, decide.start(machine, "r", 0, 0)[0], {})
    assert calls(machine) == WorstCase(true, exact=True)
    monkeypatch.setattr(worst_case, "_MOST_DECISIONS", seed % 12)
    monkeypatch.setattr(worst_case, "_MOST_MOVES", seed * 2)
    hurried = calls(machine)
    assert hurried.calls == true if hurried.exact else hurried.calls >= true


def test_a_machine_too_large_to_search_gets_a_bound_that_says_so():
    names = [f"S{n}" for n in range(1_000)]
    states = {
        name: {"on": STOPPING | {"SUCCESS": after, "FAILURE": "S0"}}
        for name, after in zip(names, [*names[1:], "COMPLETED"], strict=True)
    }
    machine = phasegate.load_machine({"name": "large", "states": states, "limits": {"steps": 10**9}})
    assert calls(machine) == WorstCase(4 * 10**9, exact=False)
    assert sum(loop.bound == "failure-limit" for loop in loops_of(machine)) == 1_000


def rounds(machine):
    return {str(loop.way()): loop.bound for loop in loops_of(machine) if loop.state != loop.target}


def test_each_loop_of_standard_has_a_limit_of_its_own():
    machine = standard()
    assert rounds(machine) == {
        "TEST -FAILURE-> WORK -SUCCESS-> TEST": "failure-limit",
        "DONE -FAILURE-> TEST -SUCCESS-> DONE": "failure-limit",
        "DONE -FAILURE-> WORK -SUCCESS-> TEST -SUCCESS-> DONE": "failure-limit",
        "CONTROLLER -next task-> WORK -SUCCESS-> TEST -SUCCESS-> DONE -SUCCESS-> CONTROLLER": "tasks",
    }
    assert not any(only_steps_bound(machine, loop) for loop in loops_of(machine))


@pytest.mark.parametrize(
    ("keys", "way"),
    [
        ({"DONE": {"halt_on_missing": False, "on": {"MISSING": "TEST"}}}, "DONE -MISSING-> TEST -SUCCESS-> DONE"),
        ({"TEST": {"on": {"SUCCESS": ["DONE", "WORK"]}}}, "TEST -SUCCESS-> WORK -SUCCESS-> TEST"),
    ],
)
def test_a_loop_of_codes_with_no_streak_has_only_the_step_limit(keys, way):
    assert [found for found, bound in rounds(standard(**keys)).items() if bound == "step-limit"] == [way]


def test_work_after_the_last_task_loops_through_the_controller():
    review = {"on": STOPPING | {"SUCCESS": "COMPLETED", "FAILURE": "DONE"}}
    machine = standard(CONTROLLER={"controller": {"finished": "REVIEW"}}, REVIEW=review)
    assert rounds(machine)["REVIEW -FAILURE-> DONE -SUCCESS-> CONTROLLER -SUCCESS-> REVIEW"] == "failure-limit"


def test_going_round_each_loop_ends_by_the_rule_that_is_named():
    machine = standard(DONE={"halt_on_missing": False})
    loops = [loop for loop in loops_of(machine) if loop.code in CODES]
    assert {loop.bound for loop in loops} == {"failure-limit", "timeout-limit", "stall-limit", "step-limit"}
    for loop in loops:
        run, moves = phasegate.Run.start(machine, goal="g"), loop.way().moves
        while run.state != loop.state:
            play(run, "SUCCESS")
        for (_, code), (after, _) in itertools.cycle(zip(moves, [*moves[1:], moves[0]], strict=True)):
            if (decision := run.report(sample(code, return_to=after))).target != after:
                break
        assert decision.rule == loop.bound, loop
