"""`next`, `status`, `log` and `replay`: the commands that only read a run."""

import sys

import click
from attrs import asdict

from phasegate.cli.backend import backend_of
from phasegate.cli.session import Session, command, machine_from, say, store_only, write_json
from phasegate.contract import exit_codes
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
        write_json(run_data(run))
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
        write_json(status_data(run))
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
            write_json(entry.to_dict())
        else:
            say(f"{entry.seq:>4}  {terminal.entry_line(entry, run)}")


@command("replay", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("--machine", metavar="MACHINE", help="Show the first step at which this machine would differ.")
@store_only(
    "--as-test",
    is_flag=True,
    help="Print a pytest test of the run. With --machine, the test loads that one.",
    on_temporal="a run cannot be printed as a test",
)
def replay(session: Session, name: str, machine: str | None, as_test: bool) -> int:
    """Check a run's trail against its hashes, and decide each step again. Runs nothing."""
    other = machine_from(machine) if machine else None
    run_id, result = backend_of(session).replay(name, other)
    test = None
    if as_test and result.finding is None:
        from phasegate.testing import recording

        test = recording.as_test(session.open(run_id), machine)
    if session.json:
        data = {"id": run_id, "ok": result.finding is None} | asdict(result)
        write_json(data | {"test": test} if as_test else data)
    elif test:
        # Python reads a file as UTF-8. Only the test's literals can hold more than ASCII, and escapes suit them.
        say(test if sys.stdout.encoding.lower() == "utf-8" else test.encode("ascii", "backslashreplace").decode())
    elif result.finding is None:
        by = f"{machine} decides" if machine else "its machine decides"
        sound = "are there" if session.temporal else "match their hashes"
        say(f"Run {run_id}: all {result.entries} entries {sound}, and {by} every step the same.")
    elif result.finding.kind == "damage":
        say(f"Run {run_id} is damaged. {result.finding.message}", error=as_test)
    else:
        say(f"Run {run_id} would have gone differently. {result.finding.message}", error=as_test)
    return exit_codes.EXIT_VALIDATION_BLOCKERS_DETECTED if result.finding else 0
