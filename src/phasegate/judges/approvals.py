"""An approval is of the files that the run showed. Name those that have changed since, for `engine/approvals.py`."""

from attrs import evolve

from phasegate.contract.scans import Scan
from phasegate.definition.approvals import approvals_in, gates_before
from phasegate.definition.machine import COMPLETED
from phasegate.engine.files import Due
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_MEMORY = "approval"
_GATED = "gated"
"""The memory of the tree that a gate had passed, when the files were edited before the approval that it leads to."""
_MOST_NAMED = 20


class Approvals(Judge):
    """Remember the files as they were before an edit during a stop, or before one that a person's PARTIAL hides."""

    def prepare(self, attempt: Attempt, watcher: Watcher) -> None:
        files = watcher.files
        is_edited = files.due is not Due.AFRESH and watcher.tree != files.tree
        if is_edited and not files.memory.get(_GATED) and _is_past_a_gate(watcher.context):
            watcher.memory[_GATED] = files.tree

    async def examine(self, trial: Trial) -> None:
        if not (watcher := trial.watcher):
            return
        context = watcher.context
        if watcher.memory.get(_GATED) and (_is_approved(trial) or not _is_past_a_gate(context)):
            watcher.memory[_GATED] = ""
        if trial.claim or not (trial.result.by and watcher.state.name in approvals_in(context.machine)):
            return
        if (asked := _asked_about(watcher)) != watcher.tree:
            watcher.memory[_MEMORY] = f"{context.position.step + 1} {watcher.state.name} {asked}"


def _is_past_a_gate(context: Context) -> bool:
    """Whether the run is at an approval, or in the row of gates before one, and has passed an earlier gate of it."""
    machine, here = context.machine, context.position.state
    rows = (gates_before(machine, name) for name in approvals_in(machine))
    earlier = set(gates_before(machine, here)) - {here}
    return any(here in row for row in rows) and not earlier.isdisjoint(context.position.handoff.outcomes)


def _asked_about(watcher: Watcher) -> str:
    where, _, tree = watcher.files.memory.get(_MEMORY, "").rpartition(" ")
    return tree if where == f"{watcher.context.position.step} {watcher.state.name}" else watcher.files.tree


def unapproved(trial: Trial, watcher: Watcher) -> tuple[str, ...]:
    """The paths that differ from what a person has just approved. Empty if the claim is no person's approval."""
    return _changed(watcher) if _is_approved(trial) else ()


def _is_approved(trial: Trial) -> bool:
    context, state = trial.attempt.context, trial.attempt.state
    if not (trial.claim and state.name in approvals_in(context.machine)):
        return False
    if state.delegation:
        return any(_asked_a_person(context.tree, run) for run in context.tree.present_children(context.run))
    return bool(trial.result.by)


def _asked_a_person(tree: Tree, run: Node) -> bool:
    """A completed run's own children may no longer be at hand, so any manual state below one that it visited counts."""
    manual = (path for path, state in run.machine.paths().items() if state.kind == "manual")
    return run.state == COMPLETED and any(
        f"{path}.".startswith(f"{name}.")
        for path in manual
        if run.path_of(path) not in tree.handled
        for name in run.position.visited
    )


def _changed(watcher: Watcher) -> tuple[str, ...]:
    seal, gated = watcher.files.seal, watcher.files.memory.get(_GATED, "")
    changes = watcher.since(_asked_about(watcher)) or watcher.since(seal.tree if seal else "")
    changes = changes or watcher.since(gated if gated and watcher.trees.has([gated]) else "")
    return tuple(watcher.shown(change.path) for change in changes[:_MOST_NAMED])


async def warn_a_branch(trial: Trial) -> None:
    """Tell a person who approves in a branch what its join is going to find."""
    context, result = trial.attempt.context, trial.result
    owner = next(run for run in reversed(context.tree.lineage(context.run)) if not run.machine.is_branch)
    if not (context.tree.watches(owner) and owner.state in approvals_in(owner.machine)):
        return

    def look() -> tuple[str, ...]:
        watcher = Watcher(Context.of(context.host, context.tree, owner.id))
        watcher.take()
        return _changed(watcher)

    try:
        paths = await trial.blocking(look)
    except (GitError, RepositoryNotFound):
        return  # The join looks again, and there it is a fault.
    if paths:
        scan = result.scan or Scan("")
        result.scan = evolve(scan, findings=evolve(scan.findings, unapproved=paths))
