"""What the engine writes: the reason for each decision, its own FAILUREs, and a stop's error report."""

from collections.abc import Iterable

from phasegate.contract import exit_codes
from phasegate.contract.concerns import UNREVIEWED
from phasegate.contract.error_report import ErrorReport, Severity, Status, kebab
from phasegate.contract.faults import Fault
from phasegate.contract.ledger import LedgerEntry
from phasegate.contract.outcomes import Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.contract.scans import STALE_GATE
from phasegate.definition.machine import ESCALATED, FAILED, HALTED
from phasegate.engine import budgets
from phasegate.engine.concerns import still_open
from phasegate.engine.model import Model
from phasegate.engine.position import Plan
from phasegate.text.phrases import clip, counted, duration, one_line

_RESUME = "then resume the run with a note."
_RECOVERY = {
    "failure-limit": f"Find out why the same failure keeps coming back and put that right, {_RESUME}",
    "timeout-limit": f"Make the task smaller or raise the state's `timeout`, {_RESUME}",
    "stall-limit": f"Find out what holds up the remaining items, {_RESUME}",
    "blocking-error": f"Put the P1 errors right, {_RESUME}",
    "step-limit": f"See whether the work is going in circles or only needs more steps, {_RESUME}",
    **dict.fromkeys(budgets.RULES, "Resume the run with a note to allow the same amount again."),
    "child-stopped": "Put right what stopped each child run, then resume it with a note.",
    "open-errors": "Put the errors right on the branch, then resume the run with a note that resolves each P2.",
    UNREVIEWED: "Look at the change. A resume with a note accepts its concerns, and one with `--to` sends it back.",
    "all-skipped": "Start a new run, or resume this one with a note to take up its last task again.",
    "cancelled": "Start a new run if the work is still wanted.",
}


def routed(model: Model, source: str, outcome: Outcome) -> str:
    """Why an outcome went where it did."""
    limits, counters, code, rule = model.machine.limits, model.position.counters, outcome.code, model.rule
    said = f"{source}'s SUCCESS was overruled" if model.overruled else f"{source} reported {code}"
    if rule == "blocking-error":
        names = one_line(", ".join(entry.error_code for entry in model.position.ledger.at(Severity.P1)))
        return f"{source} reported {code} while a P1 error is open ({names}); none is allowed."
    if rule == UNREVIEWED:
        names = ", ".join(concern.name for concern in still_open(model.position.files))
        return f"{said}, but no reviewer has accepted these concerns: {names}."
    if rule == "missing":
        return f"{said}, and the first MISSING halts the run."
    if rule == "step-limit":
        return f"{said}, which makes {counted(counters.steps, 'step')}; the limit is {limits.steps}."
    if isinstance(outcome, Failure):
        counter, count, limit = "failure", model.streak, limits.failures
    elif isinstance(outcome, Timeout):
        counter, count, limit = "timeout", model.streak, limits.timeouts
    elif isinstance(outcome, Partial):
        counter, count, limit = "stall", counters.stalls(source), limits.stalls
    else:
        counter, count, limit = "step", counters.steps, limits.steps
    if rule == "stall-limit":
        return f"{said} {counted(count, 'time')} in a row with no progress; the limit is {limit}."
    if rule.endswith("-limit"):
        return f"{said}, which makes {counted(count, code)} in a row; the limit is {limit}."
    if rule == STALE_GATE:
        said = f"The files have changed since {model.state} saw them"
    if model.state in (FAILED, HALTED, ESCALATED):  # A count would suggest that tries are left.
        return f"{said}, and the machine sends that straight to {model.state}."
    tally = f"{counter} {count} of {limit}" if count else "with progress"
    return f"{said} ({tally}), so the run {'stays in' if model.state == source else 'goes to'} {model.state}."


def passed(before: Plan, after: Plan, target: str) -> str:
    """The reason for a move out of the controller: which task ended, and which starts."""
    if after.all_skipped:
        return f"Every task was skipped ({after.total} of {after.total}), so nothing was done."
    ended = before.current
    first = f"Task {ended} is {'skipped' if ended in after.skipped else 'done'}. " if ended else ""
    if after.current:
        return f"{first}Task {after.current} of {after.total} starts in {target}."
    return f"{first}No task is left, so the run goes to {target}."


def faulted(model: Model, source: str, fault: Fault, wait: float) -> str:
    """The reason for what follows a fault: a retry, the fallback or a halt."""
    retry, attempt = model.machine.states[source].retry, model.position.attempts.retries + 1
    how = "was rejected" if fault.problems else "failed"
    whose = "The fallback's attempt" if model.by_fallback else "Attempt"
    said = f"{whose} {attempt} of {len(retry.waits) + 1} at {source} {how}"
    if model.rule == "fallback":
        return f"{said}; the fallback takes over at once."
    if model.rule == "retry":
        return f"{said}; the next starts {f'in {duration(wait)}' if wait else 'at once'}."
    if model.rule == "permanent-fault":
        return f"{said} with a fault that no retry can mend."
    if attempt <= len(retry.waits):
        asked = duration(fault.asked_wait(model.at))
        return f"{said} and asks for a wait of {asked}; the limit is {duration(retry.max_wait)}."
    return f"{said}, and no retry is left."


def _items(texts: Iterable[str], limit: int = 5_000) -> list[str]:
    """A list that is sure to fit in an outcome: the first and the last items, each clipped."""
    items = [clip(text, limit) for text in texts]
    if len(items) > 24:
        items[12:-12] = [f"({len(items) - 24} more)"]
    return items


def failed_checks(claim: Success, objections: Iterable[str]) -> Failure:
    found = _items(objections)
    return Failure(
        f"SUCCESS was claimed, but {counted(len(found), 'check')} failed.",
        _items([claim.summary], 1_000),
        found,
        "Put right what the checks found, then report again.",
    )


def held_back(claim: Success | None, errors: Iterable[LedgerEntry]) -> Failure:
    return Failure(
        "The work cannot finish while a P2 error is open.",
        _items([claim.summary if claim else "Nothing: the command was not started."], 1_000),
        _items(f"{entry.error_code}: {entry.message}" for entry in errors),
        "Fix each of these errors, and list its code in `resolves`.",
    )


def gave_up(reason: str, errors: Iterable[str], fault: Fault) -> Failure:
    attempts = _items(f"Attempt {number}: {error}" for number, error in enumerate(errors, 1))
    hint = exit_codes.get_recovery_hint(fault.exit_code) or "Remove the cause."
    if fault.problems:
        hint = "Make the agent end its reply with a report in the format that the prompt gives."
    said = [f"The agent last said: {one_line(fault.reply, 1_000)}"] if fault.reply else []
    return Failure(reason, attempts, _items([fault.message, *said]), hint)


def stop_error(model: Model, source: str, reason: str, outcome: Outcome | None = None) -> ErrorReport:
    """The run's own error report, for the stop that it has just reached."""
    rule = "cancelled" if model.rule == "cancel" else model.rule
    details = _details(outcome) if outcome else []
    if rule == "blocking-error":
        details += [f"{e.error_code}: {e.message} {e.recovery}" for e in model.position.ledger.at(Severity.P1)]
    if rule == UNREVIEWED:
        details = [
            f"- {c.name}: {one_line(c.evidence[0], 500)}" for c in still_open(model.position.files) if c.evidence
        ]
    if denied := model.position.handoff.denied:
        details.append(f"The agent's program refused it these tool calls: {', '.join(denied)}")
    if rule == "all-skipped" and model.position.branch:
        recovery = "Start a new run if the work is still wanted."
    elif rule in _RECOVERY:
        recovery = _RECOVERY[rule]
    elif isinstance(outcome, Missing):
        recovery = f"Provide what is missing, {_RESUME}"
    elif isinstance(outcome, Failure):
        remedy = clip(outcome.remediation, 1_000).strip().rstrip(".").removesuffix(", then try again")
        recovery = f"{remedy}. {_RESUME.capitalize()}"
    else:
        recovery = f"Look at what {source} reported, {_RESUME}"
    return ErrorReport(
        Status.BLOCKED if model.state in (HALTED, ESCALATED) else Status.FAILED,
        kebab(f"{source} {outcome.code}") if rule == "table" and outcome else rule,
        "\n".join([reason, *(line for line in _items(details) if line != reason)]),
        recovery,
        severity=Severity.P1,
        origin=source,
    )


def _details(outcome: Outcome) -> list[str]:
    if isinstance(outcome, Failure):
        return [outcome.reason, *(f"- {issue}" for issue in outcome.blocking_issues)]
    if isinstance(outcome, Missing):
        return [f"Needed for: {outcome.needed_for}", *(f"- Missing: {item}" for item in outcome.missing)]
    if isinstance(outcome, Partial | Timeout):
        why = outcome.reason if isinstance(outcome, Partial) else outcome.last_operation
        return [why, *(f"- Remaining: {item}" for item in outcome.remaining)]
    return [outcome.summary]
