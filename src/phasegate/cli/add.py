"""`add`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from phasegate.cli.landed import say_reverted, say_unticked, without_landed
from phasegate.cli.session import Session, command, list_option, refuse_own_commands, say, write_json
from phasegate.cli.tasks import tasks_command, unread_line
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import GivenTask, Status
from phasegate.definition.machine import RESUMABLE
from phasegate.engine.acts import require_open_backlog
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import only_to_look_at
from phasegate.tasks.file import Reading, read_tasks
from phasegate.tasks.identity import name_of
from phasegate.text.phrases import counted, one_line
from phasegate.tree.task_acts import lacking
from phasegate.views.backlog import dependants_among
from phasegate.views.names import tasks_named, title
from phasegate.views.run_data import run_data


@command("add")
@click.argument("name", metavar="RUN")
@click.option("--task", "tasks", multiple=True, help="A task. Give it once for each.")
@click.option("--tasks-file", type=click.Path(path_type=Path), help="Add those of its tasks that the run lacks.")
@list_option
@click.option("--again", is_flag=True, help="Also add the file's tasks that have landed before.")
@click.option("--first", is_flag=True, help="Start them ahead of the tasks that are waiting.")
def add(
    session: Session,
    name: str,
    tasks: Sequence[str],
    tasks_file: Path | None,
    list_name: str | None,
    again: bool,
    first: bool,
) -> None:
    """Give more tasks to a backlog that is not over. Its driver takes them up."""
    if list_name is not None and not tasks_file:
        raise InvalidArgument("--list picks a list in a tasks file, and none is given.", "Give --tasks-file too.")
    if not (tasks or tasks_file):
        raise InvalidArgument("There is no task to add.", "Give --task or --tasks-file.")
    run = only_to_look_at(session.open(name))
    refuse_own_commands(run, "add tasks to a run")
    require_open_backlog(run.machine, node_of(run).position)
    given: list[GivenTask] = list(tasks)
    reading = None
    if tasks_file:
        own = node_of(run).task_specs()
        reading = read_tasks(tasks_file, list_name=list_name, known=own)
        if reading.left_out:
            why = f"{tasks_command(tasks_file, list_name)} says why."
            say(f"Left out {reading.amount_left_out} of {tasks_file}. {why}", error=True)
        if reading.unread_fields:
            say(unread_line(reading), error=True)
        say_reverted(reading, Path(node_of(run).assignment.cwd), starting=True)
        new = lacking(own, reading.tasks)
        given += new if again else without_landed(new, Path(node_of(run).assignment.cwd))
    if given:
        run.add(given, first=first)
        say_unticked(run, node_of(run).task_specs()[-len(given) :])
    if reading and (lines := list(_gone_lines(session, run, reading, list_name))):
        say(*lines, error=True)
    if session.json:
        write_json(run_data(run))
    elif not given:
        say(f"Run {run.id} is as it was: {tasks_file} has no new task.")
    else:
        added = (f"  {one_line(task.id)}  {title(task.id, task.text)}" for task in run.tasks[-len(given) :])
        say(f"Added {counted(len(given), 'task')} to the run {run.id}:", *added)
        if run.state in RESUMABLE:
            say(f"It is {run.state}, so they wait. To see why: {session.commands(run)('status')}")
        else:
            say(f"A driver that is at work takes them up. With none: {session.commands(run)('resume')}")


def _gone_lines(session: Session, run: Run, reading: Reading, list_name: str | None) -> Iterator[str]:
    """The waiting tasks that came from this file, and have since been reworded, ticked or removed there.

    The command is `cancel`, since `resume --skip` of one would drive the run on, and so start the next.
    """
    file, texts = name_of(reading.path), {task.text for task in reading.tasks if task.origin}
    from_file = {task.id for task in node_of(run).task_specs() if task.origin and task.origin.file == file}
    waiting = [task for task in run.tasks if task.status in (Status.PENDING, Status.BLOCKED)]
    if gone := [task for task in waiting if task.id in from_file and task.text not in texts]:
        where = reading.path if list_name is None else f"the list {list_name!r} of {reading.path}"
        yield f"The run will still do {counted(len(gone), 'waiting task')} that {where} does not have open:"
    dependants = dependants_among(waiting)
    for task in gone:
        needing = dependants(task.id)
        others = tasks_named(other for other in waiting if other.id in needing)
        skip = session.commands(run).of(f"{run.id}/{task.id}")("cancel", "--note why")
        yield f"  {one_line(task.id)}  {title(task.id, task.text)}"
        yield f"    To skip it{f', and with it {others}' if others else ''}: {skip}"
