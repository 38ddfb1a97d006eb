"""The children of a run that rests at the controller of its backlog: one for each task that has started.

A task's status is read from its child. The parent's trail is then told of it by a `TaskMoved`, and what may start next
follows from what the parent has been told. The tasks are never joined: each lands by itself, and the parent leaves
the controller once none is left.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Self

from attrs import Factory, evolve, frozen

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.error_report import Severity
from phasegate.contract.events import ChildStopped, TaskMoved
from phasegate.contract.exit_codes import EXIT_BLOCKER_BUDGET_SPENT, EXIT_BLOCKER_DEPENDENCY_UNMET
from phasegate.contract.outcomes import Success
from phasegate.contract.scans import RED_BASE
from phasegate.contract.tasks import Status, TaskSpec
from phasegate.definition.backlog import LAND
from phasegate.definition.graph import reachable
from phasegate.definition.machine import CANCELLED, COMPLETED, HALTED, RESUMABLE
from phasegate.engine.join import child_result, child_stopped, fitting
from phasegate.text.phrases import clip, one_line
from phasegate.tree.children import Children, ErrorsOf, NewChild
from phasegate.tree.node import Node

_STATUSES = {COMPLETED: Status.DONE, CANCELLED: Status.SKIPPED} | dict.fromkeys(RESUMABLE, Status.STOPPED)
_MOST_SUMMARIES = 30
_FAULT_RULES = ("permanent-fault", "retries-exhausted")
_ON_A_RED_BASE = (
    "Mend that on the run's branch and resume, or resume the task with a note that tells it to. "
    "To work around failing tests, start again with `known_failures: true` under `backlog`."
)


def status_of(child: Node) -> Status:
    return _STATUSES.get(child.state, Status.ACTIVE)


def summary_of(child: Node, state: str | None = None) -> str:
    """What a state of the task reported when it last passed. By default that is the worker's."""
    controller = child.machine.controller
    outcome = child.position.handoff.outcomes.get(state or (controller.task if controller else ""))
    return outcome.summary if isinstance(outcome, Success) else ""


def red_base(parent: Node, tasks: Iterable[Node]) -> str | None:
    """What was wrong with the starting commit, until a task has landed and so shown the tip to be green."""
    if parent.position.plan.done > 0:
        return None
    runs = [parent, *tasks]
    if any(run.state == COMPLETED for run in runs):  # The parent may not have been told yet.
        return None
    return next(filter(None, (run.position.files.memory.get(RED_BASE) for run in runs)), None)


@frozen(eq=False, slots=False)
class Schedule:
    """Which tasks can start, given the status of each that has started or been skipped."""

    tasks: Mapping[str, TaskSpec]
    statuses: Mapping[str, Status]
    first: tuple[str, ...] = ()
    """The tasks that count as listed before the others."""
    dropped: tuple[str, ...] = ()
    """The tasks that a person has skipped before they started."""

    @cached_property
    def _pending(self) -> list[TaskSpec]:
        return [self.tasks[name] for name in dict.fromkeys((*self.first, *self.tasks)) if name not in self.statuses]

    @cached_property
    def next_to_start(self) -> str | None:
        """The first listed of the pending tasks whose needs are all done."""
        return next((t.id for t in self._pending if all(self.statuses.get(n) is Status.DONE for n in t.needs)), None)

    @cached_property
    def next_to_skip(self) -> tuple[str, str | None] | None:
        """A pending task that a person has skipped. Or else the first that needs a skipped one, with that one."""
        if name := next((name for name in self.dropped if name not in self.statuses), None):
            return name, None
        return next(((t.id, n) for t in self._pending for n in t.needs if self.statuses.get(n) is Status.SKIPPED), None)

    def of_all(self) -> dict[str, Status]:
        """Every task's status, in the order listed."""
        needed_by, derived = defaultdict(list), dict[str, Status]()
        for task in self.tasks.values():
            for need in task.needs:
                needed_by[need].append(task.id)
        known = dict.fromkeys(self.dropped, Status.SKIPPED) | dict(self.statuses)
        for cause, effect in ((Status.STOPPED, Status.BLOCKED), (Status.SKIPPED, Status.SKIPPED)):
            causes = [task for task, status in known.items() if status is cause]
            derived |= dict.fromkeys(reachable(causes, needed_by.__getitem__), effect)
        return {task: known.get(task) or derived.get(task, Status.PENDING) for task in self.tasks}


@frozen(eq=False, kw_only=True, slots=False)
class Tasks(Children):
    OVER = (COMPLETED, CANCELLED)
    STOPPING = RESUMABLE

    numbers: Mapping[str, int]
    schedule: Schedule
    untold: Mapping[str, Node] = Factory(dict)
    """The children whose status the parent's trail does not have yet, in the order in which they moved."""

    @classmethod
    def of(cls, parent: Node, children: Iterable[Node]) -> Tasks:
        assert parent.machine.backlog
        tasks = {task.id: task for task in parent.task_specs()}
        numbers, jobs = {name: number for number, name in enumerate(tasks, 1)}, parent.machine.backlog.jobs
        dropped = tuple(name for name, number in numbers.items() if number in parent.tally.dropped)
        schedule = Schedule(tasks, {}, parent.tally.first, dropped)
        return cls(parent=parent, jobs=jobs, numbers=numbers, schedule=schedule).updated(parent, children)

    def updated(self, parent: Node, moved: Iterable[Node]) -> Self:
        own = {child.link.name: child for child in moved if child.link.step == parent.position.step}
        schedule, told = self.schedule, parent.tally.statuses
        if not schedule.statuses or told is not self.parent.tally.statuses or own.keys() - schedule.statuses.keys():
            started = dict.fromkeys([*schedule.statuses, *own], Status.ACTIVE)
            schedule = evolve(
                schedule, statuses=started | {name: told[n] for name, n in self.numbers.items() if n in told}
            )
        latest = sorted({**self.untold, **own}.items(), key=lambda pair: pair[1].tally.at)
        untold = {name: child for name, child in latest if status_of(child) is not schedule.statuses[name]}
        return evolve(super().updated(parent, own.values()), schedule=schedule, untold=untold)

    @property
    def have_news(self) -> bool:
        """Whether the parent has something to record before any task starts, or it stops."""
        return bool(self.untold or self.schedule.next_to_skip)

    def news_of(self, child: Node, errors_of: ErrorsOf) -> TaskMoved:
        name, status, stop = child.link.name, status_of(child), child.position.stop
        why = stop.error.message if stop else summary_of(child, LAND) if status is Status.DONE else ""
        state = child.state if status is Status.STOPPED else status
        reason = one_line(f"Task {name} is {state}. {why}", 500)
        news = TaskMoved(self.number_of(child), status, reason, only_waits=_only_waits(child))
        resolves = child.tally.resolves if status is Status.DONE else ()
        return evolve(news, errors=tuple(fitting(errors_of(child))), resolves=resolves) if child.is_over else news

    def next_skip(self) -> TaskMoved:
        """The news that a task will not be started, since it is skipped, or one that it needs is."""
        assert self.schedule.next_to_skip
        name, need = self.schedule.next_to_skip
        why = f"since it needs {need}" if need else "as a person asked"
        return TaskMoved(self.numbers[name], Status.SKIPPED, f"Task {name} is skipped, {why}.")

    def statuses(self) -> dict[str, Status]:
        newer = {name: status_of(child) for name, child in self.untold.items()}
        return evolve(self.schedule, statuses={**self.schedule.statuses, **newer}).of_all()

    @property
    def unjoined(self) -> list[Node]:
        return list({**self.active, **self.stopped, **self.untold}.values())

    def number_of(self, child: Node) -> int:
        return self.numbers[child.link.name]

    def queue(self) -> list[Node]:
        """The tasks that LAND has sent back resolve their conflicts one at a time, so that none meets a new one."""
        first = self.resolver
        kept = (child for child in super().queue() if child is first or not _is_resolving(child))
        return sorted(kept, key=lambda child: (child.tally.woken, child is not first))

    @property
    def resolver(self) -> Node | None:
        """The task whose turn it is to resolve a conflict."""
        return min(filter(_is_resolving, super().queue()), key=_claim_to_resolve, default=None)

    def next_to_start(self) -> str | None:
        if self.bar or any(map(_is_resolving, self.active.values())):
            return None
        return None if self.active and self.start_one_at_a_time else self.schedule.next_to_start

    @property
    def start_one_at_a_time(self) -> bool:
        return bool(self._red_base or self._awaits_base_check)

    @property
    def _red_base(self) -> str | None:
        return red_base(self.parent, self.started)

    @property
    def red_base_advice(self) -> str | None:
        """For a run that has stopped on a red base: that it was, and what can be done."""
        return f"{red}\n{_ON_A_RED_BASE}" if self.stopped and (red := self._red_base) else None

    @property
    def _awaits_base_check(self) -> bool:
        """A machine with no state before its tasks has the starting commit checked as its first task is set up."""
        parent = self.parent
        return parent.machine.initial == parent.position.working_state and not (
            self.over or any(child.position.files.checkout.base for child in self.unfinished)
        )

    @property
    def bar(self) -> str | None:
        """Why no task may start until a person acts."""
        machine, plan = self.parent.machine, self.parent.position.plan
        if self.stopped and self._red_base:
            return "the base was red, and the one task that could have mended it has stopped"
        if self.stopped and self._awaits_base_check:
            return "the starting commit could not be set up"
        if self.stopped and not (machine.backlog and machine.backlog.keep_going):
            return "a task has stopped, and the backlog has no `keep_going`"
        if any(run.position.ledger.at(Severity.P1) for run in (self.parent, *self.unfinished)):
            return "a task has an open P1 error"
        if plan.stopped_in_a_row >= machine.limits.failures:
            return f"{machine.limits.failures} tasks in a row have stopped, which points to a fault of the set-up"
        return None

    def new_child(self, name: str) -> NewChild:
        parent, task = self.parent, self.schedule.tasks[name]
        needed = {need: clip(summary_of(self.over[need]), 1_000) for need in task.needs[-_MOST_SUMMARIES:]}
        link = ChildLink(name, parent.position.step, parent.state, needed=needed)
        return NewChild(f"{parent.id}/{name}", parent.machine.of_one_task, Assignment("", link=link), [task.text])

    def verdict(self, errors_of: ErrorsOf) -> ChildStopped | None:
        if not self.stopped:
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
        others += filter(None, [self.red_base_advice])
        stopped = self.in_order(self.stopped.values())
        return child_stopped([child_result(child.position, child.tally, None) for child in stopped], others)


def _only_waits(child: Node) -> bool:
    """Whether it has stopped for a question or its budget. A fault, or a missing program, would stop the next too."""
    stop = child.position.stop
    if stop is None or child.state != HALTED or stop.error.error_code in _FAULT_RULES:
        return False
    return stop.exit_code in (EXIT_BLOCKER_DEPENDENCY_UNMET, EXIT_BLOCKER_BUDGET_SPENT)


def _is_resolving(child: Node) -> bool:
    return child.position.files.checkout.is_resolving and child.machine.states[child.state].kind != "manual"


def _claim_to_resolve(child: Node) -> float:
    """Lowest for one that has begun to, and then for the one that was sent back first."""
    return -math.inf if child.position.files.checkout.has_resolved else child.tally.at
