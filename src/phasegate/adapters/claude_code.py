"""Claude Code's Stop and SubagentStop hook: report the agent's last message, and hand it the next step.

It blocks only after the run has moved, by an attempt or a command. So the machine's limits, which end every run,
also end the blocking, and `stop_hook_active` need not.
"""

from __future__ import annotations

import io
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from phasegate.adapters.external_agents import run_commands, take_report, verdict
from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument, RunBusy, RunStopped, StaleStep
from phasegate.contract.faults import Fault
from phasegate.execution.runners import blocking
from phasegate.replies.reader import read_reply
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.text.phrases import duration, one_line
from phasegate.views import terminal
from phasegate.views.advice import Commands

Event = Mapping[str, Any]

LONGEST_WAIT = 60.0
"""The hook sleeps through a retry's wait up to this many seconds. The host would not sit out a much longer one."""

_TRANSCRIPTS = {"Stop": "transcript_path", "SubagentStop": "agent_transcript_path"}
_SET_UP = "Set `phasegate hook` as the command of a Stop or SubagentStop hook."


def read_event(raw: bytes) -> Event:
    """The hook's standard input."""
    event = _object(raw)
    if not event:
        raise InvalidArgument("Standard input is not a hook's JSON object.", _SET_UP)
    if (name := str(event.get("hook_event_name", "Stop"))) not in _TRANSCRIPTS:
        raise InvalidArgument(f"The hook was called for {one_line(name, 60)}.", _SET_UP)
    return {**event, "hook_event_name": name}


def answer(run: Run, event: Event, commands: Commands) -> dict[str, str]:
    """The hook's output: a block with the next prompt, or a message for the user."""
    if event["hook_event_name"] == "SubagentStop" and event.get("agent_type") == "":
        return {}  # One of the host's own helpers, such as the one that suggests prompts.
    step, said = run.step, ""
    try:
        if step and step.kind == "agent":
            message, step_id = _last_message(run, event), step.id
            if _awaits_helpers(event) and isinstance(read_reply(message, step).content, Fault):
                return _let_go(f"{step.state} is not reported yet: the agent waits for background work.")
            said = f"{verdict(blocking(lambda runner: take_report(runner, run, message, step_id)))}\n\n"
        else:
            blocking(lambda runner: run_commands(runner, run))
    except (RunBusy, RunStopped, StaleStep) as error:
        return _let_go(f"Nothing was reported. {error.message}")
    step = run.step
    if step is None or step.kind != "agent":
        return _let_go("\n".join(terminal.standing(run, commands)))
    if step.wait > LONGEST_WAIT:
        return _let_go(f"{step.state} is tried again in {duration(step.wait)}. `{commands('next')}` has its prompt.")
    view_of(run).clock.sleep(step.wait)
    return {"decision": "block", "reason": said + step.prompt}


def _let_go(why: str) -> dict[str, str]:
    return {"systemMessage": f"phasegate: {why}"}


def _awaits_helpers(event: Event) -> bool:
    """Whether the agent has only paused. A shell in the background does not count: it may never end."""
    tasks = _objects(event.get("background_tasks")) if event["hook_event_name"] == "Stop" else []
    return any(task.get("type") in ("subagent", "workflow") for task in tasks)


def _last_message(run: Run, event: Event) -> str:
    if isinstance(message := event.get("last_assistant_message"), str):
        return message
    # The transcript can lag. After a block, what it has from before the run last moved was for an earlier step.
    view, texts = view_of(run), []
    since = next(iter(view.entries(view.position.seq - 1))).at if event.get("stop_hook_active") else 0
    for line in _newest_first(event):
        if line.get("isSidechain") and event["hook_event_name"] == "Stop":
            continue
        if line.get("type") == "user" or (line.get("type") == "assistant" and _is_before(line, since)):
            break
        if line.get("type") == "assistant" and isinstance(inner := line.get("message"), Mapping):
            texts.append(_text_of(inner.get("content")))
    return "\n".join(filter(None, reversed(texts)))


def _newest_first(event: Event) -> Iterator[Event]:
    key = _TRANSCRIPTS[event["hook_event_name"]]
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
        return map(_object, reversed(lines))
    raise InvalidArgument(
        f"The hook got no `last_assistant_message`, and no `{key}` that can be read{problem}. Nothing was reported.",
        f"{recovery}, or report the step with `phasegate report`.",
    )


def _text_of(content: object) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(str(block.get("text", "")) for block in _objects(content) if block.get("type") == "text")


def _is_before(line: Event, moment: float) -> bool:
    try:
        return datetime.fromisoformat(line["timestamp"]).timestamp() < moment
    except (KeyError, TypeError, ValueError):
        return False


def _object(raw: bytes) -> Event:
    try:
        value = json.loads(raw.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[Event]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
