"""Claude Code's Stop and SubagentStop hook: report the agent's last message, and hand it the next step.

It blocks only after the run has moved, by an attempt or a command. So the machine's limits, which end every run,
also end the blocking, and `stop_hook_active` need not.
"""

from phasegate.adapters.claude_code_reply import TRANSCRIPTS, json_object, reply_in
from phasegate.adapters.external_agents import run_commands, take_report, verdict
from phasegate.contract.exceptions import InvalidArgument, RunBusy, RunStopped, StaleStep
from phasegate.contract.faults import Fault
from phasegate.contract.step import Step
from phasegate.execution.runners import blocking
from phasegate.replies.programs.fields import Event
from phasegate.replies.prompt import reply_format
from phasegate.replies.reader import read_reply
from phasegate.runtime.run import Run, live_of
from phasegate.runtime.view import last_moved
from phasegate.text.phrases import duration, one_line
from phasegate.views import terminal
from phasegate.views.advice import Commands

LONGEST_WAIT = 60.0
"""The hook sleeps through a retry's wait up to this many seconds. The host would not sit out a much longer one."""

_LONGEST_WHOLE = 10_000
"""Of a hook's text with more UTF-16 units than this, Claude Code may show its model only the beginning."""

_SET_UP = "Set `phasegate hook` as the command of a Stop or SubagentStop hook."


def read_event(raw: bytes) -> Event:
    """The hook's standard input."""
    event = json_object(raw)
    if not event:
        raise InvalidArgument("Standard input is not a hook's JSON object.", _SET_UP)
    if (name := str(event.get("hook_event_name", "Stop"))) not in TRANSCRIPTS:
        raise InvalidArgument(f"The hook was called for {one_line(name, 60)}.", _SET_UP)
    return {**event, "hook_event_name": name}


def answer(run: Run, event: Event, commands: Commands) -> dict[str, str]:
    """The hook's output: a block with the next prompt, or a message for the user."""
    if event["hook_event_name"] == "SubagentStop" and event.get("agent_type") == "":
        return {}  # One of the host's own helpers, such as the one that suggests prompts.
    step, said = run.step, ""
    try:
        if step and step.kind == "agent":
            step_id = step.id
            message = reply_in(event, last_moved(run))
            if _is_paused(event) and isinstance(read_reply(message, step).content, Fault):
                return _let_go(f"{step.state} is not reported yet: the agent waits to be woken.")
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
    live_of(run).clock.sleep(step.wait)
    return {"decision": "block", "reason": _safe_to_cut(said + step.prompt, step, commands)}


def _safe_to_cut(reason: str, step: Step, commands: Commands) -> str:
    """The prompt ends with the reply format, so a long one also starts with it, and with where to read the rest."""
    if len(reason.encode("utf-16-le", "replace")) // 2 <= _LONGEST_WHOLE:
        return reason
    notice = f"This message is long. If it is cut off, `{commands('next')}` prints the step's whole prompt."
    return f"{notice}\n\n{reply_format(step)}\n\n{reason}"


def _let_go(why: str) -> dict[str, str]:
    return {"systemMessage": f"phasegate: {why}"}


def _is_paused(event: Event) -> bool:
    """Whether the host will wake the agent again. At a subagent's stop, these lists are its parent's."""
    return event["hook_event_name"] == "Stop" and bool(event.get("background_tasks") or event.get("session_crons"))
