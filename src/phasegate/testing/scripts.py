"""A script for each rule of a machine."""

from collections.abc import Callable, Iterator
from functools import partial

from attrs import evolve, field, frozen

from phasegate.analysis.explorer import Explorer, Firing, Node, firing_of, firings
from phasegate.analysis.limits import LimitSearch
from phasegate.contract.concerns import UNREVIEWED
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Code
from phasegate.contract.scans import STALE_GATE
from phasegate.contract.step import Requirements
from phasegate.definition.machine import FAILED, Machine
from phasegate.definition.reviewers import is_reviewed_after, is_strict
from phasegate.engine.decide import decide
from phasegate.testing.directing import Aim, Director, NoScript
from phasegate.testing.items import MachineSource, machine_of
from phasegate.testing.results import item_of

_Played = tuple[str, tuple[object, ...]]
"""Where a script leaves the run, and its items."""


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
    scripts = Scripts()
    scripts.impossible, scripts.skipped = [], {}
    for name, found in _scripts_by_rule(Explorer(machine_of(machine)), "", lambda aim: aim, longest):
        if found is None:
            scripts.impossible.append(name)
        elif isinstance(found, str):
            scripts.skipped[name] = found
        else:
            scripts.append(Script(name, *found))
    return scripts


def _scripts_by_rule(
    explorer: Explorer, prefix: str, from_the_root: Callable[[Aim], Aim] | None, longest: int, is_reviewed: bool = False
) -> Iterator[tuple[str, _Played | str | None]]:
    """Each rule of a machine and of those below it, with its script, or why it was skipped, or None if it cannot fire.

    `from_the_root` puts the way down to this machine before an aim in it. It is None if no run gets here.
    `is_reviewed` says that a run above reviews this one's concerns.
    """
    machine, search = explorer.machine, LimitSearch(explorer, longest)
    search.run(wanted := firings(machine))
    for firing in wanted:
        # An item with no `machine` has the same path as its state.
        name = f"{'join of ' * (firing.state in machine.delegations)}{prefix}{firing}"
        if from_the_root is None or (is_reviewed and firing.rule == UNREVIEWED):
            yield name, None
        elif node := explorer.fired.get(firing):
            yield name, _played(from_the_root(Aim(explorer, node)), firing, longest)
        elif (
            firing.trigger == Code.FAILURE
            and firing.state in machine.delegations
            and FAILED not in explorer.rows(firing.state)
        ):
            yield name, "No child can fail, so only the cancel of one could bring it about."
        elif firing.rule == STALE_GATE:
            yield name, f"{firing.target} holds the seal only after a person's `resume --to`."
        else:
            yield name, search.skipped.get(firing)
    for (state, key), node in explorer.objected.items():
        if state in machine.delegations:
            continue  # A script answers steps, and a join is none.
        firing = _last_firing(machine, node)
        played = _played(from_the_root(Aim(explorer, node)), firing, longest) if from_the_root else None
        yield f"{prefix}{state} SUCCESS overruled by {key}", played
    for state, children in explorer.children.items():
        arrival = next((node for place, node in explorer.arrivals.items() if place.state == state), None)
        for key, child in children.items():
            descend = (
                partial(_descent, from_the_root, Aim(explorer, arrival, key)) if from_the_root and arrival else None
            )
            below = machine.delegations[state].prefix(prefix + state, key)
            has_reviewer = is_reviewed or is_reviewed_after(machine, state, strict=is_strict(machine))
            yield from _scripts_by_rule(child, below, descend, longest, has_reviewer)


def _last_firing(machine: Machine, node: Node) -> Firing:
    firing = firing_of(decide(machine, *node.way()[-1], 0)[1][0])
    assert firing
    return firing


def _descent(from_the_root: Callable[[Aim], Aim], above: Aim, below: Aim) -> Aim:
    return from_the_root(evolve(above, below=below))


def _played(aim: Aim, firing: Firing, longest: int) -> _Played | str:
    if not aim.explorer.children:
        return aim.node.position.state, tuple(
            item_of(event, Requirements() if at.stop else aim.explorer.machine.requirements(at.state, unplanned=False))
            for at, event in aim.node.way()
        )
    try:
        return Director(aim, firing).script(longest)
    except NoScript as reason:
        return str(reason)
