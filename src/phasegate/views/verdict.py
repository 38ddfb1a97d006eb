"""The top of the run page: where the run stands and why, what to do, and the attempts that led there."""

from collections.abc import Sequence

from phasegate.analysis.edges import count_of
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import COMPLETED
from phasegate.engine import budgets
from phasegate.runtime.run import Run, node_of
from phasegate.text.phrases import counted
from phasegate.views import backlog
from phasegate.views.advice import Commands, next_steps


def sentence(run: Run, trail: Sequence[Entry]) -> tuple[str | None, str]:
    """The rule that brought the run to its state, and why, with the count against the limit."""
    position, last = node_of(run).position, next((entry for entry in reversed(trail) if entry.rule), None)
    rule, plan = last.rule if last else None, position.plan
    if run.error:
        return rule, run.error.message.partition("\n")[0]
    if run.state == COMPLETED:
        done = f"{plan.done:,} of {_counted(plan.total, 'task')}" if plan.total else "The work"
        skipped = f", and {len(plan.skipped):,} skipped" if plan.skipped else ""
        steps = "" if run.machine.backlog else f" in {_counted(run.metrics.steps, 'step')}"
        return rule, f"{done} done{steps}{skipped}."
    if run.machine.backlog and run.state not in run.machine.states:
        return rule, f"Of its tasks, {backlog.counts([task.status for task in run.tasks])}."
    if last and last.reason and (last.outcome or last.fault):
        return rule, last.reason
    task = f"Task {plan.current:,} of {plan.total:,}" if plan.current else "The run"
    return rule, f"{task} has used {position.counters.steps:,} of its {_counted(run.machine.limits.steps, 'step')}."


def _counted(number: int, noun: str) -> str:
    return counted(number, noun).replace(str(number), f"{number:,}")


def advice(run: Run, commands: Commands) -> list[tuple[str, str]]:
    """What a person can do now, each with its command if it has one."""
    ends = {"the open errors": run.open_errors, "the skipped tasks": node_of(run).position.plan.skipped}
    loose = " and ".join(name for name, found in ends.items() if found)
    ways = list(next_steps(run, commands))
    if run.state == COMPLETED and node_of(run).position.branch:
        ways.append((f"Read what came of it below{f', and look over {loose}' if loose else ''}.", ""))
    elif not ways and loose:
        ways.append((f"Look over {loose} below.", ""))
    return ways or [("Nothing: the run is complete.", "")]


def _is_charged(entry: Entry, budget: str) -> bool:
    if budget == budgets.TIME:
        return bool(entry.seconds or entry.wait)
    return bool(entry.usage and (entry.usage.cost or budget == budgets.TOKENS))


def counted_attempts(run: Run, trail: Sequence[Entry]) -> list[Entry]:
    """The entries that the rule which stopped the run looked at, the oldest first."""
    if not (trail and run.error):
        return []
    last = trail[-1]
    if last.rule in ("retries-exhausted", "permanent-fault"):
        return [entry for entry in trail if entry.fault and entry.step == last.step]
    if last.rule in budgets.RULES:
        resumed = max((entry.seq for entry in trail if entry.kind is Kind.RESUME), default=0)
        return [entry for entry in trail if entry.seq > resumed and _is_charged(entry, last.rule)]
    if last.steps is None:
        return [last]
    accepted = [entry for entry in trail if entry.steps]
    if last.rule == "blocking-error":
        return [entry for entry in accepted if entry is last or _reports_blocker(run, entry)]
    if not (last.rule or "").endswith("-limit"):
        return [last]
    # `steps` says how far back the counters were last cleared.
    since, count = accepted[-last.steps :], count_of(last) or 1
    own = [entry for entry in since if entry.source == last.source]
    if last.rule == "stall-limit":
        return [entry for entry in own if entry.code is Code.PARTIAL][-count:]
    by_state = last.rule != "step-limit" and [entry.code for entry in own[-count:]] == [last.code] * count
    return (own if by_state else since)[-count:]


def _reports_blocker(run: Run, entry: Entry) -> bool:
    outcome = entry.claim or entry.outcome
    reported = {report.error_code for report in outcome.errors} if outcome else set()
    return any(error.severity == "P1" and error.error_code in reported for error in run.open_errors)
