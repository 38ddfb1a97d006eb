"""A machine's cells as a graph, for the checks made at load time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from attrs import frozen

from phasegate.contract.outcomes import Code

T = TypeVar("T")


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> set[T]:
    """The starts, and all that they lead to."""
    queue = list(starts)
    seen = set(queue)
    while queue:
        fresh = set(neighbours(queue.pop())) - seen
        seen |= fresh
        queue += fresh
    return seen


@frozen(eq=False)
class Graph:
    initial: str
    cells: Mapping[str, Mapping[str, Sequence[str]]]
    """Each state's targets by code. The controller has a SUCCESS cell: `task`, then `finished`."""
    controller: str | None

    def successors(self, state: str) -> list[str]:
        return [target for targets in self.cells.get(state, {}).values() for target in targets]

    def predecessors(self, state: str) -> list[str]:
        return self._incoming.get(state, [])

    @cached_property
    def _incoming(self) -> dict[str, list[str]]:
        incoming: dict[str, list[str]] = {}
        for state in self.cells:
            for target in self.successors(state):
                incoming.setdefault(target, []).append(state)
        return incoming

    @cached_property
    def task_loop(self) -> set[str]:
        """The states that a task can be in."""
        if self.controller is None:
            return set()
        first = self.cells[self.controller][Code.SUCCESS][:1]
        found = reachable(first, lambda state: [] if state == self.controller else self.successors(state))
        return found & self.cells.keys() - {self.controller}

    @cached_property
    def main_path(self) -> dict[str, int]:
        """Each state's place on the all-SUCCESS path, which goes through the task loop once."""
        places: dict[str, int] = {}
        state, passes = self.initial, 0
        while targets := self.cells.get(state, {}).get(Code.SUCCESS):
            if state in places and (state != self.controller or passes > 1):
                break
            places.setdefault(state, len(places))
            state, passes = (targets[passes], passes + 1) if state == self.controller else (targets[0], passes)
        return places
