"""The moves that several kinds of event share: a controller pass, a stop, and the budget."""

from __future__ import annotations

from phasegate.contract import exit_codes
from phasegate.contract.events import Author
from phasegate.contract.outcomes import Code, Outcome
from phasegate.contract.trail import Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, ESCALATED, FAILED, STOPS
from phasegate.engine import reasons
from phasegate.engine.model import Turn
from phasegate.engine.position import NO_ATTEMPTS, NO_COUNTERS, Attempts, Handoff, Plan, Stop
from phasegate.engine.rules import FAULT

EXIT_CANCELLED = 130


def pass_controller(turn: Turn, came_from: str, planned: int = 0) -> None:
    """Finish the task in progress, and start the next or leave. `planned` counts a SUCCESS's `tasks`."""
    position, controller, before = turn.next, turn.state, turn.next.plan
    turn.fire(Code.SUCCESS)
    started = before.started + before.has_next
    plan = position.plan = Plan(before.total or planned or 1, started, before.started, before.skipped)
    if before.current or plan.current:
        position.counters = NO_COUNTERS
        if turn.state in turn.machine.states:
            old = position.handoff
            early = old.before_tasks if before.started else old.outcomes
            position.handoff = Handoff(before_tasks=early, last=old.last)
    reason = reasons.passed(before, plan, turn.state)
    task = plan.current or before.current
    turn.record_move(Kind.TRANSITION, controller, reason, task=task, code=Code.SUCCESS, author=Author.ENGINE)
    if turn.state in STOPS:
        stop(turn, controller, reason, resumes_in=came_from)


def check_budget(turn: Turn) -> None:
    """Halt a run that would go on, if its budget is spent."""
    source, position = turn.state, turn.next
    turn.fault = None
    if source in turn.machine.states and turn.fire(FAULT):
        reason = reasons.overspent(turn.machine, position.spent)
        turn.record_move(Kind.TRANSITION, source, reason, task=position.plan.current, author=Author.ENGINE)
        rejected = position.attempts.rejected
        stop(turn, source, reason, exit_code=exit_codes.EXIT_BLOCKER_BUDGET_SPENT)
        # If the step that was due only asks for a report again, the work is not paid for twice.
        position.attempts = Attempts(rejected=rejected)


def stop(
    turn: Turn,
    source: str,
    reason: str,
    outcome: Outcome | None = None,
    *,
    exit_code: int | None = None,
    resumes_in: str | None = None,
) -> None:
    """Settle a run that has just reached a stop."""
    position = turn.next
    if position.attempts.held:
        position.ledger = position.ledger.after(position.attempts.held, origin=source)
    position.attempts = NO_ATTEMPTS
    if turn.state == COMPLETED:
        plan = position.plan
        position.plan = Plan(plan.total, plan.started, plan.started, plan.skipped)
        position.handoff = Handoff(position.handoff.outcomes)
    else:
        error = reasons.stop_error(turn, source, reason, outcome)
        position.stop = Stop(error, exit_code or exit_code_of(turn.state), resumes_in or source)
        turn.amend(stop_code=position.stop.exit_code)


def exit_code_of(state: str, read: int = 0) -> int:
    """A stop's exit code. The one `read` from the deciding command stands if it is in the stop's range."""
    if state == ESCALATED:
        return exit_codes.EXIT_VALIDATION_ESCALATED
    if state == CANCELLED:
        return EXIT_CANCELLED
    if state == FAILED:
        return read if exit_codes.is_validation_failure(read) else exit_codes.EXIT_VALIDATION_BLOCKERS_DETECTED
    return read if exit_codes.is_blocker(read) else exit_codes.EXIT_BLOCKER_DEPENDENCY_UNMET
