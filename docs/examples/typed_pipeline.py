"""A typed pipeline: classify a request, write each section of a report at once, and check it in two ways at once.

Three libraries do the work, and each model is that library's own scripted stand-in, so this runs offline. Name a real
model in its place to use one. It needs the `pydantic-ai`, `openai-agents` and `langgraph` extras.
"""

import json
from dataclasses import dataclass
from datetime import date

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic import BaseModel
from pydantic_ai.models.test import TestModel

from phasegate import Failure, Outcome, Run, Step, Success, drive, load_machine
from phasegate.adapters.openai_agents import as_handler as openai_handler
from phasegate.adapters.pydantic_ai import as_handler as pydantic_handler


class Plan(BaseModel):
    topics: list[str]
    due: date


class Section(BaseModel):
    heading: str
    text: str


@dataclass
class Verdict:
    claims_checked: int


@dataclass
class Report:
    markdown: str


ENDS = {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}
machine = load_machine(
    {
        "name": "report",
        "limits": {"tokens": 100_000},
        "states": {
            "CLASSIFY": {
                "instructions": "Choose PLAN if the request needs a report, and ANSWER if one line will do.",
                "require_return_to": True,
                "on": ENDS | {"SUCCESS": ["PLAN", "ANSWER"]},
            },
            "ANSWER": {"instructions": "Answer in your summary.", "on": ENDS},
            "PLAN": {"instructions": "List the topics to cover.", "data": Plan, "on": ENDS | {"SUCCESS": "WRITE"}},
            "WRITE": {
                "instructions": "Write the section on your topic.",
                "each": "PLAN.topics",
                "data": Section,
                "on": ENDS | {"SUCCESS": "CHECK"},
            },
            "CHECK": {
                "parallel": {"facts": {"instructions": "Check every claim.", "data": Verdict}, "length": {}},
                "on": {"SUCCESS": "PUBLISH", "FAILURE": "WRITE"},
            },
            "PUBLISH": {"data": Report, "on": ENDS},
        },
    }
)


def scripted(**fields: object) -> dict[str, object]:
    """What a stand-in model says."""
    claim = {"code": "SUCCESS", "summary": "Done.", "deliverables": [], "checks_passed": ["Read it twice."]}
    return {"result": claim | {"observations": []} | fields}


plan = {"topics": ["Why tides rise", "Spring tides"], "due": "2030-01-02"}
section = {"heading": "Tides", "text": "The Moon pulls on the sea."}

classifier = agents.Agent(
    "classifier", model=ScriptedModel([[assistant_message(json.dumps(scripted(return_to="PLAN")))]])
)
planner = pydantic_ai.Agent(TestModel(custom_output_args=scripted(data=plan)))
writer = pydantic_ai.Agent(TestModel(custom_output_args=scripted(data=section)))
fact_checker = GenericFakeChatModel(messages=iter([AIMessage(json.dumps(scripted(data={"claims_checked": 2})))]))


def check_length(step: Step) -> Outcome:
    long = [section.heading for section in step.data("WRITE", list[Section]) if len(section.text) > 2_000]
    if long:
        return Failure("Some sections are too long.", ["Counted them."], long, "Keep each within 2,000 characters.")
    return Success("No section is too long.", [], ["Counted them."], [])


def publish(step: Step) -> Success:
    text = "\n\n".join(f"## {section.heading}\n{section.text}" for section in step.data("WRITE", list[Section]))
    return Success("The report is ready.", ["The report"], [], [], data=Report(text))


run = Run.start(machine, goal="Explain the tides to a new sailor.")
drive(
    run,
    {
        "CLASSIFY": openai_handler(classifier, run_config=agents.RunConfig(tracing_disabled=True)),
        "ANSWER": pydantic_handler(writer),
        "PLAN": pydantic_handler(planner),
        "WRITE": pydantic_handler(writer),
        "CHECK.facts": lambda step: fact_checker.invoke(step.prompt),
        "CHECK.length": check_length,
        "PUBLISH": publish,
    },
)

print(run.state, "in", run.data("PLAN", Plan).due.year)
print(run.data("CHECK.facts", Verdict).claims_checked, "claims checked")
print(run.data("PUBLISH", Report).markdown)
