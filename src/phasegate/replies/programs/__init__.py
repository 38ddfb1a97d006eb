"""What agent programs print around an agent's message, with a file for each program."""

from collections.abc import Mapping

from phasegate.contract.faults import Fault
from phasegate.replies.programs.claude_code import ClaudeCode
from phasegate.replies.programs.codex import Codex
from phasegate.replies.programs.envelope import Envelope, Exit
from phasegate.replies.programs.fields import Event
from phasegate.replies.programs.gemini_cli import GeminiCli
from phasegate.replies.programs.opencode import OpenCode

PROGRAMS: tuple[type[Envelope], ...] = (Codex, ClaudeCode, OpenCode, GeminiCli)

_BOUNDS = ("thread.started", "turn.started", "turn.completed", "turn.failed", "system", "init", "result")
_OWN_KEYS = ("session_id", "sessionID", "stats", "response")


def envelope_of(event: object) -> type[Envelope] | None:
    """The envelope class of the one program that prints such an event, if there is one."""
    if not isinstance(event, Mapping) or "code" in event:
        return None
    return next((program for program in PROGRAMS if program.prints(event)), None)


def is_unmistakable(event: Event) -> bool:
    """Whether a program's event is one that no log line or quoted API error would look like."""
    return event.get("type") in _BOUNDS or any(key in event for key in _OWN_KEYS)


def complaint_in(ended: Exit) -> Fault | None:
    """The fault that a program states in a last plain line, in place of an event."""
    return next(filter(None, (program.complaint(ended) for program in PROGRAMS)), None)
