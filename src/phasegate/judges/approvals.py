"""An approval is of the files that the run showed. Name those that have changed since, for `engine/approvals.py`."""

from collections.abc import Sequence

from attrs import evolve

from phasegate.contract.scans import Findings, Scan
from phasegate.definition.approvals import gates_before, is_approval
from phasegate.definition.machine import COMPLETED
from phasegate.engine.files import Due
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.objects import Change
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.watcher import Watcher
from phasegate.tree.node import Node
from phasegate.tree.tree import Tree

_MEMORY = "approval"
_GATED = "gated"
"""The memory of the tree that a gate had passed, when the files were edited before the approval that it leads to."""
_NOTES = "notes"
"""In a child with no file keys, the memory of how many notes people had left by its last step. Each resume adds one."""
_MOST_NAMED = 20


class Approvals(Judge):
    """Remember the files as they were before an edit during a stop, or before one that a person's PARTIAL hides."""

    def prepare(self, attempt: Attempt, watcher: Watcher) -> None:
        files = watcher.files
        is_edited = files.due is not Due.AFRESH and watcher.tree != files.tree
        if is_edited and not files.memory.get(_GATED) and _is_past_a_gate(watcher.context):
            watcher.memory[_GATED] = files.tree

    async def examine(self, trial: Trial) -> None:
        watcher, context = trial.watcher, trial.attempt.context
        if watcher and watcher.memory.get(_GATED) and (_is_approved(trial) or not _is_past_a_gate(watcher.context)):
            watcher.memory[_GATED] = ""
        if not (watcher and trial.result.by and not trial.claim and is_approval(context.machine, watcher.state)):
            return
        if (asked := _asked_about(watcher)) != watcher.tree:
            watcher.memory[_MEMORY] = f"{context.position.step + 1} {watcher.state.name} {asked}"


def _is_past_a_gate(context: Context) -> bool:
    """Whether the run is at an approval, or in the row of gates before one, and has passed an earlier gate of it."""
    machine, here = context.machine, context.position.state
    approvals = (name for name, state in machine.states.items() if is_approval(machine, state, watched=True))
    rows = (gates_before(machine, name) for name in approvals)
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
    if not (trial.claim and is_approval(context.machine, state, watched=True)):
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
    return _named(watcher, changes or watcher.since(gated if gated and watcher.trees.has([gated]) else ""))


def _named(watcher: Watcher, changes: Sequence[Change]) -> tuple[str, ...]:
    return tuple(watcher.shown(change.path) for change in changes[:_MOST_NAMED])


def look_for_a_child(trial: Trial, *, is_checked: bool) -> Scan | None:
    """Hold an approval to the files in a child run that has no file keys, through the nearest run above that has.

    Before an approval's checks, this names what has changed. After any step's, it remembers what will be shown next.
    Nothing looks before such a child's step, so a gate's own change counts as an edit if it follows a stop or a crash.
    Where a state above is itself the approval, its join does all this.
    """
    context, machine = trial.attempt.context, trial.attempt.context.machine
    above = [run for run in context.tree.ancestors(context.run) if run.machine.watches]
    approvals = [name for name, state in machine.states.items() if is_approval(machine, state, watched=True)]
    is_wanted = (trial.claim or context.run.state not in approvals) if is_checked else _is_approved(trial)
    if not (approvals and is_wanted and above[-1].state in above[-1].machine.states):
        return None
    if any(is_approval(run.machine, state) for run in above if (state := run.machine.states.get(run.state))):
        return None
    watcher = Watcher(Context.of(context.host, context.tree, above[-1].id))
    watcher.take()
    memory = context.position.files.memory
    shown = memory.get(_GATED) or memory.get(_MEMORY, watcher.files.tree)
    changes = () if is_checked else watcher.since(shown if watcher.trees.has([shown]) else watcher.files.tree)
    notes = str(sum(len(run.position.handoff.notes) for run in context.tree.lineage(context.run)))
    was_left = memory.get(_NOTES, "0") != notes or context.position.attempts.starts > 1
    is_edited = memory.get(_GATED) or (was_left and shown != watcher.tree)
    gated = shown if is_edited and _is_past_a_gate(context) and not _is_approved(trial) else ""
    memory, summary = {_MEMORY: watcher.tree, _GATED: gated, _NOTES: notes}, watcher.scan().findings.summary
    return Scan("", (), Findings(summary=summary, memory=memory, unapproved=_named(watcher, changes)))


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
