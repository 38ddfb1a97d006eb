"""Keep the deadlines of a tree that this process has open."""

import math
from contextlib import suppress
from functools import partial

from phasegate.contract.exceptions import RunStopped, StaleStep
from phasegate.runtime.live import LiveTree
from phasegate.tree.deadlines import deadlines, unanswered
from phasegate.tree.node import Node, entered_in


def next_deadline(live: LiveTree) -> float:
    """When the first of the tree's steps for a person runs out of time. Infinite if none can."""
    return min(deadlines(live.tree, partial(entered, live)).values(), default=math.inf)


def expire(live: LiveTree, run_id: str | None = None) -> bool:
    """End each step whose deadline has passed, or only that of one run. False if there was none."""
    found = deadlines(tree := live.tree, partial(entered, live))
    late = {run: at for run, at in found.items() if run_id in (None, run.id) and at <= live.clock.now()}
    for run, at in late.items():
        with suppress(StaleStep, RunStopped):  # An answer, or another process, came first.
            live.commit(run.id, unanswered(run, at), live.step(tree, run), anywhere=True)
    return bool(late)


def entered(live: LiveTree, run: Node) -> float | None:
    """When the run came to a step that has a deadline. A store has that only in the trail."""
    return entered_in(live.entries(run)) if run.entered is None and run.time_to_answer else run.entered
