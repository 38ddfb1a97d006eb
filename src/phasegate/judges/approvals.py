"""An approval is of the files that the run showed. Name those that have changed since, for `engine/approvals.py`."""

from attrs import evolve

from phasegate.contract.scans import Scan
from phasegate.definition.approvals import is_approval
from phasegate.definition.machine import COMPLETED
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_MEMORY = "approval"
_MOST_NAMED = 20


class Approvals(Judge):
    """Remember the files that a person was first asked about, in case they report PARTIAL after an edit."""

    async def examine(self, trial: Trial) -> None:
        watcher, context = trial.watcher, trial.attempt.context
        if not (watcher and trial.result.by and not trial.claim and is_approval(context.machine, watcher.state)):
            return
        if (asked := _asked_about(watcher)) != watcher.tree:
            watcher.memory[_MEMORY] = f"{context.position.step + 1} {watcher.state.name} {asked}"


def _asked_about(watcher: Watcher) -> str:
    where, _, tree = watcher.files.memory.get(_MEMORY, "").rpartition(" ")
    return tree if where == f"{watcher.context.position.step} {watcher.state.name}" else watcher.files.tree


def unapproved(trial: Trial, watcher: Watcher) -> tuple[str, ...]:
    """The paths that differ from what a person has just approved. Empty if the claim is no person's approval."""
    context = watcher.context
    if not (trial.claim and is_approval(context.machine, watcher.state)):
        return ()
    is_a_persons = bool(trial.result.by)
    if how := watcher.state.delegation:
        if children := context.tree.present_children(context.run):
            is_a_persons = any(_asked_a_person(context.tree, run) for run in children)
        else:  # A worker on Temporal is not given them, but with no `need` every branch has completed.
            branches = (state for child in how.machines.values() if child.is_branch for state in child.states.values())
            is_a_persons = how.need is None and any(state.kind == "manual" for state in branches)
    return _changed(watcher) if is_a_persons else ()


def _asked_a_person(tree: Tree, run: Node) -> bool:
    manual = (name for name, state in run.machine.states.items() if state.kind == "manual")
    is_own = any(name in run.position.visited and run.path_of(name) not in tree.handled for name in manual)
    return run.state == COMPLETED and (is_own or any(_asked_a_person(tree, child) for child in tree.children(run)))


def _changed(watcher: Watcher) -> tuple[str, ...]:
    seal = watcher.files.seal
    changes = watcher.since(_asked_about(watcher)) or watcher.since(seal.tree if seal else "")
    return tuple(watcher.shown(change.path) for change in changes[:_MOST_NAMED])


async def warn_a_branch(trial: Trial) -> None:
    """Tell a person who approves in a branch what its join is going to find."""
    context, result = trial.attempt.context, trial.result
    owner = next(run for run in reversed(context.tree.lineage(context.run)) if not run.machine.is_branch)
    state = owner.machine.states.get(owner.state)
    if not (state and is_approval(owner.machine, state)):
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
