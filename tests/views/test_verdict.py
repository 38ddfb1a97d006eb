import pytest

import phasegate
from phasegate.views import verdict
from phasegate.views.advice import Commands

from support import error, play, sample, standard

S, F, P, T = "SUCCESS", "FAILURE", "PARTIAL", "TIMEOUT"


def played(*replies, **keys):
    run = phasegate.Run.start(standard(**keys), tasks=["a", "b"], id="r1")
    if replies:
        play(run, *replies)
    return run


def counted(run):
    return [entry.step for entry in verdict.counted_attempts(run, run.trail)]


@pytest.mark.parametrize(
    ("replies", "rule", "steps"),
    [
        ([S, S, F, S, F, S, F], "failure-limit", [3, 5, 7]),
        ([S, S, F, S, S, S, S, F, S, F, S, F], "failure-limit", [8, 10, 12]),
        ([S, S, S, sample(F, return_to="TEST"), F, F], "failure-limit", [4, 5, 6]),
        ([S, T, P, T, T], "timeout-limit", [4, 5]),
        ([S, P, P, T, P, P], "stall-limit", [3, 5, 6]),
        ([S, *(sample(P, percent=n) for n in range(9))], "step-limit", list(range(2, 11))),
        ([S, "?", S, "?", "?", "?", "?"], "retries-exhausted", [3, 3, 3, 3]),
        ([S, sample(S, errors=[error()]), F, *[sample(S, errors=[error()])] * 2], "blocking-error", [2, 4, 5]),
        ([S, "MISSING"], "missing", [2]),
        ([S, F], "table", [2]),
        ([S] * 7, "table", []),
        ([S, S, F], "table", []),
    ],
)
def test_the_attempts_shown_are_those_that_the_rule_counted(replies, rule, steps):
    run = played(*replies, limits={"steps": 9})
    assert (verdict.sentence(run, run.trail)[0], counted(run)) == (rule, steps)


def test_attempts_before_a_resume_are_not_counted_again():
    run = played(S, T, T)
    run.resume("Go on.")
    play(run, T, T)
    assert counted(run) == [4, 5]


def test_a_spent_budget_counts_what_cost_money_since_the_last_resume():
    run = played(limits={"cost": 1})
    run.report(sample(S), cost=1)
    run.resume("More.")
    for cost in (0.5, None, 0.5):
        run.report(sample(P), cost=cost)
    assert counted(run) == [2, 4]


@pytest.mark.parametrize(
    ("replies", "keys", "sentence", "command"),
    [
        ([], {}, "The run has used 0 of its 50 steps.", "phasegate next r1"),
        ([S], {"WORK": {"run": "true"}}, "Task 1 of 2 has used 0 of its 50 steps.", "phasegate resume r1"),
        ([S, S], {"TEST": {"manual": True}}, "(step 1 of 50)", "phasegate approve r1"),
        ([S, T, T], {}, "2 TIMEOUTs in a row; the limit is 2.", "phasegate resume r1 --note"),
        ([S] * 7, {}, "2 of 2 tasks done in 7 steps.", ""),
    ],
)
def test_every_standing_has_a_sentence_and_a_way_on(replies, keys, sentence, command):
    run = played(*replies, **keys)
    assert sentence in verdict.sentence(run, run.trail)[1]
    first = verdict.advice(run, Commands("r1"))[0][1]
    assert first.startswith(command) if command else not first
