"""The children of a state with `machine`, `parallel` or `each`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from attrs import evolve, frozen

from phasegate.contract.assignment import Assignment, ChildLink
from phasegate.contract.error_report import Severity
from phasegate.contract.events import ChildStopped
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Missing, Outcome
from phasegate.definition.machine import COMPLETED, Delegation
from phasegate.engine.items import items_of
from phasegate.engine.join import child_result, join, needed
from phasegate.text.json_data import dumps
from phasegate.tree.children import Children, ErrorsOf, NewChild
from phasegate.tree.node import Node


@frozen(eq=False, kw_only=True, slots=False)
class Delegates(Children):
    how: Delegation
    rules: int
    names: Sequence[str]
    """Every child's, in the order written, which is the order in which they start."""
    numbers: Mapping[str, int]
    items: Sequence[Any]
    lacking: Missing | None
    """Why there can be no children, if the list for `each` is not there."""
    passed: int = 0
    """How many of the names have been started or kept."""

    @classmethod
    def of(cls, parent: Node, children: Iterable[Node], rules: int) -> Delegates:
        state, handoff = parent.position.working_state, parent.position.handoff
        how, items, lacking = parent.machine.delegations[state], list[Any](), None
        if how.each:
            try:
                outcomes = {**handoff.before_tasks, **handoff.outcomes}
                items = list(items_of(parent.machine, how.each, parent.assignment.inputs, outcomes))
            except InvalidArgument as error:
                lacking = Missing([error.message], [".".join(how.each)], state, [error.recovery])
        names = [str(number) for number in range(1, len(items) + 1)] if how.each else list(how.machines)
        numbers, since = {name: n for n, name in enumerate(names)}, parent.position.visit_to(state).since
        own = [child for child in children if child.link.step >= since and child.link.name in numbers]
        kept = {
            child.link.name: child
            for child in own
            if child.link.step < parent.position.step and child.state == COMPLETED
            if child.link.tree == _vouched_for(parent)
            if not how.each or child.link.item == dumps(items[numbers[child.link.name]])
        }
        listed: dict[str, Any] = {"names": names, "numbers": numbers, "items": items, "lacking": lacking}
        jobs = how.jobs_under(rules)
        return cls(parent=parent, jobs=jobs, kept=kept, how=how, rules=rules, **listed).updated(parent, own)

    def updated(self, parent: Node, moved: Iterable[Node]) -> Self:
        new, passed, names = super().updated(parent, moved), self.passed, self.names
        while passed < len(names) and (new.named(names[passed]) or names[passed] in self.kept):
            passed += 1
        return new if passed == self.passed else evolve(new, passed=passed)

    @property
    def _outlast_stops(self) -> bool:
        """Whether FAILED children never bar the rest, and stopped ones are passed over once enough have completed."""
        at = self.parent.position
        return self.how.keep_going and (at.rules if at.stop else self.rules) > 1

    @property
    def need_a_person(self) -> bool:
        has_enough = len(self.kept) + len(self.over) >= needed(self.how, self.names)
        return super().need_a_person and not (self._outlast_stops and has_enough)

    def number_of(self, child: Node) -> int:
        return self.numbers[child.link.name]

    def next_to_start(self) -> str | None:
        if self.rules > 1 and needed(self.how, self.names) > len(self.names):
            return None
        barring = {name: c for name, c in self.stopped.items() if c.state in self.STOPPING or not self._outlast_stops}
        if self.passed == len(self.names) or any(map(self._bars_the_rest, barring.values())):
            return None
        return None if self._in_a_row(barring) >= self.parent.machine.limits.failures else self.names[self.passed]

    def _bars_the_rest(self, child: Node) -> bool:
        return (child.state in self.STOPPING and not self.how.keep_going) or bool(child.position.ledger.at(Severity.P1))

    def _in_a_row(self, stopped: Mapping[str, Node]) -> int:
        """How many of the latest to end are among these: in the order written, not that in which they ended."""
        count = 0
        for number in reversed(range(self.passed)):
            if (name := self.names[number]) in stopped:
                count += 1
            elif name in self.over or name in self.stopped:
                break
        return count

    def new_child(self, name: str) -> NewChild:
        parent, how, at = self.parent, self.how, self.parent.position
        key, above = name if how.parallel else at.state, parent.assignment.link
        goal, item = parent.task(at.plan.current) if at.plan.current else "", above.item if above else None
        if how.each:
            own = self.items[self.numbers[name]]
            goal, item = own if isinstance(own, str) and not how.machines[key].is_branch else goal, dumps(own)
        link = ChildLink(name, at.step, at.state, how.prefix(parent.path_of(at.state), key), item, _vouched_for(parent))
        return NewChild(f"{parent.id}/{at.step}/{name}", how.machines[key], Assignment("", goal, link=link))

    def origin_of(self, child: Node, origin: str) -> str:
        if child.machine.is_branch:
            origin = origin.removeprefix(child.machine.initial).removeprefix("/")
        return super().origin_of(child, origin) if self.how.parallel or self.how.each else origin

    def verdict(self, errors_of: ErrorsOf) -> Outcome | ChildStopped | None:
        results = {name: child_result(child.position, child.tally, None) for name, child in self.kept.items()}
        results |= {
            child.link.name: child_result(child.position, child.tally, errors_of(child)) for child in self.started
        }
        return self.lacking or join(self.how, self.names, results, self._outlast_stops, self.rules)


def _vouched_for(parent: Node) -> str:
    """The files that the children of a read-only state vouch for."""
    return parent.position.files.tree if parent.machine.states[parent.position.working_state].read_only else ""
