"""The most agent calls that one task can cost.

A task is a walk of at most `steps` outcomes. A step in an agent's state costs every attempt that its retries allow, and
those of a fallback that takes it over; a step that children do costs the whole run of each. The search lengthens all
the walks a step at a time, asks the engine where each outcome leads, and keeps the costliest walk to each place.

A place is a state with the streaks that could stop the run. There can be too many of those, so after a fixed amount of
work the search forgets the streaks of further places. A walk through such a place may be one that no agent can take,
so the answer is then an upper bound, and is not marked `exact`.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from attrs import evolve, frozen

from phasegate.analysis.edges import JOINED
from phasegate.analysis.limits import NO_STREAKS, Streaks, streaks_of
from phasegate.analysis.samples import BUILDERS
from phasegate.analysis.tree import most_children
from phasegate.contract.events import Result
from phasegate.contract.outcomes import Code
from phasegate.definition.gates import graph_of
from phasegate.definition.graph import reachable
from phasegate.definition.machine import Machine, State
from phasegate.definition.seals import stale_targets
from phasegate.engine.decide import decide
from phasegate.engine.fallback import is_fallbacks_turn, most_attempts
from phasegate.engine.position import Plan, Position

# Amounts of work and not of time, so that the answer is the same on every computer.
_MOST_DECISIONS = 10_000
_MOST_MOVES = 500_000

_OUTCOMES = {code: build() for code, build in BUILDERS.items()}
_IN_A_TASK, _AFTER_THE_TASKS = Plan(total=1, started=1), Plan(total=1, started=1, finished=1)


@frozen
class WorstCase:
    calls: int
    exact: bool
    """Whether an agent can cost just that many. Otherwise it is only sure to cost no more."""


class _Place(NamedTuple):
    state: str
    streaks: Streaks | None
    """The streaks so far, or None once the search has stopped following them."""


def worst_case(machine: Machine) -> WorstCase:
    """The most agent calls of one task. With no controller, the one task is the whole run."""
    if machine.controller:
        return _Search(machine, _IN_A_TASK).costliest_from(machine.controller.task)
    return _Search(machine, Plan()).costliest_from(machine.initial)


def whole_run(machine: Machine) -> int:
    """No run that starts with no tasks, as a child does, makes more calls than this."""
    task, controller = worst_case(machine).calls, machine.controller
    if controller is None:
        return task
    before = _Search(machine, Plan()).costliest_from(machine.initial).calls
    after = _Search(machine, _AFTER_THE_TASKS).costliest_from(controller.finished).calls
    return before + task * (machine.limits.planned_tasks if machine.initial in machine.states else 1) + after


def calls_in(machine: Machine, state: State) -> int:
    """The most calls that one step in a state can cost."""
    if state.delegation:
        return most_children(machine, state) * sum(map(whole_run, state.delegation.machines.values()))
    return most_attempts(state) if state.kind == "agent" else 0


class _Search:
    """The walks that keep to one plan: those before the tasks, in one task, or after them."""

    def __init__(self, machine: Machine, plan: Plan) -> None:
        self.machine, self.plan, self.decisions = machine, plan, 0
        self.moves, self.calls = cache(self._moves), cache(self._calls)

    def costliest_from(self, start: str) -> WorstCase:
        machine, graph = self.machine, graph_of(self.machine)
        if start not in machine.states:
            return WorstCase(0, True)
        ends = None if self.plan.finished else graph.controller
        states = reachable(
            [start], lambda state: () if state == ends else [*graph.successors(state), *stale_targets(machine, state)]
        )
        costliest = {name: self.calls(_Place(name, NO_STREAKS)) for name in states if name in machine.states}
        sure, most = self._walk(_Place(start, NO_STREAKS), max(costliest.values()))
        # The child that costs the most is one that a limit stops, and that would stop its parent too.
        has_children = any(costliest.get(name) for name in machine.delegations)
        return WorstCase(most, sure == most and not has_children)

    def _walk(self, start: _Place, costliest_step: int) -> tuple[int, int]:
        """The calls of the costliest walk that an agent can surely take, and a number that no walk exceeds."""
        walks, sure, most, work = {start: self.calls(start)}, 0, 0, 0
        for left in reversed(range(self.machine.limits.steps)):
            for at, cost in walks.items():
                # A walk that can stay where it is may do so for all the steps that are left.
                whole = cost + left * self.calls(at) * (at in self.moves(at))
                sure, most = sure if at.streaks is None else max(sure, whole), max(most, whole)
            walks = {at: cost for at, cost in walks.items() if cost + left * costliest_step > sure}
            work += 10 + sum(5 + len(self.moves(at)) for at in walks)
            if not walks or work > _MOST_MOVES:
                return sure, max([most, *(cost + left * costliest_step for cost in walks.values())])
            walks = self._longer(walks)
        return sure, most

    def _longer(self, walks: dict[_Place, int]) -> dict[_Place, int]:
        longer: dict[_Place, int] = {}
        for at, cost in walks.items():
            for to in self.moves(at):
                longer[to] = max(longer.get(to, 0), cost + self.calls(to))
        # A streak only ever stops a run, so a walk that has one must cost more than one without to be of any use.
        free = {at.state: cost for at, cost in longer.items() if at.streaks == NO_STREAKS}
        return {at: cost for at, cost in longer.items() if at.streaks == NO_STREAKS or cost > free.get(at.state, -1)}

    def _position(self, place: _Place) -> Position:
        return Position("", place.state, counters=(place.streaks or NO_STREAKS).counters(), plan=self.plan)

    def _calls(self, place: _Place) -> int:
        state = self.machine.states[place.state]
        if place.streaks != NO_STREAKS and not is_fallbacks_turn(self.machine, self._position(place)):
            return self.calls(_Place(place.state, NO_STREAKS))
        # A step that is the fallback's from its start has no one to take it over.
        return calls_in(self.machine, state if place.streaks == NO_STREAKS else evolve(state, fallback=None))

    def _moves(self, place: _Place) -> list[_Place]:
        found = []
        for after in self._positions_after(self._position(place)):
            self.decisions += 1 + len(after.counters.by_state) // 8
            if after.state in self.machine.states and after.plan == self.plan:
                streaks = streaks_of(after.counters)
                forgets = place.streaks is None or (streaks != NO_STREAKS and self.decisions > _MOST_DECISIONS)
                found.append(_Place(after.state, None if forgets else streaks))
        return list(dict.fromkeys(found))

    def _positions_after(self, position: Position) -> Iterator[Position]:
        machine, name = self.machine, position.state
        yield from (decide(machine, position, result, 0)[0] for result in _results(machine.states[name]))
        # Changed files make a SUCCESS a FAILURE that leads to the seal's state. A place does not say which that is.
        failed = position.counters.after(name, _OUTCOMES[Code.FAILURE])
        if failed.streak(name, Code.FAILURE) < machine.limits.failures:
            yield from (evolve(position, state=target, counters=failed) for target in stale_targets(machine, name))


def _results(state: State) -> Iterator[Result]:
    """Every way in which a step can end. A join picks no target."""
    for code in JOINED if state.delegation else Code:
        yield Result(_OUTCOMES[code])
        others = () if state.delegation else state.on[code][1:]
        yield from (Result(evolve(_OUTCOMES[code], return_to=target)) for target in others)
    # Any state can be given a check when a run starts.
    yield Result(_OUTCOMES[Code.SUCCESS], objections=("-",))
