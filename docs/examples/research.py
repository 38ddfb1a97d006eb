"""Search for several things at once, and report on whatever was found. The model and the search are stand-ins."""

import asyncio
from dataclasses import dataclass

from phasegate import Failure, Step, Workflow

LIBRARY = {"tides and the Moon": "The Moon raises two bulges.", "tides and the Sun": "The Sun adds about half as much."}


@dataclass
class Query:
    words: str


@dataclass
class Finding:
    text: str


@dataclass
class Report:
    findings: list[str]
    unanswered: list[str]


flow = Workflow("research")


@flow.state(instructions="List the searches that would answer the question.")
def plan(step: Step) -> list[Query]:
    return [Query(f"{step.goal} and the {cause}") for cause in ("Moon", "wind", "Sun")]


@flow.each(plan, need=2, keep_going=True, timeout="30s")
async def search(step: Step, query: Query) -> Finding | Failure:
    if query.words not in LIBRARY:
        return Failure("Nothing was found.", [query.words], ["The library has no such entry."], "Try other words.")
    return Finding(LIBRARY[query.words])


@flow.state()
def write(step: Step) -> Report:
    results = list(zip(step.data(plan), step.data(search), strict=True))
    return Report([found.text for _, found in results if found], [query.words for query, found in results if not found])


flow.add_transition("SUCCESS", plan, search)
flow.add_transition("SUCCESS", search, write)
flow.add_transition("SUCCESS", write, "COMPLETED")

if __name__ == "__main__":
    run = asyncio.run(flow.adrive(flow.start(goal="tides")))
    print(run.data(write))
