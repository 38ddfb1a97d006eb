"""Find what the agent said in a Stop or SubagentStop event, or in the transcript that the event names."""

import io
import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.replies.programs.fields import Event, objects, part, text

TRANSCRIPTS = {"Stop": "transcript_path", "SubagentStop": "agent_transcript_path"}


def reply_in(event: Event, moved_at: float) -> str:
    """The agent's reply. `moved_at` is when the run last moved."""
    # The transcript can lag. After a block, what it has from before the run last moved was for an earlier step.
    since = moved_at if event.get("stop_hook_active") else 0
    if event["hook_event_name"] == "SubagentStop":
        with suppress(InvalidArgument):
            if report := _handed_back(_this_turn(event, since)):
                return report
    if isinstance(message := event.get("last_assistant_message"), str):
        return message
    texts = []
    for line in _this_turn(event, since):
        if line["type"] == "user":
            break
        texts.append("\n".join(text(block.get("text")) for block in _blocks(line, "text")))
    return "\n".join(filter(None, reversed(texts)))


def _handed_back(turn: Iterator[Event]) -> str:
    """A subagent that has the SubagentHandback tool reports through it. Its last message is then only a sign-off."""
    refused = []
    for line in turn:
        refused += [result.get("tool_use_id") for result in _blocks(line, "tool_result") if result.get("is_error")]
        for call in reversed(_blocks(line, "tool_use")):
            if call.get("name") == "SubagentHandback" and call.get("id") not in refused:
                return text(part(call, "input").get("message"))
    return ""


def _this_turn(event: Event, since: float) -> Iterator[Event]:
    """The agent's messages and its tools' results, newest first, back to the prompt that began the turn."""
    for line in _newest_first(event):
        kind = line.get("type")
        if kind not in ("user", "assistant") or (line.get("isSidechain") and event["hook_event_name"] == "Stop"):
            continue
        if _is_before(line, since) or (kind == "user" and not _blocks(line, "tool_result")):
            return
        yield line


def _blocks(line: Event, kind: str) -> list[Event]:
    content = part(line, "message").get("content")
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return [block for block in objects(blocks) if block.get("type") == kind]


def _newest_first(event: Event) -> Iterator[Event]:
    key = TRANSCRIPTS[event["hook_event_name"]]
    try:
        with Path(event[key]).expanduser().open("rb") as file:
            file.seek(max(file.seek(0, io.SEEK_END) - sizes.REPLY_BYTES, 0))
            lines = file.read().splitlines()
    except (KeyError, TypeError, ValueError):
        problem, recovery = "", "Upgrade Claude Code"
    except (RuntimeError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) else "No such user's home folder"
        problem, recovery = f" ({cause}: {event[key]})", "Run the hook as the user who runs Claude Code"
    else:
        return map(json_object, reversed(lines))
    raise InvalidArgument(
        f"The hook got no `last_assistant_message`, and no `{key}` that can be read{problem}. Nothing was reported.",
        f"{recovery}, or report the step with `phasegate report`.",
    )


def _is_before(line: Event, moment: float) -> bool:
    try:
        return datetime.fromisoformat(line["timestamp"]).timestamp() < moment
    except (KeyError, TypeError, ValueError):
        return False


def json_object(raw: bytes) -> Event:
    try:
        value = json.loads(raw.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
