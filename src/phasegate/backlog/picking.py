"""Make a new branch of some or all of a run's commits, on any base.

Each commit's change is merged with the commit before it, as at a landing, and the result must pass `verify`. The branch
is made last, in one step, and nothing of the run is changed. So a kill leaves at most a clone and a command, which the
next call for that run clears away.
"""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

from attrs import evolve, frozen

from phasegate.backlog.branch import branch_in_the_way, commit_at
from phasegate.backlog.clone import Clone, clone_of
from phasegate.backlog.history import in_head
from phasegate.backlog.merging import Merger
from phasegate.backlog.message import hash_of_task, hashes_in
from phasegate.backlog.repository import delete
from phasegate.backlog.ticking import with_tick, without_tick
from phasegate.backlog.verifying import at_start
from phasegate.contract import exit_codes
from phasegate.contract.exceptions import InvalidArgument, PhasegateError
from phasegate.contract.tasks import TaskSpec
from phasegate.definition.graph import reachable
from phasegate.definition.machine import DEFAULT_TIMEOUT, Command
from phasegate.evidence.cases import Case
from phasegate.evidence.git import Repository, git, run_git
from phasegate.evidence.objects import Objects
from phasegate.evidence.reports import known_failures
from phasegate.evidence.waiting import locked
from phasegate.execution.context import Context
from phasegate.execution.leftovers import Leftovers
from phasegate.execution.workspace import Ended, Workspace
from phasegate.judges.suites import may_be_excused
from phasegate.text.phrases import clip, one_line, suggestion

_SUFFIX = ".branching"


class BranchNotMade(PhasegateError):
    """A commit conflicts, or fails `verify`, in its new place."""

    exit_code = exit_codes.EXIT_VALIDATION_BLOCKERS_DETECTED


@frozen
class Pick:
    """One of the run's commits."""

    commit: str
    parent: str
    message: str
    task: TaskSpec | None
    """None for what a state outside the task loop changed, or a person put on the run's branch."""

    @property
    def name(self) -> str:
        return f"Task {self.task.id}" if self.task else f"Commit {self.commit[:10]}"


class _RedParent(Exception):
    """A commit fails, and so does the one under it."""

    def __init__(self, pick: Pick, failure: Ended, of_parent: Ended) -> None:
        self.pick = pick
        self.account = clip(of_parent.account(), 5_000)
        if failure.command != of_parent.command:
            self.account += f"\nWith {pick.name} on it: {clip(failure.account(), 5_000)}"


@frozen
class Request:
    name: str
    onto: str | None
    only: Sequence[str]
    without: Sequence[str]


class Made(NamedTuple):
    commits: list[tuple[Pick, str]]
    """Each commit that was taken, with the commit that it became."""
    there: list[Pick]
    """Those whose work was there already."""


def make_branch(context: Context, request: Request, tell: Callable[[str], None]) -> Made:
    """`tell` gets a line of progress for each commit."""
    clone = clone_of(context)
    repository, made = clone.repository, list[tuple[Pick, str]]()
    _require_free(repository, request.name)
    if (tip := commit_at(repository, onto := clone.branch.base if request.onto is None else request.onto)) is None:
        raise InvalidArgument(f"--onto {one_line(onto, 100)!r} is no commit.", "Name a branch, a tag or a commit.")
    picks, there = _chosen(context, request, tip)
    with _bench(context, clone) as bench:
        for pick in picks:
            try:
                commit = pick.commit if pick.parent == tip else bench.remake(pick, tip)
            except _RedParent as red:
                raise (_outage(red, tip) if made else _red_base(red, context, onto, [*picks, *there])) from None
            if commit == tip:
                tell(f"{pick.name} changes nothing there, so it has no commit.")
                there.append(pick)
                continue
            tell(f"{pick.name} {'keeps its commit' if commit == pick.commit else 'passes as'} {commit[:10]}.")
            made.append((pick, tip := commit))
    if not made:
        raise InvalidArgument(
            f"No commit of {clone.branch.name} is left to put on {one_line(onto, 100)}, so no branch was made.",
            f"`phasegate status {context.run.id}` shows which tasks have landed.",
        )
    _require_free(repository, request.name)
    git("update-ref", f"refs/heads/{request.name}", tip, "", cwd=repository.top)
    return Made(made, there)


def _outage(red: _RedParent, tip: str) -> BranchNotMade:
    return BranchNotMade(
        f"{tip[:10]} passed before and now fails, so no task is at fault. No branch was made. {red.account}",
        "Look for a flaky test, or a service that is down, and give the command again.",
    )


def _red_base(red: _RedParent, context: Context, onto: str, taken: Collection[Pick]) -> BranchNotMade:
    """If the run's own base was red too, then its first commit is what mended that."""
    clone, remedy = clone_of(context), "Mend the base first, or name another with --onto."
    if (start := at_start(clone)) and start.failed:
        first = next(_commits(clone, {task.id: task for task in context.run.task_specs()}))
        if first not in taken:
            remedy = f"{first.name} mended the run's own red base, so take that too. Or else mend the base first."
    return BranchNotMade(
        f"The base is at fault: {one_line(onto, 100)} fails by itself, before any task. "
        f"{red.pick.name} does not mend that, so no branch was made. {red.account}",
        remedy,
    )


def _require_free(repository: Repository, name: str) -> None:
    ref, shown = f"refs/heads/{name}", one_line(name, 100)
    if name in ("HEAD", "@") or name.startswith("-") or run_git("check-ref-format", ref, cwd=repository.top).returncode:
        raise InvalidArgument(f"Git takes no branch named {shown!r}.", "Use letters, digits, `-` and `/`.")
    if name.partition("/")[0] == "phasegate":
        raise InvalidArgument(f"Names such as {shown} are kept for the runs' own branches.", "Choose another.")
    if other := branch_in_the_way(repository, name):
        raise InvalidArgument(f"There is a branch {other} already, so {shown} cannot be made.", "Choose another name.")


def _chosen(context: Context, request: Request, onto: str) -> tuple[list[Pick], list[Pick]]:
    """The commits to put on `onto`, and those that it has, as they are or made again, and has not reverted.

    A commit that is no task's is kept, unless it comes after all that `only` asks for.
    """
    tasks = {task.id: task for task in context.run.task_specs()}
    for name in (*request.only, *request.without):
        if name not in tasks:
            raise InvalidArgument(f"Run {context.run.id} has no task {one_line(name, 100)!r}.", suggestion(name, tasks))
    needed_by: dict[str, list[str]] = {name: [] for name in tasks}
    for task in tasks.values():
        for need in task.needs:
            needed_by[need].append(task.id)
    unwanted = set(reachable(request.without, needed_by.__getitem__))
    wanted = set(reachable(request.only, lambda name: tasks[name].needs)) if request.only else set(tasks)
    commits = list(_commits(clone := clone_of(context), tasks))
    _require_possible(request, {pick.task.id for pick in commits if pick.task}, unwanted)
    picks = [pick for pick in commits if not pick.task or pick.task.id in wanted - unwanted]
    while request.only and not picks[-1].task:
        picks.pop()
    lacking = git("rev-list", clone.branch.tip(), f"^{onto}", "--", cwd=clone.repository.top).decode()
    landed = in_head(clone.repository, clone.root_id, clone.branch.base, onto)
    there = {
        p.commit: p for p in commits if landed.get(hash_of_task(p.task) if p.task else "", p.commit not in lacking)
    }
    return [pick for pick in picks if pick.commit not in there], list(there.values())


def _require_possible(request: Request, landed: Collection[str], unwanted: Collection[str]) -> None:
    for name in request.only:
        if name in unwanted:
            what = "that same task" if name in request.without else "a task that it needs"
            raise InvalidArgument(f"--only asks for {name}, and --without names {what}.", "Take it out of one of them.")
        if name not in landed:
            raise InvalidArgument(f"Task {name} has no commit on the run's branch.", "Take it out of --only.")


def _commits(clone: Clone, tasks: Mapping[str, TaskSpec]) -> Iterator[Pick]:
    """A task's commit is known by its trailer if a person has rewritten it, and by its receipt if it has no trailer."""
    branch = clone.branch
    by_hash = {hash_of_task(task): task for task in tasks.values()}
    by_commit = {branch.landed_commit(f"{clone.root_id}/{name}"): task for name, task in tasks.items()}
    form = ("--first-parent", "--min-parents=1", "--reverse", "--no-commit-header", "--format=%H %P%n%B%x00")
    rows = git("rev-list", *form, f"{branch.base}..{branch.tip()}", "--", cwd=clone.repository.top)
    for row in rows.decode(errors="replace").split("\0")[:-1]:
        ids, _, message = row.lstrip().partition("\n")
        commit, parent, *_ = ids.split()
        named = [by_hash[each] for each in hashes_in(message) if each in by_hash]
        yield Pick(commit, parent, message, by_commit.get(commit) or (named[0] if len(named) == 1 else None))


@contextmanager
def _bench(context: Context, run_clone: Clone) -> Iterator["_Bench"]:
    """Its clone has a home apart from the run's, which a driver may be using or clearing away."""
    clone = evolve(run_clone, folder=run_clone.folder / "branching").for_purpose("branch")
    objects = Objects(clone.folder / "objects", clone.repository.common_dir)

    def clear() -> None:
        Leftovers(context, _SUFFIX).clear()
        clone.remove_the_rest()
        delete(objects.folder)

    with locked(clone.folder / "locks" / "branching"):
        clear()
        try:
            objects.create()
            yield _Bench(evolve(context, clone=clone, workspace_suffix=_SUFFIX), Merger(clone.repository, objects))
        finally:
            clear()


class _Bench:
    """Where commits are made again and verified."""

    def __init__(self, context: Context, merger: Merger) -> None:
        assert context.machine.backlog
        self._context, self._clone = context, clone_of(context)
        self._merger, self._backlog = merger, context.machine.backlog
        self._reports: dict[str, dict[Command, list[Case]]] = {}

    def remake(self, pick: Pick, tip: str) -> str:
        """A verified commit with the same change on top of `tip`, or `tip` itself if that has the change."""
        merger, origin = self._merger, pick.task.origin if pick.task and self._backlog.tick else None
        work = without_tick(merger.objects, merger.tree_of(pick.commit), origin, pick.parent)
        merge = merger.merge(pick.parent, work, tip)
        remedy = f"Leave it out with --without {pick.task.id}, or merge by hand." if pick.task else "Merge by hand."
        if paths := one_line(", ".join([*merge.marked, *merge.overridden]), 500):
            raise BranchNotMade(f"{pick.name} conflicts in {paths}, so no branch was made.", remedy)
        if (tree := with_tick(merger.objects, merge.tree, origin)) == merger.tree_of(tip):
            return tip
        merger.publish(commit := merger.commit(tree, tip, pick.message), tip)
        if ended := self._failure(commit, tip):
            if bare := self._failure(tip, tip):  # Only now, since a task may be meant to mend a red base.
                raise _RedParent(pick, ended, bare)
            account = clip(ended.account(), 5_000)
            raise BranchNotMade(f"{pick.name} fails as {commit[:10]}, so no branch was made. {account}", remedy)
        return commit

    def _failure(self, commit: str, parent: str) -> Ended | None:
        """The first command that fails, other than by known failures that the parent has too."""
        if self._backlog.known_failures and parent not in self._reports:
            list(self._red_commands(parent))
        with closing(self._red_commands(commit)) as red:
            for command, ended in red:
                before, now = (self._reports.get(each, {}).get(command, []) for each in (parent, commit))
                may_pass = ended.status is not None and may_be_excused(self._context, command)
                if not (may_pass and known_failures(before, now)):
                    return ended
        return None

    def _red_commands(self, commit: str) -> Generator[tuple[Command, Ended], None, None]:
        """Run `setup` and `verify` on a clean checkout, and keep the reports of `verify`."""
        backlog, reports = self._backlog, self._reports.setdefault(commit, {})
        self._clone.check_out(commit)
        self._clone.copy_in(backlog.copy)
        with closing(Workspace(self._context, None, lambda: None, "branch.log")) as workspace:
            if backlog.setup and (ended := workspace.execute(backlog.setup, DEFAULT_TIMEOUT)).status != 0:
                yield backlog.setup, ended
                return
            for command in backlog.verify:
                delete(workspace.junit)
                ended = workspace.execute(command, DEFAULT_TIMEOUT)
                reports[command] = workspace.cases()
                if ended.status != 0:
                    yield command, ended
