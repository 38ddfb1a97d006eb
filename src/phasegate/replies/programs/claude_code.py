"""Claude Code: `claude -p` with `--output-format stream-json` or `json`."""

import re

from attrs import evolve

from phasegate.contract.events import Usage, added
from phasegate.contract.faults import Fault, http_fault, permanent_fault, rejection
from phasegate.replies.message import errors_of
from phasegate.replies.programs import wording
from phasegate.replies.programs.envelope import (
    CUT_SHORT,
    Ending,
    Envelope,
    Exit,
    Message,
    Turn,
    TurnLimit,
    cut_short,
    usage_limit,
)
from phasegate.replies.programs.fields import (
    ANTHROPIC_CACHE,
    Event,
    amount,
    http_status,
    objects,
    part,
    text,
    tokens,
    total,
    usage,
)
from phasegate.replies.prose import errors_in

_STATUSES = {
    "invalid_request": 400,
    "authentication_failed": 401,
    "billing_error": 402,
    "oauth_org_not_allowed": 403,
    "account_on_hold": 403,
    "model_not_found": 404,
    "rate_limit": 429,
    "server_error": 500,
    "overloaded": 529,
}
_NO_SESSION = "No conversation found"
_COST_CARRIES_OVER = [2, 1, 277]
"""From this version on, a resumed session's `total_cost_usd` includes its earlier calls."""
_TOOLS = {
    "Bash": (wording.RUNS, "command"),
    "Read": (wording.READS, "file_path"),
    "Edit": (wording.EDITS, "file_path"),
    "Write": (wording.EDITS, "file_path"),
    "NotebookEdit": (wording.EDITS, "notebook_path"),
}
_MOST_TURNS = 50
_MOST_OPEN_MESSAGES = 100


class ClaudeCode(Envelope):
    name = "Claude Code"

    def __init__(self, longest: int) -> None:
        super().__init__(longest)
        self.running_totals = ("cost",)
        self._status: int | None = None
        self._limit: Event | None = None
        """The usage limit that has been hit."""
        self._last_words = ""
        self._turns: list[Turn] = []
        self._costs: dict[str, float] = {}
        """The latest total of each session."""
        self._tokens = Usage()
        """The tokens of the turns that have ended."""
        self._open_tokens: dict[object, Usage] = {}
        """The tokens of each message of the turn under way. Every block of a message repeats them."""

    @classmethod
    def prints(cls, event: Event) -> bool:
        kind = event.get("type")
        if kind in ("system", "result"):
            return "subtype" in event
        return kind == "rate_limit_event" or (kind in ("assistant", "user") and bool(part(event, "message")))

    @classmethod
    def retell(cls, event: Event) -> list[str] | None:
        kind = event.get("type")
        if not (cls.prints(event) or {"uuid", "session_id", "type"} <= event.keys()):
            return None
        if kind == "result":
            if event.get("is_error") or event.get("subtype") != "success":
                return [wording.error(event.get("result") or event.get("subtype"))]
            # These are its last words again, but with `--output-format json` nothing has come before.
            return ["The turn ends.", *wording.says(event.get("result"))]
        blocks = objects(part(event, "message").get("content"))
        return [line for block in blocks for line in _retold(block, is_agents=kind == "assistant")]

    def take(self, event: Event) -> None:
        kind, message = event.get("type"), part(event, "message")
        if kind == "assistant":
            self._count(message)
        if event.get("parent_tool_use_id"):
            return  # A subagent's message is a tool result to the agent itself.
        self.note_session(event.get("session_id"))
        if kind == "assistant":
            blocks = objects(message.get("content"))
            self.begin_message()
            self.say("\n".join(text(block.get("text")) for block in blocks if block.get("type") == "text"))
            self._last_words = self.text or self._last_words
            self._status = _STATUSES.get(text(event.get("error")))
        elif kind == "rate_limit_event":
            info = part(event, "rate_limit_info")
            self._limit = info if info.get("status") == "rejected" else None
        elif kind == "system" and (version := re.findall(r"\d{1,9}", text(event.get("claude_code_version")))):
            self.running_totals = ("cost",) if list(map(int, version)) >= _COST_CARRIES_OVER else ()
        elif kind == "result":
            self._end_turn(event)

    def _count(self, message: Event) -> None:
        counts = self._open_tokens
        counts[text(message.get("id")) or object()] = _tokens(message)
        if len(counts) > 2 * _MOST_OPEN_MESSAGES:  # The oldest are long complete, and one sum stands for them.
            old = [counts.pop(key) for key in list(counts)[:_MOST_OPEN_MESSAGES]]
            counts[object()] = added(*old)

    def _end_turn(self, result: Event) -> None:
        self.closing = result
        prompted = part(result, "origin").get("kind") in (None, "human")
        self._turns.append(Turn(self.close(result, Exit()), prompted))
        del self._turns[_MOST_TURNS:-_MOST_TURNS]
        self.denied += map(_tool_call, objects(result.get("permission_denials")))
        if (cost := amount(result.get("total_cost_usd"))) is not None:
            session = text(result.get("session_id"))
            self._costs[session] = max(cost, self._costs.get(session, 0))
        self._tokens = added(self._tokens, _tokens(result))
        self._open_tokens.clear()
        self.keep_errors(errors_in(text(result.get("result"))), errors_of(result.get("structured_output")))

    def turns(self, ended: Exit) -> list[Turn]:
        used = added(self._tokens, *self._open_tokens.values())
        cost = sum(self._costs.values()) if self._costs else None
        self.usage = usage(cost, used.input_tokens, used.output_tokens)
        return self._turns if self.closing is not None else super().turns(ended)

    def last_words(self) -> str:
        """A message that only calls a tool has no words, so these may be from an earlier one."""
        return self._last_words

    def close(self, event: Event, ended: Exit) -> Ending:
        subtype, words, reason = (text(event.get(key)) for key in ("subtype", "result", "terminal_reason"))
        if subtype == "error_max_turns":
            return TurnLimit(total(event.get("num_turns")))
        if subtype == "error_max_budget_usd":
            return permanent_fault("Claude Code reached its spending cap (--max-budget-usd).")
        if subtype == "error_max_structured_output_retries":
            return rejection(["No reply matched the schema. Send a `code` and all four of its fields."], words)
        if reason == "prompt_too_long":
            return self.outgrown(self.error(words, reason))
        if subtype != "success" or event.get("is_error") or http_status(event.get("api_error_status")):
            return self._error(event)
        if reason.startswith("aborted"):
            return self.failed("Claude Code was interrupted before it finished.")
        structured = event.get("structured_output")
        if structured is None and event.get("stop_reason") in CUT_SHORT:
            return cut_short(words)
        return Message(words, structured) if words or structured is not None else self.said()

    def _error(self, result: Event) -> Fault:
        errors = result.get("errors")
        first = text(errors[0]) if isinstance(errors, list) and errors else ""
        message = self.error(result.get("result"), first, result.get("subtype"))
        status = http_status(result.get("api_error_status")) or self._status
        if first.startswith(_NO_SESSION):
            self.session = None
        if self._limit is not None and status in (None, 429):
            return usage_limit(message, amount(self._limit.get("resetsAt")))
        return http_fault(status, message) if status else self.failed(message)

    def failed(self, message: str) -> Fault:
        return evolve(super().failed(message), retry_at=amount((self._limit or {}).get("resetsAt")))


def _retold(block: Event, *, is_agents: bool) -> list[str]:
    kind, content = block.get("type"), block.get("content")
    if kind == "tool_use":
        return [wording.calls(block.get("name"), part(block, "input"), _TOOLS)]
    if kind == "tool_result" and block.get("is_error"):
        return [wording.fails(text(content) or "\n".join(text(piece.get("text")) for piece in objects(content)))]
    return wording.says(block.get("text")) if kind == "text" and is_agents else []


def _tokens(holder: Event) -> Usage:
    return tokens(part(holder, "usage"), *ANTHROPIC_CACHE) or Usage()


def _tool_call(denial: Event) -> str:
    """A tool call as Claude Code's permission rules write it, such as `Bash(pytest -q)`."""
    given, tool = part(denial, "tool_input"), text(denial.get("tool_name")) or "a tool"
    subject = next(filter(None, (text(given.get(key)) for key in ("command", "file_path", "url"))), "")
    return f"{tool}({subject})" if subject else tool
