"""Do a step with a Python function."""

import inspect

from phasegate.contract.events import Result
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import Fault, classify, permanent_fault
from phasegate.contract.step import source_of
from phasegate.execution.attempt import Attempt, timed_out
from phasegate.execution.debugging import placed
from phasegate.execution.host import Handler
from phasegate.execution.runners import OutOfTime
from phasegate.executors.settling import read
from phasegate.replies.reader import is_reply
from phasegate.text.phrases import duration


class _NoReply(InvalidArgument):
    """The handler itself is wrong, so another attempt would only pay for another call of the model."""

    def __init__(self, handler: Handler, returned: object) -> None:
        cls, name = type(returned), getattr(handler, "__name__", type(handler).__name__)
        what = "None" if returned is None else f"an object of the type {cls.__name__}"
        super().__init__(
            f"The handler {name} returned {what}, which is not a reply.",
            "Return an outcome, a mapping, the model's text or its response. An object of yours goes in "
            "`Success(..., data=...)`.",
        )


async def call_handler(attempt: Attempt, handler: Handler) -> Result:
    """A coroutine is cancelled at the state's time limit. A plain function runs to its end."""
    step = attempt.step
    try:
        reply = await attempt.runner.call(handler, step)
        if inspect.isawaitable(reply):
            reply = await attempt.runner.finish(reply, step.timeout, attempt.watch)
        if not is_reply(reply):
            raise _NoReply(handler, reply)
    except OutOfTime as late:
        return _out_of_time(attempt, await _read(attempt, late.result))
    except _NoReply as error:
        return Result(placed(permanent_fault(str(error)), error, step))
    except Exception as error:
        return Result(placed(classify(error), error, step))
    return await _read(attempt, reply)


async def _read(attempt: Attempt, reply: object) -> Result:
    """The reply's own usage goes on the meter, where it is kept if the result comes too late to count."""
    result = await read(attempt.runner, reply, attempt.step)
    source_of(attempt.step).meter.add(result.usage)
    result.usage = None
    return result


def _out_of_time(attempt: Attempt, late: Result) -> Result:
    """What a cancelled coroutine returned stands, if it is an outcome."""
    from phasegate.replies.error_reply import joined

    if not isinstance(late.content, Fault):
        return late
    doing = f"The handler was cancelled at its time limit of {duration(attempt.step.timeout or 0)}."
    result = timed_out(attempt.step, doing, attempt.context.host.clock.now())
    result.content = joined(result.content, late.content.errors)
    return result
