"""What Claude Code, Codex and Gemini CLI print around an agent's message.

Each class takes a tool's events one at a time and keeps only what decides the attempt. A tool's own
"success" says that it ran, and nothing about the task. Faults come from fields, never from words.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from phasegate.contract import exit_codes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault, PermanentError, http_fault, rejection
from phasegate.replies.error_reply import well_formed

Event = Mapping[str, Any]


class Message(NamedTuple):
    text: str
    structured: object = None
    """The reply as data, if the tool was given a schema."""


class TurnLimit(NamedTuple):
    turns: int | None = None


class Envelope:
    tool: ClassVar[str]

    def __init__(self, longest: int) -> None:
        self.longest = longest
        self.closing: Event | None = None
        self.usage: Usage | None = None
        self.retry_at: float | None = None
        self.last_error = ""
        self.worked = False
        """Whether a tool has run since the agent last spoke."""
        self.errors: list[ErrorReport] = []
        """Those reported in the messages that have been let go."""
        self.message, self.lost = bytearray(), False

    @property
    def text(self) -> str:
        return self.message.decode(errors="surrogatepass")

    def note_work(self) -> None:
        self.worked = True

    def begin_message(self) -> None:
        from phasegate.replies.prose import errors_in  # A bare JSON reply should not have to load it.

        if reported := errors_in(self.text):
            self.errors = well_formed([self.errors, reported])
        self.message, self.lost = bytearray(), False

    def say(self, text: str) -> None:
        self.closing, self.worked = None, False
        self.lost = self.lost or len(self.message) + len(text) > self.longest
        if not self.lost:
            self.message += text.encode(errors="surrogatepass")

    def lose(self) -> None:
        """Note an event that could not be read. An earlier message must not stand in for it."""
        self.closing, self.lost = None, True

    def take(self, event: Event) -> None:
        raise NotImplementedError

    def close(self, event: Event) -> Message | TurnLimit | Fault:
        raise NotImplementedError

    def ending(self) -> Message | TurnLimit | Fault:
        if self.closing is None:
            return self.failed(f"{self.tool}'s output ends with no closing event.")
        return self.close(self.closing)

    def failed(self, message: str) -> Fault:
        return Fault(message, exit_codes.EXIT_EXEC_AGENT_FAILED, retry_at=self.retry_at)

    def said(self) -> Message | Fault:
        if self.lost:
            limit = self.longest // 2**20
            return rejection([f"The last message is damaged, or larger than the limit of {limit} MiB."])
        return Message(self.text)

    def error(self, *details: object) -> str:
        detail = next((text for text in map(_text, details) if text.strip()), "it gave no reason")
        return f"{self.tool} reported an error: {detail}"


class ClaudeCode(Envelope):
    tool = "Claude Code"
    _STATUSES: ClassVar = {
        "invalid_request": 400,
        "authentication_failed": 401,
        "billing_error": 402,
        "rate_limit": 429,
        "server_error": 500,
    }
    status: int | None = None
    limited = False

    def take(self, event: Event) -> None:
        kind = event.get("type")
        if event.get("parent_tool_use_id"):
            return  # A sub-agent's message is a tool result to the agent itself.
        if kind == "assistant":
            blocks = _part(event, "message").get("content")
            self.begin_message()
            texts = [_text(b.get("text")) for b in _objects(blocks) if b.get("type") == "text"]
            self.say("\n".join(texts))
            self.status = self._STATUSES.get(_text(event.get("error")))
        elif kind == "rate_limit_event":
            info = _part(event, "rate_limit_info")
            self.limited = info.get("status") == "rejected"
            self.retry_at = _amount(info.get("resetsAt")) if self.limited else None
        elif kind == "result":
            self.closing = event
            used = _part(event, "usage")
            kinds = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
            inputs = _total(*map(used.get, kinds))
            cost = _amount(event.get("total_cost_usd"))
            self.usage = _usage(cost, inputs, _total(used.get("output_tokens"))) or self.usage

    def close(self, event: Event) -> Message | TurnLimit | Fault:
        subtype, text = event.get("subtype"), _text(event.get("result"))
        if subtype == "error_max_turns":
            return TurnLimit(_total(event.get("num_turns")))
        if subtype == "error_max_budget_usd":
            return Fault("Claude Code reached its spending cap (--max-budget-usd).", PermanentError.exit_code)
        if subtype == "error_max_structured_output_retries":
            return rejection(["No reply matched the schema. Send a `code` and all four of its fields."], text)
        status = _http_status(event.get("api_error_status"))
        if subtype != "success" or event.get("is_error") or status:
            errors = event.get("errors")
            message = self.error(text, *(errors[:1] if isinstance(errors, list) else ()), subtype)
            if status := status or self.status or (429 if self.limited else None):
                return http_fault(status, message, retry_at=self.retry_at if status == 429 else None)
            return self.failed(message)
        if _text(event.get("terminal_reason")).startswith("aborted"):
            return self.failed("Claude Code was interrupted before it finished.")
        structured = event.get("structured_output")
        return Message(text, structured) if text or structured is not None else self.said()


class Codex(Envelope):
    tool = "Codex"

    def take(self, event: Event) -> None:
        kind, item = event.get("type"), _part(event, "item")
        if kind == "turn.started":
            self.closing = None
            self.begin_message()
        elif kind == "item.completed" and item.get("type") == "agent_message":
            # What it said before its last piece of work was commentary.
            if self.worked:
                self.begin_message()
            self.say(_text(item.get("text")) + "\n")
        elif kind == "item.completed" and item.get("type") not in ("reasoning", "error"):
            self.note_work()
        elif kind == "error":
            self.last_error = _text(event.get("message"))  # It may be only a reconnect.
        elif kind in ("turn.completed", "turn.failed"):
            self.closing = event
            self.usage = _tokens(_part(event, "usage")) or self.usage

    def ending(self) -> Message | TurnLimit | Fault:
        if self.closing is None and self.last_error:
            return self.failed(self.error(self.last_error))
        return super().ending()

    def close(self, event: Event) -> Message | TurnLimit | Fault:
        if event["type"] == "turn.failed":
            return self.failed(self.error(_part(event, "error").get("message"), self.last_error))
        return self.said()


class GeminiCli(Envelope):
    tool = "Gemini CLI"
    KEYS: ClassVar = {"session_id", "response", "stats", "error", "warnings"}
    # The stream names an error's class, and the single object adds its exit status.
    _SET_UP = (
        *("FatalAuthenticationError", "FatalInputError", "FatalSandboxError", "FatalConfigError"),
        *("FatalUntrustedWorkspaceError", 41, 42, 44, 52, 55),
    )
    _STATUSES: ClassVar = {
        "BadRequestError": 400,
        "UnauthorizedError": 401,
        "ForbiddenError": 403,
        "ModelNotFoundError": 404,
        "RetryableQuotaError": 429,
        "TerminalQuotaError": 429,
    }

    def take(self, event: Event) -> None:
        kind, stats = event.get("type"), _part(event, "stats")
        if kind == "message" and event.get("role") == "assistant":
            # A long night's commentary is let go, so that it cannot crowd out the last message.
            if self.worked and (self.lost or len(self.message) > self.longest // 2):
                self.begin_message()
            apart = self.worked or event.get("delta") is False
            self.say("\n" * apart + _text(event.get("content")))
        elif kind in ("tool_use", "tool_result"):
            self.note_work()
        elif kind == "error":
            self.last_error = _text(event.get("message"))
        elif kind == "result":
            self.closing = event
            self.usage = _tokens(stats) or self.usage
        elif kind is None and _is_gemini_object(event):
            self.begin_message()
            self.say(_text(event.get("response")))
            self.closing = event
            used = [_part(model, "tokens") for model in _objects(list(_part(stats, "models").values()))]
            inputs, outputs = (_total(*(part.get(key) for part in used)) for key in ("prompt", "candidates"))
            self.usage = _usage(None, inputs, outputs)

    def close(self, event: Event) -> Message | TurnLimit | Fault:
        if not event.get("error") and event.get("status", "success") == "success":
            return self.said()
        error = _part(event, "error")
        kind, code = _text(error.get("type")), error.get("code")
        message = self.error(error.get("message"), event.get("error"), self.last_error, kind)
        if kind == "FatalTurnLimitedError" or code == 53:
            return TurnLimit()
        if kind in self._SET_UP or code in self._SET_UP:
            return Fault(message, PermanentError.exit_code)
        status = _http_status(code) or self._STATUSES.get(kind)
        return http_fault(status, message) if status else self.failed(message)


def envelope_of(event: object) -> type[Envelope] | None:
    """The tool that alone would print this."""
    if not isinstance(event, Mapping) or "code" in event:
        return None
    kind = _text(event.get("type"))
    if kind in ("thread.started", "turn.started", "turn.completed", "turn.failed"):
        return Codex
    if kind.startswith("item.") and _part(event, "item"):
        return Codex
    if kind in ("system", "result") and "subtype" in event:
        return ClaudeCode
    if (kind in ("assistant", "user") and _part(event, "message")) or kind == "rate_limit_event":
        return ClaudeCode
    marks = {"init": "session_id", "message": "role", "result": "status"}
    if kind in marks and marks[kind] in event:
        return GeminiCli
    return GeminiCli if "type" not in event and _is_gemini_object(event) else None


def is_unmistakable(event: Event) -> bool:
    """Whether a tool's event is one that no log line or quoted API error would look like."""
    bounds = ("thread.started", "turn.started", "turn.completed", "turn.failed", "system", "init", "result")
    return event.get("type") in bounds or any(key in event for key in ("session_id", "stats", "response"))


def _is_gemini_object(event: Event) -> bool:
    error = _part(event, "error")
    answers = isinstance(event.get("response"), str) or ("message" in error and len(error) > 1)
    return answers and ("stats" in event or event.keys() <= GeminiCli.KEYS)


def _part(event: Event, key: str) -> Event:
    return part if isinstance(part := event.get(key), Mapping) else {}


def _objects(value: object) -> list[Event]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _amount(value: object) -> float | None:
    """A finite number that is not negative."""
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 2**53:
        return value
    return None


def _total(*counts: object) -> int | None:
    known = [amount for amount in map(_amount, counts) if amount is not None]
    return int(sum(known)) if known else None


def _http_status(value: object) -> int | None:
    return value if isinstance(value, int) and 400 <= value < 600 else None


def _tokens(used: Event) -> Usage | None:
    return _usage(None, _total(used.get("input_tokens")), _total(used.get("output_tokens")))


def _usage(cost: float | None, inputs: int | None, outputs: int | None) -> Usage | None:
    return None if cost is inputs is outputs is None else Usage(cost, inputs, outputs)
