"""Turn a way through one machine of a tree into a script for the whole tree.

The search knows each machine alone, and takes a join for one move. Here a real run is played: each step is answered
from the way of the run that it belongs to, and each child is given a way that makes its parent's next move. So the
script has its items in the order in which the tree asks for them, and counts only if the rule is seen to fire.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Mapping

from attrs import define, evolve, frozen

from phasegate.analysis.explorer import Explorer, Firing, Node, firing_of, row_of
from phasegate.analysis.limits import too_long
from phasegate.analysis.tree import most_needed
from phasegate.contract.events import Event, Result, Resume
from phasegate.contract.exceptions import InvalidArgument, RunStopped
from phasegate.contract.outcomes import Code, Outcome
from phasegate.contract.step import Requirements, Step, briefing_of
from phasegate.contract.trail import Entry
from phasegate.definition.machine import COMPLETED
from phasegate.engine.position import Position
from phasegate.engine.rules import RESUME
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import run_of
from phasegate.testing.coverage import unwatched
from phasegate.testing.made_up import data_for
from phasegate.testing.results import item_of
from phasegate.testing.simulation import play, simulate


class NoScript(Exception):
    """No script can be made for a rule. The message says why."""

    def __init__(self, reason: str = "No script was found that has the child runs bring it about.") -> None:
        super().__init__(reason)


@frozen
class Aim:
    """A way through one machine. Either it fires the rule, or it ends in a state whose child `key` has an aim."""

    explorer: Explorer
    node: Node
    key: str | None = None
    below: Aim | None = None


@define
class _Part:
    """The events that one run of the tree has yet to play."""

    explorer: Explorer
    way: deque[tuple[Position, Event]]
    aim: Aim | None = None

    def next_event(self, step: int) -> Event | None:
        """The way's first event from this step on. Those of earlier steps are dropped: joins have made them."""
        while self.way and self.way[0][0].step < step:
            self.way.popleft()
        return self.way[0][1] if self.way else None


class Director:
    """Plays one script."""

    def __init__(self, aim: Aim, firing: Firing) -> None:
        self._aim, self._firing = aim, firing
        self._parts: dict[str, _Part] = {}
        self._heard: dict[str, list[Entry]] = defaultdict(list)

    def script(self, longest: int) -> tuple[str, tuple[object, ...]]:
        """Where the root ends, and the items. Raises `NoScript`."""
        items: list[object] = []
        with unwatched():
            run = simulate(self._aim.explorer.machine, [], listeners=[self._hear])
            self._parts[run.id] = _part_for(self._aim)
            while not self._has_fired():
                if step := run.step:
                    # A child's first rule can fire as it starts, which is before it has a part.
                    self._part_of(run_of(step))
                    if self._has_fired():
                        break
                if len(items) == longest:
                    raise NoScript(too_long(longest))
                items.append(self._answer(step) if step else self._resume())
                try:
                    play(run, items[-1:])
                except (InvalidArgument, RunStopped):
                    raise NoScript from None
        return run.state, tuple(items)

    def _hear(self, entry: Entry) -> None:
        self._heard[entry.run_id].append(entry)

    def _has_fired(self) -> bool:
        wanted = self._firing
        for run_id, part in self._parts.items():
            if part.aim and not part.aim.below:
                entries = self._heard[run_id]
                if wanted.rule == RESUME:
                    return not part.way and (entries[-1].rule, entries[-1].target) == (RESUME, wanted.target)
                return wanted in map(firing_of, entries)
        return False

    def _answer(self, step: Step) -> object:
        run = run_of(step)
        part, required = self._part_of(run), briefing_of(step).requirements
        if not isinstance(event := part.next_event(node_of(run).position.step), Result):
            raise NoScript
        part.way.popleft()
        return item_of(self._with_enough_items(event, required), required)

    def _with_enough_items(self, result: Result, required: Requirements) -> Result:
        outcome, count = result.content, most_needed(self._aim.explorer.machine)
        if count == 1 or not (required.lists and isinstance(outcome, Outcome) and outcome.code is Code.SUCCESS):
            return result
        data = data_for(required)
        lists = {key: data[key][:1] * min(count, most) for key, most in required.lists.items()}
        return evolve(result, content=evolve(outcome, data=data | lists))

    def _resume(self) -> object:
        """A resume of the root goes to the descendant that stopped it."""
        for part in reversed(self._parts.values()):
            for place, (_, event) in enumerate(list(part.way)[:2]):
                if isinstance(event, Resume):
                    part.way = deque(list(part.way)[place + 1 :])
                    return item_of(event, Requirements())
        raise NoScript

    def _part_of(self, run: Run) -> _Part:
        if run.id not in self._parts:
            parent, link = run.parent, node_of(run).link
            assert parent
            above = self._part_of(parent)
            key = link.name if parent.machine.delegations[link.state].parallel else link.state
            siblings, aim = above.explorer.children[link.state], above.aim
            if event := above.next_event(link.step):
                part = _Part(siblings[key], _way_for(event, siblings, key))
            elif not (aim and aim.below and aim.node.position.step == link.step):
                raise NoScript
            elif key == aim.key and link.name in (key, "1"):
                part = _part_for(aim.below)
            else:
                part = _Part(siblings[key], _way_to(siblings[key], COMPLETED))
            self._parts[run.id] = part
        return self._parts[run.id]


def _part_for(aim: Aim) -> _Part:
    return _Part(aim.explorer, deque(aim.node.way()), aim)


def _way_for(join: Event, siblings: Mapping[str, Explorer], key: str) -> deque[tuple[Position, Event]]:
    """One child's share in a join. The first that can reach the stop for that row does so, and the others complete."""
    stop = row_of(join)
    if stop is None:
        raise NoScript
    if key != next((name for name, child in siblings.items() if stop in child.stops), None):
        return _way_to(siblings[key], COMPLETED)
    way = _way_to(siblings[key], stop)
    at, last = way.pop()
    if isinstance(join, Result) and isinstance(last, Result) and isinstance(last.content, Outcome):
        # What the join is to pass up, this child must report.
        content = evolve(last.content, errors=join.content.errors)
        last = evolve(last, content=content, usage=join.usage, seconds=join.seconds, scan=join.scan or last.scan)
    return deque([*way, (at, last)])


def _way_to(child: Explorer, stop: str) -> deque[tuple[Position, Event]]:
    if stop not in child.stops:
        raise NoScript
    return deque(child.stops[stop].way())
