"""A SUCCESS that has several ways on must pick one, whoever gives it."""

import json

import pytest

from phasegate import MachineError, Run, drive, load_machine
from phasegate.contract.events import Result
from phasegate.definition.machine import machine_from_text
from phasegate.runtime.replay import replay
from phasegate.runtime.run import live_of
from phasegate.testing import ScriptedAgent, paths, simulate, success
from phasegate.testing.recording import as_test

from scenarios import SUCCESS
from support import cli

ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}


def triage(**keys):
    first = {"on": {"SUCCESS": ["REFUND", "ANSWER"], "FAILURE": ["FAILED", "TRIAGE"]}} | keys
    return load_machine({"name": "triage", "states": {"TRIAGE": first, "REFUND": {"on": ENDS}, "ANSWER": {"on": ENDS}}})


@pytest.mark.parametrize(
    "silent",
    [
        success(),
        SUCCESS,
        SUCCESS | {"return_to": None},
        json.dumps(SUCCESS | {"return_to": "none"}),
        "Status: SUCCESS\nSummary: s\nDeliverables: a\nChecks: b\nNotes: none",
    ],
)
def test_a_success_that_picks_nothing_is_asked_for_again(silent):
    run = simulate(triage(), [silent])
    assert (run.state, run.step.attempt) == ("TRIAGE", 2)
    assert "A SUCCESS here needs `return_to`: REFUND or ANSWER." in run.step.prompt
    assert run.report(success(return_to="ANSWER")).target == "ANSWER"


def test_the_prompt_and_the_schema_require_the_choice_of_a_success_alone():
    step = Run.start(triage()).step
    assert "With SUCCESS, `return_to` is required, and picks the next state: REFUND or ANSWER." in step.prompt
    assert "FAILED (the default)" in step.prompt
    of_success, of_failure = (
        form["properties"]["return_to"] for form in step.schema["properties"]["result"]["anyOf"][:2]
    )
    assert of_success["enum"] == ["REFUND", "ANSWER"]
    assert {"type": "null"} in of_failure["anyOf"]


def test_a_machine_may_ask_for_the_first_target_as_a_default():
    assert simulate(triage(require_return_to=False), [success()]).state == "REFUND"


def test_a_bare_code_in_a_script_names_the_first_target():
    for run in simulate(triage(), ["SUCCESS"] * 2), drive(Run.start(triage()), ScriptedAgent(["SUCCESS"] * 2)):
        assert [entry.outcome.return_to for entry in run.trail if entry.outcome] == ["REFUND", None]


@pytest.mark.parametrize("nested", [False, True])
def test_the_scripts_of_paths_make_each_choice(nested):
    machine = triage()
    if nested:
        machine = load_machine({"states": {"ALL": {"machine": json.loads(machine.text), "on": ENDS}}})
    scripts, picked = paths(machine, longest=20), set()
    for script in scripts:
        run = simulate(machine, script, listeners=[lambda e: picked.add(e.outcome and e.outcome.return_to)])
        assert run.state == script.state
    assert picked >= {"REFUND", "ANSWER"}
    assert not [name for name in scripts.skipped if "TRIAGE SUCCESS" in name and "limit" not in name]


def test_approve_needs_a_target_and_the_advice_offers_each(store):
    Run.start(triage(manual=True), id="r", store=store)
    advice, refused = cli("status", "r").stdout, cli("approve", "r", "--by", "A reviewer")
    assert "phasegate approve r --to REFUND" in advice
    assert "phasegate approve r --to ANSWER" in advice
    assert "REFUND or ANSWER" in refused.stderr
    assert "--to" in refused.stderr
    assert len(Run.open(store, "r").trail) == 1
    cli("approve", "r", "--by", "A reviewer", "--to", "ANSWER")
    assert Run.open(store, "r").state == "ANSWER"


def test_langgraph_asks_a_person_again():
    pytest.importorskip("langgraph")
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    from phasegate.adapters.langgraph import build_graph

    handlers, thread = dict.fromkeys(["REFUND", "ANSWER"], lambda step: SUCCESS), {"configurable": {"thread_id": "1"}}
    graph = build_graph(triage(manual=True), handlers).compile(InMemorySaver())
    graph.invoke({"goal": "A ticket"}, thread)
    asked = graph.invoke(Command(resume={"by": "A reviewer", "result": SUCCESS}), thread)["__interrupt__"][0].value
    assert "REFUND or ANSWER" in asked["problem"]
    answer = Command(resume={"by": "A reviewer", "result": SUCCESS | {"return_to": "ANSWER"}})
    assert graph.invoke(answer, thread, interrupt_before=["ANSWER"])["state"] == "ANSWER"


@pytest.mark.parametrize("keys", [{"parallel": {"a": {}}}, {"each": "inputs.tickets"}, {"machine": "task"}])
def test_a_join_cannot_pick_so_it_is_refused_but_a_stored_one_opens(keys):
    with pytest.raises(MachineError, match="cannot pick among targets"):
        triage(**keys)
    stored = json.loads(triage(**keys, require_return_to=False).text)
    del stored["states"]["TRIAGE"]["require_return_to"]
    assert machine_from_text(json.dumps(stored)).states["TRIAGE"].on["SUCCESS"] == ("REFUND", "ANSWER")


def test_a_trail_with_a_success_that_took_the_default_replays_and_makes_a_test(store):
    run = Run.start(triage(), id="r", store=store)
    live_of(run).commit(run.id, Result(success()))  # Past the reader, which once let it through.
    assert (run.state, replay(store, "r").finding) == ("REFUND", None)
    assert 'return_to="REFUND"' in as_test(run)
