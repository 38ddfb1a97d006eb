"""Find every place that a run can reach, and a short way to fire each rule. The test kit makes scripts of these.

A run has endless positions, since its counters grow. A `Place` leaves the counters out, so there are few. From each
place the search tries every move: each code with each target, an overruled SUCCESS, a fault, a resume. It follows the
ways with the fewest resumes first, and then the shortest. `limits` searches on for the rules that need a high count.

Each move is played on the engine's own `decide`, so there is no second copy of the rules to fall out of step. That
function is pure: no run is made, ways share their beginnings, and coverage counts none of it.
"""

from __future__ import annotations

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from attrs import evolve, frozen

from phasegate.analysis.edges import JOINED
from phasegate.analysis.samples import BUILDERS, PERCENT, failure, missing, overruled_by, raising, success
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import ChildStopped, Event, Result, Resume, Usage
from phasegate.contract.faults import PermanentError, TransientError, classify
from phasegate.contract.outcomes import Code, Failure, Success
from phasegate.contract.trail import Entry
from phasegate.definition.machine import COMPLETED, ESCALATED, FAILED, HALTED, STOPS, Limits, Machine
from phasegate.engine import budgets, decide
from phasegate.engine.position import Position
from phasegate.engine.rules import CHILD_STOPPED, FAULT, RESUME, rules_of

_P1 = (ErrorReport("blocked", "blocking-error", "Nothing can go on.", severity="P1"),)
_P2 = (ErrorReport("partial", "degraded", "It works, but badly.", severity="P2"),)

# The codes that count towards no streak come first, so that a search prefers them.
_CODES = (Code.SUCCESS, Code.PARTIAL, Code.FAILURE, Code.TIMEOUT, Code.MISSING)
_OF_A_JOIN = (*JOINED, CHILD_STOPPED)


class Firing(NamedTuple):
    """One rule being applied: in which state, on which code or event, and with which target."""

    state: str
    trigger: str
    rule: str
    target: str

    def __str__(self) -> str:
        rule = "" if self.rule == "table" else f" by {self.rule}"
        trigger = "" if self.rule in (*budgets.RULES, CHILD_STOPPED) else f" {self.trigger}"
        return f"{self.state}{trigger} -> {self.target}{rule}"


class Place(NamedTuple):
    """A position less its counters: its state, how far its task is, and the read-only state that sealed its files."""

    state: str
    started: int
    finished: int
    sealer: str | None = None


@frozen
class Move:
    event: Event
    code: Code | None = None
    target: str | None = None
    """The `return_to` that it gives."""


@frozen(eq=False, repr=False)
class Node:
    """A position, and the way to it."""

    position: Position
    parent: Node | None = None
    event: Event | None = None
    length: int = 0
    resumes: int = 0

    @property
    def place(self) -> Place:
        plan, seal = self.position.plan, self.position.files.seal
        return Place(self.position.state, plan.started, plan.finished, seal.state if seal else None)

    def way(self) -> list[tuple[Position, Event]]:
        """Each event from the start, with where the run stood before it."""
        way, node = [], self
        while node.parent and node.event:
            way.append((node.parent.position, node.event))
            node = node.parent
        return way[::-1]


TRANSIENT = Move(Result(classify(TransientError("The service is busy."))))
_PERMANENT = Move(Result(classify(PermanentError("The key was refused."))))
_RESUME, _SKIP = Move(Resume("Go on.")), Move(Resume("Leave it out.", skip=True))
_OVERRULED = Move(Result(success(), objections=("A check failed.",)), Code.FAILURE)
_STALE = Move(overruled_by("read_only", success()), Code.FAILURE)
_OVERRULED_WITH_P1 = Move(Result(success(errors=_P1), objections=("A check failed.",)))
_CHILD_STOPS = (Move(ChildStopped(failure())), Move(ChildStopped(missing())))


def _report(code: Code, target: str | None, **fields: object) -> Move:
    return Move(Result(BUILDERS[code](return_to=target, **fields)), code, target)


def _overspending(event: Event, limits: Limits) -> Iterator[Move]:
    """The attempt as one that uses up a budget, for each that the machine has."""
    assert isinstance(event, Result)
    if cost := limits.cost or limits.task_cost:
        yield Move(evolve(event, usage=Usage(math.ceil(cost))))
    if limits.tokens:
        yield Move(evolve(event, usage=Usage(input_tokens=limits.tokens)))
    if limits.time:
        yield Move(evolve(event, seconds=limits.time))


def firings(machine: Machine) -> list[Firing]:
    """The rules that should each get a script: all but resumes, cancels, and those for codes that no join gives."""
    found: dict[Firing, None] = {}
    for rule in rules_of(machine):
        if rule.source in machine.delegations and not (rule.trigger in _OF_A_JOIN or rule.name in budgets.RULES):
            continue
        if rule.source not in machine.states and rule.trigger != Code.SUCCESS:
            continue  # A simulation takes a backlog's tasks in turn, so it never rests at the controller.
        if rule.trigger in (*BUILDERS, FAULT, CHILD_STOPPED):
            found[Firing(rule.source, str(rule.trigger), rule.name, rule.target)] = None
        if rule.name == "missing" and rule.cell:
            # Such a cell is followed only when the halted run is resumed.
            found[Firing(rule.source, str(rule.trigger), RESUME, rule.cell)] = None
    places = {state: number for number, state in enumerate(machine.states)}
    return sorted(found, key=lambda firing: places.get(firing.state, len(places)))


def firing_of(entry: Entry) -> Firing | None:
    if not (entry.source and entry.rule and entry.target):
        return None
    trigger = entry.code if entry.code and (entry.steps or entry.outcome is None) else FAULT
    return Firing(
        entry.source, CHILD_STOPPED if entry.rule == CHILD_STOPPED else str(trigger), entry.rule, entry.target
    )


def row_of(join: Event) -> str | None:
    """The stop that a child must reach for a join to be this event. None if no child's stop can make it."""
    if isinstance(join, ChildStopped):
        return HALTED if join.outcome.code is Code.MISSING else ESCALATED
    if isinstance(join, Result) and isinstance(join.content, Success | Failure) and not join.objections:
        return COMPLETED if isinstance(join.content, Success) else FAILED
    return None


class Explorer:
    """The search of one machine, which runs when this is created, and what it found."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.fired: dict[Firing, Node] = {}
        self.arrivals: dict[Place, Node] = {}
        """The shortest way to each place."""
        self.restarts: dict[Place, Node] = {}
        """The shortest way to be at each place with no outcome counted."""
        self.edges: dict[Place, list[tuple[Move, Place]]] = defaultdict(list)
        """The moves after which the run goes on with the same counters."""
        self.objected: dict[tuple[str, str], Node] = {}
        """By state and key, such as `protect`, the shortest way to a SUCCESS that the key overrules."""
        self.stops: dict[str, Node] = {}
        """A way to each stop, with as few resumes as any."""
        self.children = {
            name: {key: Explorer(child) for key, child in how.machines.items()}
            for name, how in machine.delegations.items()
        }
        """A join is one move here, and each child's machine has a search of its own."""
        self._report = cache(_report)
        self._explore()

    def play(self, node: Node, move: Move) -> Node:
        position, entries = decide.decide(self.machine, node.position, move.event, 0)
        after = Node(position, node, move.event, node.length + 1, node.resumes + isinstance(move.event, Resume))
        return self._record(after, entries)

    def _record(self, node: Node, entries: list[Entry]) -> Node:
        for firing in filter(None, map(firing_of, entries)):
            self.fired.setdefault(firing, node)
        if (stop := node.position.state) in STOPS and node.resumes < self.stops.setdefault(stop, node).resumes:
            self.stops[stop] = node
        return node

    def rows(self, state: str) -> set[str]:
        """The stops that a state's children can reach. Each makes their join end in a different way."""
        return {COMPLETED, *(stop for child in self.children[state].values() for stop in child.stops)}

    def moves(self, state: str, code: Code | None = None, **fields: object) -> Iterator[Move]:
        """A report for each target of each cell, or of one cell."""
        for each in [code] if code else _CODES:
            for number, target in enumerate(self._targets(state, each)):
                yield self._report(each, target if number else None, **fields)
        if code in (None, Code.FAILURE) and not fields:
            yield _OVERRULED
            if self.machine.states[state].read_only:
                yield _STALE

    def _targets(self, state: str, code: Code) -> tuple[str, ...]:
        targets = self.machine.states[state].on[code]
        if state not in self.children:
            return targets
        # A join picks no target.
        return targets[:1] if code is Code.SUCCESS or (code is Code.FAILURE and FAILED in self.rows(state)) else ()

    def progressing(self, move: Move, done: float) -> Move:
        """The move, or for a PARTIAL one that is no stall. `done` rises from 0 to 1 along a script."""
        if move.code is not Code.PARTIAL:
            return move
        return self._report(move.code, move.target, percent=round(PERCENT + (100 - PERCENT) * done, 9))

    def _explore(self) -> None:
        position, entries = decide.start(self.machine, "paths", 0, 0)
        order, queue = itertools.count(), [(0, 0, -1, self._record(Node(position), entries))]
        while queue:
            node = heapq.heappop(queue)[-1]
            known = self.arrivals if node.position.counters.steps else self.restarts
            if node.place in known:
                continue
            known[node.place] = node
            self.arrivals.setdefault(node.place, node)
            for after in self._successors(node):
                if after.position.state in self.machine.states:
                    heapq.heappush(queue, (after.resumes, after.length, next(order), after))
            # Last, so that a rule which a bare code fires gets the bare code.
            self._probe(node)

    def _successors(self, node: Node) -> Iterator[Node]:
        state, plan, is_restart = node.position.state, node.position.plan, not node.position.counters.steps
        for move in self.moves(state):
            after = self.play(node, move)
            if stop := after.position.stop:
                after = self.play(after, _RESUME)
                if stop.error.error_code == "missing":
                    self.fired.setdefault(Firing(state, Code.MISSING, RESUME, after.position.state), after)
            elif after.position.state in self.machine.states and is_restart and after.position.counters.steps:
                self.edges[node.place].append((move, after.place))
            yield after
        halted = self.play(node, _PERMANENT)
        if not halted.position.stop:  # The state's fallback has taken over.
            halted = self.play(halted, _PERMANENT)
        yield self.play(halted, _RESUME)
        controller = self.machine.controller
        if controller and plan.current:
            self.play(halted, _SKIP)
        elif controller and plan.finished:
            # After the last task a person may go back, and every earlier state lies behind one of these two.
            for earlier in (self.machine.initial, controller.task):
                if earlier in halted.position.visited:
                    yield self.play(halted, Move(Resume("Go on.", earlier)))

    def _probe(self, node: Node) -> None:
        """Play the moves that fire a rule but lead to no new place: open errors, spent budgets and the like."""
        state = node.position.state
        probes = [*self.moves(state, errors=_P1), *self.moves(state, Code.SUCCESS, errors=_P2), _OVERRULED_WITH_P1]
        for move in (*self.moves(state), TRANSIENT):
            probes += _overspending(move.event, self.machine.limits)
        if self.machine.watches:
            name = "gate-changed" if state in self.children else "old-tests-fail"  # No child halts on the first.
            targets = self._targets(state, Code.SUCCESS)
            claims = (success(return_to=target if number else None) for number, target in enumerate(targets))
            probes += (Move(raising(name, claim)) for claim in claims)
        if state in self.children:
            probes += (move for move in _CHILD_STOPS if row_of(move.event) in self.rows(state))
        for move in (*probes, TRANSIENT):
            self.play(node, move)
        for key in self.machine.states[state].file_keys:
            self.objected.setdefault((state, key), self.play(node, Move(overruled_by(key, success()))))
