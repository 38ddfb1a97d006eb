"""The cells, the controller, and `transitions` as the engine."""

import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
import transitions

from phasegate import Code, InvalidArgument, InvalidOutcome, Run, RunStopped, load_machine, read_outcome
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.engine.rules import compiled, fire, rules_of, try_trigger

from support import SAMPLES, error, play, sample, standard

CELLS = {
    "INIT": ["CONTROLLER", "FAILED", "INIT", "INIT", "HALTED"],
    "WORK": ["TEST", "FAILED", "WORK", "WORK", "WORK"],
    "TEST": ["DONE", "WORK", "TEST", "TEST", "TEST"],
    "DONE": ["CONTROLLER", "WORK", "DONE", "DONE", "WORK"],
}
REVIEW = {"SUCCESS": "COMPLETED", "FAILURE": "WORK", "PARTIAL": "REVIEW", "TIMEOUT": "REVIEW", "MISSING": "REVIEW"}


def at(state, machine=None, **start):
    run = Run.start(machine or load_machine("standard"), goal="The goal", **start)
    while run.state != state:
        play(run, "SUCCESS")
    return run


def reviewed(**keys):
    return standard(CONTROLLER={"controller": {"finished": "REVIEW"}}, REVIEW={"on": REVIEW}, **keys)


@pytest.mark.parametrize("code", Code)
@pytest.mark.parametrize("state", CELLS)
def test_each_of_the_twenty_cells(state, code):
    run, cell = at(state), CELLS[state][list(Code).index(code)]
    seen = len(run.trail)
    decision = play(run, code)
    assert (decision.accepted, decision.overruled, decision.source, decision.code) == (True, False, state, code)
    if code == "MISSING" and state != "INIT":
        assert (run.state, decision.rule, run.exit_code) == ("HALTED", "missing", 6)
        run.resume("Provided.")
        assert run.state == cell
    else:
        assert (run.trail[seen].target, decision.rule, decision.target) == (cell, "table", run.state)


def test_standard_has_the_documented_limits_and_gates():
    machine = load_machine("standard")
    limits, work = machine.limits, machine.states["WORK"]
    assert (limits.failures, limits.timeouts, limits.stalls, limits.steps, limits.planned_tasks) == (3, 2, 3, 50, 50)
    assert (limits.cost, machine.gates, machine.initial) == (None, ("TEST", "DONE"), "INIT")
    assert (work.retry.waits, work.retry.max_wait, work.timeout) == ((0, 2, 8), 21_600, 3_600)


def test_the_task_machine_has_no_controller_and_takes_no_tasks():
    run = Run.start(load_machine("task"), goal="g")
    assert [play(run, "SUCCESS").target for _ in range(4)] == ["WORK", "TEST", "DONE", "COMPLETED"]
    assert (run.tasks, run.exit_code, len(run.trail)) == ([], 0, 5)
    with pytest.raises(InvalidArgument, match="no controller"):
        Run.start(load_machine("task"), tasks=["a"])


@pytest.mark.parametrize("code", ["FAILURE", "MISSING"])
@pytest.mark.parametrize("target", ["WORK", "TEST"])
def test_return_to_picks_among_a_cells_targets(code, target):
    run = at("DONE")
    run.report(sample(code, return_to=target))
    if run.error:
        run.resume("Provided.")
    assert run.state == target


def test_return_to_is_ignored_on_a_cell_with_one_target():
    assert at("TEST").report(sample("FAILURE", return_to="DONE")).target == "WORK"


def test_a_state_can_follow_its_missing_cell_at_once():
    decision = play(at("DONE", standard(DONE={"halt_on_missing": False})), "MISSING")
    assert (decision.target, decision.rule) == ("WORK", "table")


def test_a_stopped_run_takes_no_report():
    run = at("COMPLETED")
    for act in (lambda: play(run, "SUCCESS"), lambda: run.fault(OSError())):
        with pytest.raises(RunStopped, match="COMPLETED"):
            act()


def test_tasks_are_taken_in_order_and_each_pass_is_in_the_trail():
    run = at("INIT", tasks=["one", "two"])
    assert (run.step.task, [task.status for task in run.tasks]) == (None, ["pending", "pending"])
    play(run, *["SUCCESS"] * 4)
    assert (run.step.task, [task.status for task in run.tasks]) == ("two", ["done", "active"])
    play(run, *["SUCCESS"] * 3)
    passes = [(e.kind, e.code, e.target, e.task) for e in run.trail if e.source == "CONTROLLER"]
    assert passes == [("transition", "SUCCESS", *rest) for rest in (("WORK", 1), ("WORK", 2), ("COMPLETED", 2))]
    assert [(task.text, task.status) for task in run.tasks] == [("one", "done"), ("two", "done")]


def test_with_no_tasks_the_goal_is_the_only_one():
    run = at("WORK")
    assert (run.step.task, [task.text for task in run.tasks]) == ("The goal", ["The goal"])


def test_the_first_success_may_plan_tasks_up_to_the_limit():
    run = at("INIT", standard(limits={"planned_tasks": 2}))
    assert not run.report(sample("SUCCESS", tasks=["a", "b", "c"])).accepted
    assert "the limit is 2" in run.step.prompt
    assert run.report(sample("SUCCESS", tasks=["a", "b"])).accepted
    assert [task.text for task in run.tasks] == ["a", "b"]


@pytest.mark.parametrize(
    ("state", "code", "given"),
    [("INIT", "SUCCESS", ["given"]), ("INIT", "PARTIAL", []), ("WORK", "SUCCESS", []), ("DONE", "SUCCESS", [])],
)
def test_tasks_anywhere_else_are_rejected(state, code, given):
    run = at(state, tasks=given)
    assert not run.report(sample(code, tasks=["more"])).accepted
    assert "`tasks`" in run.trail[-1].fault.problems[0]


def test_tasks_are_rejected_when_return_to_leads_away_from_the_controller():
    run = at("INIT", standard(INIT={"on": {"SUCCESS": ["CONTROLLER", "INIT"]}}))
    assert not run.report(sample("SUCCESS", tasks=["a"], return_to="INIT")).accepted
    assert run.report(sample("SUCCESS", tasks=["a"], return_to="CONTROLLER")).accepted


def test_a_plan_that_never_entered_the_controller_is_not_kept(store):
    run = at("INIT", store=store)
    run.report(sample("SUCCESS", tasks=["stale"], errors=[error(severity="P1")]))
    run.resume("Go on.")
    run.report(sample("SUCCESS", tasks=["fresh"]))
    assert [task.text for task in Run.open(store, run.id).tasks] == ["fresh"]


def test_a_run_can_start_at_its_controller():
    run = Run.start(standard(initial="CONTROLLER", INIT=None), tasks=["a"])
    assert (run.state, run.step.task, len(run.trail)) == ("WORK", "a", 2)


def test_each_task_has_counters_of_its_own():
    run = at("WORK", standard(limits={"steps": 7}), tasks=["a", "b"])
    for _ in range(2):
        play(run, "SUCCESS", "FAILURE", "SUCCESS", "FAILURE", "SUCCESS", "SUCCESS", "SUCCESS")
    assert run.state == "COMPLETED"


def test_work_after_the_last_task_shares_one_set_of_counters():
    run = at("REVIEW", reviewed())
    assert (run.step.task, run.step.outcomes.keys()) == (None, {"INIT"})
    for _ in range(2):
        assert play(run, "FAILURE", "SUCCESS", "SUCCESS", "SUCCESS").target == "REVIEW"
    assert play(run, "FAILURE").rule == "failure-limit"


def test_the_step_limit_stops_a_pass_that_clears_nothing():
    run = at("REVIEW", reviewed(limits={"steps": 4}))
    assert play(run, "FAILURE", "SUCCESS", "SUCCESS", "SUCCESS").rule == "step-limit"
    run.resume("Go on.")
    assert run.state == "DONE"


def test_a_machine_compiles_to_one_transitions_machine_with_the_codes_as_triggers():
    machine = load_machine("standard")
    assert isinstance(compiled(machine), transitions.Machine)
    assert compiled(machine) is compiled(load_machine("standard"))
    assert list(compiled(machine).events) == [
        *Code,
        "fault",
        "child-stopped",
        "open-errors",
        "files-changed",
        "resume",
        "cancel",
    ]
    tried = [rule.name for rule in rules_of(machine) if (rule.trigger, rule.source) == ("FAILURE", "TEST")]
    assert tried == ["failure-limit", "blocking-error", "step-limit", "overruled", "table"]


def test_the_compiled_transitions_are_the_only_routing_table():
    machine = standard(name="rewired")
    compiled(machine).events["SUCCESS"].transitions["WORK"][-1].dest = "DONE"
    assert play(at("WORK", machine), "SUCCESS").target == "DONE"


@pytest.mark.parametrize(
    "payload",
    [None, sample("FAILURE"), read_outcome(sample("SUCCESS")), read_outcome(sample("FAILURE", return_to="INIT"))],
)
def test_a_trigger_refuses_anything_but_a_valid_outcome_of_its_code(payload):
    model = Model(load_machine("standard"), Position("id", "DONE"), 0.0, outcome=payload)
    with pytest.raises(InvalidOutcome):
        fire(model, "FAILURE")
    assert (model.state, model.position.counters.steps) == ("DONE", 0)


def test_transitions_returns_false_when_every_guard_refuses():
    assert try_trigger(Model(load_machine("standard"), Position("id", "WORK"), 0.0), "fault") is False


def test_threads_can_share_a_compiled_machine_that_holds_no_models():
    with ThreadPoolExecutor(8) as pool:
        assert {len(run.trail) for run in pool.map(at, ["COMPLETED"] * 200)} == {7}
    assert compiled(load_machine("standard")).models == []


def test_a_host_that_logs_at_info_hears_nothing(caplog):
    with caplog.at_level(logging.INFO):
        at("COMPLETED", standard(name="quiet"))
    assert caplog.records == []


@pytest.mark.parametrize("name", ["*", "=", "os.system", "state", "résumé review"])
def test_a_states_name_is_only_text(name):
    run = Run.start(load_machine({"states": {name: {"on": dict.fromkeys(Code, name) | {"SUCCESS": "COMPLETED"}}}}))
    assert [play(run, code).target for code in ("PARTIAL", "SUCCESS")] == [name, "COMPLETED"]


@pytest.mark.parametrize("act", [*SAMPLES, "fault", "cancel"])
def test_no_run_moves_when_the_library_finds_that_every_guard_refuses(act):
    run = Run.start(standard(description=f"A machine of its own, for {act}."))
    for event in compiled(run.machine).events.values():
        for transition in itertools.chain(*event.transitions.values()):
            assert type(transition) is transitions.Transition
            for condition in transition.conditions:
                condition.func = lambda model: False
    acts = {"fault": lambda: run.fault(OSError()), "cancel": lambda: run.cancel("Enough.")}
    with pytest.raises(transitions.MachineError, match="No rule holds"):
        acts.get(act, lambda: run.report(sample(act)))()
    assert (type(compiled(run.machine)), run.state, len(run.trail)) == (transitions.Machine, "INIT", 1)


def test_our_machines_stay_out_of_the_hosts_log_and_its_own_do_not(caplog):
    caplog.set_level(logging.DEBUG)
    at("COMPLETED")
    assert [record for record in caplog.records if record.name.startswith("transitions")] == []
    transitions.Machine(states=["a", "b"], initial="a").to_b()
    assert "Finished processing state b enter callbacks." in caplog.messages
