"""Which of a backlog's tasks may start next, given how the others stand. One change costs the same in any backlog."""

from __future__ import annotations

import heapq
from collections.abc import Sequence

from phasegate.contract.tasks import Status, TaskSpec
from phasegate.definition.graph import reachable


class Schedule:
    def __init__(self, tasks: Sequence[TaskSpec]) -> None:
        self.tasks = {task.id: task for task in tasks}
        self.ids = list(self.tasks)
        self.numbers = {task.id: number for number, task in enumerate(tasks, 1)}
        self._statuses: dict[str, Status] = {}
        self._lacking = {task.id: len(task.needs) for task in tasks}
        self._needed_by: dict[str, list[str]] = {task.id: [] for task in tasks}
        for task in tasks:
            for need in task.needs:
                self._needed_by[need].append(task.id)
        self._ready = [(self.numbers[task.id], task.id) for task in tasks if not task.needs]
        self._doomed: list[tuple[int, str]] = []

    def status(self, task: str) -> Status:
        """As it was last set. Only `statuses` knows which are blocked."""
        return self._statuses.get(task, Status.PENDING)

    def set(self, task: str, status: Status) -> None:
        """A task is set done or skipped at most once."""
        self._statuses[task] = status
        for other in self._needed_by[task] if status in (Status.DONE, Status.SKIPPED) else ():
            self._lacking[other] -= status is Status.DONE
            if status is Status.SKIPPED or not self._lacking[other]:
                heapq.heappush(self._doomed if status is Status.SKIPPED else self._ready, (self.numbers[other], other))

    def next_to_start(self) -> str | None:
        """The first listed of the pending tasks whose needs are all done."""
        return self._first_pending(self._ready)

    def next_to_skip(self) -> str | None:
        """The first listed of the pending tasks that need a skipped one."""
        return self._first_pending(self._doomed)

    def _first_pending(self, heap: list[tuple[int, str]]) -> str | None:
        while heap and heap[0][1] in self._statuses:
            heapq.heappop(heap)
        return heap[0][1] if heap else None

    def statuses(self, newer: dict[str, Status]) -> dict[str, Status]:
        """Every task's, in the order listed. `newer` has those that have changed since they were set."""
        known = self._statuses | newer
        derived: dict[str, Status] = {}
        for cause, effect in ((Status.STOPPED, Status.BLOCKED), (Status.SKIPPED, Status.SKIPPED)):
            causes = [task for task, status in known.items() if status is cause]
            derived |= dict.fromkeys(reachable(causes, self._needed_by.__getitem__), effect)
        return {task: known.get(task) or derived.get(task, Status.PENDING) for task in self.tasks}
