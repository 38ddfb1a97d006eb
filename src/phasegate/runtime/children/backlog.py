"""The brood of a run that rests at the controller of its backlog: a child run for each task."""

from __future__ import annotations

import math

from attrs import evolve

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.error_report import Severity
from phasegate.contract.events import ChildStopped, TaskMoved, Usage, added
from phasegate.contract.outcomes import Success
from phasegate.contract.tasks import Status
from phasegate.definition.backlog import LAND
from phasegate.definition.machine import CANCELLED, COMPLETED, RESUMABLE, Machine
from phasegate.engine.join import child_result, child_stopped, fitting
from phasegate.engine.schedule import Schedule
from phasegate.runtime.children.brood import Brood
from phasegate.runtime.live import LiveRun
from phasegate.text.phrases import clip, one_line

_STATUSES = {COMPLETED: Status.DONE, CANCELLED: Status.SKIPPED} | dict.fromkeys(RESUMABLE, Status.STOPPED)
_MOST_SUMMARIES = 30


def status_of(child: LiveRun) -> Status:
    return _STATUSES.get(child.position.state, Status.ACTIVE)


def summary_of(child: LiveRun, state: str | None = None) -> str:
    """What a state of the task reported when it last passed. By default that is the worker's."""
    controller = child.machine.controller
    outcome = child.position.handoff.outcomes.get(state or (controller.task if controller else ""))
    return outcome.summary if isinstance(outcome, Success) else ""


def _is_mending(child: LiveRun) -> bool:
    return child.position.files.checkout.is_mending and not child.is_at_a_manual_step


def _claim_to_mend(child: LiveRun) -> float:
    """Lowest for one that has begun to, and then for the one that was sent back first."""
    return -math.inf if child.position.files.checkout.has_mended else child.tally().at


class Tasks(Brood):
    """A task's status is read from its child. The parent's trail is then told of it, and the schedule follows that."""

    STOPPING = RESUMABLE

    def __init__(self, parent: LiveRun) -> None:
        assert parent.machine.backlog
        self.backlog, self._schedule, self._seq = parent.machine.backlog, Schedule(parent.tasks()), 0
        self._skipped: dict[str, LiveRun] = {}
        self._moved: dict[str, LiveRun] = {}
        """The children that may stand otherwise than the schedule has it."""
        super().__init__(parent, parent.children(parent.position.step), self.backlog.jobs)

    def sort(self, child: LiveRun) -> None:
        super().sort(child)
        name = child.link.name
        if child.position.state == CANCELLED:
            self._skipped[name] = self.stopped.pop(name)
        if self._schedule.status(name) is Status.PENDING:
            self._schedule.set(name, Status.ACTIVE)
        self._moved[name] = child

    @property
    def schedule(self) -> Schedule:
        """The tasks' schedule, brought up to date with the parent's trail."""
        if self._seq < self.parent.position.seq:
            ids = self._schedule.ids
            for entry in self.parent.entries(self._seq):
                if entry.status and entry.task:
                    self._schedule.set(ids[entry.task - 1], Status(entry.status))
            self._seq = self.parent.position.seq
        return self._schedule

    @property
    def untold(self) -> list[LiveRun]:
        """The children whose status the parent's trail does not have yet, in the order in which they moved."""
        schedule = self.schedule
        self._moved = {name: c for name, c in self._moved.items() if status_of(c) is not schedule.status(name)}
        return sorted(self._moved.values(), key=lambda child: child.tally().at)

    @property
    def has_news(self) -> bool:
        return bool(self.untold or self.schedule.next_to_skip())

    def news_of(self, child: LiveRun) -> TaskMoved:
        name, status, stop = child.link.name, status_of(child), child.position.stop
        why = stop.error.message if stop else summary_of(child, LAND) if status is Status.DONE else ""
        state = child.position.state if status is Status.STOPPED else status
        news = TaskMoved(self.order_of(child), status, one_line(f"Task {name} is {state}. {why}", 500))
        if status not in (Status.DONE, Status.SKIPPED):
            return news
        resolves = child.tally().resolves if status is Status.DONE else ()
        return evolve(news, errors=tuple(fitting(self.errors_of(child))), resolves=resolves)

    def next_skip(self) -> TaskMoved | None:
        """The news that a task will not be started, since one that it needs is skipped."""
        schedule = self.schedule
        if (name := schedule.next_to_skip()) is None:
            return None
        need = next(need for need in schedule.tasks[name].needs if schedule.status(need) is Status.SKIPPED)
        return TaskMoved(schedule.numbers[name], Status.SKIPPED, f"Task {name} is skipped, since it needs {need}.")

    def statuses(self) -> dict[str, Status]:
        return self.schedule.statuses({child.link.name: status_of(child) for child in self.untold})

    @property
    def unjoined(self) -> list[LiveRun]:
        return list(dict.fromkeys([*self.unfinished, *self.untold]))

    def used_by_completed(self) -> Usage:
        """The skipped tasks are over too. An attempt that was cut off can still add to what one has used."""
        return added(super().used_by_completed(), *(child.tally().usage for child in self._skipped.values()))

    def order_of(self, child: LiveRun) -> int:
        return self._schedule.numbers[child.link.name]

    def in_line(self) -> list[LiveRun]:
        """Of the tasks that LAND has sent back, one is first in line, and keeps its turn. The others wait."""
        line = super().in_line()
        mending = [child for child in line if _is_mending(child)]
        turn = min(mending, key=_claim_to_mend, default=None)
        kept = (child for child in line if child is turn or child not in mending)
        return sorted(kept, key=lambda child: (child.tally().woken, child is not turn))

    def next_to_start(self) -> str | None:
        return None if self.bar or any(map(_is_mending, self.active.values())) else self.schedule.next_to_start()

    @property
    def bar(self) -> str | None:
        """Why no task may start until a person acts."""
        position, limit = self.parent.position, self.parent.machine.limits.failures
        if self.stopped and not self.backlog.keep_going:
            return "a task has stopped, and the backlog has no `keep_going`"
        if any(run.position.ledger.at(Severity.P1) for run in (self.parent, *self.unfinished)):
            return "a task has an open P1 error"
        if position.plan.stopped_in_a_row >= limit:
            return f"{limit} tasks in a row have stopped, which points to a fault of the set-up"
        return None

    def start(self, name: str) -> LiveRun:
        parent, task = self.parent, self._schedule.tasks[name]
        needed = {need: clip(summary_of(self.children[need]), 1_000) for need in task.needs[-_MOST_SUMMARIES:]}
        assignment = Assignment("", link=ChildLink(name, self.step, parent.position.state, needed=needed))
        return parent.start_child(
            f"{parent.position.run_id}/{name}", parent.machine.of_one_task, assignment, [task.text]
        )

    def machine_of(self, name: str, parent: Machine) -> Machine | None:
        return parent.of_one_task if parent.backlog else None

    def verdict(self) -> ChildStopped | None:
        """The tasks are never joined into an outcome, so this is only ever a stop."""
        if not (stopped := sorted(self.stopped.values(), key=self.order_of)):
            return None
        statuses = self.statuses()
        headings = {
            Status.DONE: "Done",
            Status.SKIPPED: "Skipped",
            Status.BLOCKED: "Blocked by a task that has stopped",
            Status.ACTIVE: "Waiting for a person",
            Status.PENDING: f"Not started, since {self.bar or 'what they need is not done'}",
        }
        others = [
            f"{heading}: {one_line(', '.join(names), 2_000)}."
            for status, heading in headings.items()
            if (names := [name for name, its in statuses.items() if its is status])
        ]
        return child_stopped([child_result(child.position, child.tally(), None) for child in stopped], others)
