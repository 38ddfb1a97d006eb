"""The run that rests at its controller while child runs do a backlog's tasks, and the order in which those start."""

import pytest
from engine.events import AT, P1, P2, P3, Events

from phasegate import InvalidArgument
from phasegate.contract.events import (
    Cancel,
    ChildResumed,
    ChildStopped,
    Collect,
    Conclude,
    Result,
    Resume,
    TaskMoved,
    Usage,
)
from phasegate.contract.tasks import Status
from phasegate.engine.budgets import is_free
from phasegate.engine.decide import decide
from phasegate.engine.position import Plan
from phasegate.testing import failure, missing, success

from support import standard

KEYS = {"backlog": {"verify": "true"}, "limits": {"cost": 5}}
MACHINE = standard(**KEYS)
SHIPPING = standard(
    CONTROLLER={"controller": {"finished": "SHIP"}}, SHIP={"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}}, **KEYS
)
DONE, SKIPPED, STOPPED, ACTIVE = Status.DONE, Status.SKIPPED, Status.STOPPED, Status.ACTIVE
MOVE = {"kind": "transition", "source": "CONTROLLER", "author": "engine", "final": True}
SKIP = Resume("Leave it.", skip=True)


def resting(*events, machine=MACHINE, tasks=2):
    return Events(machine, success(), *events, tasks=tasks, branch="night")


def news(number, status, *errors, resolves=()):
    return TaskMoved(number, status, "It moved.", errors, resolves)


def open_errors(run):
    return [entry.error_code for entry in run.at.ledger]


@pytest.mark.parametrize(("given", "planned", "total"), [(2, (), 2), (0, ("a", "b", "c"), 3), (0, (), 1)])
def test_the_run_rests_at_its_controller_with_the_tasks_counted(given, planned, total):
    run = Events(MACHINE, success(tasks=planned), tasks=given, branch="night")
    assert (run.at.state, run.at.plan, run.trail[0].branch) == ("CONTROLLER", Plan(total, 0, 0, (), 0), "night")


def test_tasks_count_once_they_end_and_any_other_news_ends_a_row_of_stops():
    run = resting(news(1, STOPPED), news(2, STOPPED), tasks=3)
    assert run.at.plan == Plan(3, stopped_in_a_row=2)
    assert run(TaskMoved(1, ACTIVE, "")).at.plan == Plan(3)
    assert run(news(3, DONE, P3)).at.plan == Plan(3, 1, 1)
    assert (open_errors(run), run.entries[0].errors) == (["error-3"], (P3,))
    assert run(news(2, SKIPPED, resolves=("error-3",))).at.plan == Plan(3, 2, 2, (2,))
    told = {"kind": "task", "source": "CONTROLLER", "task": 2, "status": "skipped", "reason": "It moved."}
    assert (run.written, open_errors(run)) == ([told | {"author": "engine", "resolves": ["error-3"]}], [])


@pytest.mark.parametrize("event", [news(1, DONE), Conclude()])
def test_only_a_run_at_rest_hears_of_its_tasks(event):
    with pytest.raises(InvalidArgument, match="not at the controller of a backlog"):
        Events(MACHINE, event, tasks=1, branch="night")


def test_the_run_leaves_its_controller_only_when_no_task_is_left():
    run = resting(news(1, DONE, P2))
    with pytest.raises(InvalidArgument, match="has tasks left"):
        run(Conclude())
    run(news(2, DONE, resolves=("error-2",)), Conclude())
    reason = "No task is left, so the run goes to COMPLETED."
    completed = {"code": "SUCCESS", "target": "COMPLETED", "rule": "table", "reason": reason, "stop_code": 0}
    assert (run.written, run.at.step) == ([MOVE | completed], 2)


def test_a_state_after_the_tasks_is_a_new_step_and_may_mend_a_p2():
    run = resting(news(1, DONE, P2), Conclude(), machine=SHIPPING, tasks=1)
    assert (run.at.state, run.at.step) == ("SHIP", 3)


def test_a_state_after_the_tasks_is_not_started_on_a_spent_budget():
    run = resting(news(1, DONE), Collect(Usage(5)), Conclude(), machine=SHIPPING, tasks=1)
    assert run.stop == ("HALTED", "cost-limit", "SHIP", 9, "SHIP")
    assert [entry.final for entry in run.entries] == [True, False]


@pytest.mark.parametrize(
    ("tasks", "errors", "what", "codes"),
    [(1, (P1, P2), "The run cannot go on", "error-1, error-2"), (2, (P1, P2), "No further task may start", "error-1")],
)
def test_open_errors_that_bar_the_way_call_a_person(tasks, errors, what, codes):
    run = resting(news(1, DONE, *errors), Conclude(), tasks=tasks)
    reason = f"{what} while these errors are open: {codes}."
    assert run.written == [MOVE | {"target": "ESCALATED", "rule": "open-errors", "reason": reason, "stop_code": 15}]
    assert run.stop == ("ESCALATED", "open-errors", "CONTROLLER", 15, "CONTROLLER")
    assert run.at.stop.error.message.startswith(f"{reason}\nerror-1: Takes 9 s.")


def test_a_backlog_whose_every_task_was_skipped_fails_for_good():
    run = resting(news(1, SKIPPED, P1), Conclude(), tasks=1)
    assert run.stop == ("FAILED", "all-skipped", "CONTROLLER", 10, "CONTROLLER")
    with pytest.raises(InvalidArgument, match="none can go on"):
        run(Resume("Again."))


def test_a_run_at_rest_stops_for_its_budget_a_child_or_a_person():
    assert resting(Collect(Usage(5))).stop == ("HALTED", "cost-limit", "CONTROLLER", 9, "CONTROLLER")
    assert resting(ChildStopped(failure())).stop == ("ESCALATED", "child-stopped", "CONTROLLER", 15, "CONTROLLER")
    assert resting(ChildStopped(missing()), ChildResumed()).at.state == "CONTROLLER"
    assert resting(Cancel("Enough.")).at.state == "CANCELLED"


def test_a_resume_goes_back_to_the_tasks_and_nowhere_else():
    run = resting(news(1, STOPPED), ChildStopped(failure()))
    for resume, why in ((Resume("On.", "INIT"), "cannot go to a state"), (Resume("On.", skip=True), "not clear which")):
        with pytest.raises(InvalidArgument, match=why):
            run(resume)
    assert (run(Resume("On.")).at.state, run.at.plan) == ("CONTROLLER", Plan(2))


def test_a_tasks_own_run_starts_it_and_completes_on_landing():
    run = Events(MACHINE.of_one_task)
    assert run.entries[-1].reason == "The task starts in WORK."
    assert (run(*[success()] * 4).at.state, run.entries[-1].reason) == ("COMPLETED", "The task is done.")


def test_skipping_a_task_cancels_its_run():
    run = Events(MACHINE.of_one_task, Result(failure()), Resume("Leave it.", skip=True))
    assert run.stop == ("CANCELLED", "cancelled", "WORK", 130, "WORK")
    assert run.at.stop.error.message == "A person skipped the task.\nNote: Leave it."


def test_a_task_that_only_waits_is_no_stop_in_a_row_but_under_the_first_rules():
    waits = TaskMoved(1, STOPPED, "It asks.", only_waits=True)
    assert (resting(waits).at.plan, resting(waits).entries[0].only_waits) == (Plan(2), True)
    assert decide(MACHINE, resting().at, waits, AT, rules=1)[0].plan == Plan(2, stopped_in_a_row=1)


@pytest.mark.parametrize(
    ("state", "seconds", "rules", "goes_on"),
    [
        ({"run": "test"}, 1, 2, True),
        ({"parallel": {"a": {"run": "test"}}}, 1, 2, True),
        ({"parallel": {"a": {}}}, 1, 2, False),
        ({}, 1, 2, False),
        ({"run": "test"}, 60, 2, False),
        ({"run": "test"}, 1, 1, False),
    ],
)
def test_in_a_backlog_only_the_time_limit_holds_back_a_step_that_costs_nothing(state, seconds, rules, goes_on):
    first = {"on": {"SUCCESS": "INIT", "FAILURE": "FAILED"}}
    machine = standard(**KEYS | {"limits": {"cost": 5, "time": 60}}, initial="FIRST", FIRST=first, INIT=state)
    spent = Result(success(), Usage(5), seconds=seconds)
    assert decide(machine, Events(machine).at, spent, AT, rules)[0].state == ("INIT" if goes_on else "HALTED")


def test_the_work_of_a_task_is_never_taken_to_be_free():
    machine = standard(WORK={"run": "work"}, TEST={"run": "test"})
    assert [is_free(machine, name) for name in ("WORK", "TEST", "CONTROLLER")] == [False, True, False]


def test_only_a_run_with_no_backlog_is_told_to_take_up_its_last_task_again():
    runs = resting(news(1, SKIPPED), Conclude(), tasks=1), Events(standard(), success(), failure(), SKIP)
    assert ["last task again" in run.at.stop.error.recovery for run in runs] == [False, True]
    assert runs[0].at.stop.error.recovery.startswith("Start a new run")
