"""A script for each rule of a machine."""

from __future__ import annotations

from collections.abc import Iterator

from attrs import field, frozen

from phasegate.analysis.explorer import Explorer, Node, firings
from phasegate.analysis.limits import LimitSearch
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.step import Requirements
from phasegate.definition.machine import Machine
from phasegate.testing.items import MachineSource, item_of, machine_of


@frozen
class Script:
    """Items for `simulate`, the last of which fires the rule that `name` describes."""

    name: str
    state: str
    """Where the run is afterwards."""
    items: tuple[object, ...] = field(repr=False, eq=False)

    def __iter__(self) -> Iterator[object]:
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __str__(self) -> str:
        return self.name


class Scripts(list[Script]):
    """A machine's scripts, and an account of each rule that has none."""

    impossible: list[str]
    """The names of those that no run can fire."""
    skipped: dict[str, str]
    """The others, each with the reason."""


def paths(machine: MachineSource, *, longest: int = 1_000) -> Scripts:
    """Scripts that together report every code in every state, and fire every rule that can fire there.

    A limit that takes more than `longest` reports to reach gets no script, and is listed in `.skipped`.
    """
    if type(longest) is not int or longest < 1:
        raise InvalidArgument(f"`longest` must be a whole number from 1, not {longest!r}.")
    explorer = Explorer(machine_of(machine))
    wanted, search = firings(explorer.machine), LimitSearch(explorer, longest)
    search.run(wanted)
    scripts = Scripts()
    scripts.impossible, scripts.skipped = [], {}
    for firing in wanted:
        if node := explorer.fired.get(firing):
            scripts.append(Script(str(firing), node.position.state, _items(explorer.machine, node)))
        elif firing in search.skipped:
            scripts.skipped[str(firing)] = search.skipped[firing]
        else:
            scripts.impossible.append(str(firing))
    return scripts


def _items(machine: Machine, node: Node) -> tuple[object, ...]:
    return tuple(
        item_of(event, Requirements() if at.stop else machine.requirements(at.state, unplanned=False))
        for at, event in node.way()
    )
