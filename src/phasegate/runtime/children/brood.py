"""A brood: the children that a run has for the step that it is at. It is derived from them, and never stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable

from attrs import evolve

from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import ChildStopped, Usage, added
from phasegate.contract.outcomes import Outcome
from phasegate.definition.machine import COMPLETED, ESCALATED, HALTED, STOPS, Machine
from phasegate.runtime.live import LiveRun


class Brood(ABC):
    """Keeps its children sorted by how they stand, so that looking after one costs the same however many there are."""

    STOPPING: tuple[str, ...] = (ESCALATED, HALTED)
    """The stops of a child that stop the parent too."""

    def __init__(self, parent: LiveRun, children: Iterable[LiveRun], jobs: int) -> None:
        self.parent, self.step, self.jobs = parent, parent.position.step, jobs
        self.children: dict[str, LiveRun] = {}
        self.active: dict[str, LiveRun] = {}
        """The children that have not stopped."""
        self.stopped: dict[str, LiveRun] = {}
        """The children that have stopped, and are not COMPLETED."""
        self.kept: dict[str, LiveRun] = {}
        """The children that completed before a join stopped the run. Their errors and costs were counted then."""
        self._uncounted: dict[str, LiveRun] = {}
        self._used = Usage()
        for child in children:
            self.sort(child)

    def sort(self, child: LiveRun) -> None:
        """Take note of a child that is new, or has moved."""
        name, state = child.link.name, child.position.state
        if child.link.step != self.step:
            return
        self.children[name] = child
        self.active.pop(name, None)
        self.stopped.pop(name, None)
        (self._uncounted if state == COMPLETED else self.stopped if state in STOPS else self.active)[name] = child

    @property
    def unfinished(self) -> list[LiveRun]:
        return [*self.active.values(), *self.stopped.values()]

    @property
    def needs_a_person(self) -> bool:
        """Whether a child has stopped in a way that stops the parent too."""
        return any(child.position.state in self.STOPPING for child in self.stopped.values())

    @property
    def unjoined(self) -> list[LiveRun]:
        """The children whose open errors the parent's ledger does not have."""
        return list(self.children.values())

    @property
    def has_news(self) -> bool:
        """Whether the parent has something to record before any child starts, or it stops."""
        return False

    def in_line(self) -> list[LiveRun]:
        """The active children that may have a job, in the order in which they get one."""
        return sorted(self.active.values(), key=lambda child: (child.tally().woken, self.order_of(child)))

    def used_by_completed(self) -> Usage:
        while self._uncounted:
            self._used = added(self._used, self._uncounted.popitem()[1].tally().usage)
        return self._used

    @abstractmethod
    def order_of(self, child: LiveRun) -> int:
        """Where the child comes in the order written."""

    @abstractmethod
    def next_to_start(self) -> str | None:
        """The name of the child that starts once a job is free, if any more may start."""

    @abstractmethod
    def start(self, name: str) -> LiveRun: ...

    @abstractmethod
    def machine_of(self, name: str, parent: Machine) -> Machine | None:
        """The machine that a child follows if its parent follows that one. None if that has no place for it."""

    @abstractmethod
    def verdict(self) -> Outcome | ChildStopped | None:
        """What the children come to, once they can do no more. None while one waits for a person."""

    def errors_of(self, child: LiveRun) -> tuple[ErrorReport, ...]:
        """A child's open errors, each with the origin that the parent is to know it by."""
        return self.passed_up(child, (entry.as_report() for entry in child.position.ledger.open))

    def passed_up(self, child: LiveRun, reports: Iterable[ErrorReport]) -> tuple[ErrorReport, ...]:
        return tuple(evolve(report, origin=self.origin_of(child, report.origin or "") or None) for report in reports)

    def origin_of(self, child: LiveRun, origin: str) -> str:
        return f"{child.link.name}/{origin}".rstrip("/")
