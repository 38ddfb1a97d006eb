"""Land a worktree's work: merge it with the tip, verify that commit on a clean checkout, and move the branch to it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from attrs import evolve

from phasegate.backlog.branch import BranchError, commit_at
from phasegate.backlog.clone import Clone
from phasegate.backlog.merging import Merge, Merger
from phasegate.contract.events import Author, Result
from phasegate.contract.faults import Fault, shortened
from phasegate.contract.outcomes import Code, Failure, Success
from phasegate.definition.backlog import LAND
from phasegate.definition.machine import DEFAULT_TIMEOUT, RESUMABLE, Command
from phasegate.engine.decide import decide
from phasegate.engine.files import Files
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.objects import Objects
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.workspace import Ended, Workspace
from phasegate.judges.watcher import trees_of
from phasegate.text.phrases import clip, counted, one_line, printable

TROUBLES = (BranchError, GitError, RepositoryNotFound)
_MOST_NAMED = 30


def land_task(attempt: Attempt) -> Result:
    """Do LAND."""
    context, step = attempt.context, attempt.step
    worker = context.machine.controller and step.outcomes.get(context.machine.controller.task)
    message = commit_message(context, step.task or "", worker.summary if worker else "")
    try:
        with ended_by(attempt.watch):
            landing = Landing(attempt, context.position.files)
            return Result(landing.land(message), author=Author.ENGINE, log=landing.log)
    except TROUBLES as error:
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
                landing.clone.worktree.remove()
    except TROUBLES as error:
        result.content = evolve(as_fault(error, context), errors=tuple(claim.errors))


class Landing:
    """What one attempt does with the branch. Its methods may raise any of `TROUBLES`."""

    def __init__(self, attempt: Attempt, files: Files) -> None:
        context = attempt.context
        assert context.clone and context.machine.backlog  # noqa: PT018
        self.attempt, self.files, self.clone, self.backlog = attempt, files, context.clone, context.machine.backlog
        self.branch, self.merger = self.clone.branch, merger_of(context)
        self.log: str | None = None

    def land(self, message: str) -> Success | Failure:
        base, work = self.files.checkout.base, work_of(self.merger, self.files)
        mover = f"{self.clone.name} {base} {work}"
        with self._turn() as tip:
            if commit := self.branch.landed(mover):
                return self._landed(commit)
            merge = self.merger.merge(base, work, tip)
            if merge.marked or merge.overridden:
                return _conflict(merge, self.branch.name)
            commit = tip if merge.tree == self.merger.tree_of(tip) else self.merger.commit(merge.tree, tip, message)
            if commit != tip:
                self.merger.publish(commit, tip)
            if ended := self._first_red(commit):
                return self._red(ended, merged=tip != base)
            if commit == tip:
                return self._landed(None)
            self.attempt.watch()
            self.branch.move(commit, mover)
            return self._landed(commit)

    def tip(self) -> str:
        """The tip to start from. Unless the branch needs looking after, this does not wait for a landing."""
        if (tip := self.branch.tip()) == commit_at(self.clone.repository, self.branch.ref):
            return tip
        with self._turn() as tip:
            return tip

    @contextmanager
    def _turn(self) -> Iterator[str]:
        """Have the branch, which is where the engine left it or has been adopted, and give its tip."""
        with self.clone.turn():
            try:
                tip = self.branch.settle()
                if found := self.branch.elsewhere():
                    tip = self._adopt(found)
                yield tip
            finally:
                self.clone.of_landing.worktree.remove()

    def _adopt(self, commit: str) -> str:
        if not self.clone.is_offered(commit):
            raise self.branch.moved(commit)
        if ended := self._first_red(commit):
            raise BranchError(
                f"The branch {self.branch.name} was moved to {commit[:10]}, which cannot be adopted: {ended.account()}",
                f"Put that right on the branch, or move it back to {self.branch.tip()[:10]}.",
            )
        self.branch.adopt(commit)
        return commit

    def _first_red(self, commit: str) -> Ended | None:
        return self.furnish(self.clone.of_landing, commit, self.backlog.verify)

    def furnish(self, clone: Clone, commit: str, then: Iterable[Command] = ()) -> Ended | None:
        """Make a worktree of the commit, and run `setup` and other commands there. Gives the first that fails."""
        attempt, backlog = self.attempt, self.backlog
        clone.worktree.check_out(commit)
        clone.worktree.copy_in(backlog.copy)
        if not (commands := [*filter(None, [backlog.setup]), *then]):
            return None
        # These are LAND's commands wherever they run, so no other state's `cwd` or `env` applies.
        step, log = evolve(attempt.step, state=LAND, kind="run"), None if then else "setup.log"
        workspace = Workspace(evolve(attempt.context, clone=clone), step, attempt.watch, log)
        self.log = workspace.log_name
        try:
            ends = (workspace.execute(command, DEFAULT_TIMEOUT) for command in commands)
            return next((ended for ended in ends if ended.status != 0), None)
        finally:
            workspace.close()

    def _landed(self, commit: str | None) -> Success:
        name, checks = self.branch.name, [f"{counted(len(self.backlog.verify), 'command')} passed on a clean checkout."]
        if commit is None:
            return Success(f"It changes nothing on {name}, so there is no commit.", [], checks, [])
        return Success(f"Landed on {name} as {commit[:10]}.", [], checks, [], data={"commit": commit})

    def _red(self, ended: Ended, *, merged: bool) -> Failure:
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
    assert context.clone
    objects = Objects(trees_of(context).folder / "objects", context.clone.repository.common_dir)
    return Merger(context.clone.repository, objects)


def work_of(merger: Merger, files: Files) -> str:
    """The tree of the worktree's base with the work in it, and without what `setup` left."""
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
