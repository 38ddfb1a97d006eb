"""Read a reply as an outcome or a fault.

Whatever is not needed for an exact report is imported when it is first used.
"""

from __future__ import annotations

import io
import time
from collections.abc import Mapping
from contextlib import closing
from typing import IO, TYPE_CHECKING, Any

from attrs import evolve

from phasegate.contract import fields, sizes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Author, Result
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import CLASSES, Outcome, Success, outcome_from
from phasegate.contract.step import Step, briefing_of
from phasegate.replies.json_values import TOO_MANY, is_crowded, whole_value
from phasegate.replies.spelling import NONE_STARTS, plain, says_none
from phasegate.text.decoding import decode, encoding_of

if TYPE_CHECKING:
    from phasegate.replies.programs.envelope import Exit

_EVENT_KEYS = ("type", "response", "error")
"""Every event of an agent program has one of these."""
_RESPONSE_KEYS = ("type", "object", "role")
"""And every response of an SDK has one of these."""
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
        result = evolve(reply, content=read.content, usage=reply.usage or read.usage, author=author)
        return evolve(result, session=reply.session or read.session, denied=reply.denied or read.denied)
    if isinstance(reply, Fault):
        return Result(reply)
    from phasegate.replies.message import read_data

    try:
        data = reply.to_dict() if isinstance(reply, Outcome | ErrorReport) else _dump_of(reply)
        return _read_events(data, step) or read_data(data, step)
    except Exception as error:  # The caller's own objects can raise anything when they are looked at.
        return Result(rejection([f"The reply could not be read ({type(error).__name__}). Send JSON data."]))


def is_reply(value: object) -> bool:
    """Whether the value is of a type that is read at all, whatever it says."""
    plain_types = (Outcome | ErrorReport | Result | Fault, str, bytes, bytearray, Mapping, list, tuple)
    return isinstance(value, plain_types) or _dump_of(value) is not value


def _dump_of(reply: Any) -> object:
    """The dump of an SDK's response. Anything else stays as it is."""
    if not hasattr(type(reply), "model_dump"):
        return reply
    from phasegate.replies.responses import response_in

    # The SDKs fill their objects without validating them, which Pydantic would warn of here.
    return dump if response_in(dump := reply.model_dump(warnings=False)) else reply


def read_output(stream: IO[bytes], step: Step | None = None, ended: Exit | None = None) -> Result:
    """Like `read_reply`, for a seekable file. An envelope's events are read in bounded memory.

    `ended` is how the program that printed it ended, which tells more of its errors.
    """
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    if size > sizes.MIB:
        from phasegate.replies.transcript import LONGEST_EVENT, Transcript, pieces_of

        encoding = encoding_of(stream.read(4))
        stream.seek(0)
        longest = LONGEST_EVENT if size > sizes.REPLY_BYTES else sizes.REPLY_BYTES
        transcript = Transcript(longest)
        with closing(pieces_of(stream, encoding, longest)) as pieces:
            transcript.read(pieces)
        if transcript.certain or size > sizes.REPLY_BYTES:
            return transcript.result(step, ended)
        stream.seek(0)
    return _read_text(decode(stream.read(size), errors="replace"), step, ended)


def _exact(reply: Any, step: Step | None) -> Outcome | None:
    """The reply as an outcome, if it is spelled exactly and has nothing that the step must check. Most replies are."""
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


def _read_text(text: str, step: Step | None, ended: Exit | None = None) -> Result:
    cleaned = plain(text)
    data = whole_value(cleaned)
    if data is None and is_crowded(cleaned):
        return Result(rejection([f"The reply is too large: {TOO_MANY}. Send only the report."]))
    if outcome := _exact(data, step):
        return Result(outcome)
    from phasegate.replies.message import read_data, without_echo

    if result := _read_events(data, step, ended):
        return result
    if isinstance(data, dict):
        return read_data(data, step, text)
    if any(f'"{key}"' in cleaned for key in _EVENT_KEYS):
        from phasegate.replies.transcript import Transcript

        transcript = Transcript()
        transcript.read([without_echo(cleaned, step).lstrip()])
        if transcript.envelope:
            own = None if transcript.certain else _read_plain(text, step, ended)
            return own if own and not isinstance(own.content, Fault) else transcript.result(step, ended)
    return _read_plain(text, step, ended)


def _read_plain(text: str, step: Step | None, ended: Exit | None) -> Result:
    """Labels and YAML have no closing mark, so only the way that their program ended can show a cut.

    Any failure tells against a SUCCESS. Another report is doubted only after a kill within a line, since a script may
    well give one and then fail, or give one as it is told to stop.
    """
    from phasegate.replies.message import read_message

    result = read_message(text, step)
    if not (ended and (ended.status or ended.out_of_time)):
        return result
    is_doubted = isinstance(result.content, Success) or (ended.was_killed and not text.endswith("\n"))
    return read_message(text, step, cut=True) if is_doubted else result


def _read_events(data: object, step: Step | None, ended: Exit | None = None) -> Result | None:
    """What an SDK's response, or a program's event or list of events, comes to. None if the data is none of them."""
    if isinstance(data, Mapping) and any(key in data for key in _RESPONSE_KEYS):
        from phasegate.replies.responses import response_in

        if response := response_in(data):
            return response.result(step)
    if not (isinstance(data, list | tuple) or (isinstance(data, Mapping) and any(key in data for key in _EVENT_KEYS))):
        return None
    from phasegate.replies.transcript import Transcript

    transcript = Transcript()
    return transcript.result(step, ended) if transcript.take(data) else None
