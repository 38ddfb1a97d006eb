"""Run the backlog's `setup` and `verify` on a clean checkout of a commit."""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain

import cattrs
from attrs import evolve, frozen

from phasegate.backlog.branch import fit_for_git
from phasegate.backlog.clone import Clone
from phasegate.backlog.repository import delete
from phasegate.definition.backlog import LAND
from phasegate.definition.machine import DEFAULT_TIMEOUT, Backlog, Command
from phasegate.evidence.cases import Case
from phasegate.evidence.git import GitError, git, split
from phasegate.evidence.objects import write_whole
from phasegate.evidence.reports import failures, known_failures, regressions
from phasegate.execution.attempt import Attempt
from phasegate.execution.workspace import Ended, Workspace
from phasegate.judges.suites import may_be_excused, reports_of, suite_of, without_retired
from phasegate.text.phrases import clip

_AT_START = "start.json"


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
    known: tuple[str, ...] = ()
    """The failing tests that `known_failures` has excused."""


class Verifier:
    """Runs those commands for one attempt. Its methods may raise `GitError`."""

    def __init__(self, attempt: Attempt, backlog: Backlog) -> None:
        self._attempt, self._backlog, self._reports = attempt, backlog, reports_of(attempt.context)
        self.log: str | None = None
        """The name of the log that the commands last wrote to."""

    def set_up(self, clone: Clone, commit: str) -> Ended | None:
        """Make a clone hold the commit, and run `setup` there. Gives how that ended, if it failed."""
        self._check_out(clone, commit)
        return self.set_up_in_place(clone)

    def set_up_in_place(self, clone: Clone) -> Ended | None:
        """Run `setup` on the files that a clone holds."""
        if not self._backlog.setup:
            return None
        self._announce("Running the backlog's `setup` in its clone.")
        with self._workspace(clone, "setup.log") as workspace:
            return _if_failed(workspace.execute(self._backlog.setup, DEFAULT_TIMEOUT))

    def verify(self, clone: Clone, commit: str, *, is_start: bool = False) -> Verdict:
        """Make a clone hold the commit, and run `setup` and `verify` there. The caller removes the clone."""
        self._check_out(clone, commit)
        rewritten: tuple[str, ...] = ()
        with self._workspace(clone, None) as workspace:
            if setup := self._backlog.setup:
                if failed := _if_failed(workspace.execute(setup, DEFAULT_TIMEOUT)):
                    return Verdict(failed, in_setup=True)
                rewritten = changed_files(clone, commit)
            return evolve(self._run_suites(workspace, clone, commit, is_start=is_start), rewritten=rewritten)

    def _run_suites(self, workspace: Workspace, clone: Clone, commit: str, *, is_start: bool) -> Verdict:
        """Run `verify`, and keep the reports of a commit that tasks may start from. At the start, all of it runs."""
        failed, known, reports = None, list[str](), dict[Command, list[Case]]()
        for command in self._backlog.verify:
            delete(workspace.junit)  # Or one command's report would be read as the next one's.
            ended = workspace.execute(command, DEFAULT_TIMEOUT)
            cases = reports[command] = workspace.cases()
            if ended.status == 0:
                continue
            before = cases if is_start else self._last_report(clone, commit, command)
            may_pass = ended.status is not None and may_be_excused(self._attempt.context, command)
            if may_pass and (excused := known_failures(before, cases)):
                known += excused
                continue
            failed = failed or ended
            if not is_start:
                news = "\n".join(regressions(before, cases)) if may_pass and before else ""
                failed = evolve(
                    ended,
                    output=f"{clip(self._attempt.context.secrets.text(news), 5_000)}\n{ended.output}".lstrip("\n"),
                )
                break
        for command, cases in reports.items() if is_start or not failed else ():
            self._reports.save(commit, command, cases)
        return Verdict(failed, cases=tuple(chain(*reports.values())), known=tuple(known))

    def _last_report(self, clone: Clone, commit: str, command: Command) -> list[Case]:
        """The commit's own if it has been verified before, and else the tip's."""
        cases = self._reports.load(commit, command) or self._reports.load(clone.branch.tip(), command)
        return without_retired(cases, self._attempt.context)

    def broken_since(self, parent: str, commit: str) -> list[str]:
        """What a commit has lost of its parent's tests, if it was excused its failures before that had landed."""
        load = self._reports.load
        commands = self._backlog.verify if self._backlog.known_failures else ()
        pairs = ((without_retired(load(parent, each), self._attempt.context), load(commit, each)) for each in commands)
        return [line for before, cases in pairs if failures(cases) for line in regressions(before, cases)]

    def check_start(self, clone: Clone, commit: str) -> Verdict:
        """Verify the commit that the run starts from. `at_start` gives the verdict from then on."""
        self._announce(f"Running {'`setup` and ' if self._backlog.setup else ''}`verify` on the starting commit.")
        with self.scratch(clone) as scratch:
            verdict = self.verify(scratch, commit, is_start=True)
        write_whole(clone.folder / _AT_START, json.dumps(cattrs.unstructure(evolve(verdict, cases=()))).encode())
        return verdict

    def run_state(self, clone: Clone, commit: str) -> list[Case]:
        """Run the attempt's own command on a clean checkout of the commit, and keep its report."""
        attempt, state = self._attempt, self._attempt.state
        assert state.command
        with self.ready_scratch(clone, commit) as scratch:
            context = evolve(attempt.context, clone=scratch)
            with closing(Workspace(context, attempt.step, attempt.watch, "known-failures.log")) as workspace:
                if workspace.cwd.is_dir():
                    workspace.execute(state.command, state.timeout or DEFAULT_TIMEOUT)
                self._reports.save(commit, suite_of(state), cases := workspace.cases())
        return cases

    def scratch(self, clone: Clone) -> AbstractContextManager[Clone]:
        """A clone in which no agent works, which is removed afterwards."""
        return temporary(clone.for_purpose(f"check-{fit_for_git(self._attempt.context.run.id)}"))

    @contextmanager
    def ready_scratch(self, clone: Clone, commit: str) -> Iterator[Clone]:
        """The same, holding the commit and set up."""
        with self.scratch(clone) as scratch:
            if failed := self.set_up(scratch, commit):
                raise GitError(setup_failed(commit, failed))
            yield scratch

    def _announce(self, words: str) -> None:
        if echo := self._attempt.context.host.echo:
            echo.announce(self._attempt.context.run.id, words)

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


def at_start(clone: Clone) -> Verdict | None:
    """How the starting commit did, without its cases. None if a release that made no such check began the run."""
    with suppress(FileNotFoundError):
        return cattrs.structure(json.loads((clone.folder / _AT_START).read_bytes()), Verdict)
    return None


@contextmanager
def temporary(clone: Clone) -> Iterator[Clone]:
    try:
        yield clone
    finally:
        clone.remove()


def changed_files(clone: Clone, commit: str) -> tuple[str, ...]:
    """The tracked files of a clone that are no longer as the commit has them."""
    asked = ("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules", commit, "--")
    return tuple(split(git(*asked, cwd=clone.top)))


def setup_failed(commit: str, ended: Ended) -> str:
    return f"The backlog's `setup` failed on a checkout of {commit[:10]}: {ended.account()}"


def _if_failed(ended: Ended) -> Ended | None:
    return None if ended.status == 0 else ended
