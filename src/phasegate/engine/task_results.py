"""What each task achieved. It is read from the trail when asked for, so the position does not grow with the tasks."""

from __future__ import annotations

from collections.abc import Iterable

from attrs import Factory, define, frozen

from phasegate.contract.outcomes import Success
from phasegate.contract.trail import Entry


@frozen
class TaskResult:
    """A SUCCESS that stood during a task."""

    task: int
    state: str
    outcome: Success


@define
class TaskResults:
    seq: int = 0
    """The last entry that has been read."""
    by_task: dict[int, dict[str, Success]] = Factory(dict)
    """For each task's number, each state's latest SUCCESS."""

    @classmethod
    def of(cls, results: Iterable[TaskResult]) -> TaskResults:
        """The results from the entries that a restored run no longer has."""
        known = cls()
        known.add(results)
        return known

    def read(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(results_in([entry]))
            self.seq = entry.seq

    def add(self, results: Iterable[TaskResult]) -> None:
        for result in results:
            self.by_task.setdefault(result.task, {})[result.state] = result.outcome

    def listed(self) -> tuple[TaskResult, ...]:
        return tuple(TaskResult(task, *pair) for task, outcomes in self.by_task.items() for pair in outcomes.items())


def results_in(entries: Iterable[Entry]) -> list[TaskResult]:
    return [
        TaskResult(entry.task, entry.source, entry.outcome)
        for entry in entries
        if entry.task and entry.source and isinstance(entry.outcome, Success)
    ]
