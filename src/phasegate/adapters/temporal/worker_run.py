"""A run as one activity has it: the worker's own machine and folder, and the position that it was sent."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from attrs import define, evolve

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.messages import Ancestor, Job
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Machine
from phasegate.execution.attempt import Attempt
from phasegate.execution.masking import secrets_of
from phasegate.runtime.callbacks import Checks, checked_checks, log
from phasegate.runtime.children.delegates import machine_for
from phasegate.runtime.live import LiveRun
from phasegate.storage.codec import to_data
from phasegate.storage.folder import RunFolder
from phasegate.storage.journal import Commit, KeptRun, MemoryJournal

FILES = ".phasegate/temporal"


@define
class HeartbeatJournal(MemoryJournal):
    """The workflow keeps the run. All that an activity commits is a checkpoint, which its heartbeats carry there."""

    current_task: str | None = None
    checkpoint: str | None = None

    def append(self, commit: Commit) -> None:
        self.checkpoint = limits.short(commit.entries[0].checkpoint or "", "A checkpoint")
        super().append(evolve(commit, entries=()))

    def task(self, number: int) -> str | None:
        return self.current_task


class WorkerRun:
    """The run has a folder, so logs, checkpoints and a dead worker's commands are dealt with as they are locally."""

    def __init__(self, machine: Machine, checks: Checks, cwd: str, namespace: str, job: Job) -> None:
        def folder_of(run: Ancestor) -> RunFolder:
            # Ids that differ only in punctuation would otherwise share a folder.
            digest = hashlib.sha256(f"{namespace}/{run.position.run_id}".encode()).digest()
            return RunFolder(Path(cwd, FILES), int.from_bytes(digest[:4]), run.position.run_id)

        self.job = job
        self.journal = HeartbeatJournal(machine, job.position, current_task=job.task)
        top, *below = *job.above, Ancestor(job.brief, job.position)
        options: dict[str, Any] = {"checks": checked_checks(machine, checks), "driven": True}
        options["rules"] = top.position.rules
        self.live = LiveRun(machine, evolve(top.brief, cwd=cwd), top.position, self.journal, folder_of(top), **options)
        for child in below:
            link = child.brief.link
            its = link and machine_for(self.live.machine, link.state, link.name)
            assert its, "The workflow lets no child go on whose machine its root's lacks."
            kept = KeptRun(child.position.run_id, child.brief, self.journal, folder_of(child))
            self.live = self.live.adopt(kept, (its, child.position))
        self.live.began = True
        self.attempt: Attempt | None = None
        self._read = ""

    def keep(self, text: str | None) -> None:
        """Take what a command wrote to its checkpoint file, if it is within the limit."""
        if text and text != self._read:
            self._read = text
            try:
                self.journal.checkpoint = limits.short(secrets_of(self.live.root.machine).text(text), "It")
            except InvalidArgument as error:
                log.warning("The command's checkpoint file was not kept. %s", error)

    def progress(self) -> list[object]:
        """What the workflow is to have if the attempt is cut off: its checkpoint, and then any usage."""
        if self.attempt and (workspace := self.attempt.opened):
            self.keep(workspace.new_checkpoint())
        used = self.live.meter.used
        return [self.journal.checkpoint, to_data(used)] if used else [self.journal.checkpoint]
