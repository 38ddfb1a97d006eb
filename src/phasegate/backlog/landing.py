"""Land a clone's work on the run's branch.

A landing joins the queue (queue.py), merges the work with the commit ahead of it or with the tip, and runs `setup` and
`verify` on a clean checkout of the result. The branch moves to that commit once all ahead of it have landed. If one of
those does not, the commit is made again, so work is only ever blamed for how it does on the real tip. A conflict, or a
failure that is the work's own (blaming.py), is a FAILURE, which sends the task back to its worker with the tip merged
in (lifecycle.py).

The branch moves before LAND's SUCCESS is stored, so after a crash LAND can be attempted again for work that has landed.
A landing therefore has an id. `Branch` writes the id down before it moves, and keeps a receipt afterwards. The next to
take the branch finishes a move that was cut off, and a repeated landing finds its receipt (see also settling.py).

If someone else has moved the branch, landing is a fault until a person resumes the run and `verify` passes there.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from attrs import evolve

from phasegate.backlog.blaming import Inquiry, Setback
from phasegate.backlog.branch import BranchError, commit_at
from phasegate.backlog.clone import clone_of
from phasegate.backlog.merging import Merge, Merger
from phasegate.backlog.message import state_message, task_message, task_of
from phasegate.backlog.queue import Ticket, queued
from phasegate.backlog.settling import landed
from phasegate.backlog.ticking import with_tick
from phasegate.backlog.verifying import Verifier
from phasegate.contract.events import Author, Result
from phasegate.contract.faults import Fault, shortened
from phasegate.contract.outcomes import Code, Failure, Success
from phasegate.definition.machine import RESUMABLE
from phasegate.engine.decide import decide
from phasegate.engine.files import Files
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt, Overtaken
from phasegate.execution.context import Context
from phasegate.judges.watcher import trees_of
from phasegate.storage.folder import turn_name
from phasegate.text.phrases import one_line, printable

GIT_ERRORS = (BranchError, GitError, RepositoryNotFound)
_MOST_NAMED = 30


def land_task(attempt: Attempt) -> Result:
    """The executor of LAND."""
    context = attempt.context
    message = task_message(context, attempt.step.task or "")
    try:
        with ended_by(attempt.watch):
            landing = Landing(attempt, context.position.files)
            return Result(landing.land(message), author=Author.ENGINE, log=landing.verifier.log)
    except GIT_ERRORS as error:
        return Result(as_fault(error, context))


def land_own_change(attempt: Attempt, result: Result) -> None:
    """Land what a state outside the task loop has changed, if its SUCCESS stands. If that fails, it is a fault."""
    context, claim, scan = attempt.context, result.content, result.scan
    if not (isinstance(claim, Success) and scan):
        return
    entry = decide(context.machine, context.position, result, context.host.clock.now())[1][0]
    if (entry.code, entry.rule) != (Code.SUCCESS, "table"):
        return
    files = context.position.files.seeing(scan)
    try:
        with ended_by(attempt.watch):
            landing = Landing(attempt, files)
            if files.tree != files.checkout.start:
                outcome = landing.land(state_message(context, attempt.step.state, claim.summary))
                if isinstance(outcome, Failure):
                    raise BranchError(
                        "\n".join(
                            [f"What {entry.source} changed cannot land.", outcome.reason, *outcome.blocking_issues]
                        )
                    )
                behind = evolve(files.checkout, is_behind=True)
                result.scan = evolve(scan, findings=evolve(scan.findings, checkout=behind))
            if entry.target not in (*context.machine.states, *RESUMABLE):
                landing.clone.remove()
    except GIT_ERRORS as error:
        result.content = evolve(as_fault(error, context), errors=tuple(claim.errors))


class Landing:
    """What one attempt does with the branch. Its methods may raise any of `GIT_ERRORS`."""

    def __init__(self, attempt: Attempt, files: Files) -> None:
        context = attempt.context
        assert context.machine.backlog
        self.attempt, self.files, self.clone, self.backlog = attempt, files, clone_of(context), context.machine.backlog
        self.branch, self.merger = self.clone.branch, merger_of(context)
        self.verifier = Verifier(attempt, self.backlog)

    def land(self, message: str) -> Success | Failure:
        work, run = work_of(self.merger, self.files), self.attempt.context.run
        # A task lands once. The root can land a change for each of its states.
        landing_id = run.id if run.machine.is_task else f"{self.clone.name} {self.files.checkout.base} {work}"
        while (outcome := self._try(work, landing_id, message)) is None:
            self.attempt.watch()
        return outcome

    def _try(self, work: str, landing_id: str, message: str) -> Success | Failure | None:
        """Go through the queue once. None if the commit must be made again, for what happened ahead of it."""
        base, merger = self.files.checkout.base, self.merger
        with ExitStack() as in_queue:
            with self.clone.branch_lock():
                self._agree()
                if commit := self.branch.landed_commit(landing_id):
                    return landed(self.attempt.context.run, self.branch, commit)
                ticket = in_queue.enter_context(queued(self.clone.folder))
                ahead, tip = ticket.ahead, self.branch.tip()
                parent = ahead[-1].commit if ahead else tip
                merge = merger.merge(base, work, parent)
                if merge.marked or merge.overridden:
                    in_queue.close()
                elif (tree := self._ticked(merge.tree)) == merger.tree_of(parent):
                    ticket.commit = parent
                else:
                    commit = merger.commit(tree, parent, message)
                    merger.publish(commit, parent)
                    ticket.commit = commit
            if ticket.commit:
                with self._until_void(ticket):
                    return self._verify_and_move(ticket, parent, landing_id)
                return None
        merge = merge if parent == tip else merger.merge(base, work, tip)
        if merge.marked or merge.overridden:
            return _conflict(merge, self.branch.name)
        self._wait_for_its_turn(Ticket(ahead))  # It conflicts only with work that may yet fail.
        return None

    def _wait_for_its_turn(self, ticket: Ticket) -> None:
        """The queue is in this process's memory, so a file tells the views in other processes of the wait."""
        context = self.attempt.context
        with ExitStack() as waiting:
            if ticket.ahead and context.folder:
                with suppress(OSError):
                    (sign := context.folder.make_logs() / turn_name(context.position)).touch()
                    waiting.callback(sign.unlink, missing_ok=True)
            ticket.wait_for_those_ahead()

    def _ticked(self, tree: str) -> str:
        task = task_of(self.attempt.context) if self.backlog.tick else None
        return with_tick(self.merger.objects, tree, task.origin) if task else tree

    def _verify_and_move(self, ticket: Ticket, parent: str, landing_id: str) -> Success | Failure | None:
        context, commit = self.attempt.context, ticket.commit
        inquiry = Inquiry(self.attempt, self.verifier, commit, parent)
        verdict = inquiry.first_try()
        self._wait_for_its_turn(ticket)
        if failure := inquiry.failure(verdict, merged=parent != self.files.checkout.base):
            return failure
        # Nothing may overrule LAND once the branch has moved, so this is looked at now. The next attempt sees why.
        if context.machine.is_task and trees_of(context).take() != self.files.tree:
            raise Setback("The task's files changed while they were being verified, so they have not landed.")
        with self.branch.lock():
            self.attempt.watch()
            if self.branch.recover() != parent:
                return None
            if commit != parent:
                self.branch.move(commit, landing_id)
            ticket.has_landed = True
        return landed(context.run, self.branch, None if commit == parent else commit, inquiry.flaky)

    @contextmanager
    def _until_void(self, ticket: Ticket) -> Iterator[None]:
        """End the block, and any command in it, as soon as the ticket is void."""
        attempt, watch = self.attempt, self.attempt.watch
        attempt.watch = evolve(watch, holds=lambda tree: watch.holds(tree) and not ticket.is_void)
        try:
            with suppress(Overtaken), ended_by(attempt.watch):  # If it had another cause, `land` meets that again.
                yield
        finally:
            attempt.watch = watch

    def tip(self) -> str:
        """The tip to start from. This waits for the lock only if the branch is not where its record says."""
        if (tip := self.branch.tip()) == commit_at(self.clone.repository, self.branch.ref):
            return tip
        with self.clone.branch_lock():
            self._agree()
        return self.branch.tip()

    def _agree(self) -> None:
        """Bring the branch and its record into agreement. The caller holds `Clone.branch_lock`."""
        with self.branch.lock():
            self.branch.recover()
            found = self.branch.foreign_head()
        if not found:
            return
        if not self.clone.is_accepted(found):
            raise self.branch.moved_error(found)
        if ended := Inquiry(self.attempt, self.verifier, found, self.branch.tip()).first_try().failed:
            raise BranchError(
                f"The branch {self.branch.name} was moved to {found[:10]}, which cannot be adopted: {ended.account()}",
                f"Put that right on the branch, or move it back to {self.branch.tip()[:10]}.",
            )
        with self.branch.lock():
            self.branch.adopt(found)


def _conflict(merge: Merge, branch: str) -> Failure:
    issues = [f"{printable(path)} has conflict markers." for path in merge.marked]
    issues += [f"{printable(path)} cannot be merged, so it is the branch's version." for path in merge.overridden]
    paths = one_line(", ".join([*merge.marked, *merge.overridden]), 500)
    return Failure(
        f"The work does not merge cleanly with {branch}: {paths}",
        [f"Merged the work with {branch}"],
        [*issues[:_MOST_NAMED], *([f"There are {len(issues) - _MOST_NAMED:,} more."] if issues[_MOST_NAMED:] else [])],
        "The next step is given the merged files. Keep what both sides meant, and remove every marker.",
    )


def merger_of(context: Context) -> Merger:
    return Merger(clone_of(context).repository, trees_of(context).objects)


def work_of(merger: Merger, files: Files) -> str:
    """The tree of the clone's base with the work in it, and without what `setup` left."""
    checkout = files.checkout
    if checkout.work:
        return checkout.work
    if (base := merger.tree_of(checkout.base)) == checkout.start:
        return files.tree
    return merger.objects.with_changes(base, merger.objects.changes(checkout.start, files.tree))


def as_fault(error: BranchError | GitError | RepositoryNotFound, context: Context) -> Fault:
    return shortened(Fault(context.secrets.text(f"{error.message} {error.recovery}".strip()), error.exit_code))
