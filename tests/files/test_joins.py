"""Nothing passes unseen between runs, or across a stop, however the run is kept."""

import json

import pytest
from files.projects import agent, watching
from files.test_approvals import MANUAL, approve, rules, waiting
from files.test_concerns_between_runs import ACCEPTS, COMMAND, FILES, WEAKER, builder, concerns
from langgraph.checkpoint.memory import InMemorySaver

from phasegate import Run, drive, load_machine
from phasegate.adapters.langgraph import build_graph
from phasegate.runtime.replay import replay

from backlogs import commands
from repositories import repository, write
from support import cli, sample


@pytest.fixture
def project(here):
    return repository(here, FILES)


def accepting(step):
    return sample("SUCCESS") | {"accepts": ACCEPTS}


def restored(run):
    return Run.restore(run.machine, json.loads(json.dumps(run.snapshot())))


def in_a_row(**states):
    ways = zip(states, [*list(states)[1:], "COMPLETED"], strict=True)
    return {name: states[name] | {"on": {"SUCCESS": to, "FAILURE": "FAILED"}} for name, to in ways}


@pytest.mark.parametrize(
    ("done", "state"), [(COMMAND, "HALTED"), ({"parallel": {"a": {}, "b": {}}, "jobs": 1}, "COMPLETED")]
)
def test_a_childs_concern_reaches_its_parent_in_langgraph(project, done, state):
    handlers = {"WORK.WORK": agent(project, WEAKER)}
    if "parallel" in done:
        handlers |= {"DONE.a": accepting, "DONE.b": accepting}
    graph = build_graph(machine := watching(WORK=builder(), DONE=done), handlers).compile(InMemorySaver())
    run = Run.restore(machine, graph.invoke({"goal": "g"}, {"configurable": {"thread_id": "1"}})["run"])
    assert (run.state, concerns(run)) == (state, [("weaker-tests", "DONE" if "parallel" in done else None)])


def test_a_snapshot_remembers_that_a_person_approved_in_a_branch(project):
    machine = watching(DONE={"parallel": {"owner": MANUAL, "bot": {}}, "read_only": False})
    run = commands(Run.start(machine, goal="Tidy."))
    write(project, {"code": "new\n"})
    run.report(sample("SUCCESS"))
    approve(commands(run).children[0])
    write(project, {"code": "broken\n"})
    (run := restored(run)).children[1].report(sample("SUCCESS"))
    assert (commands(run).state, rules(run)) == ("WORK", ["DONE files-changed TEST"])


def test_what_a_child_accepted_is_shown_once_before_and_after_its_join(project, store):
    branches = {"a": builder(read_only=True), "b": builder(read_only=True), "c": MANUAL}
    machine = watching(WORK={"parallel": branches, "jobs": 1}, DONE=COMMAND)
    other = [{"concern": "weaker-tests", "why": "It was wrong."}]
    handlers = {"WORK.a.WORK": agent(project, WEAKER), "WORK.b.WORK": agent(project, {"b.py": "\n"})}
    handlers |= {"WORK.a.DONE": accepting, "WORK.b.DONE": lambda _: sample("SUCCESS") | {"accepts": other}}
    write(project, {"b.py": ">>> 2\n2\n"})
    run = drive(Run.start(machine, id="r", goal="Tidy.", store=store), handlers)
    assert (run.state, concerns(run)) == ("WORK", [("weaker-tests", "DONE")] * 2)
    approve(run)
    assert (commands(run).state, concerns(run)) == ("COMPLETED", [("weaker-tests", "DONE")])
    assert "It was a repeat. It was wrong." in cli("status", "r").stdout


def test_a_completed_childs_concern_outlasts_a_join_that_fails(project, store):
    work = {"parallel": {"a": builder(), "b": {"run": "false"}}, "jobs": 1, "on": {"FAILURE": "TEST"}}
    run = Run.start(watching(WORK=work, DONE=MANUAL, gates=[]), goal="Tidy.", store=store)
    assert (drive(run, {"WORK.a.WORK": agent(project, WEAKER)}).state, concerns(run)) == (
        "DONE",
        [("weaker-tests", None)],
    )


@pytest.mark.parametrize("sign", [MANUAL, {"parallel": {"owner": MANUAL}}])
def test_an_approval_in_a_child_with_no_file_keys_is_of_the_files_that_were_shown(project, store, sign):
    states = in_a_row(EDIT={}, CHECK={"run": "! grep -q broken code"}, SIGN=sign)
    machine = watching(WORK={"machine": {"gates": ["CHECK"], "states": states}}, DONE=COMMAND)
    run = drive(Run.start(machine, id="r", goal="g", store=store), {"WORK.EDIT": agent(project, {"code": "new\n"})})
    write(project, {"more": "mine\n"})
    approve(run)
    assert (rules(run.children[0]), commands(run).state) == (["SIGN files-changed CHECK"], "WORK")
    assert "more (new" in run.step.prompt
    approve(run)
    assert (commands(run).state, replay(store, "r").finding) == ("COMPLETED", None)
    assert "+mine" in cli("diff", "r").stdout
    assert cli("view", "r", "-o", str(project.parent / "run.html")).returncode == 0


@pytest.mark.parametrize(
    ("stop", "edits", "sent_back"),
    [("TEST", True, []), ("LINT", False, []), ("LINT", True, ["SIGN files-changed TEST"])],
)
def test_an_edit_during_a_stop_between_a_childs_gates_goes_through_the_earlier_ones(project, stop, edits, sent_back):
    states = in_a_row(EDIT={}, TEST={}, LINT={}, STAMP={"run": "echo $$ >> stamp"}, SIGN=MANUAL)
    inner = {"gates": ["TEST", "LINT", "STAMP"], "states": states}
    run = Run.start(watching(WORK={"machine": inner}, DONE=COMMAND), goal="g")
    replies = {name: ["SUCCESS"] * 2 + ["MISSING"] * (name == stop) for name in ("TEST", "LINT")}
    handlers = {f"WORK.{name}": lambda step: sample(replies[step.state].pop()) for name in replies}
    handlers["WORK.EDIT"] = agent(project, {"code": "new\n"})
    assert drive(run, handlers).state == "HALTED"
    write(project, {"code": "mine\n"} if edits else {})
    run.resume("Go on.")
    for _ in range(1 + len(sent_back)):
        approve(drive(run, handlers))
    assert (rules(run.children[0]), drive(run, handlers).state) == (sent_back, "COMPLETED")


def test_a_reply_file_that_is_given_to_a_child_is_no_edit(project, store):
    machine = watching(WORK={"machine": {"states": in_a_row(EDIT={}, SIGN=MANUAL)}}, DONE=COMMAND)
    run = drive(Run.start(machine, id="r", goal="g", store=store), {"WORK.EDIT": agent(project, {"code": "new\n"})})
    write(project, {"reply.json": json.dumps(sample("SUCCESS"))})
    assert cli("report", run.children[0].id, "reply.json", "--by", "the owner").returncode == 0
    assert (rules(Run.open(store, "r").children[0]), "reply.json" in cli("diff", "r").stdout) == ([], False)


@pytest.mark.parametrize("is_child", [False, True])
def test_an_edit_between_two_drivers_goes_through_the_earlier_gates(project, store, is_child):
    test, lint = {"run": "! grep -q broken code"}, {"run": "true"}
    inner = {"gates": ["TEST", "LINT"], "states": in_a_row(EDIT={}, TEST=test, LINT=lint, SIGN=MANUAL)}
    alone = load_machine(inner | {"name": "m", "protect": ["x"]})
    machine = watching(WORK={"machine": inner}, DONE=COMMAND) if is_child else alone
    handlers = {"WORK.EDIT" if is_child else "EDIT": agent(project, {"code": "new\n"})}

    def die(entry):
        if entry.target == "LINT":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drive(Run.start(machine, id="r", goal="g", store=store, listeners=[die]), handlers)
    write(project, {"code": "broken\n"})
    run = drive(Run.open(store, "r"), handlers)
    assert (approve(run).rule, replay(store, "r").finding) == ("files-changed", None)
    assert rules(run.children[0] if is_child else run) == ["SIGN files-changed TEST"]


@pytest.mark.parametrize("edits", [False, True])
@pytest.mark.parametrize("read_only", [False, True])
def test_what_is_edited_during_a_stop_at_an_approval_goes_through_the_gates(project, store, read_only, edits):
    done = MANUAL | {"read_only": read_only, "on": {"MISSING": "DONE"}}
    run = waiting(project, store, TEST={"read_only": False}, DONE=done)
    run.report(sample("MISSING"), by="the owner")
    write(project, {"code": "mine\n"} if edits else {})
    run.resume("Go on.")
    if edits:
        assert approve(commands(run)).target == "TEST"
    assert (approve(commands(run)).target, replay(store, "r").finding) == ("COMPLETED", None)


@pytest.mark.parametrize(("stop", "sent_back"), [("TEST", []), ("LINT", ["SIGN files-changed TEST"])])
def test_what_is_edited_during_a_stop_between_gates_goes_through_the_earlier_ones(project, stop, sent_back):
    states = in_a_row(WORK={"must_change": True}, TEST={}, LINT={}, SIGN=MANUAL)
    run = Run.start(load_machine({"name": "m", "gates": ["TEST", "LINT"], "states": states}))
    assert run.step.state == "WORK"
    write(project, {"code": "new\n"})
    while run.step.state != stop:
        run.report(sample("SUCCESS"))
    run.report(sample("MISSING"))
    write(project, {"code": "mine\n"})
    run.resume("Go on.")
    while run.step:
        approve(run) if run.step.kind == "manual" else run.report(sample("SUCCESS"))
    assert (run.state, rules(run)) == ("COMPLETED", sent_back)
