"""The back end for runs in the store, which this process drives."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from attrs import define, frozen

from phasegate.cli.progress import Progress
from phasegate.cli.session import Session, say
from phasegate.contract.exceptions import RunBusy, RunNotFound
from phasegate.contract.replies import Reply
from phasegate.contract.trail import Decision
from phasegate.definition.machine import CANCELLED, Machine
from phasegate.execution.runners import blocking
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.driver import Driver, driving, is_command
from phasegate.runtime.run import Run
from phasegate.runtime.view import only_to_look_at, view_of
from phasegate.runtime.waiting import awaits_a_person, wait_for_an_act
from phasegate.views import terminal

if TYPE_CHECKING:
    from phasegate.runtime.replay import Replay


@frozen
class StoreBackend:
    session: Session

    def open(self, name: str) -> StoreHandle:
        return StoreHandle(self.session, only_to_look_at(self.session.open(name)))

    def existing(self, id: str) -> StoreHandle | None:
        if not self.session.store_path.exists():
            return None
        try:
            found = Run.open(self.session.store(), id)
        except RunNotFound:
            return None
        if found.exit_code is None:
            self.require_doers(found.machine)
        return StoreHandle(self.session, found)

    def replay(self, name: str, machine: Machine | None) -> tuple[str, Replay]:
        from phasegate.runtime.replay import replay  # A cold `report` has no need of it.

        store, run_id = self.session.find(name)
        return run_id, replay(store, run_id, machine)

    def require_doers(self, machine: Machine) -> None:
        require_doers(machine)

    def start(self, machine: Machine, **arguments: Any) -> StoreHandle:
        return StoreHandle(self.session, Run.start(machine, store=self.session.store(), **arguments))


@define
class StoreHandle:
    session: Session
    run: Run
    _driver: Driver | None = None
    """None if another process has the run, and will take up what this one does."""

    def with_trail(self) -> Run:
        return self.run

    def with_driver(self) -> Run:
        return self.run

    @contextmanager
    def shown(self, *, verbose: bool = False, live: bool = True, shared: bool = False) -> Iterator[None]:
        try:
            with ExitStack() as stack:
                progress = stack.enter_context(Progress(self.session, lambda: view_of(self.run).root, live=live))
                echo = progress.output if verbose else None
                try:
                    self._driver = stack.enter_context(driving(self.run, listeners=[progress.entry], echo=echo))
                except RunBusy:
                    if not (shared and awaits_a_person(self.run)):
                        raise
                    stack.close()
                yield
        except KeyboardInterrupt as interrupt:
            # A driver also sends the notifications that this one leaves unsent.
            root = view_of(self.run).root.machine
            may_owe = self.run.exit_code is None or root.notify or root.on_stop
            command = self.session.commands(self.run)("resume" if may_owe else "status")
            interrupt.add_note(f"Every finished step is stored. To go on: {command}")
            raise

    def report(self, reply: Reply, *, step_id: str, by: str | None, cost: float | None) -> Decision:
        seen = view_of(self.run).step_named(step_id)
        try:
            return self.run.report(reply, step_id=step_id, by=by, cost=cost)
        except KeyboardInterrupt as interrupt:
            if view_of(self.run).is_current(seen):
                interrupt.add_note("The report was not recorded. Send it again.")
            raise

    def resume(self, note: str, **arguments: Any) -> None:
        if self._driver and arguments.get("cwd") is None:
            self._driver.require_own_folder()
        self.run.resume(note, **arguments)

    def cancel(self, note: str) -> None:
        self.run.cancel(note)

    def note(self, text: str) -> None:
        self.run.note(text)

    def advance(self, *, only_commands: bool = False, wait: bool = False) -> None:
        # A driver drives the whole tree, and a skipped task is over. Then the root's standing is told at the end.
        if self._driver or (self.run.machine.is_task and self.run.state == CANCELLED):
            self.run = view_of(self.run).root
        session, run = self.session, self.run
        while self._driver:
            blocking(partial(self._driver.advance, wanted=lambda step: is_command(step) or not only_commands))
            if not (wait and awaits_a_person(run)):
                return
            with suppress(OSError):
                say(*terminal.standing(run, session.commands(run)), "Waiting for a person.", error=session.json)
            wait_for_an_act(run)
