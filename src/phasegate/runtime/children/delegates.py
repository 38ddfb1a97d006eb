"""The brood of a state with `machine`, `parallel` or `each`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.error_report import Severity
from phasegate.contract.events import ChildStopped
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Missing, Outcome
from phasegate.definition.machine import COMPLETED, ESCALATED, HALTED, Machine
from phasegate.engine.items import items_of
from phasegate.engine.join import child_result, join, needed
from phasegate.runtime.children.brood import Brood
from phasegate.runtime.live import LiveRun
from phasegate.text.json_data import dumps


def machine_for(parent: Machine, state: str, name: str) -> Machine | None:
    """The machine of that child of a state, if the state has such a child."""
    if parent.has_backlog and state not in parent.states:
        return parent.of_one_task
    delegation = parent.delegations.get(state)
    return delegation.machines.get(name if delegation.parallel else state) if delegation else None


class Delegates(Brood):
    def __init__(self, parent: LiveRun, state: str, rules: int) -> None:
        self.state, self.delegation, self._rules = state, parent.machine.delegations[state], rules
        self._items: Sequence[Any] = ()
        self._lacking: Missing | None = None
        """Why there can be no children, if the list for `each` is not there."""
        self._names = self._names_in(parent)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        self._tree = parent.position.files.tree if parent.machine.states[state].read_only else ""
        """The files that a child of a read-only state vouches for."""
        self._next = 0
        since = parent.position.visit_to(state).since
        children = [child for child in parent.children(since) if child.link.name in self._numbers]
        super().__init__(parent, children, self.delegation.jobs)
        self.kept = {c.link.name: c for c in children if c.link.step < self.step and self._still_counts(c)}

    def _names_in(self, parent: LiveRun) -> list[str]:
        if not (each := self.delegation.each):
            return list(self.delegation.machines)
        handoff = parent.position.handoff
        try:
            outcomes = {**handoff.before_tasks, **handoff.outcomes}
            self._items = items_of(parent.machine, each, parent.assignment.inputs, outcomes)
        except InvalidArgument as error:
            self._lacking = Missing([error.message], [".".join(each)], self.state, [error.recovery])
        return [str(number) for number in range(1, len(self._items) + 1)]

    def _still_counts(self, child: LiveRun) -> bool:
        is_same_item = not self.delegation.each or child.link.item == dumps(self._items[self.order_of(child)])
        return child.position.state == COMPLETED and is_same_item and child.link.tree == self._tree

    def machine_of(self, name: str, parent: Machine) -> Machine | None:
        return machine_for(parent, self.state, name)

    def order_of(self, child: LiveRun) -> int:
        return self._numbers[child.link.name]

    @property
    def _outlasts_stops(self) -> bool:
        """Whether FAILED children never bar the rest, and stopped ones are passed over once enough have completed."""
        at = self.parent.position
        return self.delegation.keep_going and (at.rules if at.stop else self._rules) > 1

    @property
    def needs_a_person(self) -> bool:
        completed = len(self.kept) + len(self.children) - len(self.active) - len(self.stopped)
        has_enough = completed >= needed(self.delegation, self._names)
        return super().needs_a_person and not (self._outlasts_stops and has_enough)

    def _barring(self) -> dict[str, LiveRun]:
        """The children that have not completed, and can keep further ones from starting."""
        if not self._outlasts_stops:
            return self.stopped
        return {name: child for name, child in self.stopped.items() if child.position.state in self.STOPPING}

    def next_to_start(self) -> str | None:
        names = self._names
        while self._next < len(names) and (names[self._next] in self.children or names[self._next] in self.kept):
            self._next += 1
        if self._next == len(names) or any(map(self._bars_the_rest, self._barring().values())):
            return None
        return None if self._failed_in_a_row() >= self.parent.machine.limits.failures else names[self._next]

    def _bars_the_rest(self, child: LiveRun) -> bool:
        needs_a_person = child.position.state in (ESCALATED, HALTED)
        return (needs_a_person and not self.delegation.keep_going) or bool(child.position.ledger.at(Severity.P1))

    def _failed_in_a_row(self) -> int:
        """Counted in the order written, not in the order in which they finished."""
        count, barring = 0, self._barring()
        for number in reversed(range(self._next)):
            if (name := self._names[number]) in barring:
                count += 1
            elif name in self.children and name not in self.active:
                break
        return count

    def start(self, name: str) -> LiveRun:
        parent, how = self.parent, self.delegation
        key = name if how.parallel else self.state
        task, above, machine = parent.position.plan.current, parent.assignment.link, how.machines[key]
        goal, item = parent.task(task) if task else "", above.item if above else None
        if how.each:
            own = self._items[self._numbers[name]]
            goal, item = own if isinstance(own, str) and not machine.is_branch else goal, dumps(own)
        link = ChildLink(name, self.step, self.state, how.prefix(parent.path_of(self.state), key), item, self._tree)
        return parent.start_child(
            f"{parent.position.run_id}/{self.step}/{name}", machine, Assignment("", goal, link=link)
        )

    def origin_of(self, child: LiveRun, origin: str) -> str:
        if child.machine.is_branch:
            origin = origin.removeprefix(child.machine.initial).removeprefix("/")
        is_alone = not (self.delegation.parallel or self.delegation.each)
        return origin if is_alone else super().origin_of(child, origin)

    def verdict(self) -> Outcome | ChildStopped | None:
        results = {name: child_result(c.position, c.tally(), self.errors_of(c)) for name, c in self.children.items()}
        kept = {name: child_result(child.position, child.tally(), None) for name, child in self.kept.items()}
        return self._lacking or join(self.delegation, self._names, kept | results, self._outlasts_stops)
