"""`simulate`."""

from collections.abc import Iterator

import click

from phasegate import testing
from phasegate.analysis.samples import BUILDERS
from phasegate.cli.session import Session, command, machine_from, say, write_json
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import PermanentError, TransientError
from phasegate.contract.outcomes import Code
from phasegate.contract.trail import Entry, Kind
from phasegate.runtime.run import Run
from phasegate.testing.items import Picking
from phasegate.text.phrases import one_line, suggestion
from phasegate.views import terminal
from phasegate.views.run_data import run_data

_WORDS: dict[str, object] = {
    "overruled": testing.overruled(),
    "concern": testing.concern(),
    "withheld": testing.withheld(),
    "rejected": testing.rejected(),
    "transient": TransientError("A transient fault."),
    "permanent": PermanentError("A permanent fault."),
    "resume": testing.resume(),
    "skip": testing.resume("Leave it out.", skip=True),
    "cancel": testing.cancel(),
}


@command("simulate")
@click.argument("source", metavar="MACHINE")
@click.argument("words", metavar="CODE...", nargs=-1)
@click.option("--goal", default="", help="What the run is for. With no tasks, it is the only task.")
@click.option("--task", "tasks", multiple=True, help="A task. Give it once for each.")
def simulate(session: Session, source: str, words: tuple[str, ...], goal: str, tasks: tuple[str, ...]) -> None:
    """Show where a list of codes leads. Runs nothing and stores nothing.

    FAILURE:TEST picks a target from a cell that has several, and resume:WORK names the state to go on in.
    Besides the five codes there are overruled, withheld, rejected, transient, permanent, resume, skip and cancel.
    overruled:read_only is the objection of that key, and likewise for must_change, protect and keep_tests.
    concern, or concern:NAME, is a SUCCESS that raises a concern. A reviewer's SUCCESS accepts it.
    """
    heard: list[Entry] = []
    run = testing.simulate(
        machine_from(source), list(map(_item, words)), goal=goal, tasks=tasks, listeners=[heard.append]
    )
    if session.json:
        write_json(run_data(run) | {"trail": [entry.to_dict() for entry in heard]})
    else:
        say(*_lines(run, heard))


def _item(word: str) -> object:
    name, _, state = word.partition(":")
    if name.upper() in BUILDERS:
        return Picking(name.upper(), state) if state else name.upper()
    if name.lower() == "resume" and state:
        return testing.resume(to=state)
    if name.lower() == "overruled" and state:
        return testing.overruled(by=state)
    if name.lower() == "concern" and state:
        return testing.concern(state)
    if word.lower() not in _WORDS:
        raise InvalidArgument(f"{one_line(word, 60)!r} is no code.", suggestion(word, [*map(str, Code), *_WORDS]))
    return _WORDS[word.lower()]


def _lines(run: Run, entries: list[Entry]) -> Iterator[str]:
    """A child's move comes after the rest of its id."""
    moves = [
        (f"{entry.run_id.removeprefix(run.id)[1:]} {terminal.headline(entry)}".lstrip(), entry)
        for entry in entries
        if entry.kind is not Kind.COLLECT
    ]
    width = max(len(move) for move, _ in moves)
    for move, entry in moves:
        rule = "" if entry.rule in (None, "table") else f"[{entry.rule}] "
        problems = " ".join(entry.fault.problems) if entry.fault else ""
        yield f"{move:<{width}}  {rule}{entry.reason or ''} {problems}".rstrip()
    if run.exit_code is None:
        yield f"The run would go on in {run.step.path if run.step else run.state}."
    else:
        yield f"The run would end {run.state} (exit {run.exit_code}){f': {run.error.error_code}' if run.error else '.'}"
