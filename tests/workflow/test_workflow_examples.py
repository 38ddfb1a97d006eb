"""The example workflows run, and `mypy --strict` passes them and catches each planted mistake."""

import re
import runpy

import pytest
from mypy import api

from support import ROOT

PRINTED = {
    "plan_and_execute.py": "Ben Nevis is higher, at 1345 m.",
    "revised_draft.py": "The tide clock is here. It costs $20.",
    "research.py": "'The Sun adds about half as much.'], unanswered=['tides and the wind'])",
}

MISTAKES = """
from typing import assert_type

from phasegate import Outcome, Run


def uses(step: Step, run: Run) -> None:
    assert_type(step.data(classify), Ticket)
    assert_type(run.data(refund), Receipt)
    step.data(classify).amont  # wrong


@flow.state()
def mistaken(step: Step) -> Letter:
    return Receipt(1)  # wrong


@flow.state()  # wrong
def number(step: Step) -> int:
    return 1


@flow.state(instruction="Look.")  # wrong
def plain(step: Step) -> Outcome | str:
    return ""


@flow.each(classify, "kind", need=1)
def some(step: Step, item: str) -> Letter | Failure:
    return Letter(item)


assert_type(flow.start().data(some), list[Letter | None])
flow.add_transition("SUCCESS", classify, plain, conditions=lambda ticket: ticket.amount > 1)
flow.add_transition("SUCESS", classify, answer)  # wrong
flow.add_transition("SUCCESS", classify, "COMPLETE")  # wrong
flow.add_transition("SUCCESS", answer, approve, conditions=wants_refund)  # wrong
flow.add_transition("FAILURE", classify, approve, conditions=wants_refund)  # wrong
Workflow("other", limits={"cots": 5})  # wrong
"""


@pytest.mark.parametrize("name", PRINTED)
def test_an_example_runs(name, here, capsys):
    runpy.run_path(str(ROOT / "docs/examples" / name), run_name="__main__")
    assert PRINTED[name] in capsys.readouterr().out


def test_mypy_passes_the_examples_and_catches_each_mistake(tmp_path):
    text = (ROOT / "tests/workflow/support_desk.py").read_text() + MISTAKES
    (program := tmp_path / "mistakes.py").write_text(text)
    files = [str(program), *(str(ROOT / "docs/examples" / name) for name in PRINTED)]
    said, trouble, _ = api.run(["--strict", "--cache-dir", str(ROOT / ".mypy_cache"), *files])
    planted = {("mistakes.py", str(n)) for n, line in enumerate(text.splitlines(), 1) if line.endswith("# wrong")}
    assert set(re.findall(r"(?m)^.*?(\w+\.py):(\d+): error: ", said)) == planted, said + trouble
