"""A web service that starts runs, streams their progress, and takes a person's approval.

Serve it with `uvicorn web_service:app --workers 2`. It needs FastAPI, uvicorn and the `pydantic-ai` extra. The model is
a scripted stand-in, and the service has no log-in: take the approver's name from your own.
"""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, Header, Request
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from phasegate import Failure, Handler, PhasegateError, Run, RunNotFound, Store, Success, load_machine, worker
from phasegate.adapters.pydantic_ai import as_handler


class Letter(BaseModel):
    subject: str
    body: str


class Order(BaseModel):
    goal: str


class Review(BaseModel):
    step_id: str
    by: str
    objection: str | None = None


machine = load_machine(
    {
        "name": "letter",
        "states": {
            "DRAFT": {"data": Letter, "on": {"SUCCESS": "APPROVE", "FAILURE": "FAILED"}},
            "APPROVE": {"manual": True, "on": {"SUCCESS": "SEND", "FAILURE": "DRAFT"}},
            "SEND": {"on": {"SUCCESS": "COMPLETED", "FAILURE": "FAILED"}},
        },
    }
)
scripted = Success("Drafted.", ["A letter"], [], [], data=Letter(subject="Your refund", body="It is on its way."))
handlers: dict[str, Handler] = {
    "DRAFT": as_handler(Agent(TestModel(custom_output_args={"result": scripted.to_dict()}))),
    "SEND": lambda step: Success(f"Sent: {step.data('DRAFT', Letter).subject}", ["The letter"], [], []),
}
store = Store("letters.db")


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncIterator[None]:
    """Each process has a worker, which drives whatever any of them starts, approves or leaves behind."""
    with store:
        async with worker(store, machine, handlers=handlers):
            yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(PhasegateError)
def refuse(_: Request, error: PhasegateError) -> JSONResponse:
    return JSONResponse({"error": error.error_code}, 404 if isinstance(error, RunNotFound) else 409)


@app.post("/runs")
def start(order: Order) -> dict[str, str]:
    return {"id": Run.start(machine, goal=order.goal, store=store).id}


@app.get("/runs/{run_id}")
def show(run_id: str) -> dict[str, Any]:
    run = Run.open(store, run_id)
    return {"state": run.state, "step": run.step and run.step.to_dict(), "metrics": run.metrics.to_dict()}


@app.get("/runs/{run_id}/events")
def events(run_id: str, last_event_id: Annotated[int, Header(ge=0)] = 0) -> StreamingResponse:
    """Server-sent events. A browser that loses the connection sends the last id, and misses nothing."""
    run = Run.open(store, run_id)

    async def lines() -> AsyncIterator[str]:
        seen = last_event_id
        async for entry in run.afollow(after=seen):
            seen += 1
            yield f"id: {seen}\ndata: {json.dumps(entry.to_dict())}\n\n"

    return StreamingResponse(lines(), media_type="text/event-stream")


@app.post("/runs/{run_id}/review")
def review(run_id: str, review: Review) -> Any:
    """The step's id ties the answer to the draft that the person saw."""
    run = Run.open(store, run_id)
    if not (run.step and run.step.kind == "manual"):
        return JSONResponse({"error": "nothing-to-review"}, 409)
    answer = (
        Failure("Sent back.", ["Read the draft."], [review.objection], "Write it again.")
        if review.objection
        else Success("Approved.", [], ["Read the draft."], [])
    )
    return run.report(answer, step_id=review.step_id, by=review.by).to_dict()
