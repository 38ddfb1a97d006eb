import asyncio
import threading
from pathlib import Path

import pytest

from phasegate import InvalidArgument, PhasegateError, Run, RunExists, adrive, drive

from backlogs import child, commands, files_on, name_of, night, statuses, step_of, subjects, work, worktrees
from repositories import git, write
from support import error, sample, standard


def at_work(run):
    return [name_of(step) for step in commands(run).steps]


def test_a_task_starts_when_its_needs_are_done_and_a_job_is_free_the_first_listed_first(project, store):
    run = night("A D", "B", "C", "D", "E", store=store, jobs=3)
    assert at_work(run) == ["B", "C", "D"]
    work(run, "D", {"d": ""})
    assert (at_work(run), statuses(run)) == (["A", "B", "C"], "A:active B:active C:active D:done E:pending")


def test_a_stopped_task_is_set_aside_and_one_resume_finishes_it_and_what_it_blocked(project, store):
    run = night("A", "B A", "C B", "D", store=store)
    work(run, "A", {"half": ""}, "FAILURE")
    work(run, "D", {"d": ""})
    assert (run.state, run.error.error_code) == ("ESCALATED", "child-stopped")
    assert (statuses(run), files_on(project)) == ("A:stopped B:blocked C:blocked D:done", ["d"])
    assert worktrees(project) == ["A"]
    for part in ("night/A is FAILED.", "Done: D.", "Blocked by a task that has stopped: B, C."):
        assert part in run.error.message
    Run.open(store, "night/A").resume("Here is the key.")
    drive(run, {"WORK": lambda step: write(step.cwd, {name_of(step): ""}) or sample("SUCCESS")})
    assert (run.state, subjects(project), worktrees(project)) == ("COMPLETED", ["Do D", "Do A", "Do B", "Do C"], [])
    assert git(project, "log", "--format=%s", "phasegate/night", "--", "half") == "Do A"


def test_without_keep_going_those_under_way_finish_and_no_other_starts(project, store):
    run = night("A", "B", "C", store=store, jobs=2, keep_going=False)
    work(run, "A", {}, "MISSING")
    work(run, "B", {"b": ""})
    assert (run.state, statuses(run)) == ("HALTED", "A:stopped B:done C:pending")


def test_stops_in_a_row_end_the_night_and_a_persons_act_clears_the_count(project, store):
    run = night(*"ABCDE", store=store, limits={"failures": 2})
    for name, code in zip("ABCD", ("FAILURE", "SUCCESS", "FAILURE", "FAILURE"), strict=True):
        work(run, name, {}, code)
    assert (run.state, "2 tasks in a row have stopped" in run.error.message) == ("ESCALATED", True)
    child(run, "A").resume("Not needed.", skip=True)
    assert at_work(run) == ["E"]


def test_no_task_starts_while_one_has_an_open_p1(project, store):
    run = night("A", "B", store=store)
    work(run, "A", {}, errors=[error("data-loss", "P1")])
    assert (run.state, statuses(run)) == ("ESCALATED", "A:stopped B:pending")
    child(run, "A").cancel("Too risky.")
    assert (run.state, run.error.error_code, statuses(run)) == ("ESCALATED", "open-errors", "A:skipped B:pending")
    run.resume("The data is back.")
    assert at_work(run) == ["B"]


@pytest.mark.parametrize("act", [lambda task: task.resume("No.", skip=True), lambda task: task.cancel("No.")])
def test_a_skipped_task_takes_those_that_need_it_along_and_its_work_is_kept_under_a_ref(project, store, act):
    run = night("A", "B A", "C B", "D", store=store)
    work(run, "A", {"half": ""}, "MISSING")
    work(run, "D", {"d": ""})
    act(child(run, "A"))
    assert (run.state, statuses(run), worktrees(project)) == ("COMPLETED", "A:skipped B:skipped C:skipped D:done", [])
    assert (files_on(project), files_on(project, "refs/phasegate/night/tasks/A")) == (["d"], ["half"])


def test_a_backlog_in_which_every_task_was_skipped_fails(project, store):
    run = night("A", "B A", store=store)
    work(run, "A", {}, "MISSING")
    run.resume("No.", skip=True)
    assert (run.state, run.error.error_code) == ("FAILED", "all-skipped")
    with pytest.raises(InvalidArgument, match="Every task"):
        run.resume("After all.")


def test_the_parent_escalates_rather_than_complete_with_a_tasks_open_p2(project, store):
    run = night("A", "B", store=store)
    work(run, "A", {}, "MISSING", errors=[error("slow-query")])
    work(run, "B", {"b": ""}, errors=[error("typo", "P3")])
    run.resume("No.", skip=True)
    assert (run.state, [entry.error_code for entry in run.open_errors]) == ("ESCALATED", ["slow-query", "typo"])
    run.resume("It is quick enough.", resolves=["slow-query"])
    assert run.state == "COMPLETED"


def test_a_cancelled_backlog_leaves_no_worktree_and_loses_no_work(project, store):
    run = night("A", "B", "C", store=store, jobs=2)
    write(step_of(run, "A").cwd, {"half": ""})
    run.cancel("Enough.")
    assert (statuses(run), worktrees(project)) == ("A:skipped B:skipped C:pending", [])
    assert files_on(project, "refs/phasegate/night/tasks/A") == ["half"]


def test_a_task_that_waits_for_a_person_holds_no_job(project, store):
    run = night("A", "B", store=store, states={"DONE": {"manual": True}})
    work(run, "A", {"a": ""})
    assert [(name_of(step), step.state) for step in run.steps] == [("B", "WORK"), ("A", "DONE")]


def test_tasks_mend_one_at_a_time_and_meanwhile_none_starts(project, store):
    run = night(*"ABCDE", store=store, jobs=3)
    for name in "ACB":
        work(run, name, {"list.txt": name})
    assert (at_work(run), statuses(run)) == (["C", "D"], "A:done B:active C:active D:active E:pending")
    work(run, "C", {"list.txt": "AC"})
    assert at_work(run) == ["B", "D"]
    assert "AC" in Path(step_of(run, "B").cwd, "list.txt").read_text()


def add_own_line(step):
    lines = Path(step.cwd, "list.txt").read_text().splitlines()
    kept = dict.fromkeys(line for line in [*lines, name_of(step)] if line.isalpha())
    write(step.cwd, {"list.txt": "".join(f"{line}\n" for line in kept)})
    return sample("SUCCESS")


@pytest.mark.parametrize("jobs", [3, 8])
def test_eight_correct_tasks_that_all_edit_one_file_all_land(project, store, jobs):
    run = drive(night(*"ABCDEFGH", store=store, jobs=jobs), {"WORK": add_own_line})
    assert (run.state, len(subjects(project)), worktrees(project)) == ("COMPLETED", 8, [])
    assert sorted(git(project, "show", "phasegate/night:list.txt").split()) == [*"ABCDEFGH", "one", "two"]


def test_adrive_does_as_many_tasks_at_once_as_there_are_jobs(project, store):
    together, busy, most = threading.Barrier(2, timeout=60), set(), []

    def agent(step):
        busy.add(step.id)
        most.append(len(busy))
        together.wait()
        busy.remove(step.id)
        return sample("SUCCESS")

    run = asyncio.run(adrive(night(*"ABCD", store=store, jobs=2), {"WORK": agent}))
    assert (run.state, max(most)) == ("COMPLETED", 2)


def test_work_that_is_paid_for_lands_and_then_a_spent_budget_starts_no_task(project, store):
    run = night(*"ABCD", store=store, limits={"cost": 10, "task_cost": 5})
    for name, cost in (("A", 6), ("B", 1), ("C", 4)):
        run.report(sample("SUCCESS"), step_id=step_of(run, name).id, cost=cost)
    assert (commands(run).state, run.error.error_code, run.metrics.cost) == ("HALTED", "cost-limit", 11)
    assert statuses(run) == "A:done B:done C:done D:pending"
    run.resume("Spend more.")
    work(run, "D", {})
    assert (run.state, run.metrics.cost) == ("COMPLETED", 11)


@pytest.mark.parametrize(("limit", "status"), [("task_cost", "stopped"), ("cost", "active")])
def test_a_spent_budget_lets_the_free_steps_go_on_and_holds_back_the_next_agent(project, store, limit, status):
    run = night("A", store=store, limits={limit: 5}, states={"DONE": {}})
    run.report(sample("SUCCESS"), step_id=step_of(run, "A").id, cost=6)
    assert (commands(run).state, statuses(run), list(run.steps)) == ("HALTED", f"A:{status}", [])
    run.resume("Spend more.")
    assert step_of(run, "A").state == "DONE"
    assert [entry.source for entry in child(run, "A").trail if entry.kind == "attempt"] == ["TEST"]


def test_questions_neither_count_among_the_stops_in_a_row_nor_clear_them(project, store):
    run = night(*"ABCDE", store=store, limits={"failures": 2})
    for name, code in zip("ABCD", ("FAILURE", "MISSING", "MISSING", "FAILURE"), strict=True):
        work(run, name, {}, code)
    assert (statuses(run).split()[-1], "2 tasks in a row have stopped" in run.error.message) == ("E:pending", True)


def test_faults_count_among_the_stops_in_a_row(project, store):
    run = drive(night(*"ABC", store=store, limits={"failures": 2}, states={"WORK": {"agent": "no-such-agent"}}))
    assert statuses(run) == "A:stopped B:stopped C:pending"


def test_what_a_skipped_task_cost_is_counted_once(project, store):
    run = night("A", "B", store=store)
    run.report(sample("MISSING"), step_id=step_of(run, "A").id, cost=2)
    child(run, "A").resume("No.", skip=True)
    costs = [run.metrics.cost]
    work(run, "B", {})
    assert (run.state, [*costs, run.metrics.cost]) == ("COMPLETED", [2, 2])


def test_a_planner_gives_the_backlog_its_tasks(project, store):
    run = night(store=store, jobs=2, states={"INIT": {}})
    run.report(sample("SUCCESS", tasks=[{"text": "Print", "id": "P", "needs": ["2"]}, "Parse"]))
    assert at_work(run) == ["2"]


def test_a_tasks_own_children_work_in_its_worktree(project, store):
    reviewers = {"parallel": {"first": {"run": "test -e a"}, "second": {"run": "test -e a"}}, "read_only": True}
    run = night("A", store=store, states={"DONE": reviewers})
    work(run, "A", {"a": ""})
    assert (run.state, files_on(project)) == ("COMPLETED", ["a"])


def test_a_task_can_be_resumed_with_a_mended_machine(project, store):
    run = night("A", "B A", store=store, verify="false", limits={"failures": 1})
    work(run, "A", {"a": ""})
    with pytest.raises(InvalidArgument, match="cannot add a `backlog`, or take it away"):
        run.resume("Mended.", machine=standard())
    child(run, "A").resume("Mended.", machine=standard(backlog={"verify": "true"}, INIT={"run": "true"}))
    drive(run, dict.fromkeys(("WORK", "TEST", "DONE"), lambda step: sample("SUCCESS")))
    assert run.state == "COMPLETED"


def test_what_could_not_work_is_refused_at_the_start(project, store):
    write(project, {"secret": ""})
    with pytest.raises(InvalidArgument, match="needs a store"):
        night("A", store=None)
    with pytest.raises(InvalidArgument, match="git does not ignore"):
        night("A", store=store, copy=["secret"])
    with pytest.raises(InvalidArgument, match="has none"):
        night("A", store=store, copy=[".env"])
    git(project, "branch", "phasegate/night")
    with pytest.raises(PhasegateError, match="there is a branch phasegate/night already"):
        night("A", store=store)
    assert store.runs() == []
    git(project, "branch", "-d", "phasegate/night")
    commands(night("A", store=store))
    with pytest.raises(RunExists):
        night("A", store=store)


def test_the_nights_time_counts_while_its_tasks_work(project, store, clock):
    night(*"ABC", store=store, limits={"time": "1h"})
    run = drive(Run.open(store, "night", clock=clock), {"WORK": lambda step: clock.sleep(2_000) or sample("SUCCESS")})
    assert (run.error.error_code, statuses(run)) == ("time-limit", "A:done B:active C:pending")


def test_a_state_after_the_tasks_is_told_what_each_achieved(project, store):
    after = {
        "CONTROLLER": {"controller": {"finished": "NOTES"}},
        "NOTES": {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
    }
    run = night("A", "B", store=store, jobs=2, states=after)
    for name in "BA":
        work(run, name, {name: ""}, summary=f"Made {name}.")
    assert [(task.id, task.outcomes["WORK"].summary) for task in run.step.tasks] == [("A", "Made A."), ("B", "Made B.")]
