"""An agent of the OpenAI Agents SDK does every state. Its first reply is no report, so it is asked again.

The model is a scripted stand-in: leave `model` out to use a real one. Needs the `openai-agents` extra.
"""

import asyncio
import json

from agents import Agent, Usage, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

import phasegate
from phasegate.adapters.openai_agents import as_handler

set_tracing_disabled(True)

report = json.dumps({"result": phasegate.Success("Done.", [], ["12 tests pass"], []).to_dict()})
stand_in = ScriptedModel(
    [[assistant_message(text)] for text in ["Looks good to me!", report, report, report, report]],
    default_usage=Usage(requests=1, input_tokens=100, output_tokens=20),
)
handler = as_handler(Agent("engineer", instructions="You are a careful engineer.", model=stand_in), max_turns=30)


async def main():
    run = phasegate.Run.start(phasegate.load_machine("task"), goal="Add a CSV export", listeners=[show])
    await phasegate.adrive(run, handler)
    print(f"{run.state}, {run.metrics.input_tokens + run.metrics.output_tokens} tokens")


def show(entry):
    if entry.rule:
        print(f"{entry.source} {entry.code or entry.kind} -> {entry.target}")


asyncio.run(main())
