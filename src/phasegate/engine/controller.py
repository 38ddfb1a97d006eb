"""The controller: the state that the engine passes through by itself, to finish one task and start the next."""

from attrs import evolve

from phasegate.contract.events import Author
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Kind
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine import reasons, stops
from phasegate.engine.counters import Counters
from phasegate.engine.handoff import Handoff
from phasegate.engine.model import Model
from phasegate.engine.position import Plan, Position
from phasegate.engine.rules import fire


def awaits_tasks(machine: Machine, position: Position) -> bool:
    """Whether the run waits at its controller while child runs do its backlog, or was stopped there."""
    return bool(position.branch and machine.controller and position.working_state == machine.controller.name)


def pass_through(model: Model, came_from: str, planned: int = 0) -> None:
    """Finish the task in progress, and start the next or leave. `planned` counts a SUCCESS's `tasks`."""
    position, controller, before = model.position, model.state, model.position.plan
    if position.branch and before.has_next:  # Child runs do a backlog's tasks, and the run rests here meanwhile.
        position.plan = evolve(before, total=before.total or planned or 1)
        return
    fire(model, Code.SUCCESS)
    plan = position.plan = Plan(
        total=before.total or planned or 1,
        started=before.started + before.has_next,
        finished=before.started,
        skipped=before.skipped,
    )
    if task := plan.current or before.current:
        position.counters, position.task_spent = Counters(), 0
        if model.state in model.machine.states:
            old = position.handoff
            before_tasks = old.before_tasks if before.started else old.outcomes
            position.handoff = Handoff(before_tasks=before_tasks, last=old.last, notes=old.unread)
    reason = reasons.passed(before, plan, model.state)
    if model.machine.is_task:
        reason = f"The task starts in {model.state}." if plan.current else "The task is done."
    model.record_move(Kind.TRANSITION, controller, reason, task=task, code=Code.SUCCESS, author=Author.ENGINE)
    if model.state in STOPS:
        stops.record_stop(model, controller, reason, resumes_in=came_from)
