"""Show a run as it goes."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from phasegate.cli.session import Session, say, store_only
from phasegate.contract import exit_codes
from phasegate.contract.trail import Entry, Kind
from phasegate.runtime.run import Run
from phasegate.text.phrases import printable
from phasegate.views import terminal

if TYPE_CHECKING:
    from phasegate.views.live import LiveProgress

_LONGEST_LINE = 8_192

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show the commands' output as it arrives.")
wait_option = store_only(
    "--wait",
    is_flag=True,
    help="Stay through manual states and stops, until a person acts.",
    on_temporal="the workers go on as soon as a person acts",
)


class Progress(ExitStack):
    """Use as a context manager. It prints a line for each decision: on standard error with `--json`."""

    def __init__(self, session: Session, run: Callable[[], Run], *, live: bool) -> None:
        super().__init__()
        self._session, self._run = session, run
        self._live: LiveProgress | None = None
        self._decoder, self._partial = codecs.getincrementaldecoder("utf-8")("replace"), ""
        stream = sys.stderr if session.json else sys.stdout
        if live and stream.isatty():
            from phasegate.views.live import LiveProgress

            self._live = self.enter_context(LiveProgress(run, stream))

    def entry(self, entry: Entry) -> None:
        is_routine = entry.kind in (Kind.START, Kind.ATTEMPT, Kind.CHECKPOINT, Kind.COLLECT) and not entry.warning
        if is_routine or terminal.is_plain_look(entry):
            return
        line = terminal.entry_line(entry, self._run())
        # A reader that has gone away, like `head`, is no reason to stop a night's run.
        with suppress(OSError):
            self._live.print(line, entry.code) if self._live else say(line, error=self._session.json)

    def output(self, chunk: bytes) -> None:
        """Show a command's output by the line. An empty chunk brings out an unfinished one."""
        *lines, self._partial = (self._partial + self._decoder.decode(chunk)).split("\n")
        if self._partial and (not chunk or len(self._partial) > _LONGEST_LINE):
            lines, self._partial = [*lines, self._partial], ""
        if lines:
            text = "\n".join(f"  | {printable(line)}" for line in lines)
            with suppress(OSError):
                self._live.print(text, dim=True) if self._live else say(text, error=True)


def exit_code_after_driving(run: Run) -> int:
    if (step := run.step) is None:
        return run.exit_code or 0
    return exit_codes.EXIT_BLOCKER_AWAITING_PERSON if step.kind == "manual" else 0
