"""The host of one activity: the worker's own machine and folder, and the run and ancestors that it was sent."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from phasegate.adapters.temporal import limits
from phasegate.adapters.temporal.history import HistoryReader, Known
from phasegate.adapters.temporal.messages import Ancestor, Job, size_of
from phasegate.contract.clock import SYSTEM_CLOCK, read
from phasegate.contract.events import Checkpoint
from phasegate.contract.faults import PermanentError
from phasegate.contract.history import PastStep
from phasegate.contract.outcomes import Success
from phasegate.contract.step import Step
from phasegate.definition.machine import Machine
from phasegate.engine.metrics import TaskResults
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.host import Host
from phasegate.judges.table import briefing
from phasegate.runtime.callbacks import Checks, Handlers, checked_checks
from phasegate.storage.codec import to_data
from phasegate.storage.folder import RunFolder
from phasegate.tree.change import Change
from phasegate.tree.children import machine_for
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

FILES = ".phasegate/temporal"


class WorkerHost(Host):
    """Its runs have folders, so logs, checkpoints and a dead worker's commands are dealt with as they are locally.

    The workflow keeps the run. All that an activity adds to it is a checkpoint, which its heartbeats carry there.
    """

    is_driver = True

    def __init__(
        self,
        machine: Machine,
        handlers: Handlers,
        checks: Checks,
        cwd: str,
        namespace: str,
        job: Job,
        known: dict[str, Known],
    ) -> None:
        top, *below = *job.above, Ancestor(job.brief, job.position)
        runs = [Node(machine, evolve(top.brief, cwd=cwd), top.position)]
        for child, link in ((child, child.brief.link) for child in below):
            its = link and machine_for(runs[-1].machine, link.state, link.name)
            assert its, "The workflow lets no child go on whose machine its root's lacks."
            runs.append(Node(its, runs[-1].handed_down(child.brief), child.position, parent=runs[-1].id))
        # Of the run's tasks, a job has only the current one.
        runs[-1] = evolve(runs[-1], tasks=[job.task or ""] * (job.position.plan.current or 0), under_way=True)
        super().__init__(
            Tree(runs[0].id, rules=top.position.rules).with_nodes(runs), checked_checks(machine, checks), SYSTEM_CLOCK
        )
        self.job, self.run_id, self._cwd, self._namespace = job, runs[-1].id, cwd, namespace
        self._history = HistoryReader(known, runs[0].id, job.position)
        self.handlers = {path: self._history.serving(handler) for path, handler in handlers.items()}
        self.attempt: Attempt | None = None
        self.checkpoint: str | None = None

    @property
    def context(self) -> Context:
        return Context.of(self, self.tree, self.run_id)

    def folder(self, run_id: str) -> RunFolder:
        # Ids that differ only in punctuation would otherwise share a folder.
        digest = hashlib.sha256(f"{self._namespace}/{run_id}".encode()).digest()
        return RunFolder(Path(self._cwd, FILES), int.from_bytes(digest[:4]), run_id)

    def rules(self, tree: Tree, run: Node) -> tuple[str, ...]:
        return briefing(self, tree, run)

    def task_results(self, run: Node) -> Mapping[int, Mapping[str, Success]]:
        return TaskResults.of(run.results).by_task

    def history(self, run: Node, seq: int) -> tuple[PastStep, ...]:
        return self._history()

    def emit(self, step: Step, value: object) -> None:
        raise PermanentError("On Temporal, `step.emit` has no way to a reader. Use a channel of your own, or a store.")

    def save_checkpoint(self, step: Step | None, text: str) -> None:
        self.checkpoint = limits.short(text, "A checkpoint")
        (change := Change(self.tree, read(self.clock))).decide(self.run_id, Checkpoint(text))
        self.tree = change.tree

    def has_room_for(self, checkpoint: str) -> bool:
        return size_of(checkpoint) <= limits.TEXT

    def keep(self, text: str | None) -> None:
        """Take what a command wrote to its checkpoint file."""
        self.checkpoint = text or self.checkpoint

    def progress(self) -> list[object]:
        """What the workflow is to have if the attempt is cut off: its checkpoint, and then any usage."""
        if self.attempt and (workspace := self.attempt.opened):
            self.keep(workspace.new_checkpoint(may_copy=False))  # The next worker finds a long one in the folder.
        used = self.meter(self.run_id).used
        return [self.checkpoint, to_data(used)] if used else [self.checkpoint]
