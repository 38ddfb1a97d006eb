"""`fork`: try again from an earlier step, as a new run."""

import click

from phasegate.cli.session import Session, command, machine_from, refuse_own_commands, say, write_json
from phasegate.runtime.forking import step_number
from phasegate.runtime.view import only_to_look_at
from phasegate.text.phrases import counted
from phasegate.views.run_data import run_data


@command("fork")
@click.argument("name", metavar="RUN")
@click.option("--step", required=True, metavar="N", help="The step to stand before: its number, or its id.")
@click.option("--note", help="What to do differently. The steps of that task are told it.")
@click.option("--machine", metavar="MACHINE", help="Follow this machine from that step on.")
@click.option("--id", "new_id", metavar="ID", help="The new run's id.")
def fork(session: Session, name: str, step: str, note: str | None, machine: str | None, new_id: str | None) -> None:
    """Start a new run that stands just before a step of this one. Nothing is done until you resume it."""
    origin = only_to_look_at(session.open(name))
    refuse_own_commands(origin, "fork a run")
    run = origin.fork(step, machine=machine_from(machine) if machine else None, note=note, id=new_id)
    number = step_number(origin.id, step)
    again = [entry for entry in origin.trail if entry.outcome and (entry.step or 0) >= number]
    if session.json:
        steps = [{"step": entry.step, "state": entry.source, "code": entry.code} for entry in again]
        write_json(run_data(run) | {"origin": f"{origin.id}:{number}", "done_again": steps})
        return
    say(f"Run {run.id} is a fork of {origin.id}, and stands before step {number} ({run.state}).")
    if again:
        say(f"The work of {counted(len(again), 'finished step')} will be done again, under new ids:")
        say(*(f"  {entry.step}  {entry.source} {entry.code}" for entry in again))
        say("A payment, a message or a deploy among them happens a second time.")
    say(f"To go on: {session.commands(run).with_workflow_of(run)('resume')}")
