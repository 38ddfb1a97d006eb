"""What every reply goes through before it is decided, whichever front end it came by: read, judge and mask."""

from collections.abc import Sequence

from attrs import evolve

from phasegate.contract.concerns import accepts_in, answers_in
from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import ChecksRequired, InvalidOutcome
from phasegate.contract.faults import Fault, rejection, shortened
from phasegate.contract.outcomes import NO_CHECKPOINT, Success, Timeout
from phasegate.contract.step import Step, briefing_of, source_of
from phasegate.definition.machine import Machine
from phasegate.execution.attempt import Attempt
from phasegate.execution.host import Check, Host
from phasegate.execution.masking import Secrets
from phasegate.execution.runners import Runner
from phasegate.executors.choosing import choose_target
from phasegate.judges.data_class import class_refusals
from phasegate.judges.judging import judge
from phasegate.judges.table import has_judges
from phasegate.replies.reader import read_reply
from phasegate.text.json_data import dumps
from phasegate.text.phrases import clip, one_line
from phasegate.tree.concerns import to_review
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_LONG_REPLY = 10_000
_MOST_DENIED = 20


async def read(runner: Runner, reply: object, step: Step) -> Result:
    """A long text takes long enough to read that an event loop should not."""
    if isinstance(reply, str | bytes) and len(reply) > _LONG_REPLY:
        return await runner.briefly(lambda: read_reply(reply, step))
    return read_reply(reply, step)


async def judge_and_mask(attempt: Attempt, result: Result, *, made_up: bool = False) -> Result:
    """Make a result fit to record: screen its `data`, put it before the judges, and mask its secrets.

    `made_up` says that a simulation invented the data from its schema, which cannot foresee a class's validators.
    """
    context = attempt.context
    if isinstance(result.content, Success):
        require_checks(attempt.step.path, context.checks)
        result.objections = result.objectors = ()
    # The engine cannot be asked again. A join's data is its children's, in which there was no secret.
    if result.author is not Author.ENGINE and not made_up:
        await _screen_data(attempt, result)
    _require_accepts(attempt.step, result)
    if attempt.state.guarded:
        await choose_target(attempt, result)
    if has_judges(context.host, context.tree, context.run):
        await judge(attempt, result)
    if attempt.opened:
        result.log = attempt.opened.log_name
    return masked(result, attempt.step, context.secrets, context.machine)


def needs_a_job(host: Host, tree: Tree, run: Node, result: Result) -> bool:
    """False if a report from outside has only to be `masked`, since there is nothing to screen or to judge."""
    is_guarded = run.machine.states[run.state].guarded
    return has_judges(host, tree, run) or bool(
        is_guarded or to_review(tree, run) or getattr(result.content, "data", None)
    )


def masked(result: Result, step: Step, secrets: Secrets, machine: Machine) -> Result:
    """The result with all that the step has used, and with no secret or overlong text."""
    source = source_of(step)
    result.usage, result.last_words = source.meter.plus(result.usage), None
    secrets.result(result, machine.states)
    if result.denied:
        result.denied = tuple(one_line(call, 200) for call in result.denied[-_MOST_DENIED:])
    if isinstance(result.content, Fault):
        result.content = shortened(result.content)
    elif isinstance(result.content, Timeout) and result.author is Author.ENGINE:
        kept = result.checkpoint or source.latest_checkpoint()
        result.content = evolve(result.content, checkpoint=clip(kept or NO_CHECKPOINT, 50_000))
    return result


async def _screen_data(attempt: Attempt, result: Result) -> None:
    """Reject a report whose `data` holds a secret, since masking would alter it, or is refused by its class."""
    outcome, context = result.content, attempt.context
    if isinstance(outcome, Fault):
        return
    problems = [
        f"`data` holds the value of the secret variable {one_line(name)}. Leave that value out. "
        "If it is no secret, a person can list the variable under `not_secrets` in the machine."
        for name in (context.secrets.variables_in(outcome.data) if outcome.data else ())
    ]
    if not problems and isinstance(outcome, Success):
        problems = await class_refusals(attempt, outcome)
    if problems and result.by and not context.host.is_driver:
        raise InvalidOutcome(problems)  # A person's slip uses up no attempt.
    if problems:
        result.content = rejection(problems, dumps(outcome.to_dict()), outcome.errors)


def _require_accepts(step: Step, result: Result) -> None:
    """Reject a reviewing agent's SUCCESS that leaves a concern unanswered."""
    claim, concerns = result.content, briefing_of(step).files.concerns
    if concerns and isinstance(claim, Success) and result.author is Author.AGENT and not result.by:
        problems = [
            f"The item for `{concern.name}` in `accepts` has an empty `why`. Give your reason there, as text."
            if concern.name in dict(answers_in(claim))
            else f"The concern `{concern.name}` is not answered. If the work is right, add to `accepts` an object "
            "with that name as `concern` and your reason as `why`. If it is not, report FAILURE."
            for concern in concerns
            if concern.name not in accepts_in(claim)
        ]
        if problems:
            result.content = rejection(problems, dumps(claim.to_dict()), claim.errors)


def require_checks(path: str, checks: Sequence[Check] | None) -> None:
    if checks is None:
        raise ChecksRequired(
            f"The run was started with Python checks on {path}, and was opened without them.",
            "Open it from Python with the same `checks=`.",
        )
