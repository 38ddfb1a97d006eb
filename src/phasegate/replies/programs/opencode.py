"""opencode: `opencode run --format json`. It has no closing event, so a step that calls no tool serves as one."""

import re

from phasegate.contract.client_errors import first_time
from phasegate.contract.events import added
from phasegate.contract.faults import Fault, http_fault, permanent_fault
from phasegate.replies.programs import wording
from phasegate.replies.programs.envelope import CUT_SHORT, Ending, Envelope, Exit, cut_short, usage_limit
from phasegate.replies.programs.fields import Event, http_status, part, text, total, usage

_KINDS = ("step_start", "step_finish", "text", "reasoning", "tool_use", "error")
_USAGE_LIMIT = re.compile(r"(?i)usage.?limit")
# While it sits out a limit by itself, it prints no event. With `--print-logs` this line is all that shows.
_WAITING = re.compile(r'timestamp=\S+ level=ERROR .*message="stream error" (?:.*?error\.error=)?(.*)')
_ANY_LIMIT = re.compile(r"(?i)(?:usage|rate).?limit|limit (?:reached|exceeded)|quota|too many requests")
_TOOLS = {
    "bash": (wording.RUNS, "command"),
    "read": (wording.READS, "filePath"),
    "edit": (wording.EDITS, "filePath"),
    "write": (wording.EDITS, "filePath"),
}


class OpenCode(Envelope):
    name = "opencode"

    @classmethod
    def prints(cls, event: Event) -> bool:
        has_content = bool(part(event, "part") or part(event, "error"))
        return event.get("type") in _KINDS and "sessionID" in event and has_content

    @classmethod
    def complaint(cls, ended: Exit) -> Fault | None:
        logged = _WAITING.match(ended.last_line) if ended.out_of_time else None
        if logged and _ANY_LIMIT.search(logged[1]):
            return usage_limit(f"{cls.name} was still waiting at its time limit, after this error: {logged[1]}")
        return None

    @classmethod
    def retell(cls, event: Event) -> list[str] | None:
        """It prints a tool call only once that has ended."""
        if not cls.prints(event):
            return None
        piece, error = part(event, "part"), part(event, "error")
        if event["type"] == "error":
            return [wording.error(part(error, "data").get("message") or error.get("name"))]
        if event["type"] == "tool_use":
            state = part(piece, "state")
            failed = state.get("status") == "error" or part(state, "metadata").get("exit")
            call = wording.calls(piece.get("tool"), part(state, "input"), _TOOLS)
            return [call, wording.fails(state.get("error") or state.get("output"))] if failed else [call]
        return wording.says(piece.get("text")) if event["type"] == "text" else []

    def take(self, event: Event) -> None:
        kind, piece = event.get("type"), part(event, "part")
        self.note_session(event.get("sessionID"))
        if kind == "text":
            self.say(text(piece.get("text")) + "\n")
        elif kind == "step_start":
            self.closing = None
        elif kind == "step_finish":
            self._count(piece)
            if piece.get("reason") == "tool-calls":
                self.note_work()  # The text of a step can come after its `tool_use`.
            elif self.closing is None:
                self.closing = event
        elif kind == "tool_use":
            self.note_work()
        elif kind == "error":
            self.closing = event

    def _count(self, step: Event) -> None:
        tokens = part(step, "tokens")
        inputs = total(tokens.get("input"), *map(part(tokens, "cache").get, ("read", "write")))
        if used := usage(step.get("cost"), inputs, total(tokens.get("output"), tokens.get("reasoning"))):
            self.usage = added(self.usage, used)

    def close(self, event: Event, ended: Exit) -> Ending:
        if (reason := part(event, "part").get("reason")) in CUT_SHORT:
            return cut_short(self.text)
        if reason in ("content-filter", "error"):
            return self.failed(f"The model did not finish its reply ({reason}).")
        if event["type"] != "error":
            return self.said()
        kind, data = text(part(event, "error").get("name")), part(part(event, "error"), "data")
        message = self.error(data.get("message"), kind)
        if kind == "ContextOverflowError":
            return self.outgrown(message)
        if kind == "ProviderAuthError":
            return permanent_fault(message)
        if not (status := http_status(data.get("statusCode"))):
            return self.failed(message)
        asked = first_time(part(data, "responseHeaders").get("retry-after"))
        if status == 429 and not any(asked.values()) and _USAGE_LIMIT.search(message):
            return usage_limit(message)
        fault = http_fault(status, message, **asked)
        return self.failed(message) if fault.permanent and data.get("isRetryable") is True else fault
