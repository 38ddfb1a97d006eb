"""The `phasegate` command: find the subcommand, and turn whatever goes wrong into a message and an exit code."""

import errno
import gc
import importlib
import io
import math
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

import click

from phasegate.cli.session import say, shared_options, write_json
from phasegate.contract import exit_codes
from phasegate.contract.error_report import ErrorReport, Severity, Status
from phasegate.contract.exceptions import MachineError, PhasegateError
from phasegate.contract.faults import describe
from phasegate.engine.stops import EXIT_CANCELLED
from phasegate.system.groups import paused

# A command's module is imported only when it is used, which keeps a cold `report` quick.
_COMMANDS = {
    "init": "init:init",
    "check": "check:check",
    "tasks": "tasks:tasks",
    "run": "run:run",
    "start": "run:start",
    "next": "status:next_step",
    "report": "report:report",
    "approve": "steer:approve",
    "reject": "steer:reject",
    "note": "steer:note",
    "add": "add:add",
    "resume": "steer:resume",
    "cancel": "steer:cancel",
    "fork": "fork:fork",
    "list": "listing:list_runs",
    "status": "status:status",
    "log": "status:log",
    "diff": "diff:diff",
    "branch": "branch:branch",
    "replay": "status:replay",
    "simulate": "simulate:simulate",
    "diagram": "pictures:diagram",
    "view": "pictures:view",
    "ui": "servers:ui",
    "prune": "listing:prune",
    "schema": "reference:schema",
    "exit-code": "reference:exit_code",
    "mcp": "outside:mcp",
    "hook": "outside:hook",
    "worker": "servers:worker",
}


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            from phasegate.text.phrases import suggestion

            raise click.UsageError(f"There is no command {cmd_name!r}. {suggestion(cmd_name, _COMMANDS)}", ctx)
        module, name = _COMMANDS[cmd_name].split(":")
        command: click.Command = getattr(importlib.import_module(f"phasegate.cli.{module}"), name)
        return command


@click.group(cls=_Lazy, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="phasegate")
@shared_options
def app() -> None:
    """Keep an agent's workflow honest: the agent reports, and a state machine decides.

    RUN is a run's id, a unique beginning of one, or `last`.
    """


def main(arguments: Sequence[str] | None = None) -> None:
    given = list(sys.argv[1:] if arguments is None else arguments)
    _prepare_process()
    try:
        code = app.main(given or ["--help"], "phasegate", standalone_mode=False)
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("PHASEGATE_DEBUG"):
            raise
        code, report = explain(error)
        with suppress(OSError):
            if "--json" in given:
                write_json(report.to_dict())
            else:
                say(f"phasegate: {report.message}", report.recovery or "", error=True)
        # A hook's host reads exit statuses in its own way: there, 2 means "block" and 1 is an error.
        code = 1 if _subcommand(given) == "hook" else code
    sys.exit(code or 0)


def _subcommand(given: list[str]) -> str | None:
    return next((word for before, word in pairwise(["", *given]) if word in _COMMANDS and before != "--store"), None)


def _prepare_process() -> None:
    # What is imported lasts as long as the process. Searching it for garbage slows a cold start.
    gc.freeze()
    for name in ("stdout", "stderr"):
        if (stream := getattr(sys, name)) is None:
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    handle_signals()


def explain(error: BaseException) -> tuple[int, ErrorReport]:
    """The exit code and the error report for a failure of the command itself."""
    if isinstance(error, click.Abort | KeyboardInterrupt):
        hint = getattr(error.__cause__ or error, "__notes__", ["Run the command again to go on."])[0]
        code, name, message, recovery = EXIT_CANCELLED, "interrupted", "Interrupted.", hint
    elif isinstance(error, click.ClickException):
        context = getattr(error, "ctx", None)
        code, name, message = exit_codes.EXIT_BLOCKER_INVALID_ARGS, "invalid-argument", error.format_message()
        recovery = f"`{context.command_path if context else 'phasegate'} --help` shows the usage."
        if context and isinstance(error, click.NoSuchOption) and error.option_name == "--temporal":
            message = "--temporal goes after the command."
            if context.parent:
                message = f"`{context.command_path}` works only with a store or the files here, and not on Temporal."
                recovery = "`status`, `log` and `view` show a run that is there."
    elif isinstance(error, PhasegateError):
        code, name, message, recovery = error.exit_code, error.error_code, error.message, error.recovery
        if type(error) is MachineError:
            message = "\n  ".join(["The machine does not load.", *error.problems])
            recovery = "Put these right, and run `phasegate check` on it."
    elif isinstance(error, OSError):
        code, name = exit_codes.EXIT_RESOURCE_FILE_ERROR, "file-error"
        message, recovery = f"{error.strerror or error}: {error.filename or 'while writing'}.", ""
    else:
        code, name = exit_codes.EXIT_EXEC_UNEXPECTED_ERROR, "unexpected-error"
        message = f"This is a bug in phasegate. {describe(error)}"
        recovery = "Please report it. PHASEGATE_DEBUG=1 shows the traceback."
    # This can strike any open or import, and is then no fault of the file that it names.
    if (shortage := os.strerror(errno.EMFILE)) in message:
        recovery = "Raise the limit on open files, as with `ulimit -n 4096`, and try again."
        if not isinstance(error, PhasegateError):
            code, name, message = exit_codes.EXIT_RESOURCE_FILE_ERROR, "file-error", f"{shortage}."
    status = Status.BLOCKED if exit_codes.is_blocker(code) else Status.FAILED
    recovery = recovery or exit_codes.get_recovery_hint(code) or ""
    return code, ErrorReport(status, name, message, recovery, severity=Severity.P1)


_BURST = 1.0
"""Signals within this many seconds count as one. Closing a terminal sends several."""


def handle_signals() -> None:
    """Being told to end is like Ctrl-C: commands are ended, and the run can be resumed. Ctrl-Z stops them too."""
    last = -math.inf

    def interrupt(*_: object) -> None:
        nonlocal last
        if (now := time.monotonic()) - last > _BURST:
            last = now
            raise KeyboardInterrupt

    ending, stopping = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"), ("SIGTSTP", "SIGTTIN", "SIGTTOU")
    for name in (*ending, *stopping):
        with suppress(AttributeError, ValueError):
            if signal.getsignal(getattr(signal, name)) in (signal.SIG_DFL, signal.default_int_handler):
                signal.signal(getattr(signal, name), interrupt if name in ending else _stop)


def _stop(number: int, _: object) -> None:
    with paused():
        signal.signal(number, signal.SIG_DFL)
        try:
            signal.raise_signal(number)
        finally:
            signal.signal(number, _stop)
