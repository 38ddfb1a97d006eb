"""The Python API, in memory."""

import json
import logging

import jsonschema
import pytest

import phasegate
from phasegate import ChecksRequired, InvalidArgument, InvalidOutcome, PersonRequired, Run, StaleStep, StoreError, drive

from support import error, play, sample, standard


@pytest.mark.parametrize("reply", [None, "", 42, b"\xff", [], {}, object(), "SUCCESS", {"code": "SUCCESS"}])
def test_the_documented_loop_ends_whatever_the_agent_returns(reply, clock):
    run = Run.start(phasegate.load_machine("standard"), goal="Fix the login bug", clock=clock)
    while step := run.step:
        clock.sleep(step.wait)
        run.report(reply)
    assert (run.state, run.exit_code, clock.waits) == ("HALTED", 22, [0, 0, 2, 8])


@pytest.mark.parametrize("form", [dict, json.dumps, phasegate.read_outcome])
def test_a_reply_is_an_outcome_a_mapping_or_text(form):
    assert Run.start(standard()).report(form(sample("SUCCESS"))).target == "WORK"


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"goal": None}, "must be text"),
        ({"tasks": "one task"}, "a list of text"),
        ({"tasks": ["a", " "]}, "Task 2 must not be blank"),
        ({"inputs": {"a": object()}}, "not JSON data"),
        ({"inputs": {"a-b": 1, "A_B": 2}}, "both be PHASEGATE_INPUT_A_B"),
        ({"id": "two\nlines"}, "one line"),
        ({"cwd": "/no/such/folder"}, "not a folder"),
        ({"cwd": 3}, "must be a path"),
        ({"clock": print}, "now"),
        ({"store": "runs.db"}, "Store\\(path\\)"),
        ({"checks": {"WROK": print}}, "Did you mean 'WORK'"),
        ({"listeners": [1]}, "must be a function"),
    ],
)
def test_a_bad_start_says_what_is_wrong(arguments, says):
    with pytest.raises(InvalidArgument, match=says):
        Run.start(standard(), **arguments)


@pytest.mark.parametrize("cost", [-1, float("nan"), float("inf"), "1", True])
def test_a_bad_cost_is_the_callers_mistake_and_uses_no_attempt(cost):
    run = Run.start(standard())
    with pytest.raises(InvalidArgument, match="US dollars"):
        run.report(sample("SUCCESS"), cost=cost)
    assert len(run.trail) == 1


def test_a_late_report_is_stale():
    run = Run.start(standard())
    first = run.step
    run.report(sample("SUCCESS"), step_id=first.id)
    for late in (lambda: run.report(sample("SUCCESS"), step_id=first.id), lambda: first.save_checkpoint("late")):
        with pytest.raises(StaleStep):
            late()
    assert run.state == "WORK"


@pytest.mark.parametrize("keys", [{"manual": True}, {"run": "true"}])
def test_a_manual_or_run_state_takes_only_a_named_persons_report(keys):
    run = Run.start(standard(INIT=keys))
    with pytest.raises(PersonRequired):
        run.report(sample("SUCCESS"))
    with pytest.raises(InvalidOutcome):
        run.report("Looks fine.", by="a reviewer")
    with pytest.raises(InvalidArgument):
        run.report(sample("SUCCESS"), by=" ")
    assert (run.step.attempt, len(run.trail)) == (1, 1)
    run.report(sample("SUCCESS"), by="a reviewer")
    assert (run.trail[1].by, run.trail[1].author) == ("a reviewer", "person")


def test_a_listener_gets_each_entry_once_it_is_committed(store):
    heard = []

    def listener(entry):
        heard.append((entry, Run.open(store, entry.run_id).trail[entry.seq - 1]))

    run = Run.start(standard(), store=store, listeners=[listener])
    play(run, "SUCCESS", "?", "FAILURE")
    run.resume("Go on.")
    run.cancel("No.")
    assert heard == [(entry, entry) for entry in run.trail]
    assert [e.kind for e in run.trail] == ["start", *["transition"] * 2, "rejection", "transition", "resume", "cancel"]


@pytest.mark.parametrize("exception", [ValueError, SystemExit])
def test_a_listener_that_raises_is_logged_and_harms_nothing(exception, caplog):
    def broken(entry):
        raise exception

    heard = []
    run = Run.start(standard(), listeners=[broken, heard.append])
    assert (play(run, "SUCCESS").target, heard) == ("WORK", run.trail)
    assert [record.levelno for record in caplog.records] == [logging.ERROR] * 3


@pytest.mark.parametrize("verdict", [False, True, "", 0, ZeroDivisionError()])
def test_a_check_passes_only_by_returning_none(verdict):
    def check(step, outcome):
        if isinstance(verdict, Exception):
            raise verdict
        return verdict

    assert play(Run.start(standard(), checks={"INIT": [lambda *_: None, check]}), "SUCCESS").overruled


def test_checks_see_only_a_success_and_all_of_them_run():
    async def second(step, outcome):
        return f"{step.state} said: {outcome.summary}"

    run = Run.start(standard(), checks={"INIT": [lambda *_: "First.", second]})
    assert not play(run, "PARTIAL").overruled
    run.report(sample("SUCCESS", summary="Ready."))
    assert run.step.feedback.blocking_issues == ("First.", "INIT said: Ready.")


def test_a_run_started_with_checks_takes_no_success_without_them(store):
    checks = {"INIT": lambda step, outcome: None}
    started = Run.start(standard(), store=store, checks=checks)
    for run in (Run.open(store, started.id), Run.restore(standard(), started.snapshot())):
        with pytest.raises(ChecksRequired):
            play(run, "SUCCESS")
        with pytest.raises(ChecksRequired):
            drive(run, dict.fromkeys(run.machine.states, pytest.fail))
        assert (run.step.attempt, run.step.interrupted, play(run, "PARTIAL").accepted) == (1, False, True)
    assert play(Run.open(store, started.id, checks=checks), "SUCCESS").target == "WORK"


def test_metrics_add_up_the_trail(clock):
    run = Run.start(standard(), tasks=["a", "b", "c"], clock=clock)
    assert (run.metrics.cost, run.metrics.success_rate, run.metrics.time_left) == (None, None, None)
    for seconds, reply in [(5, "SUCCESS"), (10, "?"), (20, "FAILURE")]:
        clock.advance(seconds)
        run.report(sample(reply) if reply != "?" else reply, cost=0.25)
    clock.advance(9_999)
    run.resume("Go on.")
    for seconds in (30, 25, 15):
        clock.advance(seconds)
        play(run, "SUCCESS")
    clock.advance(40)
    metrics = run.metrics
    assert metrics.by_code == {"SUCCESS": 4, "FAILURE": 1, "PARTIAL": 0, "TIMEOUT": 0, "MISSING": 0}
    assert metrics.by_state["WORK"] == {"FAILURE": 1, "SUCCESS": 1}
    assert metrics.time_in_state == {"INIT": 5, "WORK": 100, "TEST": 25, "DONE": 15}
    assert (metrics.retries, metrics.cost, metrics.success_rate) == (1, 0.75, 0.8)
    assert (metrics.tasks_done, metrics.tasks_total, metrics.time_left) == (1, 3, 160)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        (["SUCCESS"] * 4, "SUCCESS"),
        (["MISSING"], "MISSING"),
        (["?"] * 4, "MISSING"),
        (["FAILURE"], "FAILURE"),
        (["TIMEOUT"] * 2, "FAILURE"),
    ],
)
def test_a_stopped_run_is_one_outcome_for_its_parent(script, code):
    child, parent = Run.start(standard()), Run.start(standard())
    child.report(sample("PARTIAL", errors=[error("typo", "P3", origin="linter")]))
    with pytest.raises(InvalidArgument, match="has not stopped"):
        child.outcome()
    play(child, *script)
    assert parent.report(child.outcome()).code == code
    assert [(entry.error_code, entry.origins) for entry in parent.open_errors] == [("typo", ("INIT/INIT/linter",))]


def test_a_snapshot_has_no_trail_and_reading_it_changes_nothing():
    run = Run.start(standard())
    play(run, *[sample("PARTIAL", percent=n) for n in range(40)])
    snapshot = run.snapshot()
    assert len(json.dumps(run.snapshot(history=False))) < 1_500
    assert snapshot == run.snapshot(history=False) | {"history": snapshot["history"]}
    assert len(snapshot["history"]) == 40
    assert repr(snapshot) == repr(json.loads(json.dumps(snapshot)))
    restored = Run.restore(standard(), snapshot)
    play(restored, "SUCCESS")
    assert (restored.metrics.steps, len(restored.trail), snapshot) == (41, 2, run.snapshot())


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"format": 4}, "Upgrade"),
        ({"format": None}, "not a phasegate snapshot"),
        ({"position": {}}, "damaged"),
        ({"tasks": "ab"}, "damaged"),
        ({"tasks": []}, "damaged"),
    ],
)
def test_a_newer_or_damaged_snapshot_is_refused(change, says):
    with pytest.raises(StoreError, match=says):
        Run.restore(standard(), Run.start(standard(), tasks=["a", "b"]).snapshot() | change)


def test_a_snapshot_is_refused_by_another_machine():
    with pytest.raises(InvalidArgument, match="other states, cells or checks"):
        Run.restore(phasegate.load_machine("task"), Run.start(standard()).snapshot())
    snapshot = Run.start(standard(WORK={"verify": "false"})).snapshot()
    with pytest.raises(InvalidArgument, match="other states, cells or checks"):
        Run.restore(standard(), snapshot)
    assert Run.restore(standard(WORK={"verify": "false", "instructions": "Reworded."}), snapshot).state == "INIT"


def test_the_prompt_puts_the_work_first_and_the_reply_format_last():
    run = Run.start(
        standard(WORK={"verify": ["test -d ."]}), goal="Ship v2", tasks=["Add CSV"], inputs={"branch": "dev"}
    )
    play(run, "SUCCESS", "SUCCESS", "FAILURE")
    wanted = [
        "WORK step",
        "Do the task.",
        "Add CSV",
        "Ship v2",
        "branch = dev",
        "write_rows()",
        "INIT: Added",
        "one JSON object",
        "test -d .",
    ]
    places = [run.step.prompt.index(text) for text in wanted]
    assert places == sorted(places)


def test_a_reask_shows_the_rejected_report_and_every_problem():
    run = Run.start(standard())
    run.report(json.dumps({"code": "FAILURE", "reason": "The disk is odd.", "attempted": []}))
    for text in ("Look at the work", "The disk is odd.", "`attempted`", "`blocking_issues`", "`remediation`"):
        assert text in run.step.prompt.partition("## How to reply")[0]


def test_the_schema_has_only_the_optional_fields_that_apply():
    def optional(step):
        return [list(option["properties"])[5:] for option in step.schema["properties"]["result"]["anyOf"]]

    run = Run.start(standard())
    assert optional(run.step) == [["tasks", "errors"], *[["errors"]] * 4]
    jsonschema.validate({"result": sample("SUCCESS", tasks=[], errors=[])}, run.step.schema)
    play(run, "SUCCESS", "SUCCESS", sample("SUCCESS", errors=[error()]))
    plain, choosing = ["errors", "resolves"], ["return_to", "errors", "resolves"]
    assert optional(run.step) == [plain, choosing, plain, plain, choosing]


def test_a_run_with_more_errors_than_fit_is_still_one_outcome():
    run = Run.start(standard())
    for batch in range(4):
        run.report(sample("SUCCESS", errors=[error(f"e-{batch}-{n}", "P3", message="x" * 5_000) for n in range(100)]))
    *kept, rest = run.outcome().errors
    assert (rest.severity, rest.message) == ("P3", f"{400 - len(kept)} more errors did not fit in this report.")


def test_tasks_that_a_machine_never_started_are_named():
    run = Run.start(standard(DONE={"on": {"SUCCESS": "COMPLETED"}}), tasks=["a", "b"])
    play(run, *["SUCCESS"] * 4)
    assert ([task.status for task in run.tasks], run.outcome().observations) == (
        ["done", "pending"],
        ("Not started: b",),
    )
