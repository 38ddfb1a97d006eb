"""Where a run has been, for a picture of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

from phasegate.analysis.edges import Edge, edges_taken
from phasegate.definition.machine import Machine
from phasegate.runtime.run import Run
from phasegate.runtime.view import view_of
from phasegate.views.drawing.sketch import Journey

Taken = Callable[[Machine, Sequence[Run]], Counter[Edge]]
"""How often some runs of one machine took each edge, all together."""


def _from_trails(machine: Machine, runs: Sequence[Run]) -> Counter[Edge]:
    return edges_taken(machine, (entry for run in runs for entry in run.trail))


def journey_of(machine: Machine, run: Run, taken: Taken = _from_trails) -> Journey:
    return _journey(machine, [run], taken)


def _journey(machine: Machine, runs: Sequence[Run], taken: Taken) -> Journey:
    """All the children of one kind share a picture, so they share a journey."""
    kinds: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for child in (child for run in runs if machine.delegations for child in run.children):
        link = view_of(child).link
        if link and (how := machine.delegations.get(link.state)):
            kinds[link.state, link.name if how.parallel else link.state].append(child)
    below = {
        (state, key): _journey(child_machine, children, taken)
        for (state, key), children in kinds.items()
        if (child_machine := machine.delegations[state].machines.get(key))
    }
    return Journey(taken(machine, runs), tuple(dict.fromkeys(run.state for run in runs)), below)
