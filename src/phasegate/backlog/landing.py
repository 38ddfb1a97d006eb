"""Land a clone's work on the run's branch.

One landing at a time holds the branch's lock. It merges the work with the tip, makes a commit of the result, and runs
`setup` and `verify` on a clean checkout of that commit. Only then does the branch move. A conflict or a failed command
is a FAILURE, which sends the task back to its worker with the tip merged in (see lifecycle.py).

The branch moves before LAND's SUCCESS is stored, so after a crash LAND can be attempted again for work that has landed.
A landing therefore has an id, made of its clone, its base and its work. `Branch` writes the id down before it moves,
and keeps a receipt afterwards. The next holder of the lock finishes a move that was cut off, and a repeated landing
finds its receipt and reports the same commit.

If someone else has moved the branch, landing is a fault until a person resumes the run and `verify` passes there.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from attrs import evolve

from phasegate.backlog.branch import BranchError, commit_at
from phasegate.backlog.clone import Clone, clone_of
from phasegate.backlog.merging import Merge, Merger
from phasegate.backlog.verifying import Verifier
from phasegate.contract.events import Author, Result
from phasegate.contract.faults import Fault, shortened
from phasegate.contract.outcomes import Code, Failure, Success
from phasegate.definition.machine import RESUMABLE
from phasegate.engine.decide import decide
from phasegate.engine.files import Files
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.objects import Objects
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.workspace import Ended
from phasegate.judges.watcher import trees_of
from phasegate.text.phrases import clip, counted, one_line, printable

GIT_ERRORS = (BranchError, GitError, RepositoryNotFound)
_MOST_NAMED = 30


def land_task(attempt: Attempt) -> Result:
    """The executor of LAND. The commit's message is the task and its worker's summary."""
    context, step = attempt.context, attempt.step
    worker = context.machine.controller and step.outcomes.get(context.machine.controller.task)
    message = commit_message(context, step.task or "", worker.summary if worker else "")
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
                landed = landing.land(commit_message(context, f"{entry.source}: {claim.summary}", ""))
                if isinstance(landed, Failure):
                    raise BranchError(
                        "\n".join([f"What {entry.source} changed cannot land.", landed.reason, *landed.blocking_issues])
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
        base, work = self.files.checkout.base, work_of(self.merger, self.files)
        landing_id = f"{self.clone.name} {base} {work}"
        with self._holding_branch() as tip:
            if commit := self.branch.landed_commit(landing_id):
                return self._landed(commit)
            merge = self.merger.merge(base, work, tip)
            if merge.marked or merge.overridden:
                return _conflict(merge, self.branch.name)
            commit = tip if merge.tree == self.merger.tree_of(tip) else self.merger.commit(merge.tree, tip, message)
            if commit != tip:
                self.merger.publish(commit, tip)
            if ended := self._verify(commit):
                return self._verify_failed(ended, merged=tip != base)
            if commit == tip:
                return self._landed(None)
            self.attempt.watch()
            self.branch.move(commit, landing_id)
            return self._landed(commit)

    def tip(self) -> str:
        """The tip to start from. This waits for the lock only if the branch is not where its record says."""
        if (tip := self.branch.tip()) == commit_at(self.clone.repository, self.branch.ref):
            return tip
        with self._holding_branch() as tip:
            return tip

    @contextmanager
    def _holding_branch(self) -> Iterator[str]:
        """Take the branch's lock, bring the branch and its record into agreement, and give the tip."""
        with self.clone.branch_lock():
            try:
                tip = self.branch.recover()
                if found := self.branch.foreign_head():
                    tip = self._adopt(found)
                yield tip
            finally:
                self.clone.of_landing.remove()

    def _adopt(self, commit: str) -> str:
        if not self.clone.is_accepted(commit):
            raise self.branch.moved_error(commit)
        if ended := self._verify(commit):
            raise BranchError(
                f"The branch {self.branch.name} was moved to {commit[:10]}, which cannot be adopted: {ended.account()}",
                f"Put that right on the branch, or move it back to {self.branch.tip()[:10]}.",
            )
        self.branch.adopt(commit)
        return commit

    def _verify(self, commit: str) -> Ended | None:
        return self.verifier.verify(self.clone.of_landing, commit).failed

    def check_out(self, clone: Clone, commit: str) -> Ended | None:
        return self.verifier.set_up(clone, commit)

    def _landed(self, commit: str | None) -> Success:
        name, checks = self.branch.name, [f"{counted(len(self.backlog.verify), 'command')} passed on a clean checkout."]
        if commit is None:
            return Success(f"It changes nothing on {name}, so there is no commit.", [], checks, [])
        return Success(f"Landed on {name} as {commit[:10]}.", [], checks, [], data={"commit": commit})

    def _verify_failed(self, ended: Ended, *, merged: bool) -> Failure:
        where = "this work merged with what other tasks have landed" if merged else "this work"
        return Failure(
            f"{ended.headline()} It ran on a clean checkout of {where}.",
            [f"Ran `{ended.command}`"],
            [ended.output.replace(str(self.clone.of_landing.top), str(self.clone.top)) or "It printed nothing."],
            "Make it pass with those files, which the next step is given. A file that git ignores is not among them.",
        )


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
    repository = clone_of(context).repository
    return Merger(repository, Objects(trees_of(context).folder / "objects", repository.common_dir))


def work_of(merger: Merger, files: Files) -> str:
    """The tree of the clone's base with the work in it, and without what `setup` left."""
    checkout = files.checkout
    if checkout.work:
        return checkout.work
    if (base := merger.tree_of(checkout.base)) == checkout.start:
        return files.tree
    return merger.objects.with_changes(base, merger.objects.changes(checkout.start, files.tree))


def commit_message(context: Context, title: str, summary: str) -> str:
    first = one_line(context.secrets.text(title).strip().partition("\n")[0], 200) or "Do the task"
    return f"{first}\n\n{clip(printable(summary), 10_000)}"


def as_fault(error: BranchError | GitError | RepositoryNotFound, context: Context) -> Fault:
    return shortened(Fault(context.secrets.text(f"{error.message} {error.recovery}".strip()), error.exit_code))
