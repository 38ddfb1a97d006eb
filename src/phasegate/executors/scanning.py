"""The SCAN job: set a backlog's clone up, then scan the files or take the baselines that are due."""

from phasegate.backlog import base_check, setup_again
from phasegate.backlog.landing import GIT_ERRORS, as_fault
from phasegate.backlog.lifecycle import restore_work, set_up, setting_up
from phasegate.contract.events import Result, Scanned
from phasegate.contract.faults import Fault
from phasegate.engine.watching import baselines_due, is_tree_wanted
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.judges.scanning import scan_files
from phasegate.judges.watcher import Watcher
from phasegate.tree.apply import Advanced, Unchanged
from phasegate.tree.schedule import must_scan


def scan(attempt: Attempt) -> Scanned | Unchanged | Result | Advanced:
    """A scan can make a backlog's clone anew, so two processes must not both make the same one."""
    job, host = attempt.job, attempt.context.host
    if attempt.context.clone and must_scan(job.tree, job.run):
        attempt.hold(setting_up(attempt))
        if host.keep_up() and host.tree[job.run_id].position.seq != job.run.position.seq:
            return Advanced()
    return _next_event(attempt) or Unchanged()


def _next_event(attempt: Attempt) -> Scanned | Result | None:
    """The next thing to record before the attempt's step: a scan, or the fault of git's failing. None if nothing."""
    context = attempt.context
    try:
        with ended_by(attempt.watch):
            backlog = context.machine.backlog if context.clone else None
            if backlog and (move := _make_ready(attempt)):
                return move
            if not is_tree_wanted(context.machine, context.position, watched=context.tree.is_watched(context.run)):
                return setup_again.before_a_gate(attempt, Watcher(context), None) if backlog and backlog.setup else None
            watcher, files = Watcher(context), context.position.files
            # The baselines are taken before the task's work is put back.
            if files.checkout.work and (files.due or not baselines_due(context.machine, context.position)):
                return restore_work(watcher)
            scanned = scan_files(attempt, watcher)
            return setup_again.before_a_gate(attempt, watcher, scanned) if backlog else scanned
    except (GitError, RepositoryNotFound) as error:
        return Result(Fault(context.secrets.text(str(error)), GitError.exit_code))


def _make_ready(attempt: Attempt) -> Scanned | Result | None:
    """The next thing to record on the way to a clone that holds its base and is set up."""
    move = set_up(attempt) or setup_again.after_a_merge(attempt)
    if not (isinstance(move, Scanned) and move.scan.findings.checkout and base_check.is_due(attempt.context)):
        return move
    try:
        return base_check.checked(attempt, move)
    except GIT_ERRORS as error:
        return Result(as_fault(error, attempt.context))
