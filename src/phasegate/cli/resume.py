"""`resume` and `cancel`."""

from __future__ import annotations

import click

from phasegate.cli.progress import (
    drive_on,
    driver_if_free,
    exit_code_after_driving,
    shown_driver,
    verbose_option,
    wait_option,
)
from phasegate.cli.session import Session, command, machine_from, refuse_own_commands, say
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.definition.machine import RESUMABLE
from phasegate.runtime.run import Run
from phasegate.views.run_data import run_data


@command("resume", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("--note", help="What you changed. A stopped run needs it, and the next step is told it.")
@click.option("--to", metavar="STATE", help="Go on in another state that this task has been in.")
@click.option("--skip", is_flag=True, help="Leave the current task out.")
@click.option("--resolves", multiple=True, metavar="CODE", help="Close this open error as well.")
@click.option("--machine", metavar="MACHINE", help="Follow this mended machine from here on.")
@click.option("--cwd", metavar="DIR", help="Work in this folder from here on, after the project was moved or copied.")
@wait_option
@verbose_option
def resume(
    session: Session,
    name: str,
    note: str | None,
    to: str | None,
    skip: bool,
    resolves: tuple[str, ...],
    machine: str | None,
    cwd: str | None,
    wait: bool,
    verbose: bool,
) -> int:
    """Lift a stop, or pick up after a crash. Then drive as far as the machine's commands go."""
    run = session.open(name)
    refuse_own_commands(run.id, "resume a run")
    mended = machine_from(machine) if machine else None
    hands_over = run.state in RESUMABLE and not wait
    with (driver_if_free if hands_over else shown_driver)(session, run, verbose=verbose) as driver:
        lifts = bool(to or skip or resolves or machine)
        if wait and run.state in RESUMABLE and not (note or lifts or cwd):
            pass  # The stop is for someone else to lift.
        elif lifts_a_stop(session, run, None if cwd and run.step else note, lifts):
            if driver and cwd is None:
                driver.require_own_folder()
            run.resume(note or "", to=to, skip=skip, resolves=resolves, machine=mended, cwd=cwd)
        elif cwd is not None:
            run.resume(note or "The project was moved.", cwd=cwd)
        if driver:
            drive_on(session, run, driver, wait=wait)
    session.conclude(run)
    return exit_code_after_driving(run)


def lifts_a_stop(session: Session, run: Run, note: str | None, redirects: bool) -> bool:
    """False if the run has not stopped, and is only to be driven on."""
    if run.step and not redirects:
        if note:
            say(f"Run {run.id} has not stopped, so the note is not recorded.", error=True)
        return False
    if run.step is None and run.state not in RESUMABLE:
        raise RunStopped(f"Run {run.id} is already {run.state}.", "Start a new run for more work.")
    if run.state in RESUMABLE and not (note and note.strip()):
        raise InvalidArgument(
            f"Run {run.id} is {run.state}, and lifting a stop needs a note.",
            f"""Say what you changed: {session.commands(run)("resume", '--note "..."')}""",
        )
    return True


@command("cancel", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("--note", required=True, help="Why.")
def cancel(session: Session, name: str, note: str) -> None:
    """End a run for good, and stop its driver."""
    run = session.open(name)
    refuse_own_commands(run.id, "cancel a run")
    run.cancel(note)
    show_cancelled(session, run)


def show_cancelled(session: Session, run: Run) -> None:
    if session.json:
        session.print_json(run_data(run))
    else:
        say(f"Run {run.id} is CANCELLED.")
