"""Decide what a run's children mean for it, short of a join: their stops, what they used, and a backlog's tasks."""

from attrs import evolve

from phasegate.contract.error_report import Severity
from phasegate.contract.events import Author, ChildResumed, ChildStopped, Collect, TaskMoved, added
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import Status
from phasegate.contract.trail import Kind
from phasegate.definition.machine import COMPLETED
from phasegate.engine import budgets, controller, stops
from phasegate.engine.model import Model
from phasegate.engine.position import Position
from phasegate.engine.rules import CHILD_STOPPED, OPEN_ERRORS, RESUME, fire
from phasegate.text.phrases import one_line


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
    stops.record_stop(model, source, reason, outcome, exit_code=event.exit_code)


def lift(model: Model, event: ChildResumed) -> None:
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


def task_moved(model: Model, event: TaskMoved) -> None:
    """Count a task that has ended, and take over its open errors. Any status but STOPPED ends a streak of stops."""
    position, plan, status = model.position, model.position.plan, event.status
    only_waits = event.only_waits and position.rules > 1
    _require_rest(model)
    ended = plan.finished + (status in (Status.DONE, Status.SKIPPED))
    position.plan = evolve(
        plan,
        started=ended,
        finished=ended,
        skipped=(*plan.skipped, event.number) if status is Status.SKIPPED else plan.skipped,
        stopped_in_a_row=plan.stopped_in_a_row + (not only_waits) if status is Status.STOPPED else 0,
    )
    if event.errors or event.resolves:
        position.ledger = position.ledger.after(event.errors, resolves=event.resolves)
    facts = {"status": status, "reason": event.reason, "errors": event.errors, "resolves": event.resolves}
    model.record(Kind.TASK, model.state, task=event.number, author=Author.ENGINE, only_waits=only_waits, **facts)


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
        stops.record_stop(model, source, "\n".join([reason, *(f"{e.error_code}: {e.message}" for e in barring[:20])]))
    elif plan.has_next:
        raise InvalidArgument("The backlog has tasks left, so the run cannot leave its controller.")
    else:
        controller.pass_through(model, source)
        position.step += model.state in model.machine.states
        stops.check_budget(model)


def _require_rest(model: Model) -> None:
    if not controller.awaits_tasks(model.machine, model.position):
        raise InvalidArgument(f"The run is in {model.state}, and not at the controller of a backlog.")
