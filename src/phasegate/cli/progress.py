"""Drive a run from the command line, and show it as it goes."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

import click

from phasegate.cli.session import Session, say
from phasegate.contract import exit_codes
from phasegate.contract.exceptions import RunBusy
from phasegate.contract.trail import Entry, Kind
from phasegate.execution.runners import blocking
from phasegate.runtime.driver import Driver, driving
from phasegate.runtime.run import Run
from phasegate.runtime.waiting import awaits_a_person, wait_for_an_act
from phasegate.text.phrases import printable
from phasegate.views import terminal

if TYPE_CHECKING:
    from phasegate.views.live import LiveProgress

_LONGEST_LINE = 8_192

verbose_option = click.option("-v", "--verbose", is_flag=True, help="Show the commands' output as it arrives.")
wait_option = click.option("--wait", is_flag=True, help="Stay through manual states and stops, until a person acts.")


class Progress:
    """Use as a context manager. It prints a line for each decision: on standard error with `--json`."""

    def __init__(self, session: Session, run: Callable[[], Run], *, live: bool) -> None:
        self._session, self._run, self._stack = session, run, ExitStack()
        self._live: LiveProgress | None = None
        self._decoder, self._partial = codecs.getincrementaldecoder("utf-8")("replace"), ""
        stream = sys.stderr if session.json else sys.stdout
        if live and stream.isatty():
            from phasegate.views.live import LiveProgress

            self._live = self._stack.enter_context(LiveProgress(run, stream))

    def __enter__(self) -> Progress:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def entry(self, entry: Entry) -> None:
        if entry.kind in (Kind.START, Kind.ATTEMPT, Kind.CHECKPOINT):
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


@contextmanager
def shown_driver(session: Session, run: Run, *, verbose: bool = False, live: bool = True) -> Iterator[Driver]:
    """Take the run as its only driver, with its progress on show."""
    try:
        with (
            Progress(session, lambda: run, live=live) as progress,
            driving(run, listeners=[progress.entry], echo=progress.output if verbose else None) as driver,
        ):
            yield driver
    except KeyboardInterrupt as interrupt:
        command = "resume" if run.step else "status"
        interrupt.add_note(f"Every finished step is stored. To go on: {session.commands(run)(command)}")
        raise


@contextmanager
def driver_if_free(session: Session, run: Run, *, verbose: bool = False, live: bool = True) -> Iterator[Driver | None]:
    """`shown_driver`, or None if another process has the run and waits for a person, whose act it will take up."""
    with ExitStack() as stack:
        try:
            driver = stack.enter_context(shown_driver(session, run, verbose=verbose, live=live))
        except RunBusy:
            if not awaits_a_person(run):
                raise
            driver = None
        yield driver


def drive_on(session: Session, run: Run, driver: Driver, *, wait: bool = False) -> None:
    """Do the run's steps. With `wait`, go on again after each act of a person, until the run is over."""
    blocking(driver.advance)
    while wait and awaits_a_person(run):
        with suppress(OSError):
            say(*terminal.standing(run, session.commands(run)), "Waiting for a person.", error=session.json)
        wait_for_an_act(run)
        blocking(driver.advance)


def exit_code_after_driving(run: Run) -> int:
    if (step := run.step) is None:
        return run.exit_code or 0
    return exit_codes.EXIT_BLOCKER_AWAITING_PERSON if step.kind == "manual" else 0
