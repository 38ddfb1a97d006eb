"""Gemini CLI: `--output-format stream-json`, or the single object of `--output-format json`."""

import re
from array import array

from attrs import evolve

from phasegate.contract.events import Usage
from phasegate.contract.faults import Fault, http_fault, permanent_fault
from phasegate.replies.json_values import value_at
from phasegate.replies.programs import wording
from phasegate.replies.programs.envelope import Ending, Envelope, Exit, Message, TurnLimit, usage_limit
from phasegate.replies.programs.fields import Event, http_status, objects, part, text, total, usage

_MARKS = {"init": "session_id", "message": "role", "result": "status"}
_OBJECT_KEYS = {"session_id", "response", "stats", "error", "warnings"}

# The stream names an error's class, and the single object adds its exit status.
_SET_UP = (
    *("FatalAuthenticationError", "FatalInputError", "FatalSandboxError", "FatalConfigError"),
    *("FatalUntrustedWorkspaceError", 41, 42, 44, 52, 55),
)
# An HTTP error's class is plain `Error`, and the process exits with the HTTP status, of which one byte arrives.
_STATUSES = {status % 256: status for status in (400, 401, 402, 403, 404, 408, 429, 499, 500, 502, 503, 504)}
_CANCELLED = 499  # Google's status for a call that it dropped, which Gemini CLI itself retries.
_ASKED_WAIT = re.compile(r"(?:Suggested retry after|Please retry in) (\d{1,9}(?:\.\d+)?)s\b")
_RESETS_AFTER = re.compile(r"quota will reset after (?=\d)(?:(\d{1,4})h)?(?:(\d\d?)m)?(?:(\d\d?)s)?")
_USAGE_LIMIT = re.compile(r"You have exhausted your (?:daily quota|capacity)")
_OUTGROWN = re.compile(r"input token count .{0,20}exceeds the maximum")

_TOOLS = {
    "run_shell_command": (wording.RUNS, "command"),
    "read_file": (wording.READS, "file_path"),
    "replace": (wording.EDITS, "file_path"),
    "write_file": (wording.EDITS, "file_path"),
}
_STREAM_MARKS = _MARKS | {"tool_use": "tool_id", "tool_result": "tool_id", "error": "severity"}

_OBJECT = re.compile(r'\{\s*"')
_SAME_OPENING = 12
_MOST_RESTARTS = 4


class GeminiCli(Envelope):
    name = "Gemini CLI"

    def __init__(self, longest: int) -> None:
        super().__init__(longest)
        self.chunk_ends = array("Q")

    @classmethod
    def prints(cls, event: Event) -> bool:
        if "type" not in event:
            return _is_single_object(event)
        return _MARKS.get(text(event["type"])) in event

    @classmethod
    def retell(cls, event: Event) -> list[str] | None:
        """A message comes in chunks. They are not joined, since that could put a secret together after its masking."""
        kind, error = text(event.get("type")), part(event, "error").get("message")
        if not ("timestamp" in event and _STREAM_MARKS.get(kind) in event):
            return None
        if kind == "tool_use":
            return [wording.calls(event.get("tool_name"), part(event, "parameters"), _TOOLS)]
        if kind == "error" or event.get("status") == "error":
            return [wording.fails(error) if kind == "tool_result" else wording.error(error or event.get("message"))]
        return wording.says(event.get("content")) if event.get("role") == "assistant" else []

    def begin_message(self) -> None:
        super().begin_message()
        del self.chunk_ends[:]

    def take(self, event: Event) -> None:
        kind, stats = event.get("type"), part(event, "stats")
        self.note_session(event.get("session_id"))
        if kind == "message" and event.get("role") == "assistant":
            chunk = "\n" * (event.get("delta") is False) + text(event.get("content"))
            self.say(chunk)
            if not self.lost:
                self.chunk_ends.append(len(chunk) + (self.chunk_ends[-1] if self.chunk_ends else 0))
        elif kind in ("tool_use", "tool_result"):
            self.note_work()
        elif kind == "error":
            self.last_error = text(event.get("message"))
        elif kind == "result":
            self.closing = event
            self.usage = _usage([stats], "input_tokens", "output_tokens", "total_tokens") or self.usage
        elif kind is None and _is_single_object(event):
            self.begin_message()
            self.say(text(event.get("response")))
            self.closing = event
            models = objects(list(part(stats, "models").values()))
            self.usage = _usage([part(model, "tokens") for model in models], "prompt", "candidates", "total")

    def close(self, event: Event, ended: Exit) -> Ending:
        if event.get("error") or event.get("status", "success") != "success":
            return self._error(event, ended)
        said = self.said()
        return evolve(said, restarts=self._restarts(said.text)) if isinstance(said, Message) else said

    def _error(self, event: Event, ended: Exit) -> TurnLimit | Fault:
        error = part(event, "error")
        kind, code = text(error.get("type")), error.get("code")
        message = self.error(error.get("message"), event.get("error"), self.last_error, kind)
        if kind == "FatalTurnLimitedError" or code == 53:
            return TurnLimit()
        if kind == "FatalCancellationError":
            self.session = None  # It discards a session whose turn it has cancelled, as it does at our time limit.
        if kind in _SET_UP or code in _SET_UP:
            return permanent_fault(message)
        if wait := _asked_wait(message):
            return http_fault(429, message, retry_after=wait)
        if _USAGE_LIMIT.search(message):
            return usage_limit(message)
        if _OUTGROWN.search(message):
            return self.outgrown(message)
        status = http_status(code) or _STATUSES.get(ended.status or 0)
        return http_fault(status, message) if status and status != _CANCELLED else self.failed(message)

    def _restarts(self, words: str) -> tuple[int, ...]:
        """After a cut stream it prints its reply again, straight after the fragment, with no event between.

        The signs are a chunk that opens as the reply did, and a chunk that breaks the JSON before it.
        """
        opening = words[:_SAME_OPENING]
        seams = self.chunk_ends[:-1]
        found = {at for at in seams if at and words.startswith(opening[:at], at)}
        if start := _OBJECT.search(words):
            parsed = value_at(words, start.start())
            found |= set([at for at in seams if parsed.error and start.start() < at <= parsed.end][-2:])
        return tuple(sorted(found)[-_MOST_RESTARTS:])


def _is_single_object(event: Event) -> bool:
    error = part(event, "error")
    answers = isinstance(event.get("response"), str) or ("message" in error and len(error) > 1)
    return answers and ("stats" in event or event.keys() <= _OBJECT_KEYS)


def _usage(counts: list[Event], *keys: str) -> Usage | None:
    """Thinking is paid for as output, and shows only in the total."""
    inputs, outputs, both = (total(*(count.get(key) for count in counts)) for key in keys)
    if both and inputs is not None:
        outputs = max(outputs or 0, both - inputs)
    return usage(None, inputs, outputs)


def _asked_wait(message: str) -> float | None:
    if asked := _ASKED_WAIT.search(message):
        return float(asked[1])
    if resets := _RESETS_AFTER.search(message):
        hours, minutes, seconds = map(int, resets.groups("0"))
        return hours * 3600 + minutes * 60 + seconds
    return None
