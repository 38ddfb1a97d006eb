"""What every reply goes through before it is decided, whichever front end it came by: read, verify and mask."""

from __future__ import annotations

from collections.abc import Sequence

from attrs import evolve

from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import ChecksRequired
from phasegate.contract.faults import Fault, shortened
from phasegate.contract.outcomes import NO_CHECKPOINT, Success, Timeout
from phasegate.contract.step import Step, source_of
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Check
from phasegate.execution.runners import Runner
from phasegate.execution.verification import objections
from phasegate.replies.reader import read_reply
from phasegate.text.phrases import clip, one_line

_LONG_REPLY = 10_000
_MOST_DENIED = 20


async def read(runner: Runner, reply: object, step: Step) -> Result:
    """A long text takes long enough to read that an event loop should not."""
    if isinstance(reply, str | bytes) and len(reply) > _LONG_REPLY:
        return await runner.briefly(lambda: read_reply(reply, step))
    return read_reply(reply, step)


async def settle(attempt: Attempt, result: Result) -> Result:
    """Verify a SUCCESS, look at the files if the machine watches them, and then mask the result."""
    context = attempt.context
    if isinstance(result.content, Success):
        require_checks(attempt.step.path, context.checks)

    async def verify() -> None:
        if isinstance(result.content, Success):
            result.objections = await objections(attempt, result.content)

    if context.machine.watches and not context.dry:
        from phasegate.execution.judging import judge

        await judge(attempt, result, verify)
    else:
        await verify()
    result.usage = source_of(attempt.step).meter.plus(result.usage)
    context.secrets.result(result, context.machine.states)
    result.denied, result.last_words = tuple(one_line(call, 200) for call in result.denied[-_MOST_DENIED:]), None
    if isinstance(result.content, Fault):
        result.content = shortened(result.content)
    elif isinstance(result.content, Timeout) and result.author is Author.ENGINE:
        kept = result.checkpoint or source_of(attempt.step).latest_checkpoint()
        result.content = evolve(result.content, checkpoint=clip(kept or NO_CHECKPOINT, 50_000))
    if context.site and context.machine.has_backlog:
        from phasegate.execution.landing import land_own_change

        await attempt.runner.at_length(lambda: land_own_change(attempt, result))
    if attempt.opened:
        result.log = attempt.opened.log_name
    return result


def require_checks(path: str, checks: Sequence[Check] | None) -> None:
    if checks is None:
        raise ChecksRequired(
            f"The run was started with Python checks on {path}, and was opened without them.",
            "Open it from Python with the same `checks=`.",
        )
