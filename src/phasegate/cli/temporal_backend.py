"""The back end for `--temporal`. The workers drive a run, and this process follows a copy of it."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

import click
from attrs import evolve

from phasegate.adapters.temporal import Runs, connect, listing
from phasegate.adapters.temporal.copies import Trail, copy_of
from phasegate.adapters.temporal.discovery import Offers
from phasegate.adapters.temporal.messages import Standing
from phasegate.adapters.temporal.remote import Remote
from phasegate.adapters.temporal.runs import find
from phasegate.adapters.temporal.server import task_queue_named
from phasegate.cli.progress import Progress
from phasegate.cli.session import Session, say
from phasegate.contract.arguments import checked_id
from phasegate.contract.events import Cancel
from phasegate.contract.exceptions import RunNotFound, RunStopped
from phasegate.contract.trail import Decision, Entry
from phasegate.definition.machine import Machine
from phasegate.engine.entries import decision_of
from phasegate.runtime.acts import Answer
from phasegate.runtime.backlogs import refuse_backlog
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.replay import Replay, replay_in
from phasegate.runtime.run import Run, live_of
from phasegate.runtime.view import root_of
from phasegate.storage.backend import Filter, RunSummary
from phasegate.tree.acts import Act
from phasegate.views.summary import Summary, summarized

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
        self.where = f"the task queue {task_queue_named(None)}"

    def wait(self, call: Coroutine[Any, Any, T]) -> T:
        try:
            return self._loop.run(call)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note("A run goes on with the workers: `phasegate resume` follows it, and `cancel` ends it.")
            raise

    def open(self, name: str) -> TemporalHandle:
        return TemporalHandle(self, *self.wait(find(self.client, name, by_prefix=True)))

    def existing(self, id: str) -> TemporalHandle | None:
        remote = Remote(self.client, checked_id(id))
        try:
            return TemporalHandle(self, remote, self.wait(remote.standing()))
        except RunNotFound:
            return None

    def listed(self, wanted: Filter) -> Iterator[tuple[RunSummary, Summary]]:
        async def rows() -> list[tuple[RunSummary, Summary]]:
            found = listing.matching(self.client, task_queue_named(None), wanted)
            return [(run, summarized(copy)) async for run, copy in found]

        return iter(self.wait(rows()))

    def replay(self, name: str, machine: Machine | None) -> tuple[str, Replay]:
        remote, standing = self.wait(find(self.client, name, by_prefix=True))
        run = self.wait(remote.with_trail(standing))
        return run.id, replay_in(live_of(run).backend, run.id, machine)

    def require_doers(self, machine: Machine) -> None:
        refuse_backlog(machine)
        require_doers(machine, self.wait(self.offers.get(task_queue_named(None), machine)).handled)

    def start(self, machine: Machine, source: str, **arguments: Any) -> TemporalHandle:
        started = self.open(self.wait(self.runs.start(machine, **_given(arguments))))
        started.followed_up_to = 0
        return started


class TemporalHandle:
    _progress: Progress

    def __init__(self, backend: TemporalBackend, remote: Remote, standing: Standing) -> None:
        self._backend, self._wait, self._remote, self._standing = backend, backend.wait, remote, standing
        self.run = self._copy(standing)
        self.followed_up_to = standing.run.count
        self._shown: set[tuple[str, int]] = set()

    def _copy(self, standing: Standing) -> Run:
        return self._wait(self._remote.copy(standing))

    def with_trail(self) -> Run:
        return self._wait(self._remote.with_trail(self._standing))

    def with_driver(self) -> Run:
        try:
            self._wait(self._remote.require_alive())
        except RunStopped as error:
            say(f"{error.message} This is where it stood.", error=True)
            return self._copy(evolve(self._standing, busy=False))
        return self.run

    @contextmanager
    def shown(self, *, verbose: bool = False, live: bool = True, shared: bool = False) -> Iterator[None]:
        if verbose:
            say("The commands' output is with the workers, in .phasegate/temporal-files.", error=True)
        with Progress(self._backend.session, lambda: root_of(self.run), live=live) as self._progress:
            yield

    def act(self, act: Act | Answer) -> Decision | None:
        entries = self._wait(self._remote.act(self._standing, self.run, act, self._backend.offers))
        self._show(entries)
        if isinstance(act, Cancel):
            self.run = self._copy(self._wait(self._remote.standing()))
        return decision_of(entries) if entries else None

    def advance(self, *, only_commands: bool = False, wait: bool = False) -> None:
        def goes_on(standing: Standing, trail: Trail) -> bool:
            self.run = Run(copy_of(standing, trail))  # The workers do the whole tree, so the root is what is told of.
            self._show(trail.entries)
            steps = self.run.steps
            return not only_commands or not steps or any(step.kind == "run" for step in steps)

        last = self._wait(self._remote.follow(self.followed_up_to, goes_on, lambda notice: say(notice, error=True)))
        self._wait(self._remote.add_task_results(live_of(self.run), last))

    def _show(self, entries: list[Entry]) -> None:
        """A report's entries come twice: as its answer, and then among all that the tree has done."""
        for entry in entries:
            if (entry.run_id, entry.seq) not in self._shown:
                self._shown.add((entry.run_id, entry.seq))
                self._progress.entry(entry)
