"""A Pydantic AI agent does every state. Its first report has no evidence, so it is asked again.

The model is a scripted stand-in: give `Agent` a model's name to use a real one. Needs the `pydantic-ai` extra.
"""

from pydantic_ai import Agent, ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import phasegate
from phasegate.adapters.pydantic_ai import as_handler

evidence = iter([[], ["The repository is clean"], ["It compiles"], ["12 tests pass"], ["Read the diff"]])


def stand_in(messages, info):
    claim = {"code": "SUCCESS", "summary": "Done.", "deliverables": [], "observations": []}
    return ModelResponse(
        [ToolCallPart(info.output_tools[0].name, {"result": claim | {"checks_passed": next(evidence)}})]
    )


agent = Agent(FunctionModel(stand_in), instructions="You are a careful engineer.")
machine = phasegate.load_machine("task")
run = phasegate.Run.start(machine, goal="Add a CSV export")
phasegate.drive(run, as_handler(agent))

for entry in run.trail:
    if entry.rule:
        print(f"{entry.source} {entry.code or entry.kind} -> {entry.target}")
