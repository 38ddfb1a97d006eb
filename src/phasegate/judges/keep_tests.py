"""`keep_tests`: the command's test report must be green, and must hold each test that ran before the task.

The list of those tests is the *baseline*. The command is run once before the work to take it, and from then on the
report that passed one task is the baseline of the next. In a backlog, the report of the task's base serves.
"""

from collections.abc import Iterator, Sequence

from attrs import evolve

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.outcomes import Failure
from phasegate.contract.scans import WAY_OUT
from phasegate.definition.machine import DEFAULT_TIMEOUT
from phasegate.engine.watching import baselines_due
from phasegate.evidence.baselines import Baseline
from phasegate.evidence.junit import BadReport, Case, Ending, read_report
from phasegate.evidence.reports import known_failures
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.turns import gate_turn
from phasegate.execution.workspace import Workspace
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.read_only import is_read_only
from phasegate.judges.suites import may_be_excused, report_on_base, reports_of, suite_of
from phasegate.judges.watcher import Watcher
from phasegate.storage.folder import file_name
from phasegate.text.phrases import clip

_RULE = "Every test that ran before this task must still run, under its name. Do not remove, skip or hide one."
_MOST_TESTS = 20


class KeepTests(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        states = (state for run in context.tree.lineage(context.run) for state in run.machine.states.values())
        if any(state.keep_tests for state in states) and not (context.unprotected or is_read_only(context)):
            yield _RULE
            yield WAY_OUT

    def prepare(self, attempt: Attempt, watcher: Watcher) -> str | None:
        """Take the baselines that are due. All that has changed since the latest scan is their commands' doing."""
        context, files, lacking = watcher.context, watcher.files, []
        if files.due or not (states := baselines_due(context.machine, context.position)):
            return None
        for state in states:
            baseline = watcher.baseline(files.baselines.get(state)) | Baseline.of(
                _cases_before(attempt, watcher, state)
            )
            watcher.tests[state] = watcher.baselines.save(baseline)
            lacking += [] if baseline else [state]
        written = watcher.take()
        if not files.had_baseline:
            written = watcher.leave_out_untracked(watcher.since(files.tree), rewritten=True)
        elif all(context.machine.states[state].read_only for state in states):
            written = watcher.leave_out_untracked(written)
        watcher.set_aside(written)
        names = " and ".join(lacking)
        warning = f"The baseline of {names} has no tests, so a test that goes missing will not be noticed."
        return warning if lacking else None

    async def examine(self, trial: Trial) -> None:
        if (watcher := trial.watcher) and watcher.state.keep_tests:
            await trial.blocking(lambda: _examine_report(trial, watcher))


def _examine_report(trial: Trial, watcher: Watcher) -> None:
    """Only a lost test is objected to as `keep_tests`, since that alone is what a person can lift."""
    content, state = trial.result.content, watcher.state.name
    try:
        cases = read_report(trial.attempt.workspace.junit)
    except BadReport as error:
        trial.object("test_report", [str(error)] if trial.claim else [])
        return
    failing = _failing(cases)
    if isinstance(content, Failure) and failing:
        trial.result.content = evolve(content, blocking_issues=[failing, *content.blocking_issues])
    if not trial.claim:
        return
    context = watcher.context
    if may_be_excused(context, watcher.state.command) and known_failures(report_on_base(context, watcher.state), cases):
        failing = ""
    if failing or not any(case.ending is Ending.PASSED for case in cases):
        trial.object("test_report", [failing or "The test report holds no test that passed."])
    if lost := list(watcher.baseline(watcher.files.baselines.get(state)).losses(cases)):
        trial.object("keep_tests", [f"{_listed(lost)}\nMake each of them run and pass. {WAY_OUT}"])
    if not trial.result.objections:
        watcher.tests[state] = watcher.baselines.save(Baseline.of(cases))


def _cases_before(attempt: Attempt, watcher: Watcher, name: str) -> list[Case]:
    context, files = watcher.context, watcher.files
    if files.had_baseline or watcher.tree != files.checkout.start:
        return _run_tests(attempt, name)
    state = context.machine.states[name]
    cases = report_on_base(context, state) or _run_tests(attempt, name)
    reports_of(context).save(files.checkout.base, suite_of(state), cases)
    return cases


def _run_tests(attempt: Attempt, name: str) -> list[Case]:
    context = attempt.context
    state, log = context.machine.states[name], f"{context.position.step:04}-{file_name(name)}-baseline.log"
    workspace = Workspace(context, evolve(attempt.step, state=name, kind=state.kind), attempt.watch, log)
    try:
        assert state.command
        if not workspace.cwd.is_dir():
            return []
        with gate_turn(attempt):
            workspace.execute(state.command, state.timeout or DEFAULT_TIMEOUT)
        return read_report(workspace.junit)
    except (BadReport, InvalidArgument):
        return []
    finally:
        workspace.close()


def _failing(cases: Sequence[Case]) -> str:
    failed = [f"{case.id}: {case.message}" for case in cases if case.ending in (Ending.FAILED, Ending.UNLOADED)]
    return f"These tests failed:\n{_listed(failed)}" if failed else ""


def _listed(lines: Sequence[str]) -> str:
    more = [f"There are {len(lines) - _MOST_TESTS:,} more."] if len(lines) > _MOST_TESTS else []
    return "\n".join([*(clip(line, 500) for line in lines[:_MOST_TESTS]), *more])
