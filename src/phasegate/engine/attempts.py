"""Decide what happens around an outcome: the start of an attempt, a checkpoint, and a fault."""

from __future__ import annotations

from attrs import evolve

from phasegate.contract.events import Author, Begin, Result
from phasegate.contract.faults import Fault, PermanentError
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Kind
from phasegate.engine import reasons, stops
from phasegate.engine.model import Turn
from phasegate.engine.position import Attempts
from phasegate.engine.rules import FAULT

MOST_INTERRUPTIONS = 10


def keep_checkpoint(turn: Turn, text: str | None) -> None:
    if text is not None:
        handoff = turn.next.handoff
        turn.next.handoff = evolve(handoff, checkpoints={**handoff.checkpoints, turn.state: text})


def gave_up_starting(turn: Turn, event: Begin) -> Result | None:
    """The fault of an attempt that has been cut off too often to be started again."""
    if (starts := turn.next.attempts.starts) < MOST_INTERRUPTIONS:
        return None
    fault = Fault(f"The attempt was interrupted {starts} times in a row.", PermanentError.exit_code)
    return Result(fault, checkpoint=event.checkpoint)


def begin(turn: Turn, event: Begin) -> None:
    starts = turn.next.attempts.starts
    keep_checkpoint(turn, event.checkpoint)
    turn.record(
        Kind.ATTEMPT,
        turn.state,
        **turn.attempt,
        checkpoint=event.checkpoint,
        log=event.log,
        interrupted=starts > 0,
    )
    turn.next.attempts = evolve(turn.next.attempts, starts=starts + 1)


def refuse(turn: Turn, result: Result, fault: Fault) -> None:
    """Retry after a fault, or give up."""
    position, source, old = turn.next, turn.state, turn.next.attempts
    turn.fault = fault
    turn.fire(FAULT)
    retries = turn.rule == "retry"
    waits = turn.machine.states[source].retry.waits
    wait = max(waits[len(old.errors)], fault.asked_wait(turn.at)) if retries else 0
    reason, errors = reasons.faulted(turn, source, fault, wait), (*old.errors, fault.message)
    kind = Kind.REJECTION if fault.problems else Kind.FAULT
    facts = turn.attempt | {
        "fault": fault,
        "usage": result.usage,
        "checkpoint": result.checkpoint,
        "log": result.log,
    }
    held = (*old.held, *fault.errors)
    if retries:
        turn.record_move(kind, source, reason, wait=wait, **facts)
        rejected = evolve(fault, errors=()) if fault.problems else old.rejected
        position.attempts = Attempts(errors, 0, wait, turn.at + wait, rejected, held)
        return
    failure = reasons.gave_up(reason, errors, fault)
    turn.record(kind, source, reason=reason, **facts)
    turn.record_move(
        Kind.TRANSITION,
        source,
        reason,
        **turn.attempt,
        code=Code.FAILURE,
        outcome=failure,
        author=Author.ENGINE,
    )
    position.attempts = Attempts(held=held)
    position.handoff = evolve(position.handoff, last=failure)
    position.step += 1
    stops.stop(turn, source, reason, failure, exit_code=fault.exit_code)
