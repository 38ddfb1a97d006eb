"""A read-only view of a run, for what `Run` does not make public."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.clock import Clock
from phasegate.contract.step import Step
from phasegate.contract.tasks import TaskSpec
from phasegate.contract.trail import Entry
from phasegate.definition.machine import Machine
from phasegate.engine.position import Position
from phasegate.runtime import reporting
from phasegate.runtime.children import backlog_chores, tree
from phasegate.runtime.children.backlog import Tasks
from phasegate.runtime.live import LiveRun
from phasegate.runtime.run import Run
from phasegate.runtime.steps import owner_of
from phasegate.storage.folder import RunFolder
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
    def folder(self) -> RunFolder | None:
        """Its place in a store, if it has one."""
        return self._live.folder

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

    def entries_of_tree(self) -> Iterable[Entry]:
        """Its own entries and those of all its descendants, by time."""
        return tree.entries_of_tree(self._live)

    @property
    def root(self) -> Run:
        return Run(self._live.root)

    @property
    def link(self) -> ChildLink | None:
        """A child run's place under its parent."""
        return self._live.assignment.link

    @property
    def steps(self) -> list[Step]:
        """Each step that could be answered, even under a stopped ancestor. Unlike `run.steps`, it never writes."""
        return list(reporting.steps_below(self._live))

    @property
    def present_children(self) -> list[Run]:
        """The children of the step that the run is at, in the order written."""
        brood, children = tree.brood_of(self._live), tree.present_children(self._live)
        return [Run(child) for child in sorted(children, key=brood.order_of)] if brood else []

    @property
    def stopped_below(self) -> list[Run]:
        """The descendants that are ESCALATED or HALTED on their own account."""
        return [Run(live) for live in tree.stopped_below(self._live)]

    @property
    def updated(self) -> float:
        """When the run, or one of its present children, last moved."""
        own = max((entry.at for entry in self.entries(self.position.seq - 1)), default=0)
        return max([own, *(view_of(child).updated for child in self.present_children)])

    @property
    def task_statuses(self) -> list[str]:
        """As `run.tasks` has them, without reading the tasks' texts."""
        return tree.task_statuses(self._live)

    @property
    def active_children(self) -> list[Run]:
        with self._live.reading():
            brood = tree.brood_of(self._live)
            return [Run(child) for child in sorted(brood.active.values(), key=brood.order_of)] if brood else []

    def backlog_task(self, run_id: str) -> TaskSpec | None:
        """The task that a run of this id does, if it is one of its backlog's."""
        with self._live.reading():
            name, brood = run_id.removeprefix(f"{self.position.run_id}/"), tree.brood_of(self._live)
            return brood.schedule.tasks.get(name) if isinstance(brood, Tasks) else None

    @property
    def bar(self) -> str | None:
        """Why no task of its backlog may start until a person acts."""
        with self._live.reading():
            return brood.bar if isinstance(brood := tree.brood_of(self._live), Tasks) else None

    @property
    def worktree(self) -> Path | None:
        """Its working directory in a backlog's worktree, for as long as that is there."""
        return site.cwd if (site := self._live.site) and site.top.is_dir() else None

    @property
    def kept_ref(self) -> str | None:
        """The ref that keeps what a cancelled run of a backlog left unfinished."""
        return site.kept_ref if (site := self._live.site) and site.has_kept_work() else None

    def step_named(self, step_id: str | None) -> Step:
        """The current step. It is refused if the run has stopped, or if `step_id` names another."""
        return reporting.step_named(self._live, step_id)

    def is_current(self, step: Step) -> bool:
        return owner_of(step).is_current(step)


def view_of(run: Run) -> RunView:
    return RunView(run._live)


def run_of(step: Step) -> Run:
    """The run, of all those in a tree, whose step this is."""
    return Run(owner_of(step))


def put_worktrees_away(run: Run) -> None:
    """Remove those that a COMPLETED or CANCELLED root still has. Work that did not land is kept under a ref."""
    backlog_chores.tidy(run._live)


def only_to_look_at(run: Run) -> Run:
    """Keep `run.step` from making a start or a join that a crash has left due."""
    run._live.root.passive = True
    return run
