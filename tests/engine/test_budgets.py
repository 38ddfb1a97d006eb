"""The limits on a task's cost, on tokens and on time."""

import time

import pytest

from phasegate import Run, Store, TransientError, drive, load_machine
from phasegate.runtime.replay import replay
from phasegate.testing import FakeClock, attempt, paths, resume, simulate, success, using
from phasegate.views.terminal import entry_line

from support import sample, standard


def limited(**limits):
    return load_machine({"extends": "standard", "limits": limits})


def stop_of(run):
    return run.state, run.error and run.error.error_code


def test_each_task_has_its_own_cost_limit():
    task = [attempt("SUCCESS", cost=1)] * 3
    script = [attempt("SUCCESS", cost=9), *task, *task, attempt("SUCCESS", cost=4)]
    run = simulate(limited(task_cost=4), script, tasks=["a", "b", "c"])
    assert stop_of(run) == ("HALTED", "cost-limit")
    assert run.error.message.startswith("The task has spent $4 ")
    assert [task.status for task in run.tasks] == ["done", "done", "active"]


def test_tokens_add_up_until_a_resume():
    machine, report = limited(tokens=100), using("SUCCESS", tokens=60)
    assert stop_of(simulate(machine, [report, report])) == ("HALTED", "token-limit")
    assert stop_of(simulate(machine, [report, report, resume(), report])) == ("DONE", None)


def test_time_counts_a_drivers_attempts_and_not_the_time_between(tmp_path):
    clock = FakeClock()

    def work(step):
        clock.advance(40)
        return success()

    with Store(tmp_path / "runs.db") as store:
        run = Run.start(limited(time="1m"), store=store, clock=clock)
        clock.advance(3600)
        drive(run, dict.fromkeys(run.machine.states, work))
        assert (stop_of(run), run.metrics.steps) == (("HALTED", "time-limit"), 2)
        assert replay(store, run.id).finding is None


def test_a_wait_that_would_end_past_the_time_limit_is_not_begun():
    run = simulate(limited(time=60), [TransientError("Busy.", retry_after=600)])
    assert stop_of(run) == ("HALTED", "time-limit")


@pytest.mark.parametrize(("limit", "rule"), [("task_cost", "cost"), ("tokens", "token"), ("time", "time")])
def test_paths_reach_each_budget(limit, rule):
    machine = limited(**{limit: 500})
    script = next(script for script in paths(machine) if script.name == f"WORK -> HALTED by {rule}-limit")
    assert stop_of(simulate(machine, script)) == ("HALTED", f"{rule}-limit")


def test_a_cost_limit_warns_once_of_an_agent_that_states_no_cost():
    script = [attempt("SUCCESS", cost=0), "SUCCESS", "SUCCESS"]
    warned = [entry for entry in simulate(limited(cost=5), script).trail if entry.warning]
    assert [entry.source for entry in warned] == ["WORK"]
    assert "Warning: An agent's attempt reported no cost" in entry_line(warned[0])
    assert not any(entry.warning for entry in simulate("standard", script).trail)


@pytest.mark.parametrize("work", [{}, {"parallel": {"only": {}}}])
def test_time_asleep_is_not_time_at_work(monkeypatch, work):
    def sleeps_for_a_night(step):
        monkeypatch.setattr(time, "time", lambda now=time.time: now() + 36_000)
        return sample("SUCCESS")

    run = drive(Run.start(standard(WORK=work, limits={"time": "8h"}), goal="Fix it"), sleeps_for_a_night)
    assert run.state == "COMPLETED"
