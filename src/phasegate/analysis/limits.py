"""Search for the scripts that reach a limit, which takes many reports with the counters never cleared.

The explorer's graph only guides these searches: a script counts when the engine fires the rule. A fault
and a resume clear the counters anywhere, so a search may start from any place.
"""

import heapq
import itertools
import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

from attrs import evolve

from phasegate.analysis.explorer import TRANSIENT, Explorer, Firing, Move, Node, Place, firing_of
from phasegate.contract.outcomes import Code
from phasegate.definition.graph import predecessors, reachable
from phasegate.engine import decide
from phasegate.engine.counters import Counters, Streak

STREAK_CODES = (Code.FAILURE, Code.TIMEOUT)


class Streaks(NamedTuple):
    code: Code | None
    length: int
    by_state: frozenset[tuple[str, Code | None, int]]

    def counters(self) -> Counters:
        return Counters(0, self.code, self.length, {state: Streak(code, n) for state, code, n in self.by_state})


NO_STREAKS = Streaks(None, 0, frozenset())


def streaks_of(counters: Counters) -> Streaks:
    own = frozenset((state, s.code, s.count) for state, s in counters.by_state.items() if s.code in STREAK_CODES)
    return Streaks(counters.code, counters.count, own) if counters.code in STREAK_CODES else Streaks(None, 0, own)


SPARE_MOVES = 30_000
"""What all the searches of one machine may spend on ways that turn out to be blocked."""

_GAVE_UP = "The search gave up: other limits stop every way that it tried."


def too_long(longest: int) -> str:
    return f"It takes more than {longest:,} reports. Raise `longest` to have it."


class LimitSearch:
    def __init__(self, explorer: Explorer, longest: int) -> None:
        self.explorer, self.longest, self.limits = explorer, longest, explorer.machine.limits
        self.skipped: dict[Firing, str] = {}
        """Why no script was found, for each rule that is not shown to be impossible."""
        self._too_long = too_long(longest)
        self._most = min(self.limits.steps, longest)
        self._spare = SPARE_MOVES
        self._places: dict[str, list[Place]] = defaultdict(list)
        self._incoming = predecessors(explorer.arrivals, lambda place: (to for _, to in explorer.edges[place]))
        for place in explorer.arrivals:
            self._places[place.state].append(place)

    def run(self, wanted: Iterable[Firing]) -> None:
        by_rule: dict[str, list[Firing]] = defaultdict(list)
        for firing in self._unfired(wanted):
            by_rule[firing.rule] += [firing] if firing.state in self._places else []
        for firing in by_rule["retries-exhausted"]:
            self._retries(firing)
        limits = self.limits
        # The first PARTIAL counts as progress.
        self._streak(by_rule["stall-limit"], limits.stalls + 1)
        self._streak(by_rule["failure-limit"], limits.failures)
        self._streak(by_rule["timeout-limit"], limits.timeouts)
        self._steps(list(filter(self._could_run_out, by_rule["step-limit"])))

    def _unfired(self, firings: Iterable[Firing]) -> list[Firing]:
        return [firing for firing in firings if firing not in self.explorer.fired]

    def _retries(self, firing: Firing) -> None:
        node = self.explorer.arrivals[self._places[firing.state][0]]
        for _ in range(self.longest):
            if (node := self.explorer.play(node, TRANSIENT)).position.stop:
                return
        self.skipped[firing] = self._too_long

    def _distances(self, goals: Iterable[Place]) -> dict[Place, int]:
        """The fewest reports from each place to a goal, for the places that lead to one."""
        distances: dict[Place, int] = {}
        for place, nearer in reachable(goals, self._incoming).items():
            distances[place] = distances[nearer] + 1 if nearer else 0
        return distances

    def _streak(self, firings: list[Firing], times: int) -> None:
        """Search for ways to fire rules that take `times` reports of one code."""
        if times > self._most:
            self.skipped |= dict.fromkeys(firings if times <= self.limits.steps else (), self._too_long)
            return
        for starts in (self.explorer.arrivals, self.explorer.restarts):
            for firing in firings:
                for place in self._places[firing.state]:
                    if firing not in self.explorer.fired:
                        self._laps(starts[place], firing, times)
            if (firings := self._unfired(firings)) and firings[0].trigger in STREAK_CODES:
                self._chains(starts, firings, times)

    def _laps(self, start: Node, firing: Firing, times: int) -> None:
        """Have one state report the code each time, going round by other states in between.

        This is A* by the number of reports. A move is played only when it leaves the queue.
        """
        explorer, home, code = self.explorer, start.place, Code(firing.trigger)
        distances, order = self._distances([home]), itertools.count()
        laps = [1 + distances[to] for move, to in explorer.edges[home] if move.code is code and to in distances]
        if not laps:
            return
        queue: list[tuple[int, int, int, int, Node, Move]] = []
        seen: set[Hashable] = set()

        def expand(node: Node, left: int) -> None:
            for move, to in explorer.edges[node.place]:
                counts = node.place == home and move.code is code
                # Any other code breaks the state's line, except a TIMEOUT among PARTIALs.
                if to in distances and (counts or node.place != home or (code, move.code) == ("PARTIAL", "TIMEOUT")):
                    to_go = distances[to] + (left - counts - 1) * min(laps) + 1
                    reports = node.length - start.length + 1 + to_go
                    if reports <= self._most:
                        heapq.heappush(queue, (reports, to_go, next(order), left - counts, node, move))
                    elif reports <= self.limits.steps:
                        self.skipped[firing] = self._too_long

        expand(start, times)
        free = 2 * times * min(laps)
        while queue and firing not in explorer.fired:
            *_, left, node, move = heapq.heappop(queue)
            if (free := free - 1) < 0 and not self._spend():
                self.skipped[firing] = _GAVE_UP
                return
            stalls = node.place == home and code is Code.PARTIAL
            after = explorer.play(node, move if stalls else self._progressing(node, move, start))
            if after.position.stop or (key := (left, _streaks(after))) in seen:
                continue
            seen.add(key)
            if left == 1 and after.place == home:
                explorer.play(after, next(explorer.moves(firing.state, code)))
            else:
                expand(after, left)

    def _progressing(self, node: Node, move: Move, start: Node | None = None) -> Move:
        done = node.length - start.length if start else node.position.counters.steps
        return self.explorer.progressing(move, (done + 1) / self._most)

    def _spend(self) -> bool:
        self._spare -= 1
        return self._spare >= 0

    def _chains(self, starts: Mapping[Place, Node], firings: list[Firing], times: int) -> None:
        """Have the run report the code so many times in a row, in whatever states its cells lead through."""
        explorer, code = self.explorer, Code(firings[0].trigger)
        useful, level = self._leading_to(firings), dict(starts)
        for _ in range(times - 1):
            level, earlier = {}, level
            for place, node in earlier.items():
                for move, to in explorer.edges[place]:
                    wanted = move.code is code and to in useful and to not in level
                    if wanted and not (after := explorer.play(node, move)).position.stop:
                        level[to] = after
        for place, node in level.items():
            for move in itertools.islice(explorer.moves(place.state, code), 1):
                explorer.play(node, move)

    def _leading_to(self, firings: Iterable[Firing]) -> Collection[Place]:
        return self._distances(place for firing in firings for place in self._places[firing.state])

    def _could_run_out(self, firing: Firing) -> bool:
        """Whether `step-limit` would fire if the steps were all but used and nothing else were counted."""
        explorer, counters = self.explorer, Counters(steps=self.limits.steps - 1)
        for place in self._places[firing.state]:
            position = evolve(explorer.restarts[place].position, counters=counters)
            for move in explorer.moves(firing.state, Code(firing.trigger)):
                if firing in map(firing_of, decide.decide(explorer.machine, position, move.event, 0)[1]):
                    return True
        return False

    def _steps(self, firings: list[Firing]) -> None:
        if self.limits.steps > self.longest:
            self.skipped |= dict.fromkeys(firings, self._too_long)
            return
        arrivals = list(self.explorer.arrivals.values())
        everywhere = [*arrivals, *self.explorer.restarts.values()]
        for starts, width in ((arrivals, 1), (everywhere, 1), (everywhere, 8), (everywhere, math.inf)):
            if not (firings := self._unfired(firings)) or self._sweep(firings, starts, width):
                return
        self.skipped |= dict.fromkeys(firings, _GAVE_UP)

    def _sweep(self, firings: list[Firing], starts: Collection[Node], width: float) -> bool:
        """Beam search for the step limit, with `width` positions for each place and step. True if none was dropped."""
        explorer, whole = self.explorer, len(starts) > len(self.explorer.arrivals)
        useful = self._leading_to(firings)
        levels: dict[int, dict[Place, dict[Hashable, Node]]] = defaultdict(lambda: defaultdict(dict))
        for node in starts:
            if node.place in useful:
                levels[node.position.counters.steps][node.place][_streaks(node)] = node
        for steps in range(1, self.limits.steps):
            nodes, level = [n for kept in levels.pop(steps - 1, {}).values() for n in kept.values()], levels[steps]
            edges = [(node, *edge) for node in nodes for edge in explorer.edges[node.place] if edge[1] in useful]
            for node, move, to in sorted(edges, key=lambda edge: _preference(*edge)):
                if len(level[to]) >= width:
                    whole = False
                elif width > 1 and not self._spend():
                    return False
                elif not (after := explorer.play(node, self._progressing(node, move))).position.stop:
                    level[to].setdefault(_streaks(after) if width > 1 else None, after)
        for firing in firings:
            for place in self._places[firing.state]:
                for node in levels[self.limits.steps - 1][place].values():
                    for move in explorer.moves(firing.state, Code(firing.trigger)):
                        explorer.play(node, self._progressing(node, move))
        return whole


def _preference(node: Node, move: Move, to: Place) -> tuple[bool, int, bool]:
    """A sort key that puts first the moves that start no streak, and then those that make simpler scripts."""
    return move.code in STREAK_CODES, node.resumes, to != node.place


def _streaks(node: Node) -> Hashable:
    return node.place, streaks_of(node.position.counters)
