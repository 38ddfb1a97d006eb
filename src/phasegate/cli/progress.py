"""Show a run as it goes."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from phasegate.cli.session import Session, say, store_only
from phasegate.contract import exit_codes
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.runtime.run import Run
from phasegate.text.phrases import one_line
from phasegate.views import terminal

if TYPE_CHECKING:
    from phasegate.views.live import LiveProgress

_LONGEST_LINE, _LONGEST_EVENT = 8_192, 2**22

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show the commands' output as it arrives.")
wait_option = store_only(
    "--wait",
    is_flag=True,
    help="Stay through manual states and stops, until a person acts.",
    on_temporal="the workers go on as soon as a person acts",
)


class Progress(ExitStack):
    """Use as a context manager. It prints a line for each decision: on standard error with `--json`."""

    def __init__(self, session: Session, run: Callable[[], Run], *, live: bool, verbose: bool = False) -> None:
        super().__init__()
        self._session, self._run, self._verbose = session, run, verbose
        self._live: LiveProgress | None = None
        self._unfinished: dict[str, bytes] = {}
        """The line that each run's command is in the middle of."""
        stream = sys.stderr if session.json else sys.stdout
        if live and stream.isatty():
            from phasegate.views.live import LiveProgress

            self._live = self.enter_context(LiveProgress(run, stream))

    def entry(self, entry: Entry) -> None:
        is_routine = entry.kind in (Kind.START, Kind.ATTEMPT, Kind.CHECKPOINT, Kind.COLLECT) and not entry.warning
        if is_routine or terminal.is_plain_look(entry):
            return
        self._print(terminal.entry_line(entry, self._run()), entry.code)

    def announce(self, run_id: str, words: str) -> None:
        self._print(f"{terminal.clock_time(time.time())}  {self._whose(run_id) + 'setup':<31}  {words}")

    def _print(self, line: str, code: Code | None = None) -> None:
        # A reader that has gone away, like `head`, is no reason to stop a night's run.
        with suppress(OSError):
            self._live.print(line, code) if self._live else say(line, error=self._session.json)

    def _whose(self, run_id: str) -> str:
        root = self._run().id
        return "" if run_id == root else f"{one_line(run_id.removeprefix(f'{root}/'))}: "

    def output(self, run_id: str, chunk: bytes) -> None:
        """Show a command's output by the line. An empty chunk brings out an unfinished one."""
        if not self._verbose:
            return
        from phasegate.replies.programs.retelling import readable_lines

        *lines, rest = (self._unfinished.pop(run_id, b"") + chunk).split(b"\n")
        if rest and (not chunk or len(rest) > (_LONGEST_EVENT if rest.startswith(b"{") else _LONGEST_LINE)):
            lines.append(rest)
        elif rest:
            self._unfinished[run_id] = rest
        whose, told = self._whose(run_id), (readable_lines(line.decode(errors="replace")) for line in lines)
        if text := "\n".join(f"  {whose}| {line}" for own in told for line in own):
            with suppress(OSError):
                self._live.print(text, dim=True) if self._live else say(text, error=True)


def exit_code_after_driving(run: Run) -> int:
    if (step := run.step) is None:
        return run.exit_code or 0
    return exit_codes.EXIT_BLOCKER_AWAITING_PERSON if step.kind == "manual" else 0
