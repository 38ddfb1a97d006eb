import json

import pytest

from phasegate import MachineError, load_machine
from phasegate.testing import simulate

from support import cli, error, sample, standard

BACKLOG = {"verify": ["make test"]}


def faults(**keys):
    with pytest.raises(MachineError) as raised:
        standard(**{"backlog": BACKLOG} | keys)
    return "\n".join(raised.value.problems)


def test_land_stands_between_each_finishing_success_and_the_controller():
    machine = standard(backlog=BACKLOG, TEST={"on": {"SUCCESS": ["DONE", "CONTROLLER"]}}, gates=["TEST"])
    successes = {name: state.on["SUCCESS"] for name, state in machine.states.items()}
    assert successes == {
        "INIT": ("CONTROLLER",),
        "WORK": ("TEST",),
        "TEST": ("DONE", "LAND"),
        "DONE": ("LAND",),
        "LAND": ("CONTROLLER",),
    }
    assert (machine.states["LAND"].on["FAILURE"], machine.gates) == (("WORK",), ("TEST", "LAND"))


def test_the_text_of_a_backlog_machine_loads_as_the_same_machine():
    machine = standard(backlog=BACKLOG | {"setup": ["uv", "sync"], "copy": "./.env", "jobs": 3, "keep_going": True})
    assert load_machine(json.loads(machine.text)) == machine
    assert (machine.backlog.setup, machine.backlog.copy, machine.backlog.jobs) == (("uv", "sync"), (".env",), 3)


def test_a_task_follows_the_task_loop_alone_under_its_own_budget():
    task = standard(backlog=BACKLOG, limits={"cost": 40, "task_cost": 8, "failures": 5}).of_one_task
    assert list(task.states) == ["WORK", "TEST", "DONE", "LAND"]
    assert (task.limits.cost, task.limits.task_cost, task.limits.failures) == (None, 8, 5)


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"backlog": {"jobs": 2}}, "`verify` is missing"),
        ({"backlog": {"verify": []}}, "backlog.verify: expected a list of commands"),
        ({"backlog": BACKLOG | {"copy": ["../.env"]}}, "expected a path inside the working directory"),
        ({"backlog": BACKLOG | {"copy": ["/etc/hosts"]}}, "expected a path inside the working directory"),
        ({"extends": "task"}, "a backlog needs a controller"),
        ({"LAND": {"on": {"SUCCESS": "DONE", "FAILURE": "WORK"}}}, "the backlog adds a state of this name"),
        ({"initial": "WORK", "INIT": None}, "initial: WORK is a task's state"),
        ({"INIT": {"on": {"FAILURE": "WORK"}}}, "states.INIT.on.FAILURE: WORK is a task's state"),
        ({"DONE": {"on": {"SUCCESS": ["CONTROLLER", "COMPLETED"]}}}, "complete the run from within a task"),
        ({"backlog": None, "WORK": {"machine": {"extends": "standard", "backlog": BACKLOG}}}, "only the outermost"),
    ],
)
def test_a_backlog_that_could_not_work_does_not_load(keys, fault):
    assert fault in faults(**keys)


def test_an_open_p2_holds_back_the_success_that_leads_to_land():
    run = simulate(standard(backlog=BACKLOG), ["SUCCESS", sample("SUCCESS", errors=[error()]), "SUCCESS", "SUCCESS"])
    assert (run.state, run.trail[-1].source, run.trail[-1].rule) == ("WORK", "DONE", "overruled")


def test_a_simulation_plays_land_like_any_gate():
    run = simulate(standard(backlog=BACKLOG), ["SUCCESS", *["SUCCESS", "SUCCESS", "SUCCESS", "FAILURE"] * 3])
    assert (run.state, run.error.error_code, run.error.origin) == ("ESCALATED", "failure-limit", "LAND")


def test_check_and_the_diagram_show_land(here):
    (here / "phasegate.yaml").write_text("extends: standard\nbacklog: {verify: make test}\n")
    assert "LAND  every task must pass it" in cli("check").stdout
    assert "LAND" in cli("diagram").stdout


def test_a_planner_may_give_ids_and_needs_only_in_a_backlog():
    plan = sample("SUCCESS", tasks=[{"text": "Parse", "id": "P", "needs": []}, {"text": "Print", "needs": ["P"]}])
    planned = simulate(standard(backlog=BACKLOG), [json.dumps(plan)])
    assert [(task.id, task.needs) for task in planned.tasks] == [("P", ()), ("2", ("P",))]
    assert "must hold only text" in simulate(standard(), [json.dumps(plan)]).step.prompt


def test_a_plan_with_a_cycle_is_asked_for_again():
    plan = sample("SUCCESS", tasks=[{"text": "a", "id": "A", "needs": ["B"]}, {"text": "b", "id": "B", "needs": ["A"]}])
    assert "There is a cycle: task 'A' needs 'B'" in simulate(standard(backlog=BACKLOG), [plan]).step.prompt
