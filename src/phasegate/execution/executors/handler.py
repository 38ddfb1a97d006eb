"""Do a step with a Python function."""

import inspect

from phasegate.contract.events import Result
from phasegate.contract.faults import Fault, classify
from phasegate.execution.attempt import Attempt, timed_out
from phasegate.execution.context import Handler
from phasegate.execution.runners import OutOfTime
from phasegate.execution.settling import read
from phasegate.text.phrases import duration


async def call_handler(attempt: Attempt, handler: Handler) -> Result:
    """A coroutine is cancelled at the state's time limit. A plain function runs to its end."""
    step = attempt.step
    try:
        reply = await attempt.runner.call(handler, step)
        if inspect.isawaitable(reply):
            reply = await attempt.runner.finish(reply, step.timeout, attempt.watch)
    except OutOfTime as late:
        return _out_of_time(attempt, await read(attempt.runner, late.result, step))
    except Exception as error:
        return Result(classify(error))
    return await read(attempt.runner, reply, step)


def _out_of_time(attempt: Attempt, late: Result) -> Result:
    """What a cancelled coroutine returned stands, if it is an outcome."""
    from phasegate.replies.error_reply import joined

    if not isinstance(late.content, Fault):
        return late
    doing = f"The handler was cancelled at its time limit of {duration(attempt.step.timeout or 0)}."
    result = timed_out(attempt.step, doing, attempt.context.clock.now())
    result.content = joined(result.content, late.content.errors)
    return result
