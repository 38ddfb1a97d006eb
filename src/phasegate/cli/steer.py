"""`approve`, `reject` and `note`."""

from __future__ import annotations

from collections.abc import Callable

import click

from phasegate.cli.backend import backend_of
from phasegate.cli.progress import verbose_option
from phasegate.cli.report import exit_code_of_refusal
from phasegate.cli.session import Session, command, refuse_own_commands, say
from phasegate.runtime.acts import Answer, user_name
from phasegate.runtime.run import parse_act
from phasegate.runtime.view import step_named
from phasegate.views.run_data import run_data


def _answer_options(function: Callable[..., int]) -> Callable[..., int]:
    options = (
        click.argument("name", metavar="RUN"),
        click.option("--by", metavar="NAME", default=user_name, help="Who says so. [default: your user name]"),
        click.option("--step", "step_id", metavar="ID", help="Change nothing unless this is the step that waits."),
        verbose_option,
    )
    for option in reversed(options):
        function = option(function)
    return function


@command("approve", temporal=True)
@click.option("--note", help="What you looked at. The next step is told it.")
@click.option("--to", metavar="STATE", help="Where to go on, if the state's SUCCESS has several targets.")
@_answer_options
def approve(
    session: Session, name: str, note: str | None, to: str | None, by: str, step_id: str | None, verbose: bool
) -> int:
    """Pass the manual state that a run waits at. Then drive on, if nobody else is driving."""
    return _answer(session, name, "approve", verbose, by=by, note=note, to=to, step_id=step_id)


@command("reject", temporal=True)
@click.option("--note", required=True, help="What is wrong. The next step is told to put it right.")
@click.option("--to", metavar="STATE", help="Where to send it, if the state's FAILURE has several targets.")
@_answer_options
def reject(session: Session, name: str, note: str, to: str | None, by: str, step_id: str | None, verbose: bool) -> int:
    """Send the work back from the manual state that a run waits at. Then drive on, if nobody else is driving."""
    return _answer(session, name, "reject", verbose, by=by, note=note, to=to, step_id=step_id)


def _answer(session: Session, name: str, verdict: str, verbose: bool, **fields: str | None) -> int:
    handle = backend_of(session).open(name)
    refuse_own_commands(handle.run, "approve or reject work")
    answer = parse_act(handle.run, verdict, **fields)
    assert isinstance(answer, Answer)
    step = step_named(handle.run, answer.step_id)
    with handle.shown(verbose=verbose, shared=True):
        decision = handle.act(answer)
        assert decision
        refused = exit_code_of_refusal(session, handle.run, step, decision)
        handle.advance()
    session.conclude(handle.run, decision)
    return handle.run.exit_code or refused


@command("note", temporal=True)
@click.argument("name", metavar="RUN")
@click.argument("text")
def note(session: Session, name: str, text: str) -> None:
    """Give a hint to the next steps of a live run or task. The attempt under way goes on."""
    handle = backend_of(session).open(name)
    run = handle.run
    refuse_own_commands(run, "give a run a note")
    handle.act(parse_act(run, "note", note=text))
    if session.json:
        session.print_json(run_data(run))
    else:
        say(f"Run {run.id} has the note. Each step of this task that starts from now on is told it.")
