"""Search for a way around a gate.

The search walks pairs of a state and whether the gate's SUCCESS still holds. It stops holding when
work is sent back, since the work that the gate passed is about to change.
"""

from collections import deque
from collections.abc import Collection

from attrs import frozen

from phasegate.contract.outcomes import Code
from phasegate.definition.graph import Graph
from phasegate.definition.machine import COMPLETED

_Place = tuple[str, bool]


@frozen
class Way:
    moves: list[tuple[str, str]]
    """Each state on the way, and the code that leaves it."""
    end: str
    blamed: tuple[str, str]
    """The cell to look at first."""

    def __str__(self) -> str:
        moves = [f"{state} -{code}->" for state, code in self.moves]
        if len(moves) > 24:
            moves[12:-12] = ["..."]
        return " ".join([*moves, self.end])


def way_around(graph: Graph, gate: str, gates: Collection[str]) -> Way | None:
    """The shortest way to finish without the gate's SUCCESS holding, if there is one."""
    start, ends = graph.initial, {COMPLETED}
    if graph.controller and gate in graph.task_loop:
        start, ends = graph.cells[graph.controller][Code.SUCCESS][0], {COMPLETED, graph.controller}
    exempt = set(gates)
    came_from: dict[_Place, tuple[_Place, str] | None] = {(start, False): None}
    queue = deque(came_from)
    while queue:
        state, holds = place = queue.popleft()
        if state in ends:
            if not holds:
                return _way_to(place, came_from, graph)
            continue
        for code, targets in graph.cells.get(state, {}).items():
            for target in targets:
                if code == Code.SUCCESS:
                    after = target, holds or state == gate
                elif holds and code in (Code.FAILURE, Code.MISSING) and target != state and target not in exempt:
                    after = target, _comes_before(graph, gate, target)
                else:
                    after = target, holds
                if after not in came_from:
                    came_from[after] = place, code
                    queue.append(after)
    return None


def way_before(graph: Graph, source: str, user: str) -> Way | None:
    """The shortest way to `user` on which no SUCCESS of `source` is at hand. A task's results end with the task."""
    came_from: dict[_Place, tuple[_Place, str] | None] = {(graph.initial, False): None}
    queue = deque(came_from)
    while queue:
        state, holds = place = queue.popleft()
        if state == user and not holds:
            return _way_to(place, came_from, graph) if came_from[place] else Way([], user, (user, ""))
        holds = holds and not (state == graph.controller and source in graph.task_loop)
        for code, targets in graph.cells.get(state, {}).items():
            for target in targets:
                after = target, holds or (state, code) == (source, Code.SUCCESS)
                if after not in came_from:
                    came_from[after] = place, code
                    queue.append(after)
    return None


def _comes_before(graph: Graph, gate: str, state: str) -> bool:
    places = graph.main_path
    # A repair state in the task loop is on no all-SUCCESS path, yet it surely comes after the controller.
    stand_in = graph.controller if state not in places and state in graph.task_loop else state
    return gate in places and stand_in in places and places[gate] < places[stand_in]


def _way_to(place: _Place, came_from: dict[_Place, tuple[_Place, str] | None], graph: Graph) -> Way:
    end, moves = place[0], []
    while earlier := came_from[place]:
        place, code = earlier
        moves.append((place[0], code))
    moves.reverse()
    unusual = [(s, code) for s, code in moves if code != Code.SUCCESS or len(graph.cells[s][code]) > 1]
    working = [move for move in unusual if move[0] != graph.controller]
    return Way(moves, end, (working or moves)[-1])
