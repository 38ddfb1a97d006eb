"""Prove that no work can finish without passing its gates, or find the way around one.

A gate is owed from the start until it succeeds. When a FAILURE or MISSING sends work back, the gates from there on are
owed again, since the work that they passed is about to change. The proof is that no way ends with a gate still owed.

One data-flow pass finds what can be owed at each state, with the gates as the bits of a number, so it covers every
gate and every loop at once. Only for a gate that fails does a second search find the shortest way, for the message.
That search also proves that the state which lists an `each`'s items always succeeds before they are needed.
"""

from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import accumulate, pairwise
from operator import or_

from phasegate.contract.outcomes import Code
from phasegate.definition.graph import Graph, Way, shortest_way
from phasegate.definition.machine import COMPLETED, Machine

_Owing = Callable[[int, str, str, str], int]
"""What is owed after a move, from what was owed before it and the move's state, code and target."""


def graph_of(machine: Machine) -> Graph:
    """A loaded machine's cells as a graph."""
    cells: dict[str, Mapping[str, tuple[str, ...]]] = {name: state.on for name, state in machine.states.items()}
    if controller := machine.controller:
        cells[controller.name] = {Code.SUCCESS: (controller.task, controller.finished)}
    return Graph(machine.initial, cells, controller.name if controller else None)


def ways_around(graph: Graph, gates: Sequence[str]) -> Iterator[tuple[str, Way]]:
    """Each gate that can still be owed where it must have succeeded, with the shortest such way."""
    bits = {gate: 1 << number for number, gate in enumerate(dict.fromkeys(gates))}
    owing = _owing(graph, bits)
    whole_run = one_task = graph.initial, frozenset([COMPLETED])
    if graph.controller:
        one_task = graph.cells[graph.controller][Code.SUCCESS][0], frozenset([COMPLETED, graph.controller])
    owed = {span: _owed_at_the_end(graph, *span, owing, sum(bits.values())) for span in {whole_run, one_task}}
    for gate, bit in bits.items():
        span = one_task if gate in graph.task_loop else whole_run
        if owed[span] & bit and (way := _way_owing(graph, *span, owing, bit)):
            yield gate, way


def way_around_after(
    graph: Graph, gate: str, moves: Sequence[tuple[str, str, str]], state: str, *, in_a_task: bool
) -> Way | None:
    """The shortest way around a gate for work that has already made these moves, and is now in `state`."""
    owing, ends = _owing(graph, {gate: 1}), [COMPLETED, *([graph.controller] if in_a_task and graph.controller else [])]
    owed = reduce(lambda owed, move: owing(owed, *move), moves, 1)
    return _way_owing(graph, state, ends, owing, 1) if owed else None


def way_before(graph: Graph, source: str, user: str) -> Way | None:
    """The shortest way to `user` on which no SUCCESS of `source` is at hand. A task's results end with the task."""

    def owing(owed: int, state: str, code: str, _: str) -> int:
        is_forgotten = state == graph.controller and source in graph.task_loop
        return is_forgotten or (owed and (state, code) != (source, Code.SUCCESS))

    return _way_owing(graph, graph.initial, [user], owing, 1, passes_ends=True)


def blamed(graph: Graph, way: Way) -> tuple[str, str]:
    """The cell to name in the error for a way around a gate: the last that leaves the all-SUCCESS path."""
    unusual = [(s, code) for s, code in way.moves if code != Code.SUCCESS or len(graph.cells[s][code]) > 1]
    return ([move for move in unusual if move[0] != graph.controller] or way.moves)[-1]


def _owing(graph: Graph, bits: dict[str, int]) -> _Owing:
    every, path = sum(bits.values()), graph.main_path
    earlier = dict(zip(path, accumulate((bits.get(state, 0) for state in path), initial=0), strict=False))

    def owing(owed: int, state: str, code: str, target: str) -> int:
        if code == Code.SUCCESS:
            return owed & ~bits.get(state, 0)
        if code not in (Code.FAILURE, Code.MISSING) or target == state or target in bits:
            return owed
        # A repair state in the task loop is on no all-SUCCESS path, yet it surely comes after the controller.
        stand_in = graph.controller if target not in path and target in graph.task_loop else target
        return owed | (every & ~earlier.get(stand_in or "", 0))

    return owing


def _owed_at_the_end(graph: Graph, start: str, ends: Collection[str], owing: _Owing, every: int) -> int:
    """The gates that are owed at the end of at least one way."""
    owed, queue = {start: every}, deque([start])
    while queue:
        state = queue.popleft()
        for code, target in () if state in ends else graph.moves(state):
            after = owed.get(target, 0) | owing(owed[state], state, code, target)
            if after != owed.get(target):
                owed[target] = after
                queue.append(target)
    return reduce(or_, (owed.get(end, 0) for end in ends))


def _way_owing(
    graph: Graph, start: str, ends: Collection[str], owing: _Owing, bit: int, passes_ends: bool = False
) -> Way | None:
    def moves(place: tuple[str, int]) -> dict[tuple[str, int], str]:
        state, owed = place
        found: dict[tuple[str, int], str] = {}
        for code, target in graph.moves(state) if passes_ends or state not in ends else ():
            found.setdefault((target, owing(owed, state, code, target) & bit), code)
        return found

    places = shortest_way((start, bit), moves, lambda place: place[0] in ends and place[1] == bit)
    return Way([(at[0], moves(at)[to]) for at, to in pairwise(places)], places[-1][0]) if places else None
