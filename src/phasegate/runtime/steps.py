"""The steps that a run hands out to whoever reports from outside the driver."""

from collections.abc import Iterator
from functools import partial

from phasegate.contract.clock import read
from phasegate.contract.exceptions import RunBusy, StaleStep
from phasegate.contract.step import Step
from phasegate.definition.machine import STOPS
from phasegate.engine.stops import refuse_if_stopped
from phasegate.execution.runners import blocking
from phasegate.runtime.jobs import do_chores, next_chore
from phasegate.runtime.live import LiveTree
from phasegate.text.phrases import one_line
from phasegate.tree.node import Node
from phasegate.tree.schedule import ready, waiting


def steps_below(live: LiveTree, run_id: str) -> Iterator[Step]:
    """Each step that could be answered. A child that waits for a person has one even under a stopped ancestor."""
    tree = live.tree
    if not tree.present and run_id == tree.root_id:
        return iter([] if tree.root.state in STOPS else [live.step(tree, tree.root)])
    return (live.step(tree, run) for run in ready(tree, tree[run_id], read(live.clock)))


def ready_steps(live: LiveTree, run_id: str) -> Iterator[Step]:
    """The steps that a run hands out, its children's among them. A stopped run hands out none."""
    if not live.is_passive and next_chore(live):
        blocking(partial(do_chores, live))
    return iter(()) if live.tree[run_id].position.stop else steps_below(live, run_id)


def steps_for_a_person(live: LiveTree, run: Node) -> list[Step]:
    tree = live.tree
    return [live.step(tree, below) for below in waiting(tree, tree[run.id]) if not below.position.stop]


def step_named(live: LiveTree, run_id: str, step_id: str | None) -> Step:
    """The step with that id, or else the first. It is refused if the run has stopped, or has no such step ready."""
    first = next(ready_steps(live, run_id), None)
    if step := first if step_id is None else next((s for s in steps_below(live, run_id) if s.id == step_id), None):
        return step
    if first is None:
        for run in reversed(live.tree.lineage(live.tree[run_id])):
            refuse_if_stopped(run.position)
        raise RunBusy(f"The run {run_id} has no step ready.", "Wait for its driver, or resume it.")
    raise StaleStep(
        f"The report is for the step {one_line(str(step_id))}, and the run is at {first.id} ({first.path}).",
        "Take the current step, and report that.",
    )
