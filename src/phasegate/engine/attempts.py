"""Decide what happens around an outcome: the start of an attempt, a checkpoint, and a fault."""

from attrs import evolve

from phasegate.contract.events import Author, Begin, Checkpoint, Collect, Result, Spend
from phasegate.contract.faults import Fault, permanent_fault
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import RETRY_RULES, Kind
from phasegate.engine import budgets, handoff, reasons, stops
from phasegate.engine.model import Model
from phasegate.engine.position import Attempts
from phasegate.engine.rules import FAULT, fire

MOST_INTERRUPTIONS = 10


def interrupted_too_often(model: Model, event: Begin) -> Result | None:
    """The fault of an attempt that has been cut off too often to be started again."""
    if (starts := model.position.attempts.starts) < MOST_INTERRUPTIONS:
        return None
    fault = permanent_fault(f"The attempt was interrupted {starts} times in a row.")
    return Result(fault, checkpoint=event.checkpoint)


def begin(model: Model, event: Begin) -> None:
    position, starts = model.position, model.position.attempts.starts
    facts = {"interrupted": starts > 0, "unpriced": starts > 0 and budgets.is_agents(model, model.state)}
    model.record(Kind.ATTEMPT, model.state, **model.attempt, checkpoint=event.checkpoint, log=event.log, **facts)
    position.handoff = position.handoff.with_checkpoint(model.state, event.checkpoint)
    position.attempts = evolve(position.attempts, starts=starts + 1)


def spend(model: Model, event: Spend) -> None:
    """Count what an attempt had used when it was cut off. The money is gone even if the run has since stopped."""
    position, reason = model.position, "What an attempt used before it was cut off."
    budgets.charge(model, Collect(event.usage))
    if event.usage.unpriced:
        position.handoff = handoff.after_cut_off(position.handoff, model.state, model.by_fallback, event.usage)
        budgets.warn_of_unpriced(model)
    model.record(Kind.USAGE, model.state, reason=reason, usage=event.usage, unpriced=True)
    stops.check_budget(model)


def save_checkpoint(model: Model, event: Checkpoint) -> None:
    model.record(Kind.CHECKPOINT, model.state, **model.attempt, checkpoint=event.text)
    model.position.handoff = model.position.handoff.with_checkpoint(model.state, event.text)


def retry_or_give_up(model: Model, result: Result, fault: Fault) -> None:
    position, source, before = model.position, model.state, model.position.attempts
    kind = Kind.REJECTION if fault.problems else Kind.FAULT
    errors, held = (*before.errors, fault.message), (*before.held, *fault.errors)
    model.fault = fault
    fire(model, FAULT)
    if model.rule in RETRY_RULES:
        wait, before_fallback = (model.next_wait, before.before_fallback) if model.rule == "retry" else (0, len(errors))
        reason = reasons.faulted(model, source, fault, wait)
        model.record_move(kind, source, reason, **model.attempt, fault=fault, wait=wait, **result.facts)
        budgets.charge_wait(model, wait)
        rejected = evolve(fault, errors=()) if fault.problems else before.rejected
        position.attempts = Attempts(
            errors, wait=wait, not_before=model.at + wait, rejected=rejected, held=held, before_fallback=before_fallback
        )
        return
    reason = reasons.faulted(model, source, fault, 0)
    failure = reasons.gave_up(reason, errors, fault)
    model.record(kind, source, reason=reason, **model.attempt, fault=fault, **result.facts)
    model.record_move(
        Kind.TRANSITION, source, reason, **model.attempt, code=Code.FAILURE, outcome=failure, author=Author.ENGINE
    )
    position.handoff = evolve(handoff.without_sessions(position.handoff, source), last=failure)
    position.step, position.attempts = position.step + 1, Attempts(held=held)
    stops.record_stop(model, source, reason, failure, exit_code=fault.exit_code)
