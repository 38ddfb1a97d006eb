"""The one function behind every front end. It has no clock and no I/O: what it needs is in its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache

from phasegate.contract.events import Begin, Cancel, Checkpoint, Event, Result, Resume, Withhold
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.faults import Fault
from phasegate.contract.quick import quick
from phasegate.contract.trail import Decision, Entry, Kind
from phasegate.definition.machine import RESUMABLE, STOPS, Machine
from phasegate.engine import attempts, interventions, routing, stops
from phasegate.engine.model import Turn
from phasegate.engine.position import NO_PLAN, Plan, Position

Effects = tuple[Position, list[Entry]]
"""Where the run is afterwards, and the entries to add to its trail."""

_decision = quick(Decision)


def start(machine: Machine, run_id: str, tasks: int, at: float) -> Effects:
    """A new run with this many tasks."""
    if tasks and machine.controller is None:
        raise InvalidArgument(
            f"The machine {machine.name} has no controller, so it cannot take tasks.",
            "Give the work as the goal, or use a machine with a controller, such as `standard`.",
        )
    turn = Turn(machine, Position(run_id, machine.initial, plan=Plan(tasks) if tasks else NO_PLAN), at)
    turn.record(Kind.START, None, target=turn.state, machine=machine.digest, name=machine.name, tasks=tasks)
    if turn.state not in machine.states:
        stops.pass_controller(turn, turn.state)
    return turn.next, turn.entries


def decide(machine: Machine, position: Position, event: Event, at: float) -> Effects:
    """What follows from an event. For a resume with a mended machine, `machine` is the mended one."""
    turn = Turn(machine, position, at)
    if isinstance(event, Result):
        _finish_attempt(turn, event)
    elif isinstance(event, Resume):
        interventions.resume(turn, event)
    elif isinstance(event, Cancel):
        interventions.cancel(turn, event)
    else:
        refuse_if_stopped(position)
        if isinstance(event, Begin) and (result := attempts.gave_up_starting(turn, event)):
            _finish_attempt(turn, result)
        elif isinstance(event, Begin):
            attempts.begin(turn, event)
        elif isinstance(event, Checkpoint):
            attempts.keep_checkpoint(turn, event.text)
            turn.record(Kind.CHECKPOINT, turn.state, **turn.attempt, checkpoint=event.text)
        else:
            _visit(turn.next)
            routing.withhold(turn)
    return turn.next, turn.entries


def refuse_if_stopped(position: Position) -> None:
    if position.state in STOPS:
        raise stopped(position)


def stopped(position: Position) -> RunStopped:
    remedy = "A person can resume it with a note." if position.state in RESUMABLE else "Start a new run."
    return RunStopped(f"The run is {position.state}, and takes no report.", remedy)


def _finish_attempt(turn: Turn, result: Result) -> None:
    position, content = turn.next, result.content
    refuse_if_stopped(position)
    _visit(position)
    attempts.keep_checkpoint(turn, result.checkpoint)
    if result.usage and result.usage.cost:
        # Rounding lets ten reports of 0.1 reach a limit of 1.
        position.spent = round(position.spent + result.usage.cost, 9)
    if isinstance(content, Fault):
        attempts.refuse(turn, result, content)
    else:
        routing.accept(turn, result, content)
    if turn.machine.limits.cost:
        stops.check_budget(turn)


def _visit(position: Position) -> None:
    if position.visited.get(position.state) != position.plan.started:
        position.visited = _visited(tuple(position.visited.items()), position.state, position.plan.started)


@lru_cache(maxsize=256)
def _visited(before: tuple[tuple[str, int], ...], state: str, started: int) -> Mapping[str, int]:
    """Runs that have gone the same way share one mapping, which keeps a live run small."""
    return {**dict(before), state: started}


def decision_of(entries: Sequence[Entry]) -> Decision:
    """The decision that the entries of one report or fault add up to."""
    first, last = entries[0], entries[-1]
    accepted = first.fault is None
    code = first.code if accepted else last.code
    deciding = first if accepted and last.code else last
    overruled = first.withheld or first.claim is not None
    assert first.source and last.target and deciding.rule and deciding.reason  # noqa: PT018
    return _decision(accepted, overruled, first.source, code, last.target, deciding.rule, deciding.reason)


def event_of(entry: Entry) -> Event:
    """The event that an entry records, if it is the first of those that one event gave."""
    if entry.kind is Kind.ATTEMPT:
        return Begin(entry.checkpoint, entry.log)
    if entry.kind is Kind.CHECKPOINT:
        return Checkpoint(entry.checkpoint or "")
    if entry.kind is Kind.RESUME:
        return Resume(entry.note or "", entry.to, entry.skip, entry.resolves, entry.machine, entry.cwd, entry.store)
    if entry.kind is Kind.CANCEL:
        return Cancel(entry.note or "")
    if entry.withheld:
        return Withhold()
    if (content := entry.fault or entry.claim or entry.outcome) is None:
        raise InvalidArgument("It follows from no report, fault or person's act.")
    result = Result(content, entry.usage, by=entry.by, objections=entry.objections, exit_code=entry.exit_code)
    result.checkpoint, result.log, result.author = entry.checkpoint, entry.log, entry.author or result.author
    return result
