"""What the views and the front ends read of a run, beyond what `Run` makes public. Nothing here writes."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from phasegate.contract.exceptions import RunNotFound
from phasegate.contract.step import Step
from phasegate.contract.trail import Entry
from phasegate.execution.host import host_of
from phasegate.runtime import steps
from phasegate.runtime.live import LiveTree
from phasegate.runtime.run import Run, live_of, node_of
from phasegate.storage.store import Store
from phasegate.tree import schedule
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_MOST_WATCHED = 100


def tree_of(run: Run) -> Tree:
    return live_of(run).tree


def task_text(run: Run, number: int) -> str:
    """One of its tasks, as it may be shown."""
    return tree_of(run).masked(node_of(run).task(number))


def aim_of(step: Step) -> str:
    """Its task, or else its goal, as it may be shown."""
    return host_of(step).tree.masked(step.task or step.goal)


def root_of(run: Run) -> Run:
    return Run(live_of(run))


def run_of(step: Step) -> Run:
    """The run, of all those in a tree, whose step this is."""
    live = host_of(step)
    assert isinstance(live, LiveTree)
    return Run(live, step.run_id)


def beside(run: Run, nodes: Iterable[Node]) -> list[Run]:
    """Other runs of the same tree."""
    return [Run(live_of(run), node.id) for node in nodes]


def held_up(run: Run) -> list[Run]:
    """The runs at or below this one that wait for a person on their own account."""
    return beside(run, schedule.waiting(tree := tree_of(run), tree[run.id]))


def descendants(run: Run) -> list[Run]:
    return beside(run, live_of(run).descendants(node_of(run)))


def present_children(run: Run) -> list[Run]:
    return beside(run, tree_of(run).present_children(node_of(run)))


def open_steps(run: Run) -> list[Step]:
    """Each step that could be answered, even under a stopped ancestor."""
    return list(steps.steps_below(live_of(run), run.id))


def manual_steps(run: Run) -> list[Step]:
    return steps.steps_for_a_person(live_of(run), node_of(run))


def step_named(run: Run, step_id: str | None) -> Step:
    """The current step. It is refused if the run has stopped, or if `step_id` names another."""
    return steps.step_named(live_of(run), run.id, step_id)


def entries_of(run: Run, after: int = 0) -> Iterable[Entry]:
    return live_of(run).entries(node_of(run), after)


def latest_entries(run: Run, count: int) -> list[Entry]:
    """The end of its trail, the oldest first. The rest is not read."""
    return list(entries_of(run, max(node_of(run).position.seq - count, 0)))


def entries_of_tree(run: Run) -> Iterator[Entry]:
    """The trails of the run and of all the descendants that it has had, merged by time."""
    return heapq.merge(entries_of(run), *map(entries_of_tree, run.children), key=lambda entry: entry.at)


def last_moved(run: Run) -> float:
    """When the run, or one of its present children, last did."""
    own = max((entry.at for entry in latest_entries(run, 1)), default=0)
    return max([own, *map(last_moved, present_children(run))])


def driver_of(run: Run) -> str | None:
    """`running`, `died`, or None if no driver has the run."""
    return live_of(run).driver(node_of(run))


def refusal_of(run: Run) -> str | None:
    """If the run waits for a worker that can do it, why the last one to look at it could not."""
    reason = None if run.exit_code is not None else live_of(run).backend.refusal(tree_of(run))
    return reason if reason and driver_of(run) != "running" else None


def logs_of(run: Run) -> Path | None:
    """The folder of the commands' output, if the run has a store."""
    return folder.logs if (folder := live_of(run).folder(run.id)) else None


def cost_of(run: Run) -> tuple[float | None, bool]:
    """`metrics.cost` and `cost_is_partial`, at about the same price however long the run is."""
    return live_of(run).backend.cost(tree_of(run), node_of(run))


def only_to_look_at(run: Run) -> Run:
    """Keep `run.step` from doing a chore that a crash has left due."""
    live_of(run).is_passive = True
    return run


class Trails(dict[Run, list[Entry]]):
    """The trail of any run, read when it is first asked for. The parts of a report or a page share one."""

    def __missing__(self, run: Run) -> list[Entry]:
        return self.setdefault(run, run.trail)


class Watchlist:
    """Stored runs that one thread looks at again and again. A second look reads only what has moved."""

    def __init__(self, store: Store) -> None:
        self._store, self._runs = store, dict[str, Run]()

    def look_at(self, run_id: str) -> Run:
        if run := self._runs.pop(run_id, None):
            with suppress(RunNotFound):  # It was pruned, and a new run may have its id.
                live_of(run).refresh()
                self._runs[run_id] = run
        if run_id not in self._runs:
            self._runs[run_id] = only_to_look_at(Run.open(self._store, run_id))
        if len(self._runs) > _MOST_WATCHED:
            del self._runs[next(iter(self._runs))]
        return self._runs[run_id]
