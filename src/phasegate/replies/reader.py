"""Read a reply as an outcome or a fault.

Whatever is not needed for an exact report is imported when it is first used.
"""

from __future__ import annotations

import io
import json
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import IO, TYPE_CHECKING, Any

from attrs import evolve

from phasegate.contract import fields, sizes
from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.contract.events import Author, Result
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import CLASSES, NO_CHECKPOINT, Outcome, Success, Timeout, outcome_from
from phasegate.contract.step import Step, briefing_of
from phasegate.replies.json_values import TOO_MANY, is_crowded, whole_value
from phasegate.replies.spelling import NONE_STARTS, says_none
from phasegate.text.decoding import decode
from phasegate.text.json_data import dumps, freeze
from phasegate.text.phrases import counted, without_escapes

if TYPE_CHECKING:
    from phasegate.replies.envelopes import Envelope, Message, TurnLimit
    from phasegate.replies.transcript import Transcript

_TOO_LARGE = (
    f"The reply is larger than the limit of {sizes.REPLY_BYTES // sizes.MIB} MiB. "
    "Put long material in a file, and send only the report."
)
_LISTS = {
    cls: tuple(name for name, rule in cls.required if rule in (fields.texts, fields.some_texts))
    for cls in CLASSES.values()
}


def read_outcome(reply: object, *, step: Step | None = None) -> Outcome:
    """The outcome in a reply. Raises `InvalidOutcome`, or the fault that an envelope reports."""
    content = read_reply(reply, step).content
    if isinstance(content, Fault):
        raise content.as_exception(time.time())
    return content


def read_reply(reply: object, step: Step | None = None) -> Result:
    """The outcome or the fault in a reply, with any usage that it states. Never raises."""
    if outcome := _exact(reply, step):
        return Result(outcome)
    if isinstance(reply, str):
        if len(reply) <= sizes.REPLY_BYTES // 4:
            return _read_text(reply, step)
        reply = reply.encode(errors="replace")  # It may be past the limit, which is in bytes.
    if isinstance(reply, bytes | bytearray):
        return read_output(io.BytesIO(reply), step)
    if isinstance(reply, Result):
        # What the engine wrote, for an exit status or a time limit, could not make the step's choices.
        read = read_reply(reply.content, None if reply.author is Author.ENGINE else step)
        author = reply.author if read.author is Author.AGENT else read.author
        return evolve(reply, content=read.content, usage=reply.usage or read.usage, author=author)
    if isinstance(reply, Fault):
        return Result(reply)
    try:
        data = reply.to_dict() if isinstance(reply, Outcome | ErrorReport) else reply
        return _read_envelope(data, step) or _read_data(data, step)
    except Exception as error:  # The caller's own objects can raise anything when they are looked at.
        return Result(rejection([f"The reply could not be read ({type(error).__name__}). Send JSON data."]))


def read_output(stream: IO[bytes], step: Step | None = None) -> Result:
    """Like `read_reply`, for a seekable file. An envelope's events are read in bounded memory."""
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if size > sizes.MIB:
        from phasegate.replies.transcript import LONGEST_EVENT, Transcript, pieces_of

        encoding = json.detect_encoding(stream.read(4))
        stream.seek(0)
        longest = LONGEST_EVENT if size > sizes.REPLY_BYTES else sizes.REPLY_BYTES
        transcript = Transcript(longest)
        with closing(pieces_of(stream, encoding, longest)) as pieces:
            transcript.read(pieces)
        if transcript.certain or size > sizes.REPLY_BYTES:
            return _unwrap(transcript, step)
        stream.seek(0)
    return _read_text(decode(stream.read(size), errors="replace"), step)


def _exact(reply: Any, step: Step | None) -> Outcome | None:
    """The short cut: an outcome that needs no respelling, and has nothing for the step to check."""
    if type(reply) is dict:
        try:
            reply = outcome_from(reply)
        except Exception:
            return None
        if reply.errors:  # Their keys may be spelled another way.
            return None
    lists = _LISTS.get(type(reply))
    if lists is None or reply.extra or reply.return_to or reply.resolves or getattr(reply, "tasks", None):
        return None
    if step and briefing_of(step).requirements.omissions(reply.code, None, reply.data):
        return None
    for name in lists:
        items = getattr(reply, name)
        if items and items[0][0] in NONE_STARTS and says_none(items, remarks=True):
            return None
    return reply  # type: ignore[no-any-return]


def _read_text(text: str, step: Step | None) -> Result:
    plain = _plain(text)
    data = whole_value(plain)
    if data is None and is_crowded(plain):
        return Result(rejection([f"The reply is too large: {TOO_MANY}. Send only the report."]))
    if outcome := _exact(data, step):
        return Result(outcome)
    if result := _read_envelope(data, step):
        return result
    if isinstance(data, dict):
        return _read_data(data, step, text)
    if any(key in plain for key in ('"type"', '"response"', '"error"')):
        from phasegate.replies.transcript import Transcript

        transcript = Transcript()
        transcript.read([_without_echo(plain, step).lstrip()])
        if transcript.envelope:
            own = None if transcript.certain else _read_message(text, step)
            return own if own and not isinstance(own.content, Fault) else _unwrap(transcript, step)
    return _read_message(text, step)


def _read_message(text: str, step: Step | None) -> Result:
    """An agent's own text, which is no envelope."""
    plain = _plain(text)
    if isinstance(data := whole_value(plain), dict):
        return _read_data(data, step, text)
    from phasegate.replies.prose import read_prose

    return _result(read_prose(_without_echo(plain, step), step), text)


def _read_data(data: object, step: Step | None, text: str | None = None) -> Result:
    from phasegate.replies.raw_report import NO_REPORT, Draft

    content = Draft.of(data).read(step) if isinstance(data, Mapping) else rejection([NO_REPORT], None, _errors_of(data))
    if text is None and data is not None and isinstance(content, Fault):
        with suppress(ValueError):
            text = dumps(freeze(data, depth=2 * sizes.DEPTH, size=sizes.OUTCOME_BYTES))
    return _result(content, text)


def _errors_of(data: object) -> list[ErrorReport]:
    """The errors in data that is not the report that stands: one report of any kind, or a list of them."""
    from phasegate.replies.error_reply import well_formed
    from phasegate.replies.raw_report import Draft

    items = data if isinstance(data, list | tuple) else [data]
    plain = (item.to_dict() if isinstance(item, Outcome | ErrorReport) else item for item in items)
    return well_formed(Draft.of(item).errors(Severity.P3) for item in plain if isinstance(item, Mapping))


def _read_envelope(data: object, step: Step | None) -> Result | None:
    """What an event or a list of events comes to. None if the data is neither."""
    if not isinstance(data, Mapping | list | tuple) or (isinstance(data, Mapping) and "code" in data):
        return None
    from phasegate.replies.transcript import Transcript

    transcript = Transcript()
    return _unwrap(transcript, step) if transcript.take(data) else None


def _unwrap(transcript: Transcript, step: Step | None) -> Result:
    """What an envelope comes to, with every error that the agent reported in it, however it ended."""
    from phasegate.replies.envelopes import Message
    from phasegate.replies.error_reply import joined
    from phasegate.replies.prose import errors_in

    if (envelope := transcript.envelope) is None:
        return Result(rejection([_TOO_LARGE]))
    ending, last = envelope.ending(), envelope.closing or {}
    result = _read_ending(envelope, ending, transcript.noise, step)
    texts = [text.strip() for text in (envelope.text, last.get("result"), transcript.noise) if isinstance(text, str)]
    read = ending.text.strip() if isinstance(ending, Message) and ending.structured is None else None
    unread = (_without_echo(_plain(text), step) for text in texts if text != read)
    errors = [*envelope.errors, *(report for text in unread for report in errors_in(text))]
    if not isinstance(ending, Message):
        errors += _errors_of(last.get("structured_output"))
    result.content = joined(result.content, errors)
    return result


def _read_ending(envelope: Envelope, ending: Message | TurnLimit | Fault, noise: str, step: Step | None) -> Result:
    from phasegate.replies.envelopes import TurnLimit
    from phasegate.replies.prose import speaks_against_success
    from phasegate.replies.raw_report import DENIED

    usage = envelope.usage
    if isinstance(ending, Fault):
        return Result(ending, usage)
    if isinstance(ending, TurnLimit):
        return Result(_out_of_turns(envelope.tool, ending.turns, step), usage, Author.ENGINE)
    if ending.structured is None:
        content, beside = _read_message(ending.text, step).content, [noise]
    else:
        content, beside = _read_data(ending.structured, step).content, [noise, ending.text]
    if isinstance(content, Success) and any(speaks_against_success(_plain(text)) for text in beside if text):
        content = rejection([DENIED], ending.text or dumps(content.to_dict()), content.errors)
    return Result(content, usage)


def _out_of_turns(tool: str, turns: int | None, step: Step | None) -> Timeout:
    from phasegate.replies.error_reply import work_of

    # What was left last time is the best word on what is left now, if there is room for it.
    left = step.remaining if step and sum(map(len, step.remaining)) < sizes.OUTCOME_BYTES // 16 else ()
    return Timeout(
        f"{tool} reached its turn limit.",
        f"after {counted(turns, 'turn')}" if turns else "at the turn limit",
        left or (work_of(step),),
        NO_CHECKPOINT,
    )


def _result(content: Outcome | Fault, text: str | None) -> Result:
    """A rejection takes the rejected text with it, to show when asking again."""
    if isinstance(content, Fault) and content.problems and text and not text.isspace():
        content = evolve(content, reply=text)
    return Result(content)


def _plain(text: str) -> str:
    text = without_escapes(text).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _without_echo(text: str, step: Step | None) -> str:
    prompt = step.prompt.strip() if step else ""
    return text.replace(prompt, "\n") if prompt else text
