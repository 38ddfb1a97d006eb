"""Decide an outcome: settle its errors, overrule it if need be, route it, and hand on what it said."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter
from typing import TypeVar

from phasegate.contract.error_report import Severity
from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Code, Failure, Outcome, Partial, Success, Timeout
from phasegate.contract.trail import DETAILS, Kind, plain_entry
from phasegate.definition.machine import COMPLETED, STOPS, Machine
from phasegate.engine import reasons, stops
from phasegate.engine.model import Turn
from phasegate.engine.position import NO_ATTEMPTS, Handoff, Position

T = TypeVar("T")

_DETAILS = ("by", "usage", "exit_code", "checkpoint", "log", "objections")
"""What a result passes on to its entry."""
_details_of, _NO_DETAILS = attrgetter(*_DETAILS), tuple(DETAILS[name] for name in _DETAILS)


def is_held_back(machine: Machine, position: Position, return_to: str | None = None) -> bool:
    """Whether a SUCCESS now would finish a task or complete the run while a P2 is open."""
    if not position.ledger.at(Severity.P2):
        return False
    target = machine.states[position.state].target(Code.SUCCESS, return_to)
    if (controller := machine.controller) and target == controller.name:
        return bool(position.plan.current) or (not position.plan.has_next and controller.finished == COMPLETED)
    return target == COMPLETED


def is_withheld(machine: Machine, position: Position) -> bool:
    """Whether the state's command must not be started: it may commit or deploy, and could not pass."""
    return machine.states[position.state].kind == "run" and is_held_back(machine, position)


def accept(turn: Turn, result: Result, outcome: Outcome) -> None:
    position = turn.next
    claim = outcome if isinstance(outcome, Success) else None
    turn.reopens = bool(claim and result.objections)
    if outcome.errors or outcome.resolves or position.attempts.held:
        errors = (*position.attempts.held, *outcome.errors)
        resolves = () if turn.reopens else outcome.resolves
        position.ledger = position.ledger.after(errors, resolves=resolves, origin=turn.state)
    if claim and turn.reopens:
        _route(turn, result, reasons.failed_checks(claim, result.objections), claim)
    elif claim and position.ledger.entries and is_held_back(turn.machine, position, claim.return_to):
        _route(turn, result, reasons.held_back(claim, position.ledger.at(Severity.P2)), claim)
    else:
        _route(turn, result, outcome)


def withhold(turn: Turn) -> None:
    """Write the FAILURE of a command that is not started."""
    position = turn.next
    if not is_held_back(turn.machine, position):
        raise InvalidArgument(f"No open P2 holds {turn.state} back, so its command would have run.")
    failure = reasons.held_back(None, position.ledger.at(Severity.P2))
    position.ledger = position.ledger.after(position.attempts.held, origin=turn.state)
    _route(turn, Result(failure), failure, withheld=True)


def _route(turn: Turn, result: Result, outcome: Outcome, claim: Success | None = None, withheld: bool = False) -> None:
    position, source, code = turn.next, turn.state, outcome.code
    turn.outcome, turn.overruled = outcome, withheld or claim is not None
    author = Author.ENGINE if turn.overruled else result.author
    turn.fire(code)
    reason, counters = reasons.routed(turn, source, outcome), position.counters
    position.seq += 1
    # Every step makes this entry, so it is built by position, which is the quickest way.
    entry = plain_entry(
        position.run_id, position.seq, turn.at, Kind.TRANSITION, source, position.step, position.attempt,
        position.plan.current, code, turn.state, turn.rule, reason, outcome, author, turn.streak,
        counters.stalls(source) or None, counters.steps, turn.stop_code,
    )  # fmt: skip
    turn.entries.append(entry)
    if (details := _details_of(result)) != _NO_DETAILS or turn.overruled:
        turn.amend(**dict(zip(_DETAILS, details, strict=True)), claim=claim, withheld=withheld)
    position.handoff = _handed_on(position.handoff, source, outcome, author)
    position.attempts = NO_ATTEMPTS
    position.step += 1
    if turn.state in STOPS:
        stops.stop(
            turn,
            source,
            reason,
            outcome,
            exit_code=stops.exit_code_of(turn.state, result.exit_code or 0),
            resumes_in=turn.cell if turn.cell in turn.machine.states else source,
        )
    elif turn.state not in turn.machine.states:
        stops.pass_controller(turn, source, len(getattr(outcome, "tasks", ())))


def _handed_on(old: Handoff, state: str, outcome: Outcome, author: Author) -> Handoff:
    outcomes, failures, checkpoints, note = old.outcomes, old.failures, old.checkpoints, old.note
    remaining: tuple[str, ...] = ()
    if isinstance(outcome, Success):
        outcomes, note = {**outcomes, state: outcome}, None
        failures, checkpoints = _without(failures, state), _without(checkpoints, state)
    elif isinstance(outcome, Failure):
        failures = {**_without(failures, state), state: outcome}
    elif isinstance(outcome, Partial):
        remaining = outcome.remaining
    elif isinstance(outcome, Timeout) and author is Author.ENGINE:
        # The engine's own TIMEOUT only quotes what is already kept.
        remaining = old.remaining
    elif isinstance(outcome, Timeout):
        remaining, checkpoints = outcome.remaining, {**checkpoints, state: outcome.checkpoint}
    return Handoff(outcomes, old.before_tasks, outcome, failures, checkpoints, note, remaining, old.notes)


def _without(items: Mapping[str, T], state: str) -> Mapping[str, T]:
    return {key: value for key, value in items.items() if key != state} if state in items else items
