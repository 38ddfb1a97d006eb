"""What holds for every tree of runs, tried on seeded trees of machines."""

import random
from collections import Counter

import pytest
from trees import INPUTS, descendants, reply, tree

from phasegate import Run
from phasegate.analysis.worst_case import worst_case
from phasegate.definition.machine import STOPS
from phasegate.runtime.view import run_of
from phasegate.testing import FakeClock

SEEDS = range(60)
ABLE = [*["SUCCESS"] * 14, "FAILURE", "FAILURE", "PARTIAL", "TIMEOUT", "MISSING", "fault", "nonsense"]
WASTEFUL = [*["SUCCESS"] * 3, "PARTIAL", "PARTIAL", "FAILURE"]
MOST_REPLIES = 20_000


def played(machine, seed, mood=ABLE, order=0, *, retrying=False, resumes=0):
    """The run once no step is left, and each step with its reply and cost. `order` picks among the ready steps."""
    run = Run.start(machine, id="root", inputs=INPUTS, clock=FakeClock())
    chance, given = random.Random(order), []
    for _ in range(MOST_REPLIES):
        if not (steps := run.steps):
            if not (resumes and is_held_up(run)):
                return run, given
            stopped = [c for c in descendants(run) if c.state in ("ESCALATED", "HALTED") and not is_held_up(c)]
            stopped[-1].resume("Go on.")
            resumes -= 1
            continue
        step = chance.choice(steps)
        wastes = retrying and step.kind == "agent" and step.attempt == 1
        answer, cost = ("I did it.", None) if wastes else reply(seed, step, mood)
        given.append((step, answer, cost))
        if isinstance(answer, Exception):
            run_of(step).fault(answer)
        else:
            run.report(answer, step_id=step.id, cost=cost, by="Ada" if step.kind == "manual" else None)
    raise AssertionError("The run never stopped.")


def is_held_up(run):
    return run.error is not None and run.error.error_code == "child-stopped"


@pytest.mark.parametrize("seed", SEEDS)
def test_every_run_stops_and_no_childs_error_or_cost_is_lost(seed):
    run, given = played(tree(seed), seed, order=seed, resumes=seed % 3)
    assert run.state in STOPS
    assert (run.metrics.cost or 0) == sum(cost or 0 for _, _, cost in given)
    reported = [e for _, answer, _ in given if isinstance(answer, dict) for e in answer.get("errors", ())]
    # A resume settles the P1 errors of its run.
    kept = {e["error_code"] for e in reported if e["severity"] != "P1" or not seed % 3}
    assert kept <= {entry.error_code for entry in run.open_errors}
    if run.state == "COMPLETED":
        assert all(child.state in STOPS for child in descendants(run))
        assert {entry.severity for entry in run.open_errors} <= {"P3"}


def decisions(run):
    own = [(e.source, e.code, e.rule, e.target, e.outcome) for e in run.trail if e.rule]
    errors = [(entry.error_code, entry.origins) for entry in run.open_errors]
    return own, errors, run.exit_code, run.metrics.cost, {child.id: decisions(child) for child in run.children}


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_in_which_children_finish_changes_no_decision(seed):
    machine = tree(seed, all_at_once=True)
    first, *others = (decisions(played(machine, seed, order=order)[0]) for order in range(3))
    assert others == [first, first]


def test_no_agent_makes_more_calls_than_check_states():
    shares = {}
    for seed in SEEDS:
        machine = tree(seed)
        _, given = played(machine, seed, WASTEFUL, retrying=True)
        shares[seed] = sum(step.kind == "agent" for step, _, _ in given) / max(worst_case(machine).calls, 1)
    assert 0.4 < max(shares.values()) <= 1, shares


def test_the_seeds_reach_each_row_of_the_join_and_many_orders():
    rows, reordered = Counter(), 0
    for seed in SEEDS:
        machine = tree(seed, all_at_once=True)
        (run, one), (_, other) = played(machine, seed), played(machine, seed, order=1)
        reordered += [step.id for step, _, _ in one] != [step.id for step, _, _ in other]
        for parent in (run, *descendants(run)):
            joins = (e for e in parent.trail if e.source in parent.machine.delegations and e.code)
            rows.update(e.target if e.rule == "child-stopped" else e.code for e in joins)
    assert min(rows[row] for row in ("SUCCESS", "FAILURE", "ESCALATED", "HALTED")) >= 5
    assert reordered >= 15
