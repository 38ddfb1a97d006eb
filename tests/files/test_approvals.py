"""An approval is of the files that the run showed."""

import json

import pytest
from files.projects import agent, watching
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from phasegate import Run, drive, load_machine
from phasegate.adapters.langgraph import build_graph, read_trail
from phasegate.runtime.replay import replay

from backlogs import NO_SETTINGS, child, commands, files_on, night, statuses, step_of, work
from repositories import write
from support import cli, sample

MANUAL, BY = {"manual": True}, "the owner"


def waiting(project, store, **states):
    run = Run.start(watching(**states), id="r", goal="Tidy.", store=store)
    return drive(run, {"WORK": agent(project, {"code": "new\n"})})


def approve(run):
    return run.report(sample("SUCCESS"), by=BY)


def rules(run):
    return [f"{e.source} {e.rule} {e.target}" for e in run.trail if e.claim]


@pytest.mark.parametrize("test_looks", [False, True])
@pytest.mark.parametrize("done_looks", [False, True])
def test_edited_files_go_through_the_gates_and_come_back(project, store, test_looks, done_looks):
    run = waiting(project, store, TEST={"read_only": test_looks}, DONE=MANUAL | {"read_only": done_looks})
    for number in range(3):  # As many FAILUREs would stop the run.
        write(project, {"code": f"mine {number}\n"})
        decision = approve(run)
        assert (decision.overruled, decision.rule, run.state) == (True, "files-changed", "TEST")
        assert "waited for approval: code." in decision.reason
        assert commands(run).state == "DONE"
    assert (run.step.feedback, run.metrics.by_code["FAILURE"]) == (None, 0)
    assert not approve(run).overruled
    assert (run.state, (project / "code").read_text()) == ("COMPLETED", "mine 2\n")
    assert replay(store, "r").finding is None


def test_an_edit_that_breaks_a_gate_does_not_pass_behind_a_partial(project, store):
    run = waiting(project, store, DONE=MANUAL | {"read_only": False})
    write(project, {"code": "broken\n"})
    run.report(sample("PARTIAL"), by=BY)
    assert run.report(sample("SUCCESS"), by=BY).target == "TEST"
    assert (commands(run).state, (project / "code").read_text()) == ("WORK", "broken\n")


@pytest.mark.parametrize("read_only", [False, True])
def test_with_no_gate_before_it_the_person_is_shown_the_files_and_asked_again(project, store, read_only):
    states = {
        "WORK": {"must_change": True, "on": {"SUCCESS": "DEPLOY", "FAILURE": "FAILED"}},
        "DEPLOY": {"run": "true", "on": {"SUCCESS": "SIGN", "FAILURE": "FAILED"}},
        "SIGN": MANUAL | {"read_only": read_only, "on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
    }
    run = Run.start(load_machine({"name": "m", "states": states}), store=store)
    first = drive(run, {"WORK": agent(project, {"code": "new\n"})}).step.id
    write(project, {"more": "mine\n"})
    assert (approve(run).target, run.step.id != first, "more (new" in run.step.prompt) == ("SIGN", True, True)
    assert approve(run).target == "COMPLETED"
    assert replay(store, run.id).finding is None


def test_a_person_who_does_the_work_or_mends_a_failure_may_edit(project):
    states = {
        "WORK": MANUAL | {"on": {"SUCCESS": "TEST", "FAILURE": "FAILED"}},
        "TEST": {"run": "grep -q good code", "read_only": True, "on": {"SUCCESS": "COMPLETED", "FAILURE": "MEND"}},
        "MEND": MANUAL | {"on": {"SUCCESS": "TEST", "FAILURE": "FAILED"}},
    }
    run = Run.start(load_machine({"name": "m", "states": states}))
    for text in ("bad\n", "good\n"):
        write(project, {"code": text})
        assert not approve(run).overruled
        commands(run)
    assert run.state == "COMPLETED"


@pytest.mark.parametrize("read_only", [False, True])
def test_what_its_own_check_writes_is_no_edit(project, store, read_only):
    run = waiting(project, store, DONE=MANUAL | {"read_only": read_only, "verify": ["date +%N > report"]})
    assert approve(run).target == "COMPLETED"


@pytest.mark.parametrize("protect", [[], ["test_*"]])
@pytest.mark.parametrize("read_only", [False, True])
def test_a_branchs_approval_is_refused_and_its_join_goes_back(project, store, read_only, protect):
    done = {"parallel": {"lint": {"run": "true"}, "owner": MANUAL}, "read_only": read_only}
    run = waiting(project, store, DONE=done, protect=protect)
    write(project, {"code": "mine\n"})
    decision = approve(run)
    assert (decision.overruled, "waited for approval: code." in decision.reason) == (True, True)
    assert (rules(run), commands(run).step.kind) == (["DONE files-changed TEST"], "manual")
    assert (approve(run).overruled, run.state, run.metrics.by_code["FAILURE"]) == (False, "COMPLETED", 0)
    assert replay(store, "r").finding is None


@pytest.mark.parametrize("read_only", [False, True])
def test_nothing_unseen_lands(project, store, monkeypatch, read_only):
    for name, value in NO_SETTINGS.items():
        monkeypatch.setenv(name, value)
    run = night("A", store=store, states={"DONE": MANUAL | {"read_only": read_only}})
    work(run, "A", {"a": ""})
    write(step_of(run, "A").cwd, {"mine": "kept\n"})
    assert approve(run).overruled
    assert (step_of(run, "A").state, files_on(project)) == ("DONE", [])
    assert rules(child(run, "A")) == ["DONE files-changed TEST"]
    approve(run)
    assert (statuses(commands(run)), files_on(project)) == ("A:done", ["a", "mine"])
    assert replay(store, run.id).finding is None


@pytest.mark.parametrize("words", [["approve", "r"], ["report", "r", "reply.json", "--by", BY]])
def test_the_terminal_refuses_with_the_cause_and_exit_10(project, store, words):
    waiting(project, store, DONE=MANUAL | {"verify": ["echo not signed; false"]})
    write(project, {"code": "mine\n", **({"reply.json": json.dumps(sample("SUCCESS"))} if "--by" in words else {})})
    edited = cli(*words)
    assert (edited.returncode, "is in DONE" in edited.stdout) == (10, True)
    assert "did not stand. Files changed while DONE waited for approval: code." in edited.stderr
    failed = cli(*words)
    assert (failed.returncode, "did not stand" in failed.stderr, "| not signed" in failed.stdout) == (10, True, True)
    assert cli("view", "r", "-o", str(project.parent / "run.html")).returncode == 0
    assert "Files changed while DONE waited" in (project.parent / "run.html").read_text()


def test_a_langgraph_thread_comes_back_to_the_person(project):
    graph = build_graph(watching(DONE=MANUAL), {"WORK": agent(project, {"code": "new\n"})}).compile(InMemorySaver())
    thread, answer = {"configurable": {"thread_id": "1"}}, Command(resume={"by": BY, "result": sample("SUCCESS")})
    graph.invoke({"goal": "g"}, thread)
    write(project, {"code": "mine\n"})
    assert [graph.invoke(answer, thread)["state"] for _ in range(2)] == ["DONE", "COMPLETED"]
    assert [e.target for e in read_trail(graph.get_state_history(thread)) if e.rule == "files-changed"] == ["TEST"]
