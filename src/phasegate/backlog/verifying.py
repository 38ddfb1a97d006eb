"""Run the backlog's `setup` and `verify` on a clean checkout of a commit."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from attrs import evolve, frozen

from phasegate.backlog.clone import Clone
from phasegate.definition.backlog import LAND
from phasegate.definition.machine import DEFAULT_TIMEOUT, Backlog
from phasegate.evidence.git import git, split
from phasegate.evidence.junit import BadReport, Case, read_report
from phasegate.execution.attempt import Attempt
from phasegate.execution.workspace import Ended, Workspace


@frozen
class Verdict:
    """What came of `setup` and `verify` on one commit."""

    failed: Ended | None = None
    """The first command that failed. None after it was run."""
    in_setup: bool = False
    """Whether that was `setup`."""
    cases: tuple[Case, ...] = ()
    """The tests in the report that `verify` wrote, if it wrote one."""
    rewritten: tuple[str, ...] = ()
    """The tracked files that `setup` changed."""


class Verifier:
    """Runs those commands for one attempt. Its methods may raise `GitError`."""

    def __init__(self, attempt: Attempt, backlog: Backlog) -> None:
        self._attempt, self._backlog = attempt, backlog
        self.log: str | None = None
        """The name of the log that the commands last wrote to."""

    def set_up(self, clone: Clone, commit: str) -> Ended | None:
        """Make a clone hold the commit, and run `setup` there. Gives how that ended, if it failed."""
        self._check_out(clone, commit)
        if not self._backlog.setup:
            return None
        with self._workspace(clone, "setup.log") as workspace:
            return _if_failed(workspace.execute(self._backlog.setup, DEFAULT_TIMEOUT))

    def verify(self, clone: Clone, commit: str) -> Verdict:
        """Make a clone hold the commit, and run `setup` and `verify` there. The caller removes the clone."""
        self._check_out(clone, commit)
        rewritten: tuple[str, ...] = ()
        with self._workspace(clone, None) as workspace:
            if setup := self._backlog.setup:
                if failed := _if_failed(workspace.execute(setup, DEFAULT_TIMEOUT)):
                    return Verdict(failed, in_setup=True)
                changes = git(
                    "diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", commit, "--", cwd=clone.top
                )
                rewritten = tuple(split(changes))
            ends = (workspace.execute(command, DEFAULT_TIMEOUT) for command in self._backlog.verify)
            return Verdict(next(filter(_if_failed, ends), None), cases=_cases(workspace), rewritten=rewritten)

    def _check_out(self, clone: Clone, commit: str) -> None:
        clone.check_out(commit)
        clone.copy_in(self._backlog.copy)

    @contextmanager
    def _workspace(self, clone: Clone, log: str | None) -> Iterator[Workspace]:
        # These are LAND's commands wherever they run, so no other state's `cwd` or `env` applies.
        attempt = self._attempt
        step = evolve(attempt.step, state=LAND, kind="run")
        with closing(Workspace(evolve(attempt.context, clone=clone), step, attempt.watch, log)) as workspace:
            self.log = workspace.log_name
            yield workspace


def _if_failed(ended: Ended) -> Ended | None:
    return None if ended.status == 0 else ended


def _cases(workspace: Workspace) -> tuple[Case, ...]:
    with suppress(BadReport):
        return tuple(read_report(workspace.junit))
    return ()
