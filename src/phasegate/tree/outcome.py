"""A stopped run as one outcome, for a parent run."""

from attrs import evolve

from phasegate.contract.exceptions import InvalidArgument, InvalidOutcome
from phasegate.contract.outcomes import Failure, Missing, Outcome, Success
from phasegate.definition.machine import HALTED, STOPS
from phasegate.engine.handoff import Handoff
from phasegate.engine.join import fitting
from phasegate.engine.metrics import Tally, gathered
from phasegate.text.phrases import clip, counted
from phasegate.tree.node import Node
from phasegate.tree.totals import whole_ledger
from phasegate.tree.tree import Tree


def outcome_of(tree: Tree, run: Node, tally: Tally) -> Outcome:
    position, name = run.position, f"The run {run.id} of {run.machine.name}"
    if position.state not in STOPS:
        raise InvalidArgument(f"{name} has not stopped: it is in {position.state}.", "Drive it to a stop first.")
    errors = fitting(entry.as_report() for entry in whole_ledger(tree, run))
    if position.stop is None:
        # A snapshot of format 1 has no deliverables in its tally, only those that its position holds.
        results: list[Tally | Success] = [tally, *position.handoff.outcomes.values()]
        plan = position.plan
        left_out = ("Skipped", plan.skipped), ("Not started", range(plan.started + 1, plan.total + 1))
        done = f" {plan.done} of {counted(plan.total, 'task')}" if plan.total else ""
        whole = Success(
            f"{name} completed{done}.",
            gathered(item for result in results for item in result.deliverables),
            gathered(item for result in results for item in result.checks_passed) or [f"{name} reached COMPLETED."],
            gathered(f"{why}: {tree.masked(run.task(number))}" for why, numbers in left_out for number in numbers),
            errors=errors,
        )
        return _with_data(whole, position.handoff)
    error, last = position.stop.error, position.handoff.last
    message, where = clip(error.message, 20_000), f"{name}, in {error.origin}"
    if position.state != HALTED:
        return Failure(f"{name} is {position.state}.", [where], [message], error.recovery or "", errors=errors)
    if isinstance(last, Missing) and error.error_code.endswith("missing"):
        lists = (gathered(items) for items in (last.missing, last.searched, last.alternatives))
        missing, searched, alternatives = lists
        return Missing(missing, searched, clip(last.needed_for, 2_000), alternatives, errors=errors)
    return Missing([message], [where], f"{name} to go on", [error.recovery or ""], errors=errors)


def _with_data(whole: Success, handoff: Handoff) -> Success:
    """Add the last SUCCESS's data. A run whose last task was skipped ends with another outcome."""
    last = handoff.last if isinstance(handoff.last, Success) else next(reversed([*handoff.outcomes.values()]), whole)
    try:
        return evolve(whole, data=last.data)
    except InvalidOutcome:
        left_out = "The last SUCCESS's data does not fit in this outcome beside the rest. `run.data` gives it."
        return evolve(whole, observations=(*whole.observations, left_out))
