"""The most agent calls that one task can cost.

A task is a walk of at most `steps` outcomes, and a step in an agent's state costs every attempt that its retries
allow, and those of a fallback that takes it over. The heaviest walk is looked for in up to three graphs:

1. The compiled rules, with no regard to streaks. No task costs more.
2. What the engine decides for SUCCESS and for PARTIAL with progress. An agent can do all of this, and in most
   machines it already costs as much as the first.
3. What the engine decides for every outcome, with the streaks kept. This is exact, but can be too large to build.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from attrs import evolve, frozen

from phasegate.analysis.edges import CELL_RULES, live_rules
from phasegate.contract.events import Result
from phasegate.contract.outcomes import Code, Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.definition.machine import Machine
from phasegate.engine.counters import Counters
from phasegate.engine.decide import decide
from phasegate.engine.fallback import is_fallbacks_turn, most_attempts
from phasegate.engine.position import Plan, Position

# Each search gives up after a fixed amount of work, so that the answer is the same on every computer.
_MOST_DECISIONS = 10_000
_MOST_MOVES = 500_000

_SUCCESS = Success("-", ["-"], [], [])
_STEADY = (_SUCCESS, Partial([], ["-"], 0, "-"))
_EVERY = (*_STEADY, Failure("-", ["-"], ["-"], "-"), Timeout("-", "-", ["-"], "-"), Missing(["-"], ["-"], "-", []))
_STREAKS = (Code.FAILURE, Code.TIMEOUT)


@frozen
class WorstCase:
    calls: int
    exact: bool
    """Whether an agent can cost just that many. Otherwise it is only sure to cost no more."""


@frozen
class _Graph:
    """Places by number. A task starts in the first."""

    calls: list[int]
    """What a step in each place can cost."""
    moves: list[set[int]]
    whole: bool = True


def worst_case(machine: Machine) -> WorstCase:
    """For a machine with no controller, the one task is the whole run."""
    start = machine.controller.task if machine.controller else machine.initial
    least, most = 0, _heaviest(machine, _by_rules(machine, start))[1]
    for outcomes in (_STEADY, _EVERY):
        if least < most:
            graph = _by_engine(machine, start, outcomes)
            low, high = _heaviest(machine, graph)
            least = max(least, low)
            most = min(most, high) if outcomes is _EVERY and graph.whole else most
    return WorstCase(most, least == most)


def _by_rules(machine: Machine, start: str) -> _Graph:
    numbers = {name: number for number, name in enumerate(dict.fromkeys([start, *machine.states]))}
    moves: list[set[int]] = [set() for _ in numbers]
    for _, rule in live_rules(machine):
        if rule.name in CELL_RULES and rule.source in numbers and rule.target in numbers:
            moves[numbers[str(rule.source)]].add(numbers[rule.target])
    return _Graph([_calls(machine, name) for name in numbers], moves)


def _by_engine(machine: Machine, start: str, outcomes: Sequence[Outcome]) -> _Graph:
    plan = Plan(total=1, started=1) if machine.controller else Plan()
    places = [Position("", start, plan=plan)]
    numbers = {_key(start, Counters()): 0}
    moves: list[set[int]] = []
    work = 0
    for place in places:
        moves.append(set())
        for result in _results(machine, place.state, outcomes):
            if (work := work + 1 + len(place.counters.by_state) // 8) > _MOST_DECISIONS:
                break
            after, entries = decide(machine, place, result, 0)
            if entries[0].target in machine.states:
                counters = _streaks(after.counters)
                number = numbers.setdefault(_key(after.state, counters), len(places))
                if number == len(places):
                    places.append(Position("", after.state, counters=counters, plan=plan))
                moves[-1].add(number)
    calls = [_calls(machine, place.state, is_fallbacks_turn(machine, place)) for place in places]
    return _Graph(calls, moves, work <= _MOST_DECISIONS)


def _calls(machine: Machine, name: str, by_fallback: bool = False) -> int:
    """A step that is the fallback's from its start has no one to take it over."""
    state = machine.states[name]
    return 0 if state.kind != "agent" else len(state.retry.waits) + 1 if by_fallback else most_attempts(state)


def _results(machine: Machine, state: str, outcomes: Sequence[Outcome]) -> Iterator[Result]:
    for outcome in outcomes:
        yield Result(outcome)
        yield from (Result(evolve(outcome, return_to=to)) for to in machine.states[state].on[outcome.code][1:])
    if outcomes is _EVERY:
        # Any state can be given a check when a run starts.
        yield Result(_SUCCESS, objections=("-",))


def _streaks(counters: Counters) -> Counters:
    """The counters that can stop the worst agent. It always makes progress, and the walk counts its steps."""
    lines = {
        state: type(line)(line.code, line.count) for state, line in counters.by_state.items() if line.code in _STREAKS
    }
    return Counters(0, counters.code, counters.count, lines) if counters.code in _STREAKS else Counters(by_state=lines)


def _key(state: str, counters: Counters) -> Hashable:
    lines = frozenset((name, line.code, line.count) for name, line in counters.by_state.items())
    return state, counters.code, counters.count, lines


def _heaviest(machine: Machine, graph: _Graph) -> tuple[int, int]:
    """The calls of the heaviest walk found, and a number that no walk exceeds. They differ if the search gave up."""
    calls = graph.calls
    walks, left, dearest = {0: calls[0]}, machine.limits.steps - 1, max(calls)
    found = work = 0
    while walks:
        # A walk that can stay where it is may do so for all the steps that are left.
        found = max(found, *(cost + left * calls[at] * (at in graph.moves[at]) for at, cost in walks.items()))
        walks = {at: cost for at, cost in walks.items() if cost + left * dearest > found}
        work += sum(5 + len(graph.moves[at]) for at in walks) + 10
        if walks and work > _MOST_MOVES:
            return found, max(walks.values()) + left * dearest
        longer: dict[int, int] = {}
        for at, cost in walks.items():
            for to in graph.moves[at]:
                longer[to] = max(longer.get(to, 0), cost + calls[to])
        walks, left = longer, left - 1
    return found, found
