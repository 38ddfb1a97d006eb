"""A machine's loops, and the limit that bounds each.

There can be more ways round than could ever be listed, so a loop is known by one of its moves. A state that makes
the same move on every lap builds up a streak, so a move with a limit of its own bounds every way round that has it.
What still goes round without such moves has only the step limit.
"""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from attrs import field, frozen

from phasegate.analysis.edges import CELL_RULES, JOINED, limit_of, live_rules
from phasegate.contract.outcomes import Code
from phasegate.definition.graph import Way, predecessors, reachable, shortest_way
from phasegate.definition.machine import STOPS, Machine
from phasegate.engine.fallback import most_attempts

STEP_LIMIT, TASKS, RETRIES = "step-limit", "tasks", "retries-exhausted"
OVERRULED, FAULT = "overruled SUCCESS", "fault"

_Moves = Mapping[str, dict[str, str]]
"""For each state, the states that it leads to, and a code that leads there."""


@frozen
class Loop:
    state: str
    code: str
    target: str
    bound: str
    """The rule that ends it, or `tasks`."""
    limit: int | None
    _moves: _Moves = field(repr=False, eq=False)

    def way(self) -> Way:
        """The shortest cycle that starts with this move."""
        back = shortest_way(self.target, self._moves.__getitem__, self.state.__eq__)
        return Way([(self.state, self.code), *((at, self._moves[at][to]) for at, to in pairwise(back))], self.state)


def loops_of(machine: Machine) -> list[Loop]:
    controller = machine.controller
    names = dict.fromkeys([machine.initial, *machine.states, *([controller.name] if controller else [])])
    every: _Moves = {name: {} for name in names}
    unlimited: _Moves = {name: {} for name in names}
    limited = []
    for state, code, target, bound in _moves_of(machine):
        every[state].setdefault(target, code)
        if bound:
            limited.append(Loop(state, code, target, bound, limit_of(machine, bound), every))
        else:
            unlimited[state].setdefault(target, code)
    component, finished = _components(every), _finishing_order(unlimited)
    loops = [loop for loop in limited if component[loop.state] == component[loop.target]]
    loops += (
        Loop(state, code, target, STEP_LIMIT, machine.limits.steps, unlimited)
        for state, targets in unlimited.items()
        for target, code in targets.items()
        if finished[target] >= finished[state]
    )
    attempted = (state for state in machine.states.values() if not state.delegation)
    loops += (Loop(state.name, FAULT, state.name, RETRIES, most_attempts(state), every) for state in attempted)
    if controller and controller.name in reachable([controller.task], every.__getitem__):
        loops.append(Loop(controller.name, "next task", controller.task, TASKS, None, every))
    return [loop for loop in loops if (loop.bound, loop.limit) != (RETRIES, 1)]


def only_steps_bound(machine: Machine, loop: Loop) -> bool:
    """Whether the loop has no limit of its own, or one so high that the step limit always comes first."""
    return loop.bound == STEP_LIMIT or (limit_of(machine, loop.bound) or 0) > machine.limits.steps


def _moves_of(machine: Machine) -> Iterator[tuple[str, str, str, str | None]]:
    """Each move that keeps the counters: its state, its code, its target and the limit of its own."""
    own: dict[tuple[str, str], str] = {}
    for rule in live_rules(machine):
        state, code = str(rule.source), rule.trigger
        if state in machine.delegations and code not in JOINED:
            continue
        if rule.name != STEP_LIMIT and limit_of(machine, rule.name):
            own[state, code] = rule.name
        elif rule.name in CELL_RULES and rule.target not in STOPS and state in machine.states:
            in_cell = rule.target in machine.states[state].on[code]
            if rule.name == "table" or not in_cell:
                yield state, str(code) if in_cell else OVERRULED, rule.target, own.get((state, code))
    if (controller := machine.controller) and controller.finished not in STOPS:
        yield controller.name, str(Code.SUCCESS), controller.finished, None


def _finishing_order(moves: _Moves) -> dict[str, int]:
    """When a depth-first search is done with each state. Only a move that closes a loop leads to a later one."""
    order: dict[str, int] = {}
    seen = set()
    stack = [("", iter(moves))]
    while stack:
        state = next((state for state in stack[-1][1] if state not in seen), None)
        if state is not None:
            seen.add(state)
            stack.append((state, iter(moves[state])))
        elif done := stack.pop()[0]:
            order[done] = len(order)
    return order


def _components(moves: _Moves) -> dict[str, str]:
    """Each state's strongly connected component, named by one of its states (Kosaraju's algorithm)."""
    incoming = predecessors(moves, moves.__getitem__)
    component: dict[str, str] = {}
    for root in reversed(_finishing_order(moves)):
        if root not in component:
            members = reachable([root], lambda state: (other for other in incoming(state) if other not in component))
            component.update(dict.fromkeys(members, root))
    return component
