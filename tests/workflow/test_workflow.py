import asyncio
import json
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import TypedDict

import pydantic
import pytest
import transitions
from transitions.extensions import GraphMachine

from phasegate import Failure, InvalidArgument, MachineError, Run, Step, Store, Workflow, diagram, load_machine
from phasegate.testing import failure, paths, simulate, success

from support import cli
from workflow.support_desk import Letter, Receipt, Ticket, answer, classify, flow, refund

DESK = Path(__file__).with_name("support_desk.py")


def alone(function, **keys):
    own = Workflow("alone")
    state = own.state("work", **keys)(function)
    own.add_transition("SUCCESS", state, "COMPLETED")
    return own, state


def visited(run):
    return [entry.target for entry in run.trail if entry.code]


@pytest.mark.parametrize(
    ("goal", "way"), [("refund", ["approve"]), ("bug", ["file_bug", "COMPLETED"]), ("hi", ["answer", "COMPLETED"])]
)
def test_the_first_edge_that_holds_is_taken(goal, way, here):
    run = flow.drive(flow.start(goal=goal))
    assert visited(run) == way
    assert run.data(classify) == Ticket(goal, 12)


def test_a_stored_run_is_approved_elsewhere_and_replays_without_the_functions(here):
    with Store("runs.db") as store:
        run = flow.drive(flow.start(goal="refund", store=store, id="r"))
        assert run.step.timeout == 2 * 86400
        refused = cli("--store", "runs.db", "reject", "r", "--note", "no")
        assert "this process does not have them" in refused.stderr
        flow.open(store, "r").report(success(), by="a clerk")
        assert asyncio.run(flow.adrive(flow.open(store, "r"))).data(refund) == Receipt(12)
    assert cli("--store", "runs.db", "replay", "r").returncode == 0


@pytest.mark.parametrize(("issue", "state"), [("never", "FAILED"), ("not yet", "answer")])
def test_a_condition_gets_any_other_outcome_whole(issue, state):
    run = flow.drive(flow.start(goal="refund"))
    run.report(failure(blocking_issues=[issue]), by="a clerk")
    assert run.state == state


def test_the_agent_is_offered_no_choice_and_its_own_is_overridden():
    run = flow.start()
    assert "return_to" not in run.step.prompt
    run.report(json.dumps(success(data=Ticket("hi", 1), return_to="approve").to_dict()))
    assert (run.state, run.trail[-1].outcome.return_to) == ("answer", "answer")


def looping(condition):
    own = Workflow("loop", limits={"steps": 3}, retry={"waits": [0]})
    work = own.add_state("work", lambda step: Letter("x"), data=Letter)
    own.add_transition("SUCCESS", work, work, conditions=condition)
    own.add_transition("SUCCESS", work, "COMPLETED")
    return own


def test_the_limits_come_first_and_workflows_of_one_shape_keep_their_own_conditions():
    always, never = looping(lambda letter: True), looping(lambda letter: False)
    assert always.machine == never.machine
    assert always.drive(always.start()).error.error_code == "step-limit"
    assert never.drive(never.start()).state == "COMPLETED"


def test_a_condition_that_raises_is_a_fault():
    own = looping(lambda letter: 1 / 0)
    run = own.drive(own.start())
    assert run.state == "HALTED"
    assert "ZeroDivisionError" in run.error.message
    assert __file__ in run.error.message


def test_a_scripts_pick_stands_in_for_the_conditions():
    assert simulate(flow, ["SUCCESS"]).state == "answer"
    assert simulate(flow, [success(data=Ticket("hi", 1), return_to="approve")]).state == "approve"
    with pytest.raises(InvalidArgument, match="No SUCCESS leads"):
        simulate(flow, [success(data=Ticket("hi", 1), return_to="refund")])
    reached = {target for path in paths(flow) for target in visited(simulate(flow, path))}
    assert reached >= {"approve", "file_bug", "answer", "refund", "FAILED"}


class Model(pydantic.BaseModel):
    day: date


class Row(TypedDict):
    code: str


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Model, Model(day=date(2030, 1, 2))),
        (list[Model], [Model(day=date(2030, 1, 2))]),
        (list[str], []),
        (Row, {"code": "a"}),
        (list[Row], [{"code": "a"}]),
    ],
)
def test_a_returned_value_comes_back_typed(kind, value):
    def work(step) -> kind | Failure:
        return value

    own, state = alone(work)
    assert own.drive(own.start()).data(state) == value


@pytest.mark.parametrize(
    ("value", "stop"),
    [
        (json.dumps(success(data=Letter("x")).to_dict()), "COMPLETED"),
        (failure(), "FAILED"),
        ("Thank you.", "HALTED"),
        (Letter(3), "HALTED"),
        (Receipt(3), "HALTED"),
        (None, "HALTED"),
    ],
)
def test_whatever_is_not_the_data_goes_through_the_reader(value, stop):
    def work(step) -> Letter | str:
        return value

    own, _ = alone(work, retry={"waits": [0]})
    assert own.drive(own.start()).state == stop


def test_returned_data_is_screened_for_secrets(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "k9Qz7Lm2Xw4Rt8Vb")

    def work(step) -> Letter:
        return Letter("k9Qz7Lm2Xw4Rt8Vb")

    own, _ = alone(work, retry={"waits": [0]})
    run = own.drive(own.start())
    assert run.state == "HALTED"
    assert "k9Qz7Lm2Xw4Rt8Vb" not in json.dumps([entry.to_dict() for entry in run.trail])


def test_branches_items_and_a_nested_workflow(here):
    outer = Workflow("outer")
    checks = outer.parallel("checks")
    checks.command("lint", "true")

    @checks.state()
    def tickets(step: Step) -> list[Ticket]:
        return [Ticket("a", 1), Ticket("b", 2)]

    @outer.state()
    def gather(step: Step) -> list[Ticket]:
        return step.data(tickets)

    @outer.each(gather)
    def pay(step: Step, ticket: Ticket) -> list[Receipt]:
        return [Receipt(ticket.amount)]

    inner = looping(lambda letter: False)
    write = outer.nest("write", inner, data=Letter)
    outer.add_transition("SUCCESS", checks, gather)
    outer.add_transition("SUCCESS", gather, pay)
    outer.add_transition("SUCCESS", pay, write, conditions=lambda paid: paid[1][0].paid == 2)
    outer.add_transition("SUCCESS", pay, "FAILED")
    outer.add_transition("SUCCESS", write, "COMPLETED")
    with Store("runs.db") as store:
        run = outer.drive(outer.start(store=store), raise_errors=True)
        assert (run.state, run.data(write), run.data(pay)) == ("COMPLETED", Letter("x"), [[Receipt(1)], [Receipt(2)]])


def two_types(step) -> Letter | Ticket: ...
def maybe(step) -> Letter | None: ...
def number(step) -> int: ...
def no_step() -> Letter: ...
def unknown(step) -> "Nowhere": ...  # noqa: F821
def fine(step) -> Letter: ...


@pytest.mark.parametrize(
    ("function", "keys", "words"),
    [
        (two_types, {}, "one type of data"),
        (maybe, {}, "may return None"),
        (number, {}, "int cannot be a state's data"),
        (no_step, {}, "cannot be called with a Step"),
        (unknown, {}, "Nowhere"),
        (fine, {"timeout": "soon"}, "states.work.timeout"),
        (fine, {"instruction": "x"}, "Did you mean 'instructions'"),
    ],
)
def test_loading_names_the_functions_file_and_line(function, keys, words):
    with pytest.raises(MachineError) as error:
        alone(function, **keys)[0].start()
    (problem,) = error.value.problems
    assert problem.startswith(f"{__file__}:{function.__code__.co_firstlineno}: ")
    assert words in problem


def of_a_ticket(ticket: Ticket): ...
async def slow(letter): ...


@pytest.mark.parametrize(
    ("edges", "words"),
    [
        ([], "no edge says where"),
        ([("SUCESS", "COMPLETED", ())], "Did you mean 'SUCCESS'"),
        ([("SUCCESS", "COMPLETE", ())], "Did you mean 'COMPLETED'"),
        ([("SUCCESS", answer, ())], "answer is not a state of this workflow"),
        ([("SUCCESS", "COMPLETED", bool)], "the last edge has a condition"),
        ([("SUCCESS", "COMPLETED", ()), ("SUCCESS", "FAILED", ())], "would never be taken"),
        ([("SUCCESS", "COMPLETED", of_a_ticket), ("SUCCESS", "FAILED", ())], "takes a Ticket, and is given a Letter"),
        ([("SUCCESS", "COMPLETED", slow), ("SUCCESS", "FAILED", ())], "a plain function"),
        ([("SUCCESS", "COMPLETED", "fine"), ("SUCCESS", "FAILED", ())], "Pass the function itself"),
    ],
)
def test_loading_places_a_faulty_edge(edges, words):
    own = Workflow("own")
    state = own.state()(fine)
    for code, target, conditions in edges:
        own.add_transition(code, state, target, conditions=conditions)
    with pytest.raises(MachineError) as error:
        own.start()
    assert any(problem.startswith(f"{__file__}:") and words in problem for problem in error.value.problems), error.value


def test_the_command_line_takes_a_workflow(here):
    shutil.copy(DESK, "app.py")
    assert cli("run", "app.py:flow", "--goal", "hi").returncode == 0
    cli("start", "app.py:flow", "--goal", "bug", "--id", "r")
    assert cli("run", "app.py:flow", "--id", "r").returncode == 0
    assert "Did you mean 'flow'" in cli("check", "app.py:flwo").stderr
    with pytest.raises(MachineError, match="neither a file nor a built-in"):
        load_machine({"extends": "app.py:flow"})


def test_a_workflows_machine_is_a_valid_file():
    assert load_machine(json.loads(flow.machine.text)) == flow.machine


@pytest.mark.parametrize("format", ["mermaid", "dot", "table"])
def test_a_diagram_names_the_conditions(format):
    drawn = diagram(flow.machine, format=format).replace("#95;", "_")
    assert all(words in drawn for words in ("wants_refund", "is_bug", "otherwise", "not is_final"))


def test_a_cell_may_say_when_to_pick_each_target(here):
    Path("base.yaml").write_text(
        "states:\n  A: {on: {SUCCESS: {B: it needs work, COMPLETED: all is well}, FAILURE: FAILED}}\n"
        "  B: {on: {SUCCESS: COMPLETED, FAILURE: FAILED}}"
    )
    run = Run.start(load_machine("base.yaml"))
    assert "> - B: it needs work\n> - COMPLETED: all is well" in run.step.prompt
    assert "it needs work" in diagram(run.machine)
    assert run.report(success(return_to="B")).target == "B"
    over = load_machine({"extends": "base.yaml", "states": {"A": {"on": {"SUCCESS": {"B": "always"}}}}})
    assert over.states["A"].on["SUCCESS"] == ("B",)


def test_a_stock_machine_has_the_same_ways():
    def after(trigger, **given):
        stock = flow.machine.as_transitions()
        assert type(stock) is transitions.Machine
        stock.trigger(trigger, **given)
        return stock.state

    assert (after("SUCCESS"), after("SUCCESS", return_to="approve")) == ("answer", "approve")
    assert (after("FAILURE"), after("FAILURE", rule="failure-limit")) == ("FAILED", "ESCALATED")


def test_graph_machine_draws_the_standard_machine():
    machine = load_machine("standard")
    graph = machine.as_transitions(GraphMachine, show_conditions=True).get_graph()
    assert {*machine.states, "COMPLETED"} <= set(graph.nodes())
    assert "failure-limit" in graph.get_edge("TEST", "ESCALATED").attr["label"]
    assert b"<svg" in graph.draw(format="svg", prog="dot")


def test_inputs_take_a_dataclass():
    @dataclass
    class Order:
        day: date

    assert flow.start(inputs=Order(date(2030, 1, 2))).step.inputs == {"day": "2030-01-02"}


def test_a_run_draws_itself_in_a_notebook():
    bundle = flow.drive(flow.start(goal="refund"))._repr_mimebundle_(include=None)
    assert "the run is here" in bundle["text/markdown"]
    assert "<svg" in bundle["image/svg+xml"]


def test_it_is_a_langgraph():
    from phasegate.adapters.langgraph import build_graph

    assert build_graph(flow.machine, flow.handlers).compile().invoke({"goal": "hi"})["state"] == "COMPLETED"


def agents_that_say(report):
    from agents import Agent as OpenAIAgent
    from agents import RunConfig
    from agents.testing import ScriptedModel, assistant_message
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from phasegate.adapters import openai_agents, pydantic_ai

    model = FunctionModel(lambda _, info: ModelResponse([ToolCallPart(info.output_tools[0].name, report)]))
    yield pydantic_ai.as_handler(Agent(model))
    agent = OpenAIAgent("writer", model=ScriptedModel([[assistant_message(json.dumps(report))]]))
    yield openai_agents.as_handler(agent, run_config=RunConfig(tracing_disabled=True))


def test_a_frameworks_agent_is_a_state():
    for handler in agents_that_say(success(data=Letter("Hello.")).to_dict()):
        own = Workflow("own")
        write = own.add_state("write", handler, data=Letter)
        own.add_transition("SUCCESS", write, "COMPLETED", conditions=lambda letter: letter.text == "Hello.")
        own.add_transition("SUCCESS", write, "FAILED")
        run = own.drive(own.start(), raise_errors=True)
        assert (run.state, run.data(write)) == ("COMPLETED", Letter("Hello."))
