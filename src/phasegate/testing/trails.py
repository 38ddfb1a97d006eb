"""The trails of the runs that a failed test had in hand."""

import traceback
from collections.abc import Iterator
from types import TracebackType

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.trail import Kind
from phasegate.runtime.run import Run
from phasegate.runtime.view import entries_of_tree
from phasegate.text.phrases import one_line
from phasegate.views import terminal

MOST_RUNS = 3
MOST_ENTRIES = 40


def trails_at(failure: TracebackType) -> list[tuple[str, str]]:
    """A title and a text for each run that is a variable in the traceback, the innermost first.

    pytest keeps each part of an assertion in a variable, so a run that has no name is found too.
    """
    frames = [frame for frame, _ in traceback.walk_tb(failure)]
    runs = {id(v): v for frame in reversed(frames) for v in reversed(list(frame.f_locals.values())) if type(v) is Run}
    return [
        (f"phasegate run {run.id} of {one_line(run.machine.name)}: {run.state}", "\n".join(_lines(run)))
        for run in list(runs.values())[:MOST_RUNS]
    ]


def _lines(run: Run) -> Iterator[str]:
    try:
        entries = [entry for entry in entries_of_tree(run) if entry.kind not in (Kind.ATTEMPT, Kind.COLLECT)]
    except PhasegateError as error:
        yield f"Its trail cannot be read. {one_line(error.message)}"
        return
    if len(entries) > MOST_ENTRIES:
        yield f"[{len(entries) - MOST_ENTRIES} earlier entries left out]"
    yield from (terminal.entry_line(entry, run) for entry in entries[-MOST_ENTRIES:])
    if run.error:
        yield from terminal.quoted(run.error.message)
