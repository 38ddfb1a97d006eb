"""`run` and `start`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from phasegate.cli.backend import Backend, Handle, backend_of
from phasegate.cli.progress import exit_code_after_driving, verbose_option, wait_option
from phasegate.cli.session import (
    DEFAULT_MACHINE,
    Session,
    command,
    cwd_option,
    list_option,
    machine_from,
    say,
    together,
)
from phasegate.contract.arguments import tags_from
from phasegate.contract.exceptions import InvalidArgument, MachineError, RunExists
from phasegate.contract.tasks import GivenTask, checked_tasks, packed
from phasegate.definition.backlog import HOW_TO_ADD
from phasegate.definition.machine import COMPLETED, Limits, Machine
from phasegate.runtime.run import Run, node_of
from phasegate.tasks.marks import marked_item, refuse_named_needs
from phasegate.text.phrases import counted, one_line
from phasegate.views import terminal
from phasegate.workflow.importing import workflow_named

_start_options = together(
    click.argument("machine", default=DEFAULT_MACHINE),
    click.option("--goal", default="", help="What the run is for. With no tasks, it is the only task."),
    click.option("--task", "tasks", multiple=True, help="A task. Give it once for each."),
    click.option(
        "--tasks-file", type=click.Path(path_type=Path), help="A file of tasks, or a folder with one in each file."
    ),
    list_option,
    click.option("--again", is_flag=True, help="In a backlog, also do the file's tasks that have landed before."),
    click.option("--input", "inputs", multiple=True, metavar="K=V", help="A named input for every step."),
    click.option("--tag", "tags", multiple=True, metavar="K=V", help="A tag by which `list` finds the run."),
    cwd_option("The working directory. [default: this one]"),
    click.option("--id", "run_id", metavar="ID", help="The run's id. [default: a random one]"),
)


def start_arguments(
    goal: str,
    tasks: Sequence[str],
    tasks_file: Path | None,
    list_name: str | None,
    inputs: Sequence[str],
    tags: Sequence[str],
    cwd: str | None,
    run_id: str | None,
) -> dict[str, Any]:
    """The options as arguments for `Run.start`."""
    given: Sequence[GivenTask] = tasks
    if tasks_file:
        from phasegate.cli.tasks import tasks_to_run

        given = packed(tasks_to_run(tasks_file, tasks, list_name))
    elif list_name is not None:
        raise InvalidArgument("--list picks a list in a tasks file, and none is given.", "Give --tasks-file too.")
    named: dict[str, str] = {}
    for pair in inputs:
        name, equals, value = pair.partition("=")
        if not (name and equals) or name in named:
            fault = "is given twice" if name in named else "is not of the form NAME=VALUE"
            raise InvalidArgument(
                f"The input {one_line(pair, 60)!r} {fault}.", "Write --input NAME=VALUE once for each."
            )
        named[name] = value
    return {"goal": goal, "tasks": given, "inputs": named, "tags": tags_from(tags), "cwd": cwd, "id": run_id}


@command("run", temporal=True)
@_start_options
@click.option("--jobs", type=click.IntRange(1, 10**9), metavar="N", help="How many of a backlog's tasks at once.")
@wait_option
@verbose_option
def run(
    session: Session, machine: str, jobs: int | None, wait: bool, verbose: bool, again: bool, **options: Any
) -> int:
    """Start a run and drive it. With the --id of a run that exists, carry on with that."""
    backend = backend_of(session)
    workflow_named(machine)  # A run that exists needs its functions too.
    if options["run_id"] is not None and (handle := backend.existing(options["run_id"])):
        _say_it_exists(handle.run, machine, jobs, options)
    else:
        handle = _new(session, backend, _with_jobs(machine_from(machine), jobs), machine, options, again=again)
    with handle.shown(verbose=verbose):
        handle.advance(wait=wait)
    session.conclude(handle.run)
    return exit_code_after_driving(handle.run)


def _with_jobs(machine: Machine, jobs: int | None) -> Machine:
    if jobs and not machine.backlog:
        raise InvalidArgument(f"--jobs is for a backlog, and the machine {machine.name} has none.", HOW_TO_ADD)
    return machine.with_jobs(jobs) if jobs else machine


def _say_it_exists(found: Run, source: str, jobs: int | None, options: dict[str, Any]) -> None:
    """Say what becomes of the options. New work for a completed run is refused, since exit 0 would claim it done."""
    if _with_jobs(found.machine, jobs) != found.machine and found.machine.backlog:
        say(f"Run {found.id} keeps the {counted(found.machine.backlog.jobs, 'job')} that it started with.", error=True)
    if found.exit_code is not None:
        if new := _new_work(found, start_arguments(**options)):
            fact = f"Run {found.id} is already {found.state}, so nothing was done about the new {new}."
            remedy = "Give another --id to start a new run."
            if found.state == COMPLETED:
                raise RunExists(fact, remedy)
            say(f"{fact} {remedy}", error=True)
        return
    say(f"Run {found.id} exists, and goes on with the goal and tasks that it started with.", error=True)
    with suppress(MachineError):
        given, backlog = machine_from(source), found.machine.backlog
        if (given.with_jobs(backlog.jobs) if backlog and given.backlog else given) != found.machine:
            say(f"It keeps its own machine, from which {source} differs.", error=True)


def _new_work(found: Run, given: dict[str, Any]) -> str:
    own = node_of(found)
    new = {
        "goal": given["goal"] not in ("", own.assignment.goal),
        "tasks": {task.text for task in checked_tasks(given["tasks"])} - {task.text for task in own.task_specs()},
        "inputs": any(own.assignment.inputs.get(name) != value for name, value in given["inputs"].items()),
    }
    return " and ".join(what for what, differs in new.items() if differs)


def _say_what_goes_unseen(machine: Machine) -> None:
    if machine.watches:
        from phasegate.analysis.files import UNSEEN_TESTS, misses_lost_tests

        if misses_lost_tests(machine):
            say(UNSEEN_TESTS, error=True)


def _say_where_it_lands(run: Run) -> None:
    if branch := node_of(run).position.branch:
        from phasegate.backlog.start import has_uncommitted_changes
        from phasegate.cli.landed import say_unticked
        from phasegate.evidence.git import Repository
        from phasegate.projects.hooks import pre_commit_command
        from phasegate.projects.project import Folder

        assignment = node_of(run).assignment
        say(f"Its work lands on the branch {branch}, which starts from {(assignment.base or '')[:10]}.", error=True)
        if has_uncommitted_changes(assignment.cwd):
            say("Your uncommitted changes are not included, and are left as they are.", error=True)
        say_unticked(run, node_of(run).task_specs())
        top = Repository.find(Path(assignment.cwd)).top
        if pre_commit_command(Folder(top, top)):
            say("Your pre-commit hook does not run on its commits. They pass only what `verify` lists.", error=True)
        _say_what_it_may_spend(run.machine.limits)


def _say_what_it_may_spend(limits: Limits) -> None:
    if limits.cost or limits.task_cost:
        each, whole = (f"${limit:g}" if limit else "any amount" for limit in (limits.task_cost, limits.cost))
        say(f"It may spend {each} on each task, and {whole} in all.", error=True)


def _start(backend: Backend, machine: Machine, source: str, options: dict[str, Any], *, again: bool) -> Handle:
    if machine.backlog and options["tasks_file"]:
        from phasegate.cli.landed import say_reverted
        from phasegate.tasks.file import read_tasks

        reading = read_tasks(options["tasks_file"], list_name=options["list_name"])
        say_reverted(reading, Path(options["cwd"] or "."), starting=True)
    if machine.backlog:
        refuse_named_needs(options["tasks"])
    elif any(marked_item(text, 0).needs for text in options["tasks"]):
        say("A need in a --task is not read. Those tasks are done in the order given.", error=True)
    arguments = start_arguments(**options)
    if machine.backlog and options["tasks_file"] and not again:
        from phasegate.cli.landed import still_to_do

        arguments["tasks"] = still_to_do(checked_tasks(arguments["tasks"]), Path(options["cwd"] or "."))
    return backend.start(machine, source, **arguments)


def _new(
    session: Session, backend: Backend, machine: Machine, source: str, options: dict[str, Any], *, again: bool
) -> Handle:
    backend.require_doers(machine)
    try:
        started = _start(backend, machine, source, options, again=again)
    except RunExists:
        if raced := backend.existing(options["run_id"]):
            return raced
        raise
    say(f"Run {started.run.id} of {one_line(machine.name)}", error=True)
    _say_where_it_lands(started.run)
    _say_what_goes_unseen(started.run.machine)
    for entry in started.run.trail[1:]:
        say(terminal.entry_line(entry, started.run), error=session.json)
    return started


@command("start")
@_start_options
def start(session: Session, machine: str, again: bool, **options: Any) -> int:
    """Start a run for an outside driver, which then uses `next` and `report`."""
    started = _start(backend_of(session), machine_from(machine), machine, options, again=again)
    _say_where_it_lands(started.run)
    _say_what_goes_unseen(started.run.machine)
    with started.shown(live=False):
        started.advance(only_commands=True)
    session.conclude(started.run)
    return started.run.exit_code or 0
