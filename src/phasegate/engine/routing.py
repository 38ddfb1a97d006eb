"""Decide an outcome: enter its errors in the ledger, overrule it if need be, route it, and hand on what it said."""

from attrs import evolve

from phasegate.contract.concerns import UNREVIEWED
from phasegate.contract.error_report import Severity
from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Code, Failure, Outcome, Success
from phasegate.contract.trail import Kind
from phasegate.definition.machine import COMPLETED, STOPS, Machine
from phasegate.definition.reviewers import lands_at_once
from phasegate.engine import approvals, concerns, controller, objections, reasons, stops
from phasegate.engine.model import Model
from phasegate.engine.position import NO_ATTEMPTS, Position, Visit
from phasegate.engine.rules import fire


def is_held_back(machine: Machine, position: Position, return_to: str | None = None) -> bool:
    """Whether a SUCCESS now would finish a task or the run with a P2 open. A branch leaves that to its parent."""
    if not position.ledger.entries.has_open(Severity.P2) or machine.is_branch:
        return False
    target = machine.states[position.state].target(Code.SUCCESS, return_to)
    if machine.controller and target == machine.controller.name:
        return bool(position.plan.current) or (not position.plan.has_next and machine.controller.finished == COMPLETED)
    return target == COMPLETED or machine.is_landing(target)


def is_withheld(machine: Machine, position: Position) -> bool:
    """Whether the state's command must not start, since it may commit or deploy and its SUCCESS would be overruled."""
    return is_held_back(machine, position) or objections.broken_seal(position) is not None


def accept(model: Model, result: Result, outcome: Outcome) -> None:
    """Take a valid outcome. A SUCCESS is only a claim, which a check, the files or an open P2 can overrule."""
    position = model.position
    claim = outcome if isinstance(outcome, Success) else None
    if claim and approvals.is_out_of_date(model, result):
        approvals.check_again(model, result, claim)
        return
    failure = claim and objections.to_claim(model, claim, result)
    errors, resolves = (*position.attempts.held, *outcome.errors), () if failure else outcome.resolves
    if errors or resolves:
        position.ledger = position.ledger.after(errors, resolves=resolves, origin=model.state)
    if failure:
        _route(model, result, failure, claim)
    elif claim and is_held_back(model.machine, position, claim.return_to):
        _route(model, result, reasons.held_back(claim, position.ledger.at(Severity.P2)), claim)
    else:
        if claim:
            concerns.review(model, result, claim)
        _route(model, result, outcome)


def withhold(model: Model) -> None:
    """Write the FAILURE of a command that is not started."""
    position = model.position
    if is_held_back(model.machine, position):
        failure = reasons.held_back(None, position.ledger.at(Severity.P2))
    elif seal := objections.broken_seal(position):
        failure, model.stale = objections.stale(seal, model.state, None), True
    else:
        raise InvalidArgument(f"No open P2 or broken seal holds {model.state} back, so its command would have run.")
    position.ledger = position.ledger.after(position.attempts.held, origin=model.state)
    _route(model, Result(failure), failure, withheld=True)


def _route(
    model: Model, result: Result, outcome: Outcome, claim: Success | None = None, withheld: bool = False
) -> None:
    """Fire the outcome's code, record the move, and ready the next step or record the stop."""
    position, source = model.position, model.state
    model.outcome, model.overruled = outcome, withheld or claim is not None
    author = Author.ENGINE if model.overruled else result.author
    fire(model, outcome.code)
    target, reason = model.state, approvals.left_to_the_parent(source, result) or reasons.routed(model, source, outcome)
    model.record(
        Kind.TRANSITION,
        source,
        target=target,
        rule=model.rule,
        reason=reason,
        **model.attempt,
        code=outcome.code,
        outcome=outcome,
        author=author,
        claim=claim,
        withheld=withheld,
        streak=model.streak,
        stalls=position.counters.stalls(source) or None,
        steps=position.counters.steps,
        by=result.by,
        objections=result.objections,
        exit_code=result.exit_code,
        **result.facts,
    )
    position.handoff = position.handoff.after(source, outcome, author)
    objected = outcome.blocking_issues if author is Author.PERSON and isinstance(outcome, Failure) else result.sent_back
    if objected:
        position.handoff = evolve(position.handoff, sent_back=(*position.handoff.sent_back, *objected))
    if target in STOPS and source in model.machine.delegations:
        position.visit = Visit(source, position.step + 1, since=position.visit_to(source).since)
    position.step, position.attempts = position.step + 1, NO_ATTEMPTS
    if target in STOPS:
        exit_code = stops.exit_code_of(target, result.exit_code or 0)
        has_to_land = model.rule == UNREVIEWED and lands_at_once(model.machine, source)
        resumes_in = model.cell if model.cell in model.machine.states and not has_to_land else source
        stops.record_stop(model, source, reason, outcome, exit_code=exit_code, resumes_in=resumes_in)
    elif target not in model.machine.states:
        controller.pass_through(model, source, len(getattr(outcome, "tasks", ())))
    elif position.handoff.unread and (position.plan.current or not model.machine.controller):
        position.handoff = evolve(position.handoff, unread=())
