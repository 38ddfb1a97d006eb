"""A machine's cells as a graph, and the one search that every walk of a graph uses."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TypeVar

from attrs import frozen

from phasegate.contract.outcomes import Code

T = TypeVar("T")


def reachable(starts: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> dict[T, T | None]:
    """Breadth-first search: each node that the starts lead to, nearest first, with the node it was reached from."""
    came_from: dict[T, T | None] = dict.fromkeys(starts)
    queue = list(came_from)
    for place in queue:
        fresh = [other for other in dict.fromkeys(neighbours(place)) if other not in came_from]
        came_from.update(dict.fromkeys(fresh, place))
        queue += fresh
    return came_from


def predecessors(places: Iterable[T], neighbours: Callable[[T], Iterable[T]]) -> Callable[[T], list[T]]:
    """The graph reversed: a function that gives the places that lead to a place."""
    incoming: dict[T, list[T]] = defaultdict(list)
    for place in places:
        for other in neighbours(place):
            incoming[other].append(place)
    return incoming.__getitem__


def shortest_way(start: T, neighbours: Callable[[T], Iterable[T]], is_end: Callable[[T], bool]) -> list[T]:
    """The places from the start to the nearest end. It is empty if there is no way."""
    came_from = reachable([start], neighbours)
    way, place = [], next(filter(is_end, came_from), None)
    while place is not None:
        way.append(place)
        place = came_from[place]
    return way[::-1]


@frozen
class Way:
    """A path through a machine."""

    moves: list[tuple[str, str]]
    """Each state on the way, and the code that leaves it."""
    end: str

    def __str__(self) -> str:
        moves = [f"{state} -{code}->" for state, code in self.moves]
        if len(moves) > 24:
            moves[12:-12] = ["..."]
        return " ".join([*moves, self.end])


@frozen(eq=False)
class Graph:
    initial: str
    cells: Mapping[str, Mapping[str, Sequence[str]]]
    """Each state's targets by code. The controller has a SUCCESS cell: `task`, then `finished`."""
    controller: str | None

    def moves(self, state: str) -> list[tuple[str, str]]:
        """Each code and target that leaves a state."""
        return [(code, target) for code, targets in self.cells.get(state, {}).items() for target in targets]

    def successors(self, state: str) -> list[str]:
        return [target for _, target in self.moves(state)]

    @cached_property
    def task_loop(self) -> set[str]:
        """The states that a task can be in."""
        if self.controller is None:
            return set()
        first = self.cells[self.controller][Code.SUCCESS][:1]
        found = reachable(first, lambda state: [] if state == self.controller else self.successors(state))
        return found.keys() & self.cells.keys() - {self.controller}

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
