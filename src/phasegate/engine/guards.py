"""The conditions of the rules. Each only looks at the model, in which the outcome is already counted."""

from collections.abc import Callable

from phasegate.contract.error_report import Severity
from phasegate.contract.outcomes import Failure, Missing
from phasegate.definition.machine import STOPS
from phasegate.engine.budgets import Spending
from phasegate.engine.concerns import still_open
from phasegate.engine.fallback import LONGEST_WAIT
from phasegate.engine.model import Model


def always(_: Model) -> bool:
    return True


def too_many_failures(model: Model) -> bool:
    return model.streak >= model.machine.limits.failures


def too_many_timeouts(model: Model) -> bool:
    return model.streak >= model.machine.limits.timeouts


def too_many_stalls(model: Model) -> bool:
    return model.position.counters.stalls(model.state) >= model.machine.limits.stalls


def has_open_p1(model: Model) -> bool:
    return model.position.ledger.entries.has_open(Severity.P1)


def out_of_steps(model: Model) -> bool:
    """Whether `limits.steps` is reached. A move to the controller is let through if it ends a task or the run."""
    if model.position.counters.steps < model.machine.limits.steps:
        return False
    controller, plan = model.machine.controller, model.position.plan
    if controller and model.cell == controller.name:
        return not (plan.current or plan.has_next or controller.finished in STOPS)
    return True


def has_open_concern(model: Model) -> bool:
    return any(not concern.goes_up for concern in still_open(model.position.files))


def is_stale(model: Model) -> bool:
    return model.stale


def was_overruled(model: Model) -> bool:
    return model.overruled


def has_fault(model: Model) -> bool:
    return model.fault is not None


def fault_is_permanent(model: Model) -> bool:
    return model.fault is not None and model.fault.permanent


def out_of_retries(model: Model) -> bool:
    retry = model.machine.states[model.state].retry
    return model.fault is not None and (
        model.position.attempts.retries >= len(retry.waits) or model.fault.asked_wait(model.at) > retry.max_wait
    )


def needs_fallback(model: Model) -> bool:
    """Whether the agent's fault would halt the run, or keep it waiting for long."""
    if model.fault is None or model.by_fallback:
        return False
    return fault_is_permanent(model) or out_of_retries(model) or model.next_wait > LONGEST_WAIT


def out_of(budget: str) -> Callable[[Model], bool]:
    """The guard of one budget's rule."""
    return lambda model: model.fault is None and budget in Spending.of(model.position).reached(model.machine.limits)


def a_child_is_escalated(model: Model) -> bool:
    return model.child_stopped is not None and isinstance(model.child_stopped.outcome, Failure)


def a_child_is_halted(model: Model) -> bool:
    return model.child_stopped is not None and isinstance(model.child_stopped.outcome, Missing)


def has_next_task(model: Model) -> bool:
    return model.position.plan.has_next


def skipped_every_task(model: Model) -> bool:
    return model.position.plan.all_skipped
