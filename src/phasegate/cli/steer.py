"""A person's acts: `approve`, `reject`, `note`, `resume` and `cancel`."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from phasegate.cli.backend import Handle, backend_of
from phasegate.cli.progress import exit_code_after_driving, verbose_option, wait_option
from phasegate.cli.report import exit_code_of_refusal
from phasegate.cli.session import (
    Session,
    command,
    cwd_option,
    machine_from,
    refuse_own_commands,
    say,
    store_only,
    together,
    write_json,
)
from phasegate.contract.exceptions import InvalidArgument, RunBusy, RunNotFound, RunStopped
from phasegate.contract.tasks import Status
from phasegate.definition.machine import RESUMABLE
from phasegate.runtime.acts import Answer, user_name
from phasegate.runtime.run import Run, Task, live_of, node_of, parse_act
from phasegate.runtime.view import open_steps, root_of, step_named
from phasegate.views.names import tasks_named
from phasegate.views.run_data import run_data
from phasegate.workflow.importing import source_for, workflow_named

_workflow_option = store_only(
    "--workflow",
    metavar="FILE.py:NAME",
    help="Import the run's Workflow, for its functions and conditions.",
    on_temporal="the workers have the workflow",
)
_answer_options = together(
    click.argument("name", metavar="RUN"),
    click.option("--by", metavar="NAME", default=user_name, help="Who says so. [default: your user name]"),
    click.option("--step", "step_id", metavar="ID", help="Change nothing unless this is the step that waits."),
    _workflow_option,
    verbose_option,
)


def _json_object(context: click.Context, option: click.Parameter, text: str | None) -> dict[str, Any] | None:
    try:
        data = None if text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON ({error}).") from None
    if text is not None and not isinstance(data, dict):
        raise click.BadParameter('it must be an object. Give a list as {"items": [...]}.')
    return data


@command("approve", temporal=True)
@click.option("--note", help="What you looked at. The next step is told it.")
@click.option("--to", metavar="STATE", help="Where to go on, if the state's SUCCESS has several targets.")
@click.option("--data", metavar="JSON", callback=_json_object, help="The answer, if the state asks for data.")
@_answer_options
def approve(session: Session, name: str, **options: Any) -> int:
    """Pass the manual state that a run waits at. Then drive on, if nobody else is driving."""
    return _answer(session, name, "approve", **options)


@command("reject", temporal=True)
@click.option("--note", required=True, help="What is wrong. The next step is told to put it right.")
@click.option("--to", metavar="STATE", help="Where to send it, if the state's FAILURE has several targets.")
@_answer_options
def reject(session: Session, name: str, **options: Any) -> int:
    """Send the work back from the manual state that a run waits at. Then drive on, if nobody else is driving."""
    return _answer(session, name, "reject", **options)


def _import_workflow(run: Run, source: str | None) -> None:
    """Only the person's own word imports a file, and never what the run has stored."""
    if source is None:
        return
    machine = root_of(run).machine
    if not (workflow_named(source) and source_for(machine)):
        raise InvalidArgument(
            f"{source} is not the workflow {machine.name}, which run {run.id} follows.",
            "Name that one, as in --workflow app.py:flow.",
        )


def _answer(session: Session, name: str, verdict: str, verbose: bool, workflow: str | None, **fields: Any) -> int:
    handle = backend_of(session).open(name)
    refuse_own_commands(handle.run, "approve or reject work")
    _import_workflow(handle.run, workflow)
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
        write_json(run_data(run))
    else:
        say(f"Run {run.id} has the note. Each step of this task that starts from now on is told it.")


@command("resume", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("--note", help="What you changed. A stopped run needs it, and the next step is told it.")
@click.option("--to", metavar="STATE", help="Go on in another state that this task has been in.")
@click.option("--skip", is_flag=True, help="Leave the current task out, or a backlog's that has not started.")
@click.option("--fresh", is_flag=True, help="Start a backlog's task again from the tip, with none of its files.")
@click.option("--unprotect", is_flag=True, help="Let this task change protected files, and drop tests.")
@click.option("--resolves", multiple=True, metavar="CODE", help="Close this open error as well.")
@click.option("--machine", metavar="MACHINE", help="Follow this mended machine from here on.")
@cwd_option("Work in this folder from here on, after the project was moved or copied.")
@_workflow_option
@wait_option
@verbose_option
def resume(
    session: Session,
    name: str,
    note: str | None,
    to: str | None,
    skip: bool,
    fresh: bool,
    unprotect: bool,
    resolves: tuple[str, ...],
    machine: str | None,
    cwd: str | None,
    workflow: str | None,
    wait: bool,
    verbose: bool,
) -> int:
    """Lift a stop, or pick up after a crash. Then drive as far as the machine's commands go."""
    try:
        handle = backend_of(session).open(name)
    except RunNotFound:
        if not ((skip or fresh) and (found := _backlog_above(session, name))):
            raise
        handle, task_id = found
        if not skip:
            if task_id not in (task.id for task in handle.run.tasks if task.status != Status.SKIPPED):
                raise
            message = f"Task {task_id} has not started, so there is nothing to start again."
            raise InvalidArgument(message, "--fresh is for a task that has stopped.") from None
        if to or fresh or unprotect or resolves or machine or cwd or not (note and note.strip()):
            message = "To skip a task that has not started takes a note, and changes nothing else."
            raise InvalidArgument(message, 'Give only --skip --note "why".') from None
        return _skip_unstarted(session, handle, task_id, note, wait=wait, verbose=verbose)
    run = handle.run
    refuse_own_commands(run, "resume a run")
    if (fresh or skip) and run.machine.is_task and _is_at_work(run):
        raise InvalidArgument(
            f"Task {run.name} has not stopped: it is in {run.state}.",
            f"Wait until it stops, or give it up: {session.commands(run)('cancel', '--note why')}",
        )
    mended = machine_from(machine) if machine else None
    _import_workflow(run, workflow)
    if run.exit_code is None and cwd is None:
        _require_functions(session, run)
    with handle.shown(verbose=verbose, shared=run.state in RESUMABLE and not wait):
        lifts = bool(to or skip or fresh or unprotect or resolves or machine)
        if wait and run.state in RESUMABLE and not (note or lifts or cwd):
            pass  # The stop is for someone else to lift.
        elif _lifts_a_stop(session, run, None if cwd and run.exit_code is None else note, lifts):
            # What a backlog's task leaves is in no one's files.
            task = None if run.machine.backlog else node_of(run).position.plan.current
            options = {"to": to, "skip": skip, "resolves": resolves, "machine": mended, "unprotect": unprotect}
            with _naming_the_skipped(handle):
                handle.act(parse_act(run, "resume", note=note or "", cwd=cwd, fresh=fresh, **options))
            if task and task in node_of(run).position.plan.skipped and run.machine.watches and not session.temporal:
                from phasegate.cli.diff import name_what_is_left

                name_what_is_left(session, run, task)
        elif cwd is not None:
            handle.act(parse_act(run, "resume", note=note or "The project was moved.", cwd=cwd))
        handle.advance(wait=wait)
    session.conclude(handle.run)
    return exit_code_after_driving(handle.run)


def _backlog_above(session: Session, name: str) -> tuple[Handle, str] | None:
    """For a name such as `night/T2` that is no run's, the backlog and the task's id."""
    root, _, task_id = name.rpartition("/")
    if root and node_of((handle := backend_of(session).open(root)).run).position.branch:
        return handle, task_id
    return None


def _is_at_work(run: Run) -> bool:
    live, node = live_of(run), node_of(run)
    return live.driver(node) == "running" and not list(live.tree.stopped_below(node))


def _require_functions(session: Session, run: Run) -> None:
    """Refuse to drive a Workflow's run without its functions, since that would do nothing, and exit with 0."""
    commands, steps = session.commands(run).with_workflow_of(run), open_steps(run)
    are_functions = all(step.kind == "agent" for step in steps)
    if commands.workflow and steps and are_functions and not source_for(root_of(run).machine):
        raise InvalidArgument(
            f"Run {run.id} goes on in a Python function, and a file is imported only when you name it.",
            f"To go on: {commands('resume', _options_given())}",
        )


def _options_given() -> str:
    """This command's options, to suggest it again. A `Commands` adds the store and the workflow by itself."""
    context, words = click.get_current_context(), list[str]()
    for option in context.command.params:
        value = context.params.get(option.name or "")
        if value and option.name not in ("name", "note", "workflow"):
            for each in value if option.multiple else [value]:
                words += [option.opts[-1]] if each is True else [option.opts[-1], each]
    return shlex.join([*words, *(["--json"] if context.ensure_object(Session).json else [])])


def _skip_unstarted(session: Session, handle: Handle, task_id: str, note: str, *, wait: bool, verbose: bool) -> int:
    """`handle` is the backlog's, since the task has no run. A driver that is at work takes the skip up by itself."""
    refuse_own_commands(handle.run, "skip a task")
    with _naming_the_skipped(handle):
        handle.act(parse_act(handle.run, "drop", task=task_id, note=note))
    exit_code = 0
    with suppress(RunBusy), handle.shown(verbose=verbose):
        handle.advance(wait=wait)
        exit_code = exit_code_after_driving(handle.run)
    session.conclude(handle.run)
    return exit_code


@contextmanager
def _naming_the_skipped(handle: Handle) -> Iterator[None]:
    """Say which of a backlog's tasks an act leaves out, since those that need a skipped one go with it."""

    def skipped() -> list[Task]:
        root = root_of(handle.run)
        return [task for task in root.tasks if task.status == Status.SKIPPED] if root.machine.backlog else []

    before = {task.id for task in skipped()}
    yield
    if tasks := [task for task in skipped() if task.id not in before]:
        needing = ", with those that need it" if len(tasks) > 1 else ""
        say(f"The task is left out{needing}: {tasks_named(tasks)}.", error=True)


def _lifts_a_stop(session: Session, run: Run, note: str | None, redirects: bool) -> bool:
    """False if the run has not stopped, and is only to be driven on."""
    if run.exit_code is None and not redirects:
        if note:
            say(f"Run {run.id} has not stopped, so the note is not recorded.", error=True)
        return False
    if run.exit_code is not None and run.state not in RESUMABLE:
        raise RunStopped(f"Run {run.id} is already {run.state}.", "Start a new run for more work.")
    if run.state in RESUMABLE and not (note and note.strip()):
        again = session.commands(run).with_workflow_of(run)("resume", f'{_options_given()} --note "..."')
        raise InvalidArgument(
            f"Run {run.id} is {run.state}, and lifting a stop needs a note.", f"Say why, or what you changed: {again}"
        )
    return True


@command("cancel", temporal=True)
@click.argument("name", metavar="RUN")
@click.option("--note", required=True, help="Why.")
def cancel(session: Session, name: str, note: str) -> None:
    """End a run for good, and stop its driver."""
    try:
        handle, unstarted = backend_of(session).open(name), None
    except RunNotFound:
        if not (found := _backlog_above(session, name)):
            raise
        handle, unstarted = found
    run = handle.run
    refuse_own_commands(run, "cancel a run")
    with _naming_the_skipped(handle):
        if unstarted is None:
            handle.act(parse_act(run, "cancel", note=note))
        else:
            handle.act(parse_act(run, "drop", task=unstarted, note=note))
    if session.json:
        write_json(run_data(handle.run))
    elif unstarted is None:
        say(f"Run {handle.run.id} is CANCELLED.")
