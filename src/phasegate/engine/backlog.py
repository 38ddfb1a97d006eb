"""Decide for a backlog's root run, which waits at its controller while a child run does each task."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.error_report import Severity
from phasegate.contract.events import Author, TaskMoved
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import Status
from phasegate.contract.trail import Kind
from phasegate.definition.machine import COMPLETED
from phasegate.engine import controller, stops
from phasegate.engine.model import Model
from phasegate.engine.rules import OPEN_ERRORS, fire
from phasegate.text.phrases import one_line


def take_news(model: Model, event: TaskMoved) -> None:
    """Count a task that has ended, and take over its open errors. Any status but STOPPED ends a streak of stops."""
    position, plan, status = model.position, model.position.plan, event.status
    _require_rest(model)
    ended = plan.finished + (status in (Status.DONE, Status.SKIPPED))
    position.plan = evolve(
        plan,
        started=ended,
        finished=ended,
        skipped=(*plan.skipped, event.number) if status is Status.SKIPPED else plan.skipped,
        stopped_in_a_row=plan.stopped_in_a_row + 1 if status is Status.STOPPED else 0,
    )
    if event.errors or event.resolves:
        position.ledger = position.ledger.after(event.errors, resolves=event.resolves)
    facts = {"status": status, "reason": event.reason, "errors": event.errors, "resolves": event.resolves}
    model.record(Kind.TASK, model.state, task=event.number, author=Author.ENGINE, **facts)


def conclude(model: Model) -> None:
    """Leave the controller, now that no task is under way or stopped. Open errors that bar the way call a person."""
    position, source, plan = model.position, model.state, model.position.plan
    _require_rest(model)
    model.first["final"] = True
    completes = model.machine.controller and model.machine.controller.finished == COMPLETED and not plan.has_next
    barring = [*position.ledger.at(Severity.P1), *(position.ledger.at(Severity.P2) if completes else ())]
    if barring and not plan.all_skipped:
        fire(model, OPEN_ERRORS)
        what = "No further task may start" if plan.has_next else "The run cannot go on"
        reason = f"{what} while these errors are open: {one_line(', '.join(e.error_code for e in barring), 1_000)}."
        model.record_move(Kind.TRANSITION, source, reason, author=Author.ENGINE)
        stops.settle(model, source, "\n".join([reason, *(f"{e.error_code}: {e.message}" for e in barring[:20])]))
    elif plan.has_next:
        raise InvalidArgument("The backlog has tasks left, so the run cannot leave its controller.")
    else:
        controller.pass_through(model, source)
        position.step += model.state in model.machine.states
        stops.check_budget(model)


def _require_rest(model: Model) -> None:
    if not controller.rests(model.machine, model.position):
        raise InvalidArgument(f"The run is in {model.state}, and not at the controller of a backlog.")
