"""Let a workflow's conditions pick an outcome's target. The pick is recorded as `return_to`, so a replay needs none."""

from attrs import evolve

from phasegate.contract.events import Result
from phasegate.contract.exceptions import ChecksRequired, InvalidArgument
from phasegate.contract.faults import Fault, classify, permanent_fault
from phasegate.contract.step import briefing_of
from phasegate.definition.routers import Router
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.debugging import noticed


def required_router(context: Context) -> Router:
    """A workflow's handler brings its own, which also serves a run of an earlier definition."""
    path = context.run.path_of(context.run.state)
    router = getattr(context.host.handlers.get(path), "router", None) or context.tree.root.machine.routers.get(path)
    if router is None:
        raise ChecksRequired(
            f"Python conditions decide where {path} leads, and this process does not have them.",
            "Open the run with `flow.open(store, id)`, or give `approve` or `reject` --workflow app.py:flow. "
            "If the workflow no longer has them, move the run to it with `run.upgrade`.",
        )
    return router


async def choose_target(attempt: Attempt, result: Result) -> None:
    """In a simulation no condition is called, and the script's own `return_to` stands."""
    outcome, state = result.content, attempt.state
    if isinstance(outcome, Fault):
        return
    targets = state.on[outcome.code]
    if attempt.context.tree.dry:
        if outcome.code in state.guarded and outcome.return_to not in (None, *targets):
            cause = f"No {outcome.code} leads from {state.name} to {outcome.return_to!r}."
            raise InvalidArgument(cause, f"Pick {' or '.join(targets)}.")
        return
    router = required_router(attempt.context)
    if outcome.code not in state.guarded:
        return
    if state.delegation and briefing_of(attempt.step).requirements.omissions(outcome.code, None, outcome.data):
        return  # The join's SUCCESS is about to be overruled for its data.
    try:
        target = await attempt.runner.briefly(lambda: router(outcome))
    except Exception as error:
        fault, place = classify(error), noticed(error, attempt.step, "A condition")
        result.content = evolve(
            fault, message=f"A condition raised {fault.message}{place}", errors=tuple(outcome.errors)
        )
        return
    if target in targets:
        result.content = evolve(outcome, return_to=target)
    else:
        message = f"A condition picked {target}, to which this run's machine has no edge from {state.name}."
        result.content = permanent_fault(f"{message} Resume the run with the new machine.")
