"""The one function behind every front end: from a position and an event to the next position and new trail entries.

It has no clock and does no I/O. Whatever the world contributed, such as a check's verdict or git's view of the files,
arrives as data in the event, and is written to the event's first entry. So any trail can be decided again without
running anything (`entries.py`), and a caller that fails to commit the result can simply drop it.

This module only hands each kind of event to the module that deals with it. Those update a `Model`, and leave every
change of state to the rules in `rules.py`.
"""

from phasegate.contract import events
from phasegate.contract.events import Event, Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import Fault
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import Machine
from phasegate.engine import acts, attempts, budgets, children, concerns, controller, handoff, routing, stops, watching
from phasegate.engine.fallback import is_fallbacks_turn
from phasegate.engine.fork import fork
from phasegate.engine.model import Model
from phasegate.engine.position import Plan, Position

RULES = 3
"""The version of the rules. A trail records it, so that what an earlier version decided still replays.

In version 1, FAILED items could stop an `each` that has `keep_going`, and a stopped item always stopped its parent.
In a backlog, every stop of a task counted among those in a row, and a spent budget held back the free steps too.
Before version 3, children whose agents may edit their shared folder did not take turns, and a join left out each
failed child's reason and remediation. The file keys of an `each` with no `machine` did not make a run watch the files.
"""

_TAKEN_WHEN_STOPPED = (
    events.Resume, events.Cancel, events.Note, events.Add, events.Drop,
    events.ChildResumed, events.Collect, events.Spend,
)  # fmt: skip

Effects = tuple[Position, list[Entry]]
"""Where the run is afterwards, and the entries to add to its trail."""


def start(
    machine: Machine, run_id: str, tasks: int, at: float, branch: str | None = None, rules: int = RULES
) -> Effects:
    """A new run with this many tasks. `branch` is the git branch that a backlog's tasks land on."""
    if tasks and machine.controller is None:
        raise InvalidArgument(
            f"The machine {machine.name} has no controller, so it cannot take tasks.",
            "Give the work as the goal, or use a machine with a controller, such as `standard`.",
        )
    model = _model(machine, Position(run_id, machine.initial, plan=Plan(tasks), branch=branch), at, rules)
    facts = {"machine": machine.digest, "name": machine.name, "tasks": tasks, "branch": branch}
    model.record(Kind.START, None, target=model.state, **facts)
    if model.state not in machine.states:
        controller.pass_through(model, model.state)
    if machine.watches_under(rules):
        watching.start(model)
    return model.position, model.entries


def decide(machine: Machine, position: Position, event: Event, at: float, rules: int = RULES) -> Effects:
    """What follows from an event. For a resume that replaces the machine, `machine` is the new one."""
    model = _model(machine, position.copy(), at, rules)
    model.by_fallback = is_fallbacks_turn(machine, position) and not (isinstance(event, Result) and event.by)
    if not isinstance(event, _TAKEN_WHEN_STOPPED):
        stops.refuse_if_stopped(position)
    match event:
        case Result():
            _end_attempt(model, event)
        case events.Begin() if result := attempts.interrupted_too_often(model, event):
            _end_attempt(model, result)
        case events.Begin():
            attempts.begin(model, event)
        case events.Scanned():
            watching.take_in_scan(model, event)
        case events.Checkpoint():
            attempts.save_checkpoint(model, event)
        case events.Spend():
            attempts.spend(model, event)
        case events.Withhold():
            _visit(model.position)
            routing.withhold(model)
        case events.Resume():
            acts.resume(model, event)
        case events.Cancel():
            acts.cancel(model, event)
        case events.Note():
            acts.note(model, event)
        case events.Add():
            acts.add(model, event)
        case events.Drop():
            acts.drop(model, event)
        case events.Fork():
            fork(model, event)
        case events.ChildStopped():
            _visit(model.position)
            children.stop_for_child(model, event)
        case events.ChildResumed():
            children.lift(model, event)
        case events.Collect():
            children.collect(model, event)
        case events.TaskMoved():
            children.task_moved(model, event)
        case events.Conclude():
            children.conclude(model)
    if machine.watches_under(rules) or position.files.tree:
        watching.follow(model, position, event)
    return model.position, model.entries


def _model(machine: Machine, position: Position, at: float, rules: int) -> Model:
    """The model to decide with. If the version of the rules has changed, the event's first entry names the new one."""
    model = Model(machine, position, at)
    if position.rules != rules:
        position.rules = model.first["rules"] = rules
    return model


def _end_attempt(model: Model, result: Result) -> None:
    """Keep what the attempt left and used, route its outcome or retry its fault, and halt if a budget is spent."""
    position = model.position
    _visit(position)
    position.handoff = position.handoff.with_checkpoint(model.state, result.checkpoint)
    position.handoff = handoff.after_attempt(position.handoff, model.state, model.by_fallback, result)
    budgets.charge(model, result)
    budgets.notice_unpriced(model, result)
    if result.scan:
        concerns.take_in(model, result.scan, result)
        position.files = position.files.seeing(result.scan)
    if isinstance(result.content, Fault):
        attempts.retry_or_give_up(model, result, result.content)
    else:
        routing.accept(model, result, result.content)
    stops.check_budget(model)


def _visit(position: Position) -> None:
    position.visited = {**position.visited, position.state: position.plan.started}
