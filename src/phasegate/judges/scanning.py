"""Look at the files between attempts, and take the baselines that are due."""

from attrs import evolve

from phasegate.backlog.branch import BranchError
from phasegate.backlog.checkouts import put_work_back, ready_base, readying
from phasegate.backlog.landing import as_fault
from phasegate.contract.events import Result, Scanned
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.faults import Fault
from phasegate.contract.scans import Findings, Scan
from phasegate.definition.machine import DEFAULT_TIMEOUT
from phasegate.engine.files import Due
from phasegate.engine.watching import baselines_due, is_tree_wanted
from phasegate.evidence.baselines import Baseline
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.junit import BadReport, read_report
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.execution.workspace import Workspace
from phasegate.judges.watcher import Watcher
from phasegate.storage.folder import file_name
from phasegate.tree.apply import Advanced, Unchanged
from phasegate.tree.schedule import must_scan


def scan(attempt: Attempt) -> Scanned | Unchanged | Result | Advanced:
    """A scan can make a backlog's worktree anew, so two processes must not both make the same one."""
    job, host = attempt.job, attempt.context.host
    if attempt.context.clone and must_scan(job.tree, job.run):
        attempt.hold(readying(attempt))
        if host.keep_up() and host.tree[job.run_id].position.seq != job.run.position.seq:
            return Advanced()
    event = _look_at(attempt)
    return event or Unchanged()


def _look_at(attempt: Attempt) -> Scanned | Result | None:
    """The next thing to record before the attempt's step: a look, or the fault of git's failing. None if nothing."""
    context = attempt.context
    try:
        with ended_by(attempt.watch):
            if context.clone and context.machine.backlog and (move := ready_base(attempt)):
                return move
            if not is_tree_wanted(context.machine, context.position):
                return None
            watcher = Watcher(context)
            if not watcher.files.due and (states := baselines_due(context.machine, context.position)):
                return take_baselines(attempt, watcher, states)
            return put_work_back(watcher) if watcher.files.checkout.work else scan_between_attempts(watcher)
    except BranchError as error:
        return Result(as_fault(error, context))
    except (GitError, RepositoryNotFound) as error:
        return Result(Fault(context.secrets.text(str(error)), GitError.exit_code))


def scan_between_attempts(watcher: Watcher) -> Scanned | None:
    files, position = watcher.files, watcher.context.position
    if files.due is Due.AFRESH or not files.tree:
        return _afresh(watcher)
    if files.due and not watcher.trees.has([files.tree, files.start, files.protected, *files.entered.values()]):
        return evolve(_afresh(watcher), warning="The task's earlier trees are lost, so it is measured from here.")
    changes = watcher.take()
    if files.due is Due.STOPPED:
        watcher.accept(changes, over_violations=True)
    elif position.attempts.starts and watcher.state.kind == "run" and watcher.context.only_looks:
        watcher.leave_out_untracked(changes)  # The command was cut off, and had no time to account for them.
    return Scanned(watcher.scan()) if files.due or watcher.tree != files.tree else None


def _afresh(watcher: Watcher) -> Scanned:
    return Scanned(Scan(watcher.trees.take(), findings=Findings(afresh=True)))


def take_baselines(attempt: Attempt, watcher: Watcher, states: list[str]) -> Scanned:
    """Whatever has changed since the latest tree is the commands' doing, if only that of a try which was cut off."""
    files, tests, lacking = watcher.files, {}, []
    watcher.take()
    for state in states:
        baseline = watcher.baseline(files.baselines.get(state)) | _run_tests(attempt, state)
        tests[state] = watcher.baselines.save(baseline)
        lacking += [] if baseline else [state]
    written = watcher.take()
    if not files.had_baseline:
        written = watcher.leave_out_untracked(watcher.since(files.tree), rewritten=True)
    elif all(attempt.context.machine.states[state].read_only for state in states):
        written = watcher.leave_out_untracked(written)
    watcher.set_aside(written)
    watcher.accept(written)
    warning = f"The baseline of {' and '.join(lacking)} has no tests, so a test that goes missing will not be noticed."
    return Scanned(watcher.scan(tests=tests), warning if lacking else None)


def _run_tests(attempt: Attempt, name: str) -> Baseline:
    context = attempt.context
    state, log = context.machine.states[name], f"{context.position.step:04}-{file_name(name)}-baseline.log"
    workspace = Workspace(context, evolve(attempt.step, state=name, kind=state.kind), attempt.watch, log)
    try:
        assert state.command
        if not workspace.cwd.is_dir():
            return Baseline()
        workspace.execute(state.command, state.timeout or DEFAULT_TIMEOUT)
        return Baseline.of(read_report(workspace.junit))
    except (BadReport, InvalidArgument):
        return Baseline()
    finally:
        workspace.close()
