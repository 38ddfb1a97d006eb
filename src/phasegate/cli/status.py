"""`next`, `status` and `log`. None of them writes."""

from __future__ import annotations

import click

from phasegate.cli.backend import backend_of
from phasegate.cli.session import Session, command, say, store_only
from phasegate.contract.trail import entry_data
from phasegate.runtime.view import entries_of_tree
from phasegate.text.phrases import duration
from phasegate.views import terminal
from phasegate.views.run_data import run_data, status_data


@command("next")
@click.argument("name", metavar="RUN")
def next_step(session: Session, name: str) -> None:
    """Print the prompt of the current step."""
    run = session.open(name)
    if session.json:
        session.print_json(run_data(run))
    elif step := run.step:
        wait = f" Wait {duration(step.wait)} before starting." if step.wait else ""
        say(f"Step {step.id}, attempt {step.attempt}.{wait}", error=True)
        say(step.prompt.rstrip())
    else:
        say(*terminal.standing(run, session.commands(run)))


@command("status", temporal=True)
@click.argument("name", metavar="RUN")
def status(session: Session, name: str) -> None:
    """Show where a run stands, and what to do next."""
    run = backend_of(session).open(name).with_driver()
    if session.json:
        session.print_json(status_data(run))
    else:
        say(*terminal.status(run, session.commands(run)))


@command("log", temporal=True)
@click.argument("name", metavar="RUN")
@store_only(
    "-f",
    "--follow",
    is_flag=True,
    help="Then show each entry as it comes, until the run stops.",
    on_temporal="a trail can be read, but not followed",
)
def log(session: Session, name: str, follow: bool) -> None:
    """Show a run's trail, with its children's."""
    run = backend_of(session).open(name).with_trail()
    for entry in run.follow() if follow else entries_of_tree(run):
        if session.json:
            session.print_json(entry_data(entry))
        else:
            say(f"{entry.seq:>4}  {terminal.entry_line(entry, run)}")
