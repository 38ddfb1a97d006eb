"""What someone who comes from another framework tries first."""

import shlex
from dataclasses import dataclass
from pathlib import Path

import pytest

from phasegate import Entry, InvalidArgument, MachineError, Store, Workflow, diagram

from support import cli
from workflow.support_desk import Letter, Receipt, Ticket


def chained(flow, *states):
    for source, target in zip(states, [*states[1:], "COMPLETED"], strict=True):
        flow.add_transition("SUCCESS", source, target)
    return flow


def of(*functions):
    flow = Workflow("own", retry={"waits": [0]})
    return chained(flow, *(flow.state()(function) for function in functions))


def tickets(step) -> list[Ticket]:
    return [Ticket("a", 1), Ticket("b", 2)]


def pay(step, ticket: Ticket) -> Receipt:
    return Receipt(ticket.amount)


def letter(step) -> Letter:
    return Letter("x")


def test_a_nested_workflow_for_each_item():
    inner, outer = Workflow("inner"), Workflow("outer")
    both = inner.parallel("both")
    branch = both.state()(pay)

    @inner.state()
    def add(step, ticket: Ticket) -> Receipt:
        return Receipt(step.data(branch).paid + 10 * ticket.amount)

    source = outer.state()(tickets)
    paid = outer.nest("paid", chained(inner, both, add), each=source, data=Receipt)

    def is_short(receipts: list[Receipt]) -> bool:
        return len(receipts) < 2

    outer.add_transition("SUCCESS", paid, "FAILED", conditions=is_short)
    run = chained(outer, source, paid).drive(outer.start(), raise_errors=True)
    assert (run.state, run.data(paid)) == ("COMPLETED", [Receipt(11), Receipt(22)])
    with pytest.raises(InvalidArgument, match=r"flow.nest\(name, inner, each="):
        outer.each(source)(inner)


def test_a_nested_workflow_for_each_input():
    outer = Workflow("outer")
    paid = outer.nest("paid", of(pay), each="inputs", field="all", data=Receipt)
    run = chained(outer, paid).drive(outer.start(inputs={"all": [{"kind": "a", "amount": 3}]}))
    assert run.data(paid) == [Receipt(3)]


def takes_a_letter(step, item: Letter) -> Letter: ...
def generator(step) -> Letter:
    yield Letter("x")


@pytest.mark.parametrize(
    ("declare", "words"),
    [
        (lambda flow, source: flow.nest("n", of(letter), data=Receipt), "`data` is Receipt, and its workflow ends"),
        (lambda flow, source: flow.each(source)(takes_a_letter), "annotated Letter, and each item is Ticket"),
        (lambda flow, source: flow.nest("n", of(takes_a_letter), each=source), "each item is Ticket"),
        (lambda flow, source: flow.state()(generator), "it is a generator"),
        (lambda flow, source: flow.add_transition("FAILURE", source, [source]) or flow.manual("m"), "parallel"),
    ],
)
def test_loading_refuses_what_cannot_work(declare, words):
    flow = Workflow("own")
    source = flow.state()(tickets)
    with pytest.raises(MachineError) as error:
        chained(flow, source, declare(flow, source)).start()
    assert any(problem.startswith(f"{__file__}:") and words in problem for problem in error.value.problems), error.value


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        (str, "hello", "have it return a dataclass"),
        (Letter, {"text": "x"}, "returned a dict, and is declared to return Letter"),
        (Letter, Letter(3), "work returned a wrong Letter"),
    ],
)
def test_a_wrong_value_gets_advice_for_a_programmer(kind, value, words):
    def work(step) -> kind:
        return value

    flow = of(work)
    run = flow.drive(flow.start())
    assert run.state == "HALTED"
    assert words in run.error.message


def test_a_condition_must_give_a_bool():
    flow = Workflow("own")
    state = flow.state()(letter)
    flow.add_transition("SUCCESS", state, "COMPLETED", conditions=lambda letter: "end")
    run = chained(flow, state).drive(flow.start())
    assert (run.state, run.metrics.retries) == ("HALTED", 0)
    assert "must give True or False, not str" in run.error.message


def test_the_history_knows_states_and_emit_takes_a_dataclass():
    flow = Workflow("own")
    first = flow.state()(letter)

    @flow.state()
    def second(step) -> list[Letter]:
        step.emit(Letter("soon"))
        return [past.data(first) for past in step.history if past.state == first]

    run = chained(flow, first, second).drive(flow.start())
    assert run.data(second) == [Letter("x")]
    assert [item.value for item in run.follow(progress=True) if not isinstance(item, Entry)] == [{"text": "soon"}]


@dataclass
class Other:
    text: str


@pytest.mark.parametrize(("kind", "value"), [(Letter, Letter("x")), (list[Letter], [Letter("x")])])
def test_a_person_reports_bare_data(kind, value):
    flow = Workflow("own")
    ask = flow.manual("ask", data=kind)
    run = chained(flow, ask).start()
    with pytest.raises(InvalidArgument, match="not Other"):
        run.report(Other("x"), by="me")
    run.report(value, by="me")
    assert (run.state, run.data(ask)) == ("COMPLETED", value)


def test_a_workflow_in_place_of_its_machine():
    flow = of(letter)
    with pytest.raises(InvalidArgument, match=r"flow\.machine"):
        diagram(flow)
    with pytest.raises(InvalidArgument, match=r"flow\.machine"):
        flow.start().fork(1, machine=flow)


QUIZ = """
from dataclasses import dataclass
from phasegate import Workflow
open("imported", "w").close()
@dataclass
class Answer:
    text: str
flow = Workflow("quiz")
ask = flow.manual("ask", data=Answer)
@flow.state()
def thank(step) -> Answer:
    return step.data(ask)
flow.add_transition("SUCCESS", ask, thank, conditions=lambda answer: bool(answer.text))
flow.add_transition("SUCCESS", ask, "FAILED")
flow.add_transition("SUCCESS", thank, "COMPLETED")
"""


def printed(text, command):
    return shlex.split(
        next(line for line in text.splitlines() if f"phasegate {command}" in line).partition("phasegate")[2]
    )


def test_the_printed_commands_work_and_only_a_named_file_is_imported(here):
    Path("quiz.py").write_text(QUIZ)
    assert all("quiz.py:flow" in cli("run", near).stderr for near in ("quiz.py", "quiz:flow"))
    approve = printed(cli("run", "quiz.py:flow", "--id", "r").stdout, "approve")
    flow, store = f"{here}/quiz.py:flow", f"{here}/.phasegate/runs.db"
    assert approve == ["approve", "r", "--workflow", flow, "--data", '{"text": "..."}', "--store", store]
    assert "COMPLETED" in cli(*approve, cwd=here.parent).stdout
    Path("imported").unlink()
    go_on = printed(cli("fork", "r", "--step", "2", "--id", "f").stdout, "run")
    refused = cli("resume", "f")
    assert refused.returncode
    assert printed(refused.stderr, "run") == printed(cli("status", "f").stdout, "run") == go_on
    assert not Path("imported").exists()
    assert "COMPLETED" in cli(*go_on, cwd=here.parent).stdout


def test_a_run_that_python_started_names_its_workflow_too(here):
    from workflow import support_desk

    with Store("runs.db") as store:
        support_desk.flow.start(store=store, id="r")
    assert f"{support_desk.__file__}:flow" in printed(cli("status", "r", "--store", "runs.db").stdout, "run")


def test_the_revised_draft_heeds_a_reject_from_the_command_line(here):
    source = f"{Path(__file__).parents[2]}/docs/examples/revised_draft.py:flow"
    cli("run", source, "--id", "r", "--input", "product=It")
    cli("reject", "r", "--workflow", source, "--note", "Give the price.")
    assert "It costs $20." in cli("log", "r", "--json").stdout
