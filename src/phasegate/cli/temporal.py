"""The subcommands with `--temporal`. Each prints a copy of the run with the code of its local twin."""

from __future__ import annotations

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from phasegate.adapters.temporal import Runs, connect
from phasegate.adapters.temporal.remote import Remote, copy_of, find
from phasegate.adapters.temporal.runs import Caller, with_trail
from phasegate.cli.progress import Progress, exit_code_after_driving
from phasegate.cli.report import exit_code_of_refusal, reply_from
from phasegate.cli.resume import lifts_a_stop, show_cancelled
from phasegate.cli.run import say_it_exists, start_arguments, warn_of_shell
from phasegate.cli.session import Session, machine_from, refuse_own_commands, say
from phasegate.cli.status import show_log, show_status
from phasegate.contract.arguments import checked_id
from phasegate.contract.exceptions import InvalidArgument, RunExists, RunNotFound, RunStopped
from phasegate.contract.outcomes import Outcome
from phasegate.contract.step import Step
from phasegate.contract.trail import Decision
from phasegate.runtime.approvals import approval, manual_step, rejection
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.text.phrases import one_line

if TYPE_CHECKING:
    from temporalio.client import Client


async def connected(address: str, level: str = "WARN") -> Client:
    """A client whose own log goes to standard error, since standard output may have to hold only JSON."""
    from temporalio import runtime

    forwarding = runtime.LogForwardingConfig(logging.getLogger("temporalio"))
    logs = runtime.LoggingConfig(runtime.TelemetryFilter(level, "ERROR"), forwarding)
    return await connect(address, runtime=runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs)))


def _remote(function: Callable[..., Coroutine[Any, Any, int | None]]) -> Callable[..., int | None]:
    """Run an async subcommand, which takes the session and a client."""

    @functools.wraps(function)
    def invoke(session: Session, **arguments: Any) -> int | None:
        if arguments.pop("wait", False):
            raise InvalidArgument("On Temporal, the workers go on as soon as a person acts.", "Leave --wait out.")
        if arguments.pop("verbose", False):
            say("The commands' output is with the workers, in .phasegate/temporal-files.", error=True)

        async def call() -> int | None:
            return await function(session, await connected(session.temporal or "", "OFF"), **arguments)

        try:
            return asyncio.run(call())
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("A run goes on with the workers: `phasegate resume` follows it, and `cancel` ends it.")
            raise

    return invoke


@_remote
async def run(session: Session, client: Client, machine: str, **options: Any) -> int:
    if options["cwd"]:
        raise InvalidArgument("On Temporal, commands run in each worker's own folder.", "Leave --cwd out.")
    remote = Remote(client, checked_id(options["run_id"]))
    seen = await _existing(remote, machine, options) if options["run_id"] else None
    if seen is None:
        await _new(remote, machine, options)
    followed = await _follow(session, remote, seen or 0)
    session.conclude(followed)
    return exit_code_after_driving(followed)


async def _existing(remote: Remote, source: str, options: dict[str, Any]) -> int | None:
    """How far the trail goes, if the run exists."""
    try:
        found = copy_of(await remote.standing())
    except RunNotFound:
        return None
    say_it_exists(found, source, options)
    return view_of(found).position.seq


async def _new(remote: Remote, source: str, options: dict[str, Any]) -> None:
    runs, machine, arguments = Runs(remote.client), machine_from(source), start_arguments(**options)
    del arguments["cwd"], arguments["id"]
    require_doers(machine, (await Caller(remote.client).offer(machine)).handled)
    with suppress(RunExists):
        await runs.start(machine, **arguments, id=remote.id)
        say(f"Run {remote.id} of {one_line(machine.name)}", error=True)
        warn_of_shell(machine)


async def _follow(session: Session, remote: Remote, after: int, wanted: Callable[[Step], bool] | None = None) -> Run:
    """Show the entries after `after` as they come, for as long as the workers have a step that is wanted."""
    latest: list[Run] = []
    progress: Progress | None = None
    stack = ExitStack()

    def show(run: Run) -> bool:
        nonlocal progress
        latest[:] = [run]
        progress = progress or stack.enter_context(Progress(session, lambda: latest[0], live=wanted is None))
        for entry in run.trail:
            progress.entry(entry)
        return wanted is None or run.step is None or wanted(run.step)

    with stack:
        await remote.follow(after, show, lambda notice: say(notice, error=True))
    return latest[0]


@_remote
async def report(
    session: Session,
    client: Client,
    name: str,
    file: str | None,
    step_id: str | None,
    by: str | None,
    cost: float | None,
    **flags: Any,
) -> int:
    remote, standing = await find(client, name)
    if by is not None:
        refuse_own_commands(remote.id, "report with --by")
    reply = reply_from(file, flags, view_of(copy_of(standing)).step_named(step_id))
    run, decision = await Caller(client).report(standing, reply, step_id, by, cost)
    return await _show_report(session, remote, run, decision, lambda step: step.kind == "run")


async def _show_report(
    session: Session, remote: Remote, run: Run, decision: Decision, wanted: Callable[[Step], bool] | None
) -> int:
    with Progress(session, lambda: run, live=False) as progress:
        for entry in run.trail:
            progress.entry(entry)
    refused = exit_code_of_refusal(session, run, decision)
    run = await _follow(session, remote, view_of(run).position.seq, wanted)
    session.conclude(run, decision)
    return run.exit_code or refused


@_remote
async def approve(session: Session, client: Client, name: str, note: str | None, by: str, step_id: str | None) -> int:
    return await _answer(session, client, name, approval(by, note), by, step_id)


@_remote
async def reject(
    session: Session, client: Client, name: str, note: str, to: str | None, by: str, step_id: str | None
) -> int:
    return await _answer(session, client, name, rejection(by, note, to), by, step_id)


async def _answer(session: Session, client: Client, name: str, outcome: Outcome, by: str, step_id: str | None) -> int:
    remote, standing = await find(client, name)
    refuse_own_commands(remote.id, "approve or reject work")
    step = manual_step(copy_of(standing), step_id)
    run, decision = await Caller(client).report(standing, outcome, step.id, by, None)
    return await _show_report(session, remote, run, decision, None)


def note(session: Session, name: str, text: str) -> None:
    raise InvalidArgument(
        "On Temporal, a run takes no act but a cancel while a worker has its step, so it takes no note.",
        "Give the hint with `reject --note` or `resume --note`, when the run waits for you.",
    )


@_remote
async def resume(
    session: Session, client: Client, name: str, note: str | None, machine: str | None, **options: Any
) -> int:
    if options.pop("cwd"):
        raise InvalidArgument("On Temporal, commands run in each worker's own folder.", "Leave --cwd out.")
    remote, standing = await find(client, name)
    refuse_own_commands(remote.id, "resume a run")
    mended, run = machine_from(machine) if machine else None, copy_of(standing)
    if lifts_a_stop(session, run, note, bool(machine or any(options.values()))):
        await Runs(client).resume(remote.id, note or "", machine=mended, **options)
    run = await _follow(session, remote, view_of(run).position.seq)
    session.conclude(run)
    return exit_code_after_driving(run)


@_remote
async def cancel(session: Session, client: Client, name: str, note: str) -> None:
    remote, _ = await find(client, name)
    refuse_own_commands(remote.id, "cancel a run")
    await Runs(client).cancel(remote.id, note)
    show_cancelled(session, copy_of(await remote.standing()))


@_remote
async def status(session: Session, client: Client, name: str) -> None:
    remote, standing = await find(client, name)
    try:
        await remote.require_alive()
    except RunStopped as error:
        standing.busy = False
        say(f"{error.message} This is where it stood.", error=True)
    show_status(session, copy_of(standing))


@_remote
async def log(session: Session, client: Client, name: str) -> None:
    show_log(session, await with_trail(*await find(client, name)))


@_remote
async def view(session: Session, client: Client, name: str, output: str) -> None:
    from phasegate.cli.pictures import write_view

    write_view(session, await with_trail(*await find(client, name)), output)
