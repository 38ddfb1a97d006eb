"""Where a run has been, for a picture of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from phasegate.analysis.edges import Edge, edges_taken
from phasegate.contract.trail import Entry
from phasegate.definition.machine import CANCELLED, COMPLETED, Machine
from phasegate.runtime.run import Run, node_of
from phasegate.runtime.view import entries_of
from phasegate.text.phrases import counted, one_line
from phasegate.views.drawing.sketch import Journey

Taken = Callable[[Machine, Sequence[Run]], Counter[Edge]]
"""How often some runs of one machine took each edge, all together."""


def from_trails(trail_of: Callable[[Run], Iterable[Entry]]) -> Taken:
    return lambda machine, runs: edges_taken(machine, (entry for run in runs for entry in trail_of(run)))


def journey_of(machine: Machine, run: Run, taken: Taken | None = None) -> Journey:
    taken = taken or from_trails(entries_of)
    own = _journey(machine, [run], taken)
    tasks = [child for child in run.children if child.machine.is_task] if machine.backlog else []
    return _with_tasks(own, _journey(machine, tasks, taken), machine) if tasks else own


def _with_tasks(own: Journey, tasks: Journey, machine: Machine) -> Journey:
    """A backlog's tasks go through its own states, so one picture has them all. A task's end is not the run's."""
    edges = Counter({edge: count for edge, count in tasks.taken.items() if edge.target != COMPLETED})
    rests = machine.controller is not None and own.here == (machine.controller.name,)
    who = {state: names for state, names in tasks.who.items() if state not in (COMPLETED, CANCELLED)}
    here = tuple(dict.fromkeys([*(() if rests and who else own.here), *who]))
    return Journey(Counter(own.taken) + edges, here, {**own.below, **tasks.below}, who)


def _journey(machine: Machine, runs: Sequence[Run], taken: Taken) -> Journey:
    """All the children of one kind share a picture, so they share a journey."""
    kinds: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for child in (child for run in runs if machine.delegations for child in run.children):
        link = node_of(child).assignment.link
        if link and (how := machine.delegations.get(link.state)):
            kinds[link.state, link.name if how.parallel else link.state].append(child)
    below = {
        (state, key): _journey(child_machine, children, taken)
        for (state, key), children in kinds.items()
        if (child_machine := machine.delegations[state].machines.get(key))
    }
    return Journey(taken(machine, runs), tuple(dict.fromkeys(run.state for run in runs)), below, _who(runs))


def _who(runs: Sequence[Run]) -> dict[str, str]:
    names, noun = defaultdict(list), "task" if runs[0].machine.is_task else "item"
    for run in runs:
        if (link := node_of(run).assignment.link) and (link.item or run.machine.is_task):
            names[run.state].append(one_line(link.name, 16))
    return {
        state: f"{noun}{'s' if own[1:] else ''} {', '.join(own)}" if len(own) <= 3 else counted(len(own), noun)
        for state, own in names.items()
    }
