"""The SCAN job: set a backlog's clone up, then scan the files or take the baselines that are due."""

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
            if context.clone and context.machine.backlog and (move := set_up(attempt)):
                return move
            if not is_tree_wanted(context.machine, context.position):
                return None
            watcher, files = Watcher(context), context.position.files
            # The baselines are taken before the task's work is put back.
            if files.checkout.work and (files.due or not baselines_due(context.machine, context.position)):
                return restore_work(watcher)
            return scan_files(attempt, watcher)
    except (GitError, RepositoryNotFound) as error:
        return Result(Fault(context.secrets.text(str(error)), GitError.exit_code))
