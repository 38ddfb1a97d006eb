"""Judge the work itself: add to an attempt's result what it did to the files, and what its test report holds."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from attrs import evolve

from phasegate.contract.events import Report, Result
from phasegate.contract.faults import Fault
from phasegate.contract.outcomes import Failure, Success
from phasegate.contract.scans import WAY_OUT
from phasegate.evidence.baselines import Baseline
from phasegate.evidence.git import GitError, RepositoryNotFound
from phasegate.evidence.junit import BadReport, Case, Ending, read_report
from phasegate.evidence.waiting import ended_by
from phasegate.execution.attempt import Attempt
from phasegate.judges.watcher import Watcher
from phasegate.text.phrases import clip

T = TypeVar("T")

_MOST_TESTS = 20


async def judge(attempt: Attempt, result: Result, verify: Callable[[], Awaitable[None]]) -> None:
    """`verify` runs the state's checks, which come between the look at the work and the last look."""
    try:
        judging = await _with_git(attempt, lambda: _Judging(attempt, result))
        await _with_git(attempt, judging.see_work)
        await verify()
        await _with_git(attempt, judging.conclude)
    except (GitError, RepositoryNotFound) as error:
        if not isinstance(result.content, Fault):
            # A test report goes with its attempt's workspace, so that command has to run again.
            if not attempt.state.keep_tests:
                result.unjudged = Report(result.content, result.author, result.by)
            result.content, result.objections = Fault(str(error), GitError.exit_code), ()


async def _with_git(attempt: Attempt, work: Callable[[], T]) -> T:
    return await attempt.runner.at_length(ended_by(attempt.watch)(work))


class _Judging:
    def __init__(self, attempt: Attempt, result: Result) -> None:
        self.attempt, self.result, self.state = attempt, result, attempt.state
        self.watcher = Watcher(attempt.context)
        self.is_claim = isinstance(result.content, Success)
        self.tests: dict[str, str] = {}
        self.objections: tuple[str, ...] = ()

    def see_work(self) -> None:
        watcher, state = self.watcher, self.state
        if not watcher.files.tree:
            raise GitError("The files were not looked at before this step, so there is nothing to compare them with.")
        changes = watcher.take()
        if self.result.by:
            watcher.accept(changes, over_violations=True)
        elif state.kind == "run":
            watcher.accept(watcher.leave_out_untracked(changes) if self.attempt.context.only_looks else changes)
        elif state.delegation and self.is_claim and state.delegation.need is None:
            watcher.accept(changes)  # Every child has completed, each under its own `protect`.
        else:
            watcher.accept(change for change in changes if not watcher.is_protected(change.path))
        if self.is_claim and state.has_own_protect:
            watcher.protect_new_files()
        if state.keep_tests:
            self._read_tests()

    def conclude(self) -> None:
        watcher, result, context = self.watcher, self.result, self.attempt.context
        if self.is_claim and (self.state.verify or context.checks):
            written = watcher.take()
            written = watcher.leave_out_untracked(written) if context.only_looks else written
            watcher.set_aside(written)
            watcher.accept(written)
        violations = watcher.violations() if self.is_claim and not result.by else None
        result.scan = watcher.scan(violations=violations, tests=self.tests)
        result.objections = (*self.objections, *result.objections)

    def _read_tests(self) -> None:
        content = self.result.content
        try:
            cases = read_report(self.attempt.workspace.junit)
        except BadReport as error:
            self.objections = (str(error),) if self.is_claim else ()
            return
        if self.is_claim:
            baseline = self.watcher.baseline(self.watcher.files.baselines.get(self.state.name))
            self.objections = tuple(_objections(cases, baseline))
            self.tests = {} if self.objections else {self.state.name: self.watcher.baselines.save(Baseline.of(cases))}
        elif isinstance(content, Failure) and (failing := _failing(cases)):
            self.result.content = evolve(content, blocking_issues=[failing, *content.blocking_issues])


def _objections(cases: Sequence[Case], baseline: Baseline) -> Iterator[str]:
    if failing := _failing(cases):
        yield failing
    elif not any(case.ending is Ending.PASSED for case in cases):
        yield "The test report holds no test that passed."
    if lost := list(baseline.losses(cases)):
        yield f"{_listed(lost)}\nMake each of them run and pass. {WAY_OUT}"


def _failing(cases: Sequence[Case]) -> str:
    failed = [f"{case.id}: {case.message}" for case in cases if case.ending in (Ending.FAILED, Ending.UNLOADED)]
    return f"These tests failed:\n{_listed(failed)}" if failed else ""


def _listed(lines: Sequence[str]) -> str:
    more = [f"There are {len(lines) - _MOST_TESTS:,} more."] if len(lines) > _MOST_TESTS else []
    return "\n".join([*(clip(line, 500) for line in islice(lines, _MOST_TESTS)), *more])
