"""Run a state's own command, and work out what it reported."""

import time
from collections.abc import Callable, Mapping
from typing import IO

from attrs import evolve

from phasegate.contract import exit_codes, profiles
from phasegate.contract.events import CUT_OFF, Author, Result, added
from phasegate.contract.exceptions import InvalidArgument, InvalidOutcome
from phasegate.contract.faults import Fault, permanent_fault, rejection
from phasegate.contract.outcomes import Code, Failure, Missing, Outcome, Success
from phasegate.contract.step import Step, briefing_of, source_of
from phasegate.definition.machine import DEFAULT_TIMEOUT, Command, State
from phasegate.definition.reviewers import is_gate
from phasegate.execution.attempt import Attempt, timed_out
from phasegate.execution.shell import argv_of
from phasegate.execution.turns import run_gate
from phasegate.execution.workspace import Ended, Workspace
from phasegate.replies.json_values import whole_value
from phasegate.replies.programs import complaint_in
from phasegate.replies.programs.envelope import Exit
from phasegate.replies.reader import read_output
from phasegate.replies.transcript import LONGEST_EVENT, Transcript
from phasegate.text.phrases import one_line

_SHELL_STATUSES = (124, 126, 127)
"""The exit statuses that mean the same from an agent as from any tool."""

_FILE_CLOCK_LAG = 0.02
"""How far a file's time can be behind the clock, in seconds."""


def run_tool(attempt: Attempt) -> Result:
    """Do a `run` state. Its exit status is its report, unless it writes one."""
    if not (attempt.context.clone and is_gate(attempt.context.machine, attempt.state)):
        return _run_tool(attempt.workspace)
    from phasegate.backlog.known_failures import excuse  # Only a backlog loads its git code.

    def afresh() -> Result:
        if earlier := attempt.opened:  # A second run must not find the first one's reports.
            attempt.opened = None
            earlier.close()
        excuse(attempt, result := _run_tool(attempt.workspace))
        return result

    return run_gate(attempt, afresh, lambda result: isinstance(result.content, Failure))


def _run_tool(workspace: Workspace) -> Result:
    return _run(workspace, lambda command, limit: (workspace.execute(command, limit), None, False))


def run_agent(attempt: Attempt) -> Result:
    """Do an `agent` state. It reads the prompt on its standard input, and prints its reply."""
    return _run(attempt.workspace, lambda command, limit: _converse(attempt.workspace, command, limit))


def _run(workspace: Workspace, start: Callable[[Command, float], tuple[Ended, Result | None, bool]]) -> Result:
    state, step = workspace.state, workspace.step
    assert state and step  # noqa: PT018
    if step.fallback:  # The state's `exit_codes` describe its first agent's program.
        state = evolve(state, command=state.fallback, exit_codes=None)
    assert state.command
    if not workspace.cwd.is_dir():
        return Result(permanent_fault(f"The working directory {workspace.cwd} does not exist."))
    try:
        argv_of(state.command, workspace.context.machine, is_check=state.kind == "run")
        for command in state.verify:
            argv_of(command, workspace.context.machine)
    except InvalidArgument as error:
        return Result(Fault(f"{error.message} {error.recovery}", exit_codes.EXIT_BLOCKER_MISSING_ENV))
    limit = state.timeout or DEFAULT_TIMEOUT
    deadline = time.time() + limit
    ended, printed, late = start(state.command, limit)
    if written := _written(workspace, step, ended if state.kind == "agent" else None):
        late = ended.status is None and workspace.outcome.stat().st_mtime > deadline - _FILE_CLOCK_LAG
    reports = [report for report in (written, printed) if report]
    if reports and not (late and _is_success(reports[0])) and _stands(reports[0], ended, state):
        result = reports.pop(0)
    elif _could_not_continue(step, printed, ended, state):
        message = f"The session {step.session} could not be continued, so the next attempt starts a new one."
        result = Result(Fault(f"{message} {ended.account()}", exit_codes.EXIT_EXEC_AGENT_FAILED))
    else:
        result = _from_status(ended, state, step, workspace.context.host.clock.now())
    result = _with_errors(result, reports)
    if printed:
        result.session, result.denied = result.session or printed.session, result.denied or printed.denied
    stated = (written and written.usage) or (printed and printed.usage) or None
    was_ended = result.usage == CUT_OFF or (printed and (ended.status is None or ended.status < 0))
    source_of(step).meter.set_printed(added(stated, CUT_OFF) if was_ended else stated)
    result.usage = None
    result.checkpoint = workspace.new_checkpoint()
    return result


def _converse(workspace: Workspace, command: Command, limit: float) -> tuple[Ended, Result | None, bool]:
    """How the agent ended, what it printed, and whether that is a SUCCESS which came after the time limit."""
    step, deadline, in_time = workspace.step, time.monotonic() + limit, 0
    assert step
    usage = UsageReader(step)
    workspace.record_prompt()
    with workspace.spool() as spool:

        def keep(chunk: bytes) -> None:
            nonlocal in_time
            spool.write(chunk)
            spool.flush()
            in_time += len(chunk) if time.monotonic() < deadline else 0
            usage.read(chunk)

        ended = workspace.execute(command, limit, stdin=workspace.prompt, spool=keep)
        printed = read_printed(workspace, spool, ended)
        ended = in_words(workspace, printed, ended)
        if ended.status is not None or not _is_success(printed):
            return ended, printed, False
        spool.seek(0)
        spool.truncate(in_time)
        return ended, printed, not _is_success(read_output(spool, step))


def _is_success(report: Result | None) -> bool:
    return report is not None and isinstance(report.content, Success)


def _written(workspace: Workspace, step: Step, ended: Ended | None) -> Result | None:
    """What the command wrote to PHASEGATE_OUTCOME. `ended` is for an agent, which may have been cut off as it wrote."""
    if not (workspace.outcome.is_file() and workspace.outcome.stat().st_size):
        return None
    with workspace.outcome.open("rb") as file:
        return read_output(file, step, Exit(ended.status, ended.status is None) if ended else None)


def _stands(reported: Result, ended: Ended, state: State) -> bool:
    """Whether what the command said comes before how it ended."""
    content, status, profile = reported.content, ended.status, state.exit_codes
    if isinstance(content, Success) and state.kind == "run":
        return status is not None and profiles.read_status(status, profile or "plain")[0] == Code.SUCCESS
    if not isinstance(content, Fault) or status == 0:
        return True
    if content.problems:
        return state.kind == "run" and status is not None
    if isinstance(profile, Mapping) and status in profile:
        return False
    # A stream that merely breaks off says less than the exit status does. An envelope's own error says more.
    broke_off = content.exit_code == exit_codes.EXIT_EXEC_AGENT_FAILED
    return not (broke_off and (status is None or status in _SHELL_STATUSES))


def _could_not_continue(step: Step, printed: Result | None, ended: Ended, state: State) -> bool:
    """Whether the program gave up before it took up its session, with a status that has no meaning of its own."""
    meant = (None, 0, *_SHELL_STATUSES, *(state.exit_codes if isinstance(state.exit_codes, Mapping) else ()))
    return bool(step.session and printed and printed.session is None and ended.status not in meant)


def _from_status(ended: Ended, state: State, step: Step, now: float) -> Result:
    code: str
    if ended.status is None:
        code, exit_code = Code.TIMEOUT, None
    elif state.kind == "agent" and state.exit_codes is None and ended.status not in _SHELL_STATUSES:
        code, exit_code = profiles.RETRY, profiles.MAPPED[profiles.RETRY]
    else:
        code, exit_code = profiles.read_status(ended.status, state.exit_codes or "plain")
    if code == Code.TIMEOUT:
        return timed_out(step, ended.account(), now)
    if code == Code.SUCCESS and (omitted := briefing_of(step).requirements.omissions(code, None, None)):
        problems = [*omitted, "The command can write a whole report with that to the file $PHASEGATE_OUTCOME."]
        if state.kind == "run":  # Another attempt would only repeat what the command has done.
            return Result(permanent_fault(" ".join([ended.headline(), *problems])))
        return Result(rejection(problems))
    if code == profiles.RETRY:
        return Result(Fault(ended.account(), exit_code or exit_codes.EXIT_EXEC_AGENT_FAILED))
    return Result(_outcome(code, exit_code, ended, step), author=Author.ENGINE, exit_code=exit_code)


def _outcome(code: str, exit_code: int | None, ended: Ended, step: Step) -> Outcome:
    headline, command = ended.headline(), f"`{ended.command}`"
    if code == Code.SUCCESS:
        return Success(headline, [], [headline], ended.output.splitlines()[-3:])
    if code == Code.FAILURE:
        remedy = f"Put right what {command} reports."
        return Failure(headline, [f"Ran {command}"], ended.issues(), remedy)
    hint = exit_codes.get_recovery_hint(exit_code or 0)
    what = exit_codes.get_exit_code_description(exit_code or 0).partition(": ")[2]
    if exit_code == exit_codes.EXIT_BLOCKER_DEPENDENCY_UNMET:  # Its description only says "missing" again.
        what = "Something that the command needs"
    return Missing([f"{what}. {ended.account()}"], [f"Ran {command}"], f"The {step.state} step", [hint] if hint else [])


def _with_errors(result: Result, displaced: list[Result]) -> Result:
    """The result with the errors of the reports that it displaced, so that no reported error vanishes."""
    own = result.content.errors
    others = dict.fromkeys(error for report in displaced for error in report.content.errors if error not in own)
    try:
        if others:
            result.content = evolve(result.content, errors=(*own, *others))
    except InvalidOutcome as error:
        return Result(rejection(error.problems, errors=(*own, *others)))
    return result


_MOST_OTHER_LINES = 10


class UsageReader:
    """Puts the usage that a program states on the step's meter as it is printed, in case the attempt is cut off."""

    def __init__(self, step: Step) -> None:
        self._step, self._transcript, self._unfinished = step, Transcript(LONGEST_EVENT), b""

    def read(self, chunk: bytes) -> None:
        lines, _, rest = (self._unfinished + chunk).rpartition(b"\n")
        if rest.endswith(b"}") and whole_value(rest.decode(errors="replace")) is not None:
            lines, rest = b"\n".join([lines, rest]), b""  # A program's last event may have no end of line.
        self._unfinished = rest if len(rest) < LONGEST_EVENT else b""
        if b"{" not in lines:
            return
        self._transcript.read([lines.decode(errors="replace")])
        if usage := self._transcript.usage_so_far(self._step):
            source_of(self._step).meter.set_printed(added(usage, CUT_OFF))


def read_printed(workspace: Workspace, printed: IO[bytes], ended: Ended) -> Result:
    how = Exit(ended.status, ended.status is None, ended.output.rpartition("\n")[2], workspace.context.host.clock.now())
    printed.seek(0)
    result = read_output(printed, workspace.step, how)
    if isinstance(result.content, Fault) and (complaint := complaint_in(how)):
        result.content = evolve(complaint, errors=result.content.errors)
    return result


def in_words(workspace: Workspace, printed: Result, ended: Ended) -> Ended:
    """The ending with the agent's last words in place of its program's events, if it printed any."""
    if printed.last_words is None:
        return ended
    # They are masked first, so that the cut cannot split a secret.
    words = one_line(workspace.context.secrets.text(printed.last_words), 1_000)
    others = [line for line in ended.output.splitlines() if not line.startswith(("{", "[...]"))]
    said = f"The agent last said: {words}" if words else "The agent had said nothing yet."
    return evolve(ended, output="\n".join([*others[-_MOST_OTHER_LINES:], said]))
