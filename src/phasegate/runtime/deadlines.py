"""A manual state's `timeout`: when it has passed, the step ends in a TIMEOUT, and the machine decides what follows."""

import math
from contextlib import suppress
from datetime import UTC, datetime

from phasegate.contract.events import Author, Result
from phasegate.contract.exceptions import RunStopped, StaleStep
from phasegate.contract.outcomes import Timeout
from phasegate.contract.trail import Kind
from phasegate.runtime.live import LiveTree
from phasegate.tree.node import Node
from phasegate.tree.schedule import waiting
from phasegate.tree.tree import Tree


def next_deadline(live: LiveTree) -> float:
    """When the first of the tree's steps for a person runs out of time. Infinite if none can."""
    return min(_deadlines(live, live.tree).values(), default=math.inf)


def expire(live: LiveTree, run_id: str | None = None) -> bool:
    """End each step whose deadline has passed, or only that of one run. False if there was none."""
    tree = live.tree
    late = {
        run: at for run, at in _deadlines(live, tree).items() if run_id in (None, run.id) and at <= live.clock.now()
    }
    for run, at in late.items():
        when = datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds")
        outcome = Timeout(f"Waiting for a person in {run.state}.", when, ["A person's answer."], "No one answered.")
        with suppress(StaleStep, RunStopped):  # An answer, or another process, came first.
            live.commit(run.id, Result(outcome, author=Author.ENGINE), live.step(tree, run), anywhere=True)
    return bool(late)


def _deadlines(live: LiveTree, tree: Tree) -> dict[Node, float]:
    """The time counts from the entry that led to the step, so neither a note nor a restart adds any."""
    found = {}
    for run in () if tree.dry else waiting(tree, tree.root):
        if not run.position.stop and (limit := run.machine.states[run.state].timeout):
            times = [entry.at for entry in live.entries(run) if entry.target or entry.kind is Kind.FORK]
            if times and not any(above.position.stop for above in tree.ancestors(run)):
                found[run] = times[-1] + limit
    return found
