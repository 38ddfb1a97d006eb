"""`report`."""

import io
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import click

from phasegate.cli.backend import backend_of
from phasegate.cli.session import Session, command, refuse_own_commands, say, together
from phasegate.contract import fields, sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.exit_codes import EXIT_VALIDATION_BLOCKERS_DETECTED
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.replies import Reply
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.replies.reader import read_output
from phasegate.runtime.run import Run, parse_act
from phasegate.runtime.view import latest_entries, run_of, step_named
from phasegate.text.phrases import one_line
from phasegate.views import terminal
from phasegate.views.refusals import objections_to

_RULES = {name: rule for cls in CLASSES.values() for name, rule in cls.required} | {
    "return_to": fields.text,
    "resolves": fields.texts,
    "tasks": fields.texts,
}
_SINGULAR = {
    "deliverables": "deliverable",
    "checks_passed": "check",
    "observations": "observation",
    "blocking_issues": "blocking-issue",
    "alternatives": "alternative",
    "tasks": "task",
}


def _field_option(name: str, rule: object) -> Callable[[Any], Any]:
    codes = ", ".join(code for code, cls in CLASSES.items() if name in dict(cls.required)) or "Optional"
    many = rule in (fields.texts, fields.some_texts)
    flag, kind = f"--{_SINGULAR.get(name, name.replace('_', '-'))}", float if rule is fields.percentage else str
    return click.option(flag, name, multiple=many, type=kind, help=f"{codes}: {'an item of ' if many else ''}`{name}`.")


@command("report", temporal=True)
@click.argument("name", metavar="RUN")
@click.argument("file", required=False)
@click.option("--step", "step_id", metavar="ID", help="Refuse the report unless this is the current step.")
@click.option("--by", metavar="NAME", help="The person who reports. A manual or `run` state needs it.")
@click.option("--cost", type=float, help="What the attempt cost, in US dollars.")
@click.option(
    "--code", type=click.Choice(list(map(str, Code)), case_sensitive=False), metavar="CODE", help="Report by flags."
)
@click.option("--accept", "accepts", multiple=True, metavar="NAME=WHY", help="SUCCESS: a concern, and why it is right.")
@together(*(_field_option(name, rule) for name, rule in _RULES.items()))
def report(
    session: Session, name: str, file: str | None, step_id: str | None, by: str | None, cost: float | None, **flags: Any
) -> int:
    """Report the current step, from FILE, standard input or flags. Then run any `run` states that follow."""
    handle = backend_of(session).open(name)
    if by is not None:
        refuse_own_commands(handle.run, "report with --by")
    seen = step_named(handle.run, step_id)
    reply = _reply_from(file, flags, seen)
    if file not in (None, "-"):
        session.leave_out(handle.run, Path(file))
    with handle.shown(live=False, shared=seen.kind == "manual"):
        decision = handle.act(parse_act(handle.run, "report", reply=reply, step_id=seen.id, by=by, cost=cost))
        assert decision
        refused = exit_code_of_refusal(session, handle.run, seen, decision)
        if decision.accepted:
            handle.advance(only_commands=True)
    session.conclude(handle.run, decision)
    return handle.run.exit_code or refused


def exit_code_of_refusal(session: Session, run: Run, step: Step, decision: Decision) -> int:
    """Show in full why a report did not stand, and give the exit code of a rejection, a fault or a refused approval."""
    run = run if step.run_id == run.id else run_of(step)
    last = [] if decision.accepted else latest_entries(run, 3)
    fault = next((entry.fault for entry in reversed(last) if entry.fault), None)
    is_refused = decision.overruled and step.kind == "manual"
    with suppress(OSError):
        if is_refused:
            say(f"Your approval did not stand. {one_line(decision.reason, 1_500)}", error=True)
        if decision.overruled and not session.json:
            say(*(line for text in objections_to(run, step) for line in terminal.quoted(text)))
        if fault and not session.json:
            say(*terminal.quoted("\n".join(fault.problems) or fault.message), error=True)
    return fault.exit_code if fault else EXIT_VALIDATION_BLOCKERS_DETECTED if is_refused else 0


def _reply_from(file: str | None, flags: dict[str, Any], step: Step) -> Reply:
    """The reply that the command line gives."""
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    if given and (file or "code" not in given):
        raise InvalidArgument("A report by flags needs --code, and takes no FILE.", "Give the reply in one way only.")
    if "accepts" in given:
        given["accepts"] = [_accepted(item) for item in given["accepts"]]
    if given:
        empty: dict[str, Any] = {name: [] for name, rule in CLASSES[given["code"]].required if rule is fields.texts}
        return empty | {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}
    if file is None and (sys.stdin is None or sys.stdin.isatty()):
        raise InvalidArgument("There is no reply to report.", "Name a FILE, pipe it in, or use --code and its flags.")
    try:
        source = sys.stdin.buffer if file in (None, "-") else Path(file or "").open("rb")  # noqa: SIM115
    except OSError as error:
        raise InvalidArgument(f"The reply file {file} cannot be read ({error.strerror}).", "Check its path.") from None
    with source, _seekable(source) as stream:
        return read_output(stream, step)


def _accepted(item: str) -> dict[str, str]:
    name, _, why = item.partition("=")
    if not (name.strip() and why.strip()):
        raise InvalidArgument(f"--accept {one_line(item)} lacks a concern's name or a reason.", "Write it as NAME=WHY.")
    return {"concern": name, "why": why}


def _seekable(source: IO[bytes]) -> IO[bytes]:
    start = source.read(sizes.MIB)
    if len(start) < sizes.MIB:
        return io.BytesIO(start)
    if source.seekable() and source.tell() == len(start):
        source.seek(0)
        return source
    import tempfile

    # Only a stream of events may be longer than the limit, so anything else need not be read to its end.
    spool, events = tempfile.TemporaryFile(), b'"type"' in start  # noqa: SIM115
    while start and (events or spool.tell() <= sizes.REPLY_BYTES):
        spool.write(start)
        start = source.read(sizes.MIB)
    spool.seek(0)
    return spool
