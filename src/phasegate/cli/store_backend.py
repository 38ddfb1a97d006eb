"""The back end for runs in the store, which this process drives."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import define, frozen

from phasegate.cli.progress import Progress
from phasegate.cli.session import Session, say
from phasegate.contract.events import Resume
from phasegate.contract.exceptions import RunBusy, RunNotFound
from phasegate.contract.trail import Decision
from phasegate.definition.machine import CANCELLED, RESUMABLE, Machine
from phasegate.execution.runners import blocking
from phasegate.runtime.acts import Answer
from phasegate.runtime.callbacks import require_doers
from phasegate.runtime.driver import Driver, driving
from phasegate.runtime.following import wait_for_an_act
from phasegate.runtime.run import Run, carry_out, live_of, start_run
from phasegate.runtime.view import manual_steps, only_to_look_at, root_of, step_named, tree_of
from phasegate.tree.acts import Act, ResumeWith
from phasegate.views import terminal
from phasegate.workflow.importing import handlers_for, workflow_named

if TYPE_CHECKING:
    from phasegate.runtime.replay import Replay


@frozen
class StoreBackend:
    session: Session

    def open(self, name: str) -> StoreHandle:
        return StoreHandle(self.session, only_to_look_at(self.session.open(name)))

    def existing(self, id: str) -> StoreHandle | None:
        if (store := self.session.existing_store()) is None:
            return None
        try:
            found = Run.open(store, id)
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
        require_doers(machine, handlers_for(machine))

    def start(self, machine: Machine, source: str, **arguments: Any) -> StoreHandle:
        file = os.path.realpath(source) if os.path.isfile(source) else None  # noqa: PTH113 (it may be no path at all)
        if workflow_named(source):
            path, _, name = source.rpartition(":")
            file = f"{Path(path).expanduser().resolve()}:{name}"
        run = start_run(machine, store=self.session.store(), machine_file=file, to_drive=True, **arguments)
        return StoreHandle(self.session, run)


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
                progress = Progress(self.session, lambda: root_of(self.run), live=live, verbose=verbose)
                stack.enter_context(progress)
                try:
                    handlers = handlers_for(root_of(self.run).machine)
                    self._driver = stack.enter_context(
                        driving(self.run, handlers, listeners=[progress.entry], echo=progress)
                    )
                except RunBusy:
                    if not (shared and _awaits_a_person(self.run)):
                        raise
                    stack.close()
                yield
        except KeyboardInterrupt as interrupt:
            # A driver also sends the notifications that this one leaves unsent.
            root = root_of(self.run).machine
            may_owe = self.run.exit_code is None or root.notify or root.on_stop
            command = self.session.commands(self.run).with_workflow_of(self.run)("resume" if may_owe else "status")
            interrupt.add_note(f"Every finished step is stored. To go on: {command}")
            raise

    def act(self, act: Act | Answer) -> Decision | None:
        event = act.resume if isinstance(act, ResumeWith) else act
        if self._driver and isinstance(event, Resume) and event.cwd is None:
            self._driver.require_own_folder()
        seen = step_named(self.run, act.step_id) if isinstance(act, Answer) else None
        try:
            return carry_out(self.run, act)
        except KeyboardInterrupt as interrupt:
            if seen and tree_of(self.run).is_current(seen):
                interrupt.add_note("The report was not recorded. Send it again.")
            raise

    def advance(self, *, only_commands: bool = False, wait: bool = False) -> None:
        # A driver drives the whole tree, and a skipped task is over. Then the root's standing is told at the end.
        if self._driver or (self.run.machine.is_task and self.run.state == CANCELLED):
            self.run = root_of(self.run)
        session, run = self.session, self.run
        while self._driver:
            blocking(partial(self._driver.advance, only_commands=only_commands))
            if not (wait and _awaits_a_person(run)):
                return
            with suppress(OSError):
                say(*terminal.standing(run, session.commands(run), is_waiting=True), error=session.json)
            wait_for_an_act(live_of(run))


def _awaits_a_person(run: Run) -> bool:
    return run.state in RESUMABLE or bool(manual_steps(run))
