"""`run` and `start`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from phasegate.cli.backend import Backend, Handle, backend_of
from phasegate.cli.progress import exit_code_after_driving, verbose_option, wait_option
from phasegate.cli.session import DEFAULT_MACHINE, Session, command, cwd_option, machine_from, say
from phasegate.contract.exceptions import InvalidArgument, MachineError, RunExists
from phasegate.definition.machine import COMPLETED, Machine
from phasegate.execution.shell import shell_warnings
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.text.phrases import one_line
from phasegate.views import terminal


def _start_options(function: Callable[..., int]) -> Callable[..., int]:
    options = (
        click.argument("machine", default=DEFAULT_MACHINE),
        click.option("--goal", default="", help="What the run is for. With no tasks, it is the only task."),
        click.option("--task", "tasks", multiple=True, help="A task. Give it once for each."),
        click.option("--tasks-file", type=click.Path(path_type=Path), help="Tasks: lines, Markdown, JSON or YAML."),
        click.option("--input", "inputs", multiple=True, metavar="K=V", help="A named input for every step."),
        cwd_option("The working directory. [default: this one]"),
        click.option("--id", "run_id", metavar="ID", help="The run's id. [default: a random one]"),
    )
    for option in reversed(options):
        function = option(function)
    return function


def start_arguments(
    goal: str, tasks: Sequence[str], tasks_file: Path | None, inputs: Sequence[str], cwd: str | None, run_id: str | None
) -> dict[str, Any]:
    """The options as arguments for `Run.start`."""
    if tasks_file:
        from phasegate.cli.tasks_file import read_tasks

        tasks = [*tasks, *read_tasks(tasks_file)]
    named: dict[str, str] = {}
    for pair in inputs:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in named:
            fault = "is given twice" if name in named else "is not of the form NAME=VALUE"
            raise InvalidArgument(
                f"The input {one_line(pair, 60)!r} {fault}.", "Write --input NAME=VALUE once for each."
            )
        named[name] = value
    return {"goal": goal, "tasks": tasks, "inputs": named, "cwd": cwd, "id": run_id}


@command("run", temporal=True)
@_start_options
@wait_option
@verbose_option
def run(session: Session, machine: str, wait: bool, verbose: bool, **options: Any) -> int:
    """Start a run and drive it. With the --id of a run that exists, carry on with that."""
    backend = backend_of(session)
    if options["run_id"] is not None and (handle := backend.existing(options["run_id"])):
        _say_it_exists(handle.run, machine, options)
    else:
        handle = _new(session, backend, machine, options)
    with handle.shown(verbose=verbose):
        handle.advance(wait=wait)
    session.conclude(handle.run)
    return exit_code_after_driving(handle.run)


def _say_it_exists(found: Run, source: str, options: dict[str, Any]) -> None:
    """Say what becomes of the options. New work for a completed run is refused, since exit 0 would claim it done."""
    if found.exit_code is not None:
        if new := _new_work(found, start_arguments(**options)):
            fact = f"Run {found.id} is already {found.state}, so nothing was done about the new {new}."
            remedy = "Give another --id to start a new run."
            if found.state == COMPLETED:
                raise RunExists(fact, remedy)
            say(f"{fact} {remedy}", error=True)
        return
    say(f"Run {found.id} exists, and goes on with the goal and tasks that it started with.", error=True)
    _warn_of_shell(found.machine)
    with suppress(MachineError):
        if machine_from(source) != found.machine:
            say(f"It keeps its own machine, from which {source} differs.", error=True)


def _new_work(found: Run, given: dict[str, Any]) -> str:
    new = {
        "goal": given["goal"] not in ("", found.goal),
        "tasks": set(given["tasks"]) - {task.text for task in found.tasks},
        "inputs": any(view_of(found).assignment.inputs.get(name) != value for name, value in given["inputs"].items()),
    }
    return " and ".join(what for what, differs in new.items() if differs)


def _warn_of_shell(machine: Machine) -> None:
    for warning in shell_warnings(machine):
        say(f"Warning: {warning}", error=True)


def _new(session: Session, backend: Backend, source: str, options: dict[str, Any]) -> Handle:
    machine = machine_from(source)
    backend.require_doers(machine)
    try:
        started = backend.start(machine, **start_arguments(**options))
    except RunExists:
        if raced := backend.existing(options["run_id"]):
            return raced
        raise
    say(f"Run {started.run.id} of {one_line(machine.name)}", error=True)
    _warn_of_shell(machine)
    for entry in started.run.trail[1:]:
        say(terminal.entry_line(entry, started.run), error=session.json)
    return started


@command("start")
@_start_options
def start(session: Session, machine: str, **options: Any) -> int:
    """Start a run for an outside driver, which then uses `next` and `report`."""
    started = backend_of(session).start(machine_from(machine), **start_arguments(**options))
    _warn_of_shell(started.run.machine)
    with started.shown(live=False):
        started.advance(only_commands=True)
    session.conclude(started.run)
    return started.run.exit_code or 0
