"""What a script's item means to a run, and the simplest item that means a given event."""

from typing import Any

from attrs import evolve

from phasegate.analysis.samples import BUILDERS, objecting_key, overruled_by, raising
from phasegate.contract.events import Event, Result, Resume, Usage
from phasegate.contract.faults import Fault, PermanentError, TransientError, classify
from phasegate.contract.outcomes import Success
from phasegate.contract.step import Requirements, Step, briefing_of
from phasegate.replies.reader import read_reply
from phasegate.testing.items import Answer, Picking, checked_item, resume
from phasegate.testing.made_up import data_for


def _asked_for(required: Requirements, code: str) -> dict[str, Any]:
    """The least that a state asks of a report beyond its code's own fields: one item a list, and the first target."""
    fields: dict[str, Any] = {}
    if (required.lists or required.data) and code == Success.code:
        fields["data"] = data_for(required)
    if code in required.must_choose and code in required.choices:
        fields["return_to"] = required.choices[code][0]
    return fields


def _asked_of(step: Step | None, code: str) -> dict[str, Any]:
    if step is None:
        return {}
    briefing = briefing_of(step)
    accepts = [{"concern": each.name, "why": "The task calls for it."} for each in briefing.files.concerns]
    extra = {"extra": {"accepts": accepts}} if accepts and code == Success.code else {}
    return _asked_for(briefing.requirements, code) | extra


def reply_of(item: object, step: Step | None = None) -> object:
    """A bare code stands for its builder's outcome, with what the step asks for."""
    if isinstance(item, Picking):
        return BUILDERS[item.code](**_asked_of(step, item.code) | {"return_to": item.target})
    if isinstance(item, str) and item in BUILDERS:
        return BUILDERS[item](**_asked_of(step, item))
    return checked_item(item)


def result_of(item: object, step: Step | None = None) -> Result:
    """How the attempt that an item stands for ends."""
    if not isinstance(item, Answer):
        return Result(classify(item)) if isinstance(item, BaseException) else read_reply(reply_of(item, step), step)
    result = result_of(item.reply, step)
    if item.cost is not None:
        result.usage = evolve(result.usage or Usage(), cost=item.cost)
    if item.tokens is not None:
        result.usage = evolve(result.usage or Usage(), input_tokens=item.tokens, output_tokens=None)
    result.seconds = item.seconds
    if isinstance(result.content, Fault):
        result.content = evolve(result.content, exit_code=item.exit_code or result.content.exit_code)
    else:
        result.objections, result.exit_code = item.objections, item.exit_code
    if item.concern and isinstance(result.content, Success):
        result.scan = raising(item.concern, result.content).scan
    if item.by and isinstance(result.content, Success):
        objected = overruled_by(item.by, result.content)
        result.objections, result.scan = result.objections or objected.objections, objected.scan
    return result


def item_of(event: Event, required: Requirements) -> object:
    """The simplest script item for one of the explorer's events, in a state with these requirements."""
    if isinstance(event, Resume):
        return resume(event.note, to=event.to, skip=event.skip)
    assert isinstance(event, Result)
    content, usage = event.content, event.usage or Usage()
    reply: object
    if isinstance(content, Fault):
        reply = (PermanentError if content.permanent else TransientError)(content.message)
    elif content == BUILDERS[content.code]():
        reply = str(content.code)
    else:
        asked = _asked_for(required, content.code)
        reply = evolve(content, **{key: value for key, value in asked.items() if not getattr(content, key)})
    by = objecting_key(event)
    answer = Answer(reply, () if by else event.objections, usage.cost, None, usage.input_tokens, event.seconds, by)
    if event.scan and event.scan.findings.concerns:
        answer = evolve(answer, concern=event.scan.findings.concerns[0].name)
    return reply if answer == Answer(reply) else answer
