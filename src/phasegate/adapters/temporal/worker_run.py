"""A run as one activity has it: the worker's own machine and folder, and the position that it was sent."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

from attrs import evolve

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import Job
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.execution.attempt import Attempt
from phasegate.runtime.live import Checks, Core, log
from phasegate.storage.folder import RunFolder

if TYPE_CHECKING:
    from phasegate.storage.sqlite_journal import StoredRun

FILES = ".phasegate/temporal"


class Desk:
    """It takes the place of the store, so logs, checkpoints and a dead worker's commands are dealt with as locally."""

    def __init__(self, machine: Machine, checks: Checks, cwd: str, namespace: str, job: Job) -> None:
        self.job, run_id = job, job.position.run_id
        # Ids that differ only in punctuation would otherwise share a folder.
        number = int.from_bytes(hashlib.sha256(f"{namespace}/{run_id}".encode()).digest()[:4])
        self.folder = RunFolder(Path(cwd, FILES), number, run_id)
        self.core = Core(machine, evolve(job.brief, cwd=cwd), job.position, checks=checks)
        self.core.stored, self.core._began = cast("StoredRun", self), True
        self.attempt: Attempt | None = None
        self.checkpoint: str | None = None
        """The latest, which each heartbeat carries."""
        self._read = ""

    def task(self, number: int) -> str | None:
        return self.job.task

    def is_stale(self) -> bool:
        """Never: it is Temporal that ends an activity that has been overtaken."""
        return False

    def commit(self, position: Position, entries: Sequence[Entry], *_: object) -> None:
        """Only `save_checkpoint` comes here."""
        self.checkpoint = limits.short(entries[0].checkpoint or "", "A checkpoint")

    def keep(self, text: str | None) -> None:
        """Take what a command wrote to its checkpoint file, if it is within the limit."""
        if text and text != self._read:
            self._read = text
            try:
                self.checkpoint = limits.short(self.core.secrets().text(text), "It")
            except InvalidArgument as error:
                log.warning("The command's checkpoint file was not kept. %s", error)

    def latest_checkpoint(self) -> str | None:
        if self.attempt and (workspace := self.attempt._workspace):
            self.keep(workspace.new_checkpoint())
        return self.checkpoint
