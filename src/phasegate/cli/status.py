"""`next`, `status`, `log` and `list`. None of them writes."""

from __future__ import annotations

import click
from attrs import asdict

from phasegate.cli.backend import backend_of
from phasegate.cli.session import Session, command, say
from phasegate.contract.trail import entry_data
from phasegate.runtime.view import view_of
from phasegate.text.phrases import duration, one_line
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
def log(session: Session, name: str) -> None:
    """Show a run's trail, with its children's."""
    run = backend_of(session).open(name).with_trail()
    for entry in view_of(run).entries_of_tree():
        if session.json:
            session.print_json(entry_data(entry))
        else:
            say(f"{entry.seq:>4}  {terminal.entry_line(entry, run)}")


@command("list")
@click.option("--state", help="Only the runs in this state.")
def list_runs(session: Session, state: str | None) -> None:
    """List the runs in the store, the oldest first."""
    runs = session.store().runs(state) if session.store_path.exists() else []
    if session.json:
        session.print_json([asdict(run) for run in runs])
        return
    if not runs:
        say(f"There is no run{f' in the state {state}' if state else ''} in {session.store_path}.")
        return
    rows = [("ID", "STATE", "DRIVER", "UPDATED", "MACHINE", "GOAL")]
    for run in runs:
        updated = terminal.clock_time(run.updated, "%Y-%m-%d %H:%M")
        rows.append((run.id, run.state, run.driver or "-", updated, one_line(run.machine, 30), one_line(run.goal, 60)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
