"""Scan the files between attempts, and let each judge prepare for the step that comes next."""

from attrs import evolve

from phasegate.contract.events import Scanned
from phasegate.contract.scans import Findings, Scan
from phasegate.engine.files import Due
from phasegate.execution.attempt import Attempt
from phasegate.judges.table import judges
from phasegate.judges.watcher import Watcher


def scan_files(attempt: Attempt, watcher: Watcher) -> Scanned | None:
    """None if there is nothing to record. It may raise `GitError`."""
    files, context = watcher.files, watcher.context
    if files.due is Due.AFRESH or not files.tree:
        return _afresh(attempt, watcher)
    if files.due and not watcher.trees.has([files.tree, files.start, files.protected, *files.entered.values()]):
        lost = "The task's earlier trees are lost, so it is measured from here."
        return evolve(_afresh(attempt, watcher), warning=lost)
    changes = watcher.take()
    if files.due is Due.STOPPED:
        watcher.accept(changes, over_violations=True)
    elif context.position.attempts.starts and watcher.state.kind == "run" and context.only_looks:
        watcher.leave_out_untracked(changes)  # The command was cut off, and had no time to account for them.
    warning = _prepare(attempt, watcher)
    is_news = files.due or watcher.tree != files.tree or watcher.tests or watcher.new_memory
    return Scanned(watcher.scan(), warning) if is_news or warning else None


def _afresh(attempt: Attempt, watcher: Watcher) -> Scanned:
    """The task is measured from the files as they are, so they are compared with no earlier snapshot."""
    if watcher.tree and not watcher.trees.has([watcher.tree]):
        watcher.tree = ""
    watcher.take()
    warning = _prepare(attempt, watcher)
    return Scanned(Scan(watcher.tree, findings=Findings(afresh=True, memory=watcher.new_memory)), warning)


def _prepare(attempt: Attempt, watcher: Watcher) -> str | None:
    return " ".join(filter(None, (judge.prepare(attempt, watcher) for judge in judges(watches=True)))) or None
