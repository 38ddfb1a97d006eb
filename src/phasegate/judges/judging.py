"""Put an attempt that has ended before each judge, and add what they find to its result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import evolve

from phasegate.contract.concerns import Concern
from phasegate.contract.events import Report, Result
from phasegate.contract.faults import Fault
from phasegate.contract.scans import Findings, Scan
from phasegate.engine.concerns import handed_up
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.judges.judge import Trial
from phasegate.judges.table import judges
from phasegate.tree.concerns import marked_for_parent

if TYPE_CHECKING:
    from phasegate.judges.watcher import Watcher


async def judge(attempt: Attempt, result: Result) -> None:
    """Every judge is heard, so that the agent learns of everything at once."""
    trial, context, tree = Trial(attempt, result), attempt.context, attempt.context.tree
    if tree.watches(context.run):
        await _judge_with_files(trial)
    else:
        for each in judges(watches=False):
            await each.examine(trial)
        if trial.claim and tree.dry and attempt.state.delegation:
            _take_over_concerns(context, result)
    if trial.claim and result.by and context.machine.is_branch and tree.watches(tree.root):
        from phasegate.judges.approvals import warn_a_branch

        await warn_a_branch(trial)
    if result.scan:
        result.scan = marked_for_parent(tree, context.run, result.scan)


def _take_over_concerns(context: Context, result: Result) -> None:
    """Give a simulated join the concerns that a script raised in its children, as `Reviews` does for a real one."""
    children = context.tree.present_children(context.run)
    if found := {c.name: Concern(c.name, c.evidence) for child in children for c in handed_up(child.position.files)}:
        result.scan = Scan("", findings=Findings(concerns=tuple(found.values())))


async def _judge_with_files(trial: Trial) -> None:
    """If git fails, the attempt is a fault. Its report is kept, so that the next attempt has only to judge it."""
    from phasegate.evidence.git import GitError, RepositoryNotFound

    attempt, result = trial.attempt, trial.result
    try:
        await _scan_and_examine(trial)
    except (GitError, RepositoryNotFound) as error:
        if not isinstance(result.content, Fault):
            # A test report goes with its attempt's workspace, so that command has to run again.
            if not attempt.state.keep_tests:
                result.unjudged = Report(result.content, result.author, result.by)
            result.content = Fault(str(error), (error if isinstance(error, GitError) else GitError).exit_code)
            result.objections = result.objectors = ()


async def _scan_and_examine(trial: Trial) -> None:
    from phasegate.evidence.git import GitError
    from phasegate.judges.approvals import unapproved
    from phasegate.judges.watcher import Watcher

    attempt, result = trial.attempt, trial.result
    watcher = await trial.blocking(lambda: Watcher(attempt.context))
    if not watcher.files.tree:
        raise GitError("The files were not looked at before this step, so there is nothing to compare them with.")
    trial = evolve(trial, watcher=watcher)
    await trial.blocking(lambda: _take_in_work(trial, watcher))
    watcher.unapproved = await trial.blocking(lambda: unapproved(trial, watcher))
    for each in judges(watches=True):
        if not (trial.claim and each.runs_code(attempt)):
            await each.examine(trial)
        elif not watcher.unapproved:  # The checks of an approval that is out of date wait for the next one.
            await each.examine(trial)
            await trial.blocking(lambda: _set_aside_writes(watcher))
            if watcher.context.clone or watcher.state.read_only:  # Elsewhere a check is free to change files.
                watcher.unapproved = await trial.blocking(lambda: unapproved(trial, watcher))
    result.scan = await trial.blocking(watcher.scan)


def _take_in_work(trial: Trial, watcher: Watcher) -> None:
    """Snapshot the files, and accept the changes that whoever did the step was free to make."""
    state, changes = watcher.state, watcher.take()
    if trial.result.by:
        watcher.accept(changes, over_violations=True)
    elif state.kind == "run":
        watcher.accept(watcher.leave_out_untracked(changes) if watcher.context.only_looks else changes)
    elif state.delegation and trial.claim and state.delegation.need is None:
        watcher.accept(changes)  # Every child has completed, each under its own `protect`.
    else:
        watcher.accept(change for change in changes if not watcher.is_protected(change.path))
    if trial.claim and state.has_own_protect:
        watcher.protect_new_files()


def _set_aside_writes(watcher: Watcher) -> None:
    written = watcher.take()
    is_no_work = watcher.context.only_looks or watcher.context.clone
    watcher.set_aside(watcher.leave_out_untracked(written) if is_no_work else written)
