"""What is added up as a run goes: its budgets, its agents' sessions, its figures and its tasks' results."""

import pytest
from attrs import evolve
from engine.events import Events, job_at

from phasegate.contract.events import Author, Begin, Cancel, Note, Result, Resume, Spend, Usage
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.engine.budgets import Spending
from phasegate.engine.counters import Streak
from phasegate.engine.fallback import most_attempts
from phasegate.engine.handoff import Session
from phasegate.engine.metrics import Metrics, Tally, TaskResult, TaskResults, gathered
from phasegate.engine.position import Attempts, Plan, Position
from phasegate.testing import failure, missing, partial, success, timeout

from support import error, standard

PLAIN = standard(retry={"waits": [3, 3]})
LIMITED = standard(limits={"cost": 10, "task_cost": 5, "tokens": 100, "time": 60}, retry={"waits": [3]})
COMMANDS = standard(WORK={"agent": "first", "fallback": "second"}, DONE={"run": "ship"}, retry={"waits": [3, 3]})
BUSY, REJECTED = Fault("Busy.", 32), rejection(["No code."])
USED = Usage(1, 10, 20)


def used(run):
    return Spending.of(run.at)


def test_each_budget_counts_what_it_limits_until_a_resume():
    first = Result(success(), USED, seconds=5)
    assert used(Events(LIMITED)) == Spending() == Spending(0, 0, 0, 0)
    assert used(Events(LIMITED, evolve(first, content=partial()))) == Spending(1, 30, 5, 0)
    run = Events(LIMITED, first, Result(BUSY, Usage(2, input_tokens=1), seconds=1), Spend(Usage(1, output_tokens=2)))
    assert used(run) == Spending(4, 33, 9, 3)
    assert used(run(failure(), Resume("Again."))) == Spending()
    assert used(Events(PLAIN, success(), Result(BUSY, USED))) == Spending(1, 0, 0, 0)


def test_costs_are_kept_to_nine_places():
    run = Events(LIMITED, success(), Spend(Usage(0.1234567891)))
    assert (run.at.spent, run.at.task_spent) == (0.123456789, 0.123456789)


@pytest.mark.parametrize(
    ("spending", "rule", "reason"),
    [
        (Spending(cost=10), "cost-limit", "The run has spent $10 "),
        (Spending(task_cost=5), "cost-limit", "The task has spent $5 "),
        (Spending(tokens=100), "token-limit", "The run has used 100 tokens "),
        (Spending(seconds=60), "time-limit", "The run has worked for "),
    ],
)
def test_a_budget_is_spent_at_its_limit_exactly(spending, rule, reason):
    assert Spending(9.9, 99, 59.9, 4.9).reached(LIMITED.limits) == spending.reached(PLAIN.limits) == {}
    assert {name: why[: len(reason)] for name, why in spending.reached(LIMITED.limits).items()} == {rule: reason}


def test_what_a_cut_off_attempt_used_is_recorded_and_may_halt_the_run():
    run = Events(LIMITED, Spend(Usage(10)))
    reason = "What an attempt used before it was cut off."
    facts = {"usage": {"cost": 10}, "unpriced": True}
    assert run.written[0] == {"kind": "usage", "source": "INIT", "reason": reason, **facts}
    assert (run.at.state, run(Spend(Usage(1))).at.spent) == ("HALTED", 11)


def test_a_budget_stop_keeps_the_rejection_that_the_next_attempt_is_to_answer():
    assert Events(LIMITED, Result(REJECTED, Usage(10))).at.attempts == Attempts(rejected=REJECTED)


@pytest.mark.parametrize(
    ("keys", "result", "warns"),
    [
        ({"limits": {"task_cost": 5}}, Result(success()), True),
        ({"limits": {"cost": 5}}, Result(success(), Usage(input_tokens=1)), True),
        ({"limits": {"cost": 5}}, Result(success(), author=Author.PERSON), False),
        ({"limits": {"cost": 5}}, Result(BUSY), False),
        ({"limits": {"cost": 5}, "INIT": {"run": "true"}}, Result(success()), False),
    ],
)
def test_only_an_agents_report_with_no_cost_is_warned_of(keys, result, warns):
    run = Events(standard(**keys), result)
    assert (run.at.unpriced, bool(run.entries[0].warning)) == (warns, warns)


def test_a_session_is_kept_with_its_usage_while_its_work_is_unfinished():
    run = Events(PLAIN, Result(partial(), USED, session="s"))
    assert run.at.handoff.sessions == (Session("INIT", "s", False, USED),) == (Session("INIT", "s", usage=USED),)
    assert run(Result(BUSY, USED, session="s")).at.handoff.sessions == (Session("INIT", "s", False, Usage(2, 20, 40)),)
    assert run(Result(REJECTED, session="t")).at.handoff.sessions == (Session("INIT", "t"),)
    assert run(Result(timeout(), session="u")).at.handoff.sessions == (Session("INIT", "u"),)
    assert run(Result(BUSY, session="v")).at.handoff.sessions == ()
    assert run(partial()).at.handoff.sessions == ()


def test_a_states_end_drops_its_own_sessions_and_no_other():
    machine = standard(WORK={"on": {"PARTIAL": "TEST"}})
    run = Events(machine, success(), Result(partial(), session="work"), Result(partial(), session="test"))
    assert run(Result(failure(), session="test")).at.handoff.sessions == (Session("WORK", "work"),)
    assert run(Result(Fault("Gone.", 7), session="work")).at.handoff.sessions == ()


@pytest.mark.parametrize(("given", "kept"), [({}, 1), ({"machine": "digest"}, 0), ({"cwd": "/x", "store": "/y"}, 0)])
def test_a_session_outlasts_a_resume_only_with_the_same_machine_and_folder(given, kept):
    run = Events(LIMITED, Result(partial(), Usage(10), session="s"), Resume("On.", **given))
    assert (len(run.at.handoff.sessions), run.at.cwd, run.at.store) == (kept, given.get("cwd"), given.get("store"))


def test_the_last_ten_refused_tool_calls_are_named_at_a_stop_and_forgotten_at_a_resume():
    run = Events(PLAIN, Result(partial(), denied=tuple("abcdefghi")), Result(missing(), denied=tuple("ijk")))
    assert run.at.stop.error.message.endswith("these tool calls: b, c, d, e, f, g, h, i, j, k")
    assert run(Resume("Allowed.")).at.handoff.denied == ()


def test_a_note_and_a_move_to_another_folder_are_recorded():
    run, person = Events(PLAIN, success(), Note("Hm.")), {"source": "WORK", "author": "person", "note": "Hm."}
    assert run.written == [person | {"kind": "note", "step": 2, "attempt": 1, "task": 1}]
    moved = {"kind": "resume", "reason": "A person moved the run to /x.", "cwd": "/x", "store": "/y"}
    assert run(Resume("Hm.", cwd="/x", store="/y")).written == [person | moved]


def test_the_fallback_takes_over_at_once_and_keeps_the_step():
    run = Events(COMMANDS, success(), Fault("Gone.", 7))
    assert (run.entries[0].wait, run.at.attempts.before_fallback, run.at.attempts.retries) == (0, 1, 0)
    assert (run(BUSY).entries[0].fallback, run.at.attempts.before_fallback, run.at.attempts.retries) == (True, 1, 1)
    assert [most_attempts(COMMANDS.states[name]) for name in ("WORK", "TEST")] == [6, 3]


HELD = [success(), success(), success(errors=[error()])]


@pytest.mark.parametrize(
    ("events", "handled", "expected"),
    [
        ([], [], None),
        ([], ["INIT"], ("attempt", False)),
        ([Cancel("No.")], [], None),
        ([success()], [], ("attempt", False)),
        ([success(), BUSY], [], ("attempt", True)),
        (HELD, [], ("withhold", False)),
        (HELD, ["DONE"], ("attempt", False)),
    ],
)
def test_what_a_driver_does_next_and_whether_it_waits_first(events, handled, expected):
    job = job_at(COMMANDS, Events(COMMANDS, *events).at, handled)
    assert (job and (job.work, job.wait is not None)) == expected


def test_a_plan_says_how_each_task_stands():
    assert [Plan(4, 3, 2, (1,)).status(number) for number in (1, 2, 3, 4)] == ["skipped", "done", "active", "pending"]
    assert [plan.is_over for plan in (Plan(), Plan(1, 1), Plan(1, 1, 1))] == [False, False, True]


def tallied(run, *times):
    """The tally of the run's trail, as if its entries had been made at these times."""
    tally = Tally()
    tally.add(evolve(entry, at=at) for entry, at in zip(run.trail, times, strict=True))
    return tally


def test_the_figures_of_a_run_that_has_only_started():
    assert Tally() == Tally(0, 0, None, {}, {}, 0, 0, Usage(), 0, None, (), (), (), 0)
    run = Events(PLAIN, tasks=2)
    codes = dict.fromkeys(Code, 0)
    assert tallied(run, 10).metrics(run.at, 9) == Metrics(
        0, codes, {}, 0, 0, *[None] * 3, {"INIT": 0}, 0, 0, 2, None, None
    )


def test_the_figures_of_a_run_in_its_third_task():
    run = Events(PLAIN, success(), failure(), Resume("No.", skip=True), Result(BUSY, USED), BUSY, tasks=5)
    run(*[Result(success(), objections=("No.",))] * 2, Result(success(), USED), success(), success(), partial())
    tally = tallied(run, 10, 11, 11, 13, 100, 100, 101, 102, 103, 104, 105, 107, 110, 110, 111)
    assert (tally.seq, tally.woken, tally.task_seconds, tally.since_pass) == (15, 100, 12, 1)
    assert tally.metrics(run.at, 113, Usage(1)) == Metrics(
        steps=8,
        by_code={"SUCCESS": 4, "FAILURE": 3, "PARTIAL": 1, "TIMEOUT": 0, "MISSING": 0},
        by_state={"WORK": {"FAILURE": 3, "SUCCESS": 1, "PARTIAL": 1}}
        | {name: {"SUCCESS": 1} for name in ("INIT", "TEST", "DONE")},
        retries=2,
        overruled=2,
        cost=3,
        input_tokens=20,
        output_tokens=40,
        time_in_state={"INIT": 1, "WORK": 10, "TEST": 2, "DONE": 3},
        tasks_done=1,
        tasks_skipped=1,
        tasks_total=5,
        success_rate=0.5,
        time_left=15,
        cost_is_partial=True,
        time_worked={"INIT": 1, "WORK": 6, "TEST": 2, "DONE": 3},
    )
    assert tally.metrics(run.at, 999).to_dict()["time_left"] == 12
    halted = tally.metrics(evolve(run.at, state="HALTED"), 999)
    assert (halted.time_left, "HALTED" in halted.time_in_state) == (17, False)
    assert tally.metrics(evolve(run.at, state="COMPLETED"), 999).time_left == 0
    assert evolve(tally, since_pass=None).metrics(run.at, 111).time_left == 18


def test_a_backlogs_pace_is_the_time_at_its_controller_up_to_the_last_task():
    tally, position = Tally(), Position("r", "CONTROLLER", plan=Plan(3, 1, 1))
    tally.add([Entry("r", 1, 10, Kind.START, target="CONTROLLER"), Entry("r", 2, 10, Kind.TASK)])
    assert tally.task_seconds == 0
    tally.add([Entry("r", 3, 14, Kind.TASK)])
    assert tally.metrics(position, 15).time_left == 8


def test_a_tally_gathers_what_stood_and_when_a_person_last_reported():
    run = Events(PLAIN, success(deliverables=["a"], checks_passed=["A"], errors=[error(name) for name in "xyz"]))
    run(Result(success(deliverables=["b"], checks_passed=["B"], resolves=["x"]), by="Tester"))
    run(Result(success(deliverables=["c"], resolves=["y"]), objections=("No.",)), partial(resolves=["z"]))
    tally = tallied(run, *range(6))
    assert (tally.deliverables, tally.checks_passed) == (("a", "b"), ("A", "B"))
    assert (tally.resolves, tally.woken) == (("x", "z"), 3)


def test_the_last_hundred_distinct_items_are_gathered_and_long_ones_are_clipped_once():
    assert gathered(map(str, [*range(101), 100])) == tuple(map(str, range(1, 101)))
    whole, clipped = gathered(["x" * 550, "y" * 551])
    assert (whole, clipped.count("y"), gathered([clipped])) == ("x" * 550, 500, (clipped,))


def test_a_tasks_results_are_each_states_latest_success():
    first, second, results = success(summary="First."), success(summary="Second."), TaskResults()
    assert results.seq == 0
    results.read(Events(PLAIN, success(), first, failure(), second, first).trail)
    listed = (TaskResult(1, "WORK", second), TaskResult(1, "TEST", first))
    assert (results.seq, results.listed(), TaskResults.of(listed).listed()) == (7, listed, listed)


def test_a_stop_is_no_pass_of_the_controller():
    tally = tallied(Events(PLAIN, success(), Fault("Gone.", 7)), 0, 1, 1, 5, 5)
    assert (tally.task_seconds, tally.since_pass) == (0, 4)


def test_an_empty_note_is_given_back_empty():
    run = Events(PLAIN, Note(""), failure(), Resume(""), Cancel(""))
    assert [entry.note for entry in run.trail if entry.author is Author.PERSON] == ["", "", ""]


def test_a_timeout_does_not_break_a_row_of_partials_and_a_streak_goes_across_states():
    run = Events(PLAIN, partial(), partial(), timeout())
    assert run.at.counters.by_state["INIT"] == Streak(Code.TIMEOUT, 1, 50, 1, 1)
    assert Events(PLAIN, *[success()] * 3, failure(return_to="TEST"), failure()).entries[0].streak == 2


@pytest.mark.parametrize(
    ("result", "remaining"),
    [
        (Result(success()), ()),
        (Result(failure()), ()),
        (Result(timeout(remaining=["b"])), ("b",)),
        (Result(timeout(remaining=["b"]), author=Author.ENGINE), ("a",)),
    ],
)
def test_each_outcome_is_handed_on_with_what_remains(result, remaining):
    handoff = Events(PLAIN, success(), partial(remaining=["a"]), result).at.handoff
    assert (handoff.last, handoff.remaining) == (result.content, remaining)


def test_a_resumes_note_joins_those_that_a_step_has_read():
    handoff = Events(PLAIN, success(), Note("First."), partial(), failure(), Resume("Second.")).at.handoff
    assert (handoff.notes, handoff.unread) == (("First.", "Second."), ())


def test_a_success_that_is_held_back_is_quoted():
    assert Events(PLAIN, *HELD, success(summary="Did it.")).entries[0].outcome.attempted == ("Did it.",)


@pytest.mark.parametrize(
    ("events", "fallback"), [([], False), ([Fault("Gone.", 7)], True)], ids=["the agent", "the fallback"]
)
def test_what_a_cut_off_attempt_used_is_noted_on_its_own_session(events, fallback):
    run = Events(COMMANDS, success(), *events, Result(partial() if not events else REJECTED, USED, session="s"))
    other = Session("TEST", "t")
    run.at = evolve(run.at, handoff=evolve(run.at.handoff, sessions=(other, *run.at.handoff.sessions)))
    run(Spend(Usage(1)), Spend(Usage(2, unpriced=1)))
    assert run.at.handoff.sessions == (other, Session("WORK", "s", fallback, Usage(3, 10, 20, 1)))


def test_a_cut_off_attempt_is_warned_of_and_counted_as_unpriced_once():
    run = Events(LIMITED, Spend(Usage(1, unpriced=1)))
    assert (bool(run.entries[0].warning), Tally().after(run.trail).usage) == (True, Usage(1, unpriced=1))


@pytest.mark.parametrize(
    ("result", "is_partial"),
    [
        (Result(partial(), Usage(1)), False),
        (Result(partial()), True),
        (Result(partial(), author=Author.PERSON), False),
        (Result(BUSY), False),
        (Result(REJECTED), True),
        (Result(BUSY, Usage(input_tokens=1)), True),
        (Result(BUSY, Usage(output_tokens=1)), True),
    ],
)
def test_the_cost_is_a_lower_bound_once_an_agent_has_worked_and_stated_none(result, is_partial):
    alone, run = Events(PLAIN, result), Events(PLAIN, Result(partial(), Usage(1)), result)
    assert [Tally().after(r.trail).metrics(r.at, 0).cost_is_partial for r in (alone, run)] == [False, is_partial]


def test_a_tally_is_not_changed_by_making_the_next():
    trail = [evolve(entry, at=entry.seq) for entry in Events(PLAIN, partial(), partial()).trail]
    first = Tally().after(trail[:2])
    assert (first.after(trail[2:]), first) == (Tally().after(trail), Tally().after(trail[:2]))


@pytest.mark.parametrize(
    ("events", "worked"),
    [
        ([Begin(), Begin(), partial()], {"INIT": 1}),
        ([Begin(), Note("Hm."), partial()], {"INIT": 2}),
        ([Result(partial(), by="Owner")], {}),
    ],
)
def test_work_is_timed_from_the_attempts_last_start_and_a_persons_is_not(events, worked):
    assert tallied(Events(PLAIN, *events), *range(len(events) + 1)).worked == worked


def test_a_persons_objections_and_those_that_a_join_hands_up_are_kept_for_the_task():
    objection = Result(failure(blocking_issues=["Too slow."]), author=Author.PERSON)
    run = Events(PLAIN, success(), success(), objection, Result(success(), author=Author.PERSON))
    assert run(Result(failure(), sent_back=("Too long.",))).at.handoff.sent_back == ("Too slow.", "Too long.")


def test_a_persons_report_is_never_the_fallbacks():
    assert not Events(COMMANDS, success(), Fault("Gone.", 7), Result(partial(), by="Owner")).entries[0].fallback
