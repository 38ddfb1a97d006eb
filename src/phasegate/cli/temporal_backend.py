"""The back end for `--temporal`. The workers drive a run, and this process follows a copy of it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
from attrs import evolve

from phasegate.adapters.temporal import Runs, connect
from phasegate.adapters.temporal.discovery import Offers
from phasegate.adapters.temporal.messages import Standing
from phasegate.adapters.temporal.remote import Remote, copy_of, find
from phasegate.adapters.temporal.server import task_queue_named
from phasegate.cli.progress import Progress
from phasegate.cli.session import Session, say
from phasegate.contract.arguments import checked_id
from phasegate.contract.exceptions import InvalidArgument, RunNotFound, RunStopped
from phasegate.contract.replies import Reply
from phasegate.contract.trail import Decision
from phasegate.definition.machine import Machine
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.driver import is_command
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of

if TYPE_CHECKING:
    from temporalio.client import Client

T = TypeVar("T")


async def connected(address: str, level: str = "WARN") -> Client:
    """A client whose own log goes to standard error, since standard output may have to hold only JSON."""
    from temporalio import runtime

    forwarding = runtime.LogForwardingConfig(logging.getLogger("temporalio"))
    logs = runtime.LoggingConfig(runtime.TelemetryFilter(level, "ERROR"), forwarding)
    return await connect(address, runtime=runtime.Runtime(telemetry=runtime.TelemetryConfig(logging=logs)))


def _given(arguments: dict[str, Any]) -> dict[str, Any]:
    """`Runs` has no parameter for a store-only flag, and such a flag comes this far only when it is unset."""
    return {name: value for name, value in arguments.items() if value not in (None, False, ())}


class TemporalBackend:
    def __init__(self, session: Session, address: str) -> None:
        self.session, self._loop = session, click.get_current_context().with_resource(asyncio.Runner())
        self.client = self.wait(connected(address, "OFF"))
        self.runs, self.offers = Runs(self.client), Offers(self.client)

    def wait(self, call: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.run(call)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("A run goes on with the workers: `phasegate resume` follows it, and `cancel` ends it.")
            raise

    def open(self, name: str) -> TemporalHandle:
        return TemporalHandle(self, *self.wait(find(self.client, name)))

    def existing(self, id: str) -> TemporalHandle | None:
        remote = Remote(self.client, checked_id(id))
        try:
            return TemporalHandle(self, remote, self.wait(remote.standing()))
        except RunNotFound:
            return None

    def require_doers(self, machine: Machine) -> None:
        require_doers(machine, self.wait(self.offers.get(task_queue_named(None), machine)).handled)

    def start(self, machine: Machine, **arguments: Any) -> TemporalHandle:
        started = self.open(self.wait(self.runs.start(machine, **_given(arguments))))
        started.shown_up_to = 0
        return started


class TemporalHandle:
    _progress: Progress

    def __init__(self, backend: TemporalBackend, remote: Remote, standing: Standing) -> None:
        self._backend, self._wait, self._remote, self._standing = backend, backend.wait, remote, standing
        self.run = copy_of(standing)
        self.shown_up_to = view_of(self.run).position.seq

    def with_trail(self) -> Run:
        return self._wait(self._remote.with_trail(self._standing))

    def with_driver(self) -> Run:
        try:
            self._wait(self._remote.require_alive())
        except RunStopped as error:
            say(f"{error.message} This is where it stood.", error=True)
            return copy_of(evolve(self._standing, busy=False))
        return self.run

    @contextmanager
    def shown(self, *, verbose: bool = False, live: bool = True, shared: bool = False) -> Iterator[None]:
        if verbose:
            say("The commands' output is with the workers, in .phasegate/temporal-files.", error=True)
        with Progress(self._backend.session, lambda: self.run, live=live) as self._progress:
            yield

    def report(self, reply: Reply, *, step_id: str, by: str | None, cost: float | None) -> Decision:
        run, decision = self._wait(self._remote.report(self._standing, self._backend.offers, reply, step_id, by, cost))
        self._show(run)
        return decision

    def resume(self, note: str, **arguments: Any) -> None:
        self._wait(self._backend.runs.resume(self.run.id, note, **_given(arguments)))

    def cancel(self, note: str) -> None:
        self._wait(self._backend.runs.cancel(self.run.id, note))
        self.run = copy_of(self._wait(self._remote.standing()))

    def note(self, text: str) -> None:
        raise InvalidArgument(
            "On Temporal, a run takes no act but a cancel while a worker has its step, so it takes no note.",
            "Give the hint with `reject --note` or `resume --note`, when the run waits for you.",
        )

    def advance(self, *, only_commands: bool = False, wait: bool = False) -> None:
        def goes_on(run: Run) -> bool:
            self._show(run)
            return not only_commands or run.step is None or is_command(run.step)

        self._wait(self._remote.follow(self.shown_up_to, goes_on, lambda notice: say(notice, error=True)))

    def _show(self, run: Run) -> None:
        """Take a newer copy, whose trail is the entries that have not been shown."""
        self.run, self.shown_up_to = run, view_of(run).position.seq
        for entry in run.trail:
            self._progress.entry(entry)
