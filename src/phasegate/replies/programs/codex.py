"""Codex: `codex exec --json`. Its errors have a message and no code, so they are told apart by their words."""

import re
from datetime import datetime

from phasegate.contract.faults import Fault, http_fault, permanent_fault
from phasegate.replies.programs import wording
from phasegate.replies.programs.envelope import Ending, Envelope, Exit, usage_limit
from phasegate.replies.programs.fields import Event, objects, part, text, tokens

_USAGE_LIMIT = re.compile(r"You\Wve hit your usage limit")
_STATUS = re.compile(r"(?:unexpected status|exceeded retry limit, last status:) ([45]\d\d)\b")
_PERMANENT = re.compile(
    r"Quota exceeded|Missing environment variable|To use Codex with your ChatGPT plan"
    r"|Your access token could not be refreshed"
    r'|\{.*"invalid_request_error"',  # The body of a 400 is passed on as it came.
    re.DOTALL,
)
_OUTGROWN = "Codex ran out of room in the model"
_UNTRUSTED = "Not inside a trusted directory"

# It writes "6:10 PM" for today and "Dec 28th, 2026 6:10 PM" for another day, in local time and always in English.
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_RESET = re.compile(r"[Tt]ry again at (?:(\w{3}) (\d\d?)\w\w, (\d{4}) )?(\d\d?):(\d\d) ([AP])M")


class Codex(Envelope):
    name = "Codex"

    @classmethod
    def prints(cls, event: Event) -> bool:
        kind = text(event.get("type"))
        is_item = kind.startswith("item.") and bool(part(event, "item"))
        return is_item or kind in ("thread.started", "turn.started", "turn.completed", "turn.failed")

    @classmethod
    def complaint(cls, ended: Exit) -> Fault | None:
        if ended.status == 1 and ended.last_line.startswith(_UNTRUSTED):
            return permanent_fault(cls.error(f"{ended.last_line} Run `git init` in the working directory."))
        return None

    @classmethod
    def retell(cls, event: Event) -> list[str] | None:
        kind, item = event.get("type"), part(event, "item")
        if kind == "error" and event.keys() == {"type", "message"}:
            return [wording.error(event["message"])]
        if not cls.prints(event):
            return None
        if kind == "turn.failed":
            return [wording.error(part(event, "error").get("message"))]
        return _begun(item) if kind == "item.started" else _completed(item) if kind == "item.completed" else []

    def take(self, event: Event) -> None:
        kind, item = event.get("type"), part(event, "item")
        if kind == "thread.started":
            self.note_session(event.get("thread_id"))
        elif kind == "turn.started":
            self.closing = None
            self.begin_message()
        elif kind == "item.completed" and item.get("type") == "agent_message":
            self.say(text(item.get("text")) + "\n")
        elif kind == "item.completed" and item.get("type") not in ("reasoning", "error"):
            self.note_work()
        elif kind == "error":
            self.last_error = text(event.get("message"))  # It may be only a reconnect.
        elif kind in ("turn.completed", "turn.failed"):
            self.closing, self.usage = event, tokens(part(event, "usage")) or self.usage
            self.running_totals = ("input_tokens", "output_tokens")

    def close(self, event: Event, ended: Exit) -> Ending:
        if event["type"] == "turn.completed":
            return self.said()
        words = text(part(event, "error").get("message")).strip() or self.last_error
        message = self.error(words)
        if _USAGE_LIMIT.match(words):
            return usage_limit(message, _reset_time(words, ended))
        if status := _STATUS.match(words):
            return http_fault(int(status[1]), message)
        if words.startswith(_OUTGROWN):
            return self.outgrown(message)
        return permanent_fault(message) if _PERMANENT.match(words) else self.failed(message)


def _begun(item: Event) -> list[str]:
    if item.get("type") == "mcp_tool_call":
        return [wording.calls(item.get("tool"), part(item, "arguments"), {})]
    return [wording.does(wording.RUNS, item.get("command"))] if item.get("type") == "command_execution" else []


def _completed(item: Event) -> list[str]:
    """Some versions print an edit only once it is made."""
    kind = item.get("type")
    if kind == "agent_message":
        return wording.says(item.get("text"))
    if kind == "error":
        return [wording.error(item.get("message"))]
    if kind == "web_search":
        return [wording.does("Searches", item.get("query"))]
    told = [
        wording.does("Deletes" if change.get("kind") == "delete" else wording.EDITS, change.get("path"))
        for change in objects(item.get("changes"))
    ]
    if item.get("status") in ("failed", "declined"):
        told.append(wording.fails(item.get("aggregated_output") or part(item, "error").get("message")))
    return told


def _reset_time(words: str, ended: Exit) -> float | None:
    """The end of the minute that the words name, since they leave out the seconds. None if that is past."""
    if not (named := _RESET.search(words)):
        return None
    month, day, year, hour, minute, half = named.groups()
    now = ended.now()
    try:
        date = datetime(int(year), _MONTHS.index(month) + 1, int(day)) if month else datetime.fromtimestamp(now)
        hours = int(hour) % 12 + 12 * (half == "P")
        reset = datetime(date.year, date.month, date.day, hours, int(minute)).timestamp() + 60
    except (ValueError, OverflowError):
        return None
    return reset if reset > now else None
