"""Set a run's clone up before a step, and remove it once the run is over.

Setting up takes several SCAN jobs, and each one's event is stored before the next begins. A clone first holds its base
alone, which is when the tests' baseline is taken. Then any earlier work is restored, merged with the tip if LAND sent
it back. That work is recorded as a tree before a file is touched, so each job can be repeated after a crash.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from attrs import evolve

from phasegate.backlog.branch import BranchError
from phasegate.backlog.clone import Clone, clone_of
from phasegate.backlog.landing import GIT_ERRORS, Landing, as_fault, merger_of, work_of
from phasegate.contract.events import Result, Scanned
from phasegate.contract.scans import Checkout, Findings, Scan
from phasegate.definition.machine import COMPLETED
from phasegate.engine.files import Files
from phasegate.evidence.git import GitError
from phasegate.evidence.unlanded import Unlanded
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.leftovers import Leftovers
from phasegate.judges.keep_ignored import keep_ignored
from phasegate.judges.watcher import Watcher, trees_of

_SETUP_SUFFIX = ".readying"
_PATIENCE = 10.0
"""The seconds that git gets to remove a clone. A cancel waits for that, and nothing is lost if it stays."""


@contextmanager
def setting_up(attempt: Attempt) -> Iterator[None]:
    """Take the clone's lock, and end any `setup` command that a process which died has left running."""
    context = attempt.context = evolve(attempt.context, workspace_suffix=_SETUP_SUFFIX)
    assert context.root_folder
    context.root_folder.make_logs()
    with ExitStack() as stack:
        with ended_by(attempt.watch):
            stack.enter_context(clone_of(context).setup_lock())
        Leftovers(context, _SETUP_SUFFIX).clear()
        yield


def set_up(attempt: Attempt) -> Scanned | Result | None:
    """Take the next step towards a clone that holds the right base, and give its event or fault. None once it does."""
    context = attempt.context
    files, checkout = context.position.files, context.position.files.checkout
    is_there = clone_of(context).top.is_dir()
    if checkout.is_given_up:
        return _start_again(attempt)
    if is_there and (checkout.start or checkout.replaces) and (fault := _mend_git_data(context)):
        return fault
    if checkout.start and is_there and not checkout.is_behind:
        return None
    landing = Landing(attempt, files)
    if checkout.start and not is_there:
        again = evolve(checkout, start="", work=work_of(landing.merger, files), replaces="")
        return _recording(files, again, "The clone is gone, so it is made again from the last files that were seen.")
    try:
        if not checkout.start:
            return _make(landing, is_there)
        return None if files.due else _merge(landing, trees_of(context).take())
    except BranchError as error:
        return Result(as_fault(error, context))


def _start_again(attempt: Attempt) -> Scanned | Result:
    """Put the work under a ref, and record a bare checkout of the tip. Only the next job deletes any file."""
    context = attempt.context
    clone, files = clone_of(context), context.position.files
    try:
        _renew_if_damaged(clone, files.checkout.base)
        kept = _keep_work(context)
        if clone.top.is_dir() and clone.own.nested_work(files.checkout.base):
            raise BranchError(
                f"The clone {clone.top} has work in a submodule or a nested repository, which no ref can keep.",
                "Move that folder elsewhere, and resume.",
            )
        left = [path for path, is_kept in _unlanded(context).listed().items() if not is_kept]
        if left and clone.top.is_dir():
            raise BranchError(
                f"The clone {clone.top} has ignored files that could not be copied, such as {left[0]}.",
                "Make room on the store's disk or move them elsewhere, and resume.",
            )
        tip = Landing(attempt, files).tip()
    except BranchError as error:
        return Result(as_fault(error, context))
    return _recording(files, Checkout(tip), kept and f"Its earlier files are kept in {kept}")


def _unlanded(context: Context) -> Unlanded:
    return Unlanded.of(context.trees_folder, clone_of(context).name)


def _keep_work(context: Context) -> str | None:
    """Put the work that has not landed under a ref, and name that. None if there is no such work."""
    clone, files = clone_of(context), context.position.files
    base, merger = files.checkout.base, merger_of(context)
    if not (files.checkout.start or files.checkout.work):
        return None
    if clone.top.is_dir():
        files = evolve(files, tree=trees_of(context).take())
        keep_ignored(context)
    if (work := work_of(merger, files)) == merger.tree_of(base):
        return None
    return merger.keep(work, base, f"What {context.position.run_id} left unfinished", clone.kept_ref)


def _mend_git_data(context: Context) -> Result | None:
    """Damage halts the task, and a resume mends it. A worktree of an earlier release's becomes a clone at once."""
    clone, files = clone_of(context), context.position.files
    own, base = clone.own, files.checkout.base
    is_worktree = own.git_dir.is_file() and clone.top.is_relative_to(clone.folder)
    if not (is_worktree or own.is_damaged(base)):
        return None
    if not (is_worktree or files.due):
        damage = BranchError(
            f"The git data of the clone {clone.top} is damaged. Its files are kept.",
            "Resume to go on with those files in new git data, without the commits and stashes that were made there.",
        )
        return Result(as_fault(damage, context))
    own.renew_git_data(base)
    return None


def _renew_if_damaged(clone: Clone, base: str) -> None:
    if base and clone.top.is_dir() and clone.own.is_damaged(base):
        clone.own.renew_git_data(base)


def _make(landing: Landing, is_there: bool) -> Scanned:
    clone, checkout, context = landing.clone, landing.files.checkout, landing.attempt.context
    base = checkout.base or landing.tip()
    if checkout.replaces and is_there:
        clone.own.change_files(landing.merger.objects, checkout.replaces, base, head=base)
    else:
        _unlanded(context).set_aside()
        clone.remove()
        trees_of(context).forget()
        if ended := landing.verifier.set_up(clone, base):
            clone.remove()  # A resume makes it anew, so it must not invite anyone to work in it.
            raise BranchError(f"The backlog's `setup` failed on a checkout of {base[:10]}: {ended.account()}")
        if landing.backlog.setup:
            clone.own.accept_nested(base)
    tree = trees_of(context).take()
    return Scanned(
        Scan(tree, findings=Findings(afresh=True, checkout=evolve(checkout, base=base, start=tree, replaces="")))
    )


def _merge(landing: Landing, tree: str) -> Scanned:
    """Record the work merged with the present tip, which may be later than the one that LAND met."""
    files, checkout, merger, tip = landing.files, landing.files.checkout, landing.merger, landing.tip()
    if tip == checkout.base:
        return _recording(files, evolve(checkout, is_behind=False, has_resolved=True))
    work, kept = work_of(merger, evolve(files, tree=tree)), ""
    merge = merger.merge(checkout.base, work, tip)
    if merge.overridden:
        kept = f"{landing.clone.kept_ref}-{landing.attempt.context.position.step}"
        kept = merger.keep(work, checkout.base, "The work as it was before a merge", kept)
    merged = Checkout(
        tip, "", merge.tree, work, has_resolved=True, marked=merge.marked, overridden=merge.overridden, kept=kept
    )
    return _recording(files, evolve(merged, own_side=work if merge.marked or merge.overridden else ""))


def _recording(files: Files, checkout: Checkout, warning: str | None = None) -> Scanned:
    return Scanned(Scan(files.tree, findings=Findings(checkout=checkout)), warning)


def restore_work(watcher: Watcher) -> Scanned:
    """Write a task's work into its clone. It passed `protect` before, and files in conflict are its to change."""
    clone, checkout = clone_of(watcher.context), watcher.files.checkout
    clone.own.change_files(watcher.trees.objects, checkout.base, checkout.work, head=checkout.base)
    watcher.accept(watcher.take(), over_violations=True)
    watcher.free([*checkout.marked, *checkout.overridden])
    scan = watcher.scan()
    return Scanned(evolve(scan, findings=evolve(scan.findings, checkout=evolve(checkout, work=""))))


def remove_clone(context: Context) -> None:
    """Remove the clone of a run that is over. Work that did not land is first put under a ref, or else it stays."""
    clone, files = clone_of(context), context.position.files
    Leftovers(context, _SETUP_SUFFIX).clear()
    with suppress(*GIT_ERRORS):
        clone.of_landing.remove()
    deadline = time.monotonic() + _PATIENCE

    def watch() -> None:
        if time.monotonic() > deadline:
            raise GitError("Git did not finish in time.")

    with suppress(*GIT_ERRORS), ended_by(watch):
        base, trees = files.checkout.base, trees_of(context)
        _renew_if_damaged(clone, base)
        if context.run.state != COMPLETED and clone.top.is_dir():
            _keep_work(context)
        is_all_kept = all(_unlanded(context).listed().values())
        if is_all_kept and not (base and clone.top.is_dir() and clone.own.nested_work(base)):
            clone.remove()
            trees.forget()


def remove_all(runs: Sequence[Context]) -> None:
    """Remove the clones that these runs of one backlog still have, and all the others."""
    for context in runs:
        if clone_of(context).top.exists():
            remove_clone(context)
    clone_of(runs[0]).remove_the_rest()
