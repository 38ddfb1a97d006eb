"""LangGraph's interrupts: ours, which ask a person, and those of a handler or a check, which must pass the driver."""

import inspect
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any, NoReturn

from langgraph.errors import GraphBubbleUp, GraphRecursionError
from langgraph.types import interrupt

from phasegate.adapters.arguments import checked_arguments
from phasegate.adapters.langgraph.state import storable
from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.faults import describe
from phasegate.contract.step import Step
from phasegate.execution.attempt import timed_out
from phasegate.execution.runners import Runner
from phasegate.runtime import acts
from phasegate.runtime.run import Run, live_of, parse_act
from phasegate.views.run_data import run_data

_RESUME: dict[str, type] = {"note": str, "to": str, "skip": bool, "resolves": list, "unprotect": bool}
_REPORT: dict[str, type] = {"by": str, "result": object}


async def ask_person(run: Run, runner: Runner) -> None:
    """Interrupt until an answer moves the run. Raising would wedge the thread: LangGraph replays its answers."""
    form = '{"by": "your name", "result": an outcome}' if run.step else '{"note": "what you changed"}'
    question = run_data(run) | {"answer": f'Resume with {form}, or with {{"cancel": "why"}}.', "problem": None}
    asked = live_of(run).tree.version
    while True:
        answer = interrupt(storable(question))
        try:
            return await _take(run, answer, runner)
        except PhasegateError as error:
            if live_of(run).tree.version != asked:  # It came too late, and the step has ended in a TIMEOUT.
                return None
            question = question | {"problem": str(error)}


async def _take(run: Run, answer: object, runner: Runner) -> None:
    if isinstance(answer, Mapping) and answer.get("cancel") is not None:
        act = parse_act(run, "cancel", note=checked_arguments(answer, {"cancel": str}, ["cancel"])["cancel"])
    elif run.step:
        given = checked_arguments(answer, _REPORT, _REPORT)
        act = parse_act(run, "report", reply=given["result"], by=given["by"])
    else:
        act = parse_act(run, "resume", **checked_arguments(answer, _RESUME, ["note"]))
    await acts.carry_out(live_of(run), run.id, act, runner)


class Carried(BaseException):
    """Takes an interrupt past the driver, to which every `Exception` of a handler or a check is a failure."""


def guarded(function: Callable[..., Any], on_error: Callable[[Step, Exception], object]) -> Callable[..., Any]:
    """A handler or a check, plain or async, whose exceptions go to `on_error`."""

    async def awaited(step: Step, reply: Awaitable[object]) -> object:
        try:
            return await reply
        except Exception as error:
            return on_error(step, error)

    def call(step: Step, *claim: object) -> object:
        try:
            reply = function(step, *claim)
        except Exception as error:
            return on_error(step, error)
        return awaited(step, reply) if inspect.isawaitable(reply) else reply

    call.__name__ = getattr(function, "__name__", type(function).__name__)
    return call


def handler_raised(step: Step, error: Exception) -> object:
    causes = list(_leaves(error))
    if all(isinstance(cause, GraphRecursionError) for cause in causes):
        return timed_out(step, f"The agent reached a limit. {describe(causes[0])}", time.time())
    return pass_on(step, error)


def pass_on(_: Step, error: Exception) -> NoReturn:
    """Raise the error again, or carry the interrupt that is in it."""
    for cause in _leaves(error):
        if isinstance(cause, GraphBubbleUp):
            raise Carried(cause) from None
    raise error


def _leaves(error: Exception) -> Iterator[Exception]:
    """The error itself, or each one that a `TaskGroup` has wrapped in it."""
    if isinstance(error, ExceptionGroup):
        for part in error.exceptions:
            yield from _leaves(part)
    else:
        yield error
