"""A read-only view of a run, for what `Run` does not make public."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.clock import Clock
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.runtime import reporting
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.storage.sqlite_journal import SqliteJournal


@frozen
class RunView:
    _live: LiveRun

    @property
    def position(self) -> Position:
        return self._live.position

    @property
    def assignment(self) -> Assignment:
        return self._live.assignment

    @property
    def logs(self) -> Path | None:
        """The folder of the commands' output, if the run has a store."""
        return self._live.folder.logs if self._live.folder else None

    @property
    def driver(self) -> str | None:
        """`running`, `died`, or None if no driver has the run."""
        return self._live.driver()

    @property
    def clock(self) -> Clock:
        return self._live.clock

    def machine_at(self, digest: str) -> Machine:
        """One of the machines that a stored run has followed."""
        assert isinstance(self._live.journal, SqliteJournal)
        return self._live.journal.machine(digest)

    def task(self, number: int) -> str:
        return self._live.task(number)

    def entries(self, after: int = 0) -> Iterable[Entry]:
        return self._live.entries(after)

    def step_named(self, step_id: str | None) -> Step:
        """The current step. It is refused if the run has stopped, or if `step_id` names another."""
        return reporting.step_named(self._live, step_id)

    def is_current(self, step: Step) -> bool:
        return self._live.is_current(step)


def view_of(run: Run) -> RunView:
    return RunView(run._live)
