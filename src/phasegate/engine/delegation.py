"""Decide for a parent run while its children work: stop with them, go on with them, and count what they use."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.events import Author, ChildStopped, Collect, Lift, added
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Kind
from phasegate.engine import budgets, stops
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.engine.rules import CHILD_STOPPED, RESUME, fire


def is_stopped_by_a_child(position: Position) -> bool:
    return position.stop is not None and position.stop.error.error_code == CHILD_STOPPED


def stop_for_child(model: Model, event: ChildStopped) -> None:
    """Stop because a child has. This counts as no step or FAILURE, which the table might answer with a retry."""
    source, outcome, model.child_stopped = model.state, event.outcome, event
    fire(model, CHILD_STOPPED)
    reason = f"A child run of {source} has stopped."
    if source not in model.machine.states:
        reason = "A task has stopped, and nothing more can be done without a person."
    facts = {"code": outcome.code, "outcome": outcome, "exit_code": event.exit_code, "author": Author.ENGINE}
    model.record_move(Kind.TRANSITION, source, reason, **model.attempt, **facts)
    stops.settle(model, source, reason, outcome, exit_code=event.exit_code)


def lift(model: Model, event: Lift) -> None:
    """Go back to waiting for the children. Unlike a person's resume, this renews no budget, counter or ledger."""
    position, source = model.position, model.state
    if not is_stopped_by_a_child(position):
        raise InvalidArgument(f"The run was not stopped by a child: it is in {source}.")
    model.cell = position.working_state
    fire(model, RESUME)
    facts = {
        "task": position.plan.current,
        "author": Author.ENGINE,
        "machine": event.machine,
        "name": model.machine.name,
    }
    model.record_move(Kind.RESUME, source, f"The child runs of {model.state} go on.", **facts)
    position.stop = None


def collect(model: Model, event: Collect) -> None:
    """Charge the children's usage to the parent's budgets. If it gives them up, it takes over their open errors."""
    position = model.position
    if event.usage and event.usage.unpriced:
        budgets.warn_of_unpriced(model)
    facts = {"usage": event.usage, "seconds": event.seconds, "errors": event.errors, "final": event.final}
    model.record(
        Kind.COLLECT, model.state, reason="What the child runs have used is counted.", author=Author.ENGINE, **facts
    )
    budgets.charge(model, event)
    visit = position.visit_to(position.working_state)
    position.visit = evolve(visit, collected=added(visit.collected, event.usage), given_up=event.final)
    if event.final:
        position.ledger = position.ledger.after(event.errors)
    else:
        stops.check_budget(model)
