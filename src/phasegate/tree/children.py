"""The children that a run has for the step that it is at. They are derived from the tree, and never stored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple, Self

from attrs import Factory, evolve, frozen

from phasegate.contract.assignment import Assignment
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import ChildStopped, Usage, added
from phasegate.contract.outcomes import Outcome
from phasegate.definition.machine import COMPLETED, ESCALATED, HALTED, STOPS, Machine
from phasegate.tree.node import Node

ErrorsOf = Callable[[Node], tuple[ErrorReport, ...]]


class NewChild(NamedTuple):
    id: str
    machine: Machine
    assignment: Assignment
    tasks: Sequence[str] = ()


@frozen(eq=False, kw_only=True, slots=False)
class Children(ABC):
    """They are kept by name, sorted by how they stand, so that a step of one costs the same however many have ended."""

    OVER: ClassVar[tuple[str, ...]] = (COMPLETED,)
    """The states of a child that needs nothing more."""
    STOPPING: ClassVar[tuple[str, ...]] = (ESCALATED, HALTED)
    """The stops of a child that stop the parent too."""

    parent: Node
    jobs: int
    active: Mapping[str, Node] = Factory(dict)
    stopped: Mapping[str, Node] = Factory(dict)
    over: Mapping[str, Node] = Factory(dict)
    used: Usage = Factory(Usage)
    """What those that are over have used."""
    kept: Mapping[str, Node] = Factory(dict)
    """Those that completed before a join stopped the run. Their errors and costs were counted then."""

    def updated(self, parent: Node, moved: Iterable[Node]) -> Self:
        """The same children after these have started or moved."""
        active, stopped, ended = dict(self.active), dict(self.stopped), dict[str, Node]()
        for child in (child for child in moved if child.link.step == parent.position.step):
            own = ended if child.state in self.OVER else stopped if child.state in STOPS else active
            own[child.link.name] = child
            for other in (active, stopped):
                if other is not own:
                    other.pop(child.link.name, None)
        over, used = self.over, self.used
        if ended:
            over = {**over, **ended}
            # An attempt that was cut off can still add to what a cancelled child has used.
            used, counted = (used, ended) if len(over) == len(self.over) + len(ended) else (Usage(), over)
            used = added(used, *(child.tally.usage for child in counted.values()))
        return evolve(self, parent=parent, active=active, stopped=stopped, over=over, used=used)

    def named(self, name: str) -> Node | None:
        return self.active.get(name) or self.stopped.get(name) or self.over.get(name)

    @property
    def unfinished(self) -> list[Node]:
        return [*self.active.values(), *self.stopped.values()]

    @property
    def started(self) -> list[Node]:
        return [*self.over.values(), *self.unfinished]

    @property
    def are_started(self) -> bool:
        return bool(self.active or self.stopped or self.over)

    @property
    def need_a_person(self) -> bool:
        """Whether one has stopped in a way that stops the parent too."""
        return any(child.state in self.STOPPING for child in self.stopped.values())

    @property
    def unjoined(self) -> list[Node]:
        """Those whose open errors the parent's ledger does not have."""
        return self.started

    def in_order(self, children: Iterable[Node]) -> list[Node]:
        return sorted(children, key=self.number_of)

    def queue(self) -> list[Node]:
        """The active ones that may have a job, in the order in which they get one."""
        return sorted(self.active.values(), key=lambda child: (child.tally.woken, self.number_of(child)))

    def passed_up(self, child: Node, reports: Iterable[ErrorReport]) -> tuple[ErrorReport, ...]:
        """A child's errors, each with the origin that the parent is to know it by."""
        return tuple(evolve(report, origin=self.origin_of(child, report.origin or "") or None) for report in reports)

    def origin_of(self, child: Node, origin: str) -> str:
        return f"{child.link.name}/{origin}".rstrip("/")

    @abstractmethod
    def number_of(self, child: Node) -> int:
        """Where the child comes in the order written."""

    @abstractmethod
    def next_to_start(self) -> str | None:
        """The name of the child that starts once a job is free, if any more may start."""

    @abstractmethod
    def new_child(self, name: str) -> NewChild: ...

    @abstractmethod
    def verdict(self, errors_of: ErrorsOf) -> Outcome | ChildStopped | None:
        """What they come to, once they can do no more. None while one waits for a person."""


def machine_for(parent: Machine, state: str, name: str) -> Machine | None:
    """The machine of that child of a state, if the state has such a child."""
    if parent.has_backlog and state not in parent.states:
        return parent.of_one_task
    delegation = parent.delegations.get(state)
    return delegation.machines.get(name if delegation.parallel else state) if delegation else None
