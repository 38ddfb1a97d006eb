"""Bring a backlog run's worktree to where its next step needs it, one recorded look at a time.

A worktree first holds its base alone, which is when the tests' baseline is taken, and only then any earlier work. That
work is recorded as a tree before a file is touched, so each move can be repeated after a crash.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from attrs import evolve

from phasegate.backlog.branch import BranchError
from phasegate.backlog.landing import TROUBLES, Landing, merger_of, work_of
from phasegate.contract.events import Scanned
from phasegate.contract.scans import Checkout, Findings, Scan
from phasegate.definition.machine import COMPLETED
from phasegate.engine.files import Files
from phasegate.evidence.git import GitError
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.leftovers import Leftovers
from phasegate.execution.workspace import READYING_SUFFIX
from phasegate.judges.watcher import Watcher, trees_of

_PATIENCE = 10.0
"""The seconds that git gets to put a worktree away. A cancel waits for that, and nothing is lost if it stays."""


@contextmanager
def readying(attempt: Attempt) -> Iterator[None]:
    """Have the worktree to oneself, with no command left of an earlier try at making it ready."""
    context = attempt.context = evolve(attempt.context, readying=True)
    assert context.clone and context.root_folder  # noqa: PT018
    context.root_folder.make_logs()
    with ExitStack() as stack:
        with ended_by(attempt.watch):
            stack.enter_context(context.clone.readying())
        Leftovers(context, READYING_SUFFIX).clear()
        yield


def ready_base(attempt: Attempt) -> Scanned | None:
    """The next move towards a worktree that holds the right base. None once it does."""
    context = attempt.context
    files, checkout = context.position.files, context.position.files.checkout
    assert context.clone
    is_there = context.clone.top.is_dir()
    if checkout.start and is_there and not checkout.is_behind:
        return None
    landing = Landing(attempt, files)
    if not checkout.start:
        return _make(landing, is_there)
    if not is_there:
        again = evolve(checkout, start="", work=work_of(landing.merger, files), replaces="")
        return _noting(files, again, "The worktree is gone, so it is made again from the last files that were seen.")
    return None if files.due else _merge(landing, trees_of(context).take())


def _make(landing: Landing, is_there: bool) -> Scanned:
    clone, checkout, trees = landing.clone, landing.files.checkout, trees_of(landing.attempt.context)
    base = checkout.base or landing.tip()
    if checkout.replaces and is_there:
        clone.worktree.change_files(landing.merger.objects, checkout.replaces, base, head=base)
    else:
        trees.forget()
        if ended := landing.furnish(clone, base):
            clone.worktree.remove()  # A resume makes it anew, so it must not invite anyone to work in it.
            raise BranchError(f"The backlog's `setup` failed on a checkout of {base[:10]}: {ended.account()}")
    tree = trees.take()
    return Scanned(
        Scan(tree, findings=Findings(afresh=True, checkout=evolve(checkout, base=base, start=tree, replaces="")))
    )


def _merge(landing: Landing, tree: str) -> Scanned:
    """The tip is the one of this moment, which may be later than the one that LAND met."""
    files, checkout, merger, tip = landing.files, landing.files.checkout, landing.merger, landing.tip()
    if tip == checkout.base:
        return _noting(files, evolve(checkout, is_behind=False, has_resolved=True))
    work, kept = work_of(merger, evolve(files, tree=tree)), ""
    merge = merger.merge(checkout.base, work, tip)
    if merge.overridden:
        kept = f"{landing.clone.kept_ref}-{landing.attempt.context.position.step}"
        merger.keep(work, checkout.base, "The work as it was before a merge", kept)
    merged = Checkout(
        tip, "", merge.tree, work, has_resolved=True, marked=merge.marked, overridden=merge.overridden, kept=kept
    )
    return _noting(files, merged)


def _noting(files: Files, checkout: Checkout, warning: str | None = None) -> Scanned:
    return Scanned(Scan(files.tree, findings=Findings(checkout=checkout)), warning)


def put_work_back(watcher: Watcher) -> Scanned:
    """Put a task's work back. It has passed `protect` before, and a file in conflict is the task's to change."""
    clone, checkout = watcher.context.clone, watcher.files.checkout
    assert clone
    clone.worktree.change_files(watcher.trees.objects, checkout.base, checkout.work, head=checkout.base)
    watcher.accept(watcher.take(), over_violations=True)
    watcher.free([*checkout.marked, *checkout.overridden])
    scan = watcher.scan()
    return Scanned(evolve(scan, findings=evolve(scan.findings, checkout=evolve(checkout, work=""))))


def put_away(context: Context) -> None:
    """Remove the worktree of a run that is over. Work that did not land is first put under a ref, or else it stays."""
    clone, files = context.clone, context.position.files
    assert clone
    Leftovers(context, READYING_SUFFIX).clear()
    deadline = time.monotonic() + _PATIENCE

    def watch() -> None:
        if time.monotonic() > deadline:
            raise GitError("Git did not finish in time.")

    with suppress(*TROUBLES), ended_by(watch):
        if context.run.state != COMPLETED and (files.checkout.start or files.checkout.work) and clone.top.is_dir():
            merger, now = merger_of(context), evolve(files, tree=trees_of(context).take())
            if (work := work_of(merger, now)) != merger.tree_of(files.checkout.base):
                merger.keep(
                    work, files.checkout.base, f"What {context.position.run_id} left unfinished", clone.kept_ref
                )
        if not (files.checkout.base and clone.worktree.has_inner_work(files.checkout.base)):
            clone.worktree.remove()
            trees_of(context).forget()
