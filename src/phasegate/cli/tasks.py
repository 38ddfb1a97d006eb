"""`tasks`, and what `run` and `start` say of a tasks file."""

import re
import shlex
import shutil
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

import click

from phasegate.cli.session import Session, command, list_option, say, write_json
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec
from phasegate.tasks.file import Reading, read_tasks
from phasegate.text.phrases import counted, one_line


@command("tasks")
@click.argument("file", type=click.Path(path_type=Path))
@list_option
def tasks(session: Session, file: Path, list_name: str | None) -> None:
    """Show how a tasks file or folder is read, and start nothing."""
    reading = read_tasks(file, list_name=list_name)
    if session.json:
        write_json([task.to_dict() for task in reading.tasks])
    else:
        say(*_task_lines(reading))
    if left_out := list(_left_out_lines(reading)):
        say(*left_out, error=session.json)
    if shutil.which("git"):
        from phasegate.cli.landed import (  # Reading a file for a plain run loads no git code.
            say_reverted,
            without_landed,
        )

        say_reverted(reading, Path.cwd(), error=session.json)
        without_landed(reading.tasks, Path.cwd(), error=session.json)


def tasks_to_run(file: Path, first: Sequence[str], list_name: str | None) -> tuple[TaskSpec, ...]:
    """The tasks given with `--task`, and then the file's. Says how much of the file that is."""
    reading = read_tasks(file, first=first, list_name=list_name)
    command_line = tasks_command(file, list_name)
    taken = len(reading.tasks) - len(first)
    if not taken:
        raise InvalidArgument(
            f"Every task in {file if list_name is None else repr(list_name)} is ticked as done, or otherwise closed.",
            f"Untick a task, or add one. {command_line} shows what was left out.",
        )
    rest = f", and left out {reading.amount_left_out}. {command_line} says why" if reading.left_out else ""
    say(f"Found {counted(taken, 'open task')} in {file}{rest}.", error=True)
    if reading.unread_fields:
        say(unread_line(reading), error=True)
    return reading.tasks


def tasks_command(file: Path, list_name: str | None) -> str:
    chosen = [] if list_name is None else ["--list", list_name]
    return f"`phasegate tasks {shlex.join([str(file.absolute()), *chosen])}`"


def _task_lines(reading: Reading) -> Iterator[str]:
    if not reading.tasks:
        yield f"Every task in {reading.path} is done, or otherwise closed."
        return
    yield f"{counted(len(reading.tasks), 'task')} in {reading.path}:"
    width = max(len(task.id) for task in reading.tasks)
    for task in reading.tasks:
        title, *more = filter(str.strip, task.text.split("\n"))
        rest = f" (and {counted(len(more), 'more line')})" if more else ""
        title = re.sub(rf"^{re.escape(task.id)}[.:]? ", "", title)
        yield f"  {task.id:{width}}  {one_line(title, 100)}{rest}"
        if task.needs:
            yield f"  {'':{width}}    needs {', '.join(task.needs)}"


def _left_out_lines(reading: Reading) -> Iterator[str]:
    if reading.left_out:
        yield f"Left out {reading.amount_left_out}:"
    for reason, parts in groupby(sorted(reading.left_out, key=lambda part: part.reason), lambda part: part.reason):
        yield f"  {reason}"
        for part in parts:
            title = one_line(part.text.strip().partition("\n")[0], 80)
            place = one_line(part.file) or f"line {part.line}"
            yield f"    {place}: {title}" if title else f"    {place}"
    if reading.unread_fields:
        yield unread_line(reading)


def unread_line(reading: Reading) -> str:
    return f"Not read: {one_line(', '.join(reading.unread_fields), 500)}"
