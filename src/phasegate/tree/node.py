"""One run of a tree."""

from collections.abc import Iterable, Sequence

from attrs import Factory, evolve, frozen

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.tasks import StoredTask, TaskSpec, unpacked
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.machine import CANCELLED, COMPLETED, Machine
from phasegate.engine.metrics import Tally, TaskResult
from phasegate.engine.position import Position
from phasegate.text.json_data import EMPTY


@frozen(eq=False, slots=False)
class Node:
    machine: Machine
    assignment: Assignment
    position: Position
    tasks: Sequence[StoredTask] = ()
    parent: str | None = None
    tally: Tally = Factory(Tally)
    """The sums of its trail, as far as `tally.seq`. They are kept up to date only if `is_tallied`."""
    results: Sequence[TaskResult] = ()
    """What its tasks achieved in entries that are no longer at hand, as after a restore."""
    history: tuple[str, ...] | None = None
    """Its task's history in those entries, as `storage/history.py` writes it. None if that was not handed over."""
    entered: float | None = None
    """When it came to its present step, from which a deadline counts. None if only its trail can tell."""

    # What the present driver has done with the run. None of it is stored.
    under_way: bool = False
    """Whether it has begun the current attempt."""
    timed_from: float | None = None
    """The stopwatch's reading at the start of the time that has not yet been charged to `limits.time`."""
    scanned_at: int = 0
    """The number of the run's last entry when its files were last scanned."""

    @property
    def id(self) -> str:
        return self.position.run_id

    @property
    def state(self) -> str:
        return self.position.state

    @property
    def link(self) -> ChildLink:
        assert self.assignment.link
        return self.assignment.link

    @property
    def is_over(self) -> bool:
        """Whether it has stopped for good."""
        return self.position.state in (COMPLETED, CANCELLED)

    @property
    def is_tallied(self) -> bool:
        """Whether decisions depend on its tally. A long plain run is opened without reading its trail."""
        return self.parent is not None or self.position.branch is not None

    @property
    def time_to_answer(self) -> float | None:
        """The seconds that a person has, if it is at a manual state with a `timeout`."""
        state = self.machine.states.get(self.state)
        return state.timeout if state and state.kind == "manual" else None

    @property
    def children_since(self) -> int:
        """The first of its steps whose children still count."""
        at = self.position
        return at.visit.since if at.visit and at.visit.step == at.step else at.step

    def path_of(self, state: str) -> str:
        """The way to one of its states from the root's machine, by which handlers and checks are keyed."""
        return self.assignment.link.prefix + state if self.assignment.link else state

    def task(self, number: int) -> str:
        """A task's text. A run that was given no tasks and planned none has its goal as the only one."""
        if self.tally.added:
            return self.task_specs()[number - 1].text
        return unpacked(self.tasks[number - 1] if self.tasks else self.assignment.goal, number).text

    def task_specs(self) -> list[TaskSpec]:
        stored = (self.tasks or (self.assignment.goal,)) if self.position.plan.total else ()
        return [unpacked(task, number) for number, task in enumerate((*stored, *self.tally.added), 1)]

    def seconds_at_work(self, stopwatch: float) -> float | None:
        return None if self.timed_from is None else max(stopwatch - self.timed_from, 0)

    def is_still_under_way(self, position: Position) -> bool:
        """Whether the attempt that has begun goes on once the run stands there."""
        at = self.position
        return self.under_way and (position.step, position.attempts, position.stop) == (at.step, at.attempts, None)

    def handed_down(self, own: Assignment) -> Assignment:
        """A child's whole assignment. It has this run's inputs, and its goal unless it has one of its own."""
        return evolve(own, goal=own.goal or self.assignment.goal, inputs=self.assignment.inputs)

    def own_part(self, whole: Assignment) -> Assignment:
        """The reverse: what a child's assignment adds to this run's."""
        return evolve(whole, goal="" if whole.goal == self.assignment.goal else whole.goal, inputs=EMPTY)


def entered_in(entries: Iterable[Entry], before: float | None = None) -> float | None:
    """The time of the last entry that led to a step, or else `before`. So a note adds no time to a deadline."""
    for entry in entries:
        if entry.target or entry.kind is Kind.FORK:
            before = entry.at
    return before
