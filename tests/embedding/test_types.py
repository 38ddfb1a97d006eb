"""What `mypy --strict` makes of a program that embeds phasegate."""

import re

import pytest
from mypy import api

from support import ROOT

EXAMPLES = ["typed_pipeline.py", "web_service.py"]

PROGRAM = """
from dataclasses import dataclass
from typing import TypedDict

import anthropic.types, attrs, langchain_core.messages, openai.types.chat, openai.types.responses, pydantic

from phasegate import Reply, Run, Step, Success, drive, load_machine
from phasegate.testing import ScriptedAgent, failure, success

@dataclass
class Plain:
    title: str
@attrs.frozen
class Frozen:
    title: str
class Keys(TypedDict):
    title: str
class Model(pydantic.BaseModel):
    title: str

def number(step: Step) -> int: return 3
async def number_later(step: Step) -> int: return 3
def model(step: Step) -> Model: return Model(title="")
def silent(step: Step) -> None: ...
async def text_later(step: Step) -> str: return ""
def responses(
    a: openai.types.chat.ChatCompletion,
    b: openai.types.responses.Response,
    c: anthropic.types.Message,
    d: langchain_core.messages.AIMessage,
) -> list[Reply]:
    return [a, a.choices[0].message, b, c, d, d.model_dump()]

run = Run.start(load_machine("task"))
drive(run, {"A": text_later, "B": lambda step: success(), "C": ScriptedAgent([])})
success(data=Plain("")), success(data=Frozen("")), success(data=Keys(title="")), failure(data=Model(title=""))
Success("Done.", ["a.py"], [], [], data=Plain("")).data["title"]
titles: list[str] = [item.title for item in run.data("A", list[Model])] + [run.data("A", Keys)["title"]]

drive(run, {"A": number})  # wrong
drive(run, {"A": number_later})  # wrong
drive(run, {"A": model})  # wrong
drive(run, {"A": silent})  # wrong
run.report(3)  # wrong
success(sumary="Done.")  # wrong
failure(reason=3)  # wrong
Success("Done.", [], [], [], data=3)  # wrong
run.data("A", Plain).titel  # wrong
Run.start(run.machine, checks={"A": lambda step, claim: False})  # wrong
"""


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """One run for all, since the frameworks take long to read. It shares the cache of `make lint`."""
    program = tmp_path_factory.mktemp("typed") / "program.py"
    program.write_text(PROGRAM)
    files = [str(program), *(str(ROOT / "docs/examples" / name) for name in EXAMPLES)]
    said, trouble, _ = api.run(["--strict", "--cache-dir", str(ROOT / ".mypy_cache"), *files])
    assert "checked 3 source files" in said, said + trouble
    return re.findall(r"(?m)^.*?(\w+\.py):(\d+): error: (.*)", said)


def test_the_examples_pass_and_each_planted_mistake_is_caught(findings):
    planted = {("program.py", str(n)) for n, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# wrong")}
    assert {(file, line) for file, line, _ in findings} == planted, findings
