"""The states in which a run stops: its error report and exit code there, and the halt for a budget that is spent."""

from attrs import evolve

from phasegate.contract import exit_codes
from phasegate.contract.events import Author
from phasegate.contract.exceptions import RunStopped
from phasegate.contract.outcomes import Outcome
from phasegate.contract.trail import Kind, sparse_entry
from phasegate.definition.machine import CANCELLED, COMPLETED, ESCALATED, FAILED, RESUMABLE, STOPS
from phasegate.engine import budgets, reasons
from phasegate.engine.handoff import Handoff
from phasegate.engine.model import Model
from phasegate.engine.position import NO_ATTEMPTS, Attempts, Position, Stop
from phasegate.engine.rules import FAULT, try_trigger

EXIT_CANCELLED = 130


def record_stop(
    model: Model,
    source: str,
    reason: str,
    outcome: Outcome | None = None,
    *,
    exit_code: int | None = None,
    resumes_in: str | None = None,
) -> None:
    """Give a run that has just reached a stop its error report and its exit code."""
    position = model.position
    if position.attempts.held:
        position.ledger = position.ledger.after(position.attempts.held, origin=source)
    position.attempts = NO_ATTEMPTS
    if model.state == COMPLETED:
        exit_code = exit_codes.EXIT_SUCCESS
        position.plan = evolve(position.plan, finished=position.plan.started)
        position.handoff = Handoff(position.handoff.outcomes, last=position.handoff.last)
    else:
        exit_code = exit_code or exit_code_of(model.state)
        position.stop = Stop(reasons.stop_error(model, source, reason, outcome), exit_code, resumes_in or source)
    model.entries[-1] = sparse_entry(vars(model.entries[-1]) | {"stop_code": exit_code})


def exit_code_of(state: str, read: int = 0) -> int:
    """A stop's exit code. `read` is that of the command that led there, and is kept if it suits the stop."""
    if state == ESCALATED:
        return exit_codes.EXIT_VALIDATION_ESCALATED
    if state == CANCELLED:
        return EXIT_CANCELLED
    if state == FAILED:
        return read if exit_codes.is_validation_failure(read) else exit_codes.EXIT_VALIDATION_BLOCKERS_DETECTED
    return read if exit_codes.is_blocker(read) else exit_codes.EXIT_BLOCKER_DEPENDENCY_UNMET


def check_budget(model: Model) -> None:
    """Halt a run that would go on, if its budget is spent."""
    source, position, limits = model.state, model.position, model.machine.limits
    if not limits.has_budget:
        return
    if budgets.allows_free_steps(model.machine, position) and budgets.is_free(model.machine, source):
        return
    model.fault = None
    goes_on = source in model.machine.states or (source not in STOPS and position.plan.has_next)
    if goes_on and try_trigger(model, FAULT):
        reason = budgets.Spending.of(position).reached(limits)[model.rule]
        model.record_move(Kind.TRANSITION, source, reason, task=position.plan.current, author=Author.ENGINE)
        rejected = position.attempts.rejected
        record_stop(model, source, reason, exit_code=exit_codes.EXIT_BLOCKER_BUDGET_SPENT)
        # If the step that was due only asks for a report again, the work is not paid for twice.
        position.attempts = Attempts(rejected=rejected)


def refuse_if_stopped(position: Position) -> None:
    if position.state in STOPS:
        remedy = "A person can resume it with a note." if position.state in RESUMABLE else "Start a new run."
        raise RunStopped(f"The run is {position.state}, and takes no report.", remedy)
