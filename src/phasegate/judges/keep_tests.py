"""`keep_tests`: the command's test report must be green, and the old tests must still hold for the new code.

What ran before the task is the *baseline*. The command is run once before the work to take it, and from then on the
report that passed one task is the baseline of the next. In a backlog, the report of the task's base serves.
`comparison.py` sets it beside the later reports, and each rule that reads those has a file of its own.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from attrs import evolve

from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import DEFAULT_TIMEOUT, shown
from phasegate.engine.watching import baselines_due
from phasegate.evidence.baselines import Baseline
from phasegate.evidence.cases import BadReport, Case, Ending, failing, listed
from phasegate.evidence.git import GitError
from phasegate.evidence.reports import known_failures
from phasegate.execution.attempt import Attempt
from phasegate.execution.context import Context
from phasegate.execution.turns import gate_turn
from phasegate.execution.workspace import Workspace
from phasegate.judges import old_tests
from phasegate.judges.comparison import Comparison, compare
from phasegate.judges.hidden_tests import run_hidden_tests
from phasegate.judges.judge import Judge, Trial
from phasegate.judges.must_prove import unproven
from phasegate.judges.read_only import is_read_only
from phasegate.judges.removed_tests import removed
from phasegate.judges.runner_checks import asks_for_the_runner
from phasegate.judges.skipped_tests import skipped
from phasegate.judges.suites import baselines_of, binding, may_be_excused, report_on_base, reports_of, suite_of
from phasegate.judges.task_at_hand import may_change_tests, tasks_so_far
from phasegate.judges.unmended_tests import unmended, unmended_with_leave
from phasegate.judges.watcher import Watcher
from phasegate.judges.weaker_tests import weakened
from phasegate.replies.prompt import quoted_list
from phasegate.storage.folder import file_name
from phasegate.text.phrases import clip

_RULE = (
    "The tests as they were before this task are also run against your code. Mend a failing test by changing the code, "
    "and do not skip or hide one. A test may change when the task changes that behaviour, and that will be reviewed. "
    "If a failing test is itself wrong, or one must go, report MISSING and say why."
)
_WITH_LEAVE = "You may change, skip or remove the tests that this task calls for. Each such change will be reviewed."
_WAY_OUT = (
    "Make each of them run and pass as it was. If one is itself wrong, or must go, report MISSING and say why: "
    "a person can allow that with `resume --unprotect`."
)


class KeepTests(Judge):
    def briefing(self, context: Context) -> Iterator[str]:
        runs = () if is_read_only(context) else context.tree.lineage(context.run)
        gates = [(run, state) for run in runs for state in run.machine.states.values() if state.keep_tests]
        for run, state in gates:
            assert state.command
            yield f"{state.name} runs the tests with this command:"
            yield quoted_list([context.secrets.text(shown(state.command))])
            with suppress(GitError):  # The gate reports a baseline that is lost.
                digest = run.position.files.baselines.get(state.name)
                before = baselines_of(context).load(digest) if digest else Baseline()
                if failed := sorted(
                    {t for each in (before, *before.added.values()) for t in each.failed | each.unloaded}
                ):
                    yield f"These failed in {state.name} before you started:"
                    yield quoted_list(listed([context.secrets.text(test) for test in failed]).splitlines())
        if gates:
            yield _WITH_LEAVE if may_change_tests(context) else _RULE

    def prepare(self, attempt: Attempt, watcher: Watcher) -> str | None:
        """Take the baselines that are due. All that has changed since the latest scan is their commands' doing."""
        context, files, lacking = watcher.context, watcher.files, []
        if files.due or not (states := baselines_due(context.machine, context.position)):
            return None
        taken = {state: Baseline.of(_cases_before(attempt, watcher, state)) for state in states}
        written = watcher.take()
        if not files.had_baseline:
            written = watcher.leave_out_untracked(watcher.since(files.tree), rewritten=True)
        elif all(context.machine.states[state].read_only for state in states):
            written = watcher.leave_out_untracked(written)
        watcher.set_aside(written)
        for state, baseline in taken.items():
            whole = baseline
            if digest := files.baselines.get(state):
                first = watcher.baseline(digest)
                whole = evolve(first, added={**first.added, watcher.state.name: evolve(baseline, tree=watcher.tree)})
            watcher.tests[state] = watcher.baselines.save(whole)
            lacking += [] if whole else [state]
        names = " and ".join(lacking)
        warning = f"The baseline of {names} has no tests, so a test that goes missing will not be noticed."
        return warning if lacking else None

    async def examine(self, trial: Trial) -> None:
        if (watcher := trial.watcher) and watcher.state.keep_tests and trial.claim:
            await trial.blocking(lambda: _examine_report(trial, watcher))


def _examine_report(trial: Trial, watcher: Watcher) -> None:
    attempt, context, state = trial.attempt, watcher.context, watcher.state
    try:
        cases = attempt.workspace.report()
    except BadReport as error:
        trial.object("test_report", [str(error)])
        return
    red = failing(cases)
    if may_be_excused(context, state.command) and known_failures(binding(report_on_base(context, state), state), cases):
        red = ""
    if red or not any(case.ending is Ending.PASSED for case in cases):
        trial.object("test_report", [red or "The test report holds no test that passed."])
        return
    first = watcher.baseline(watcher.files.baselines.get(state.name))
    comparisons = [compare(attempt, watcher, base, cases) for base in (first, *first.added.values())]
    _apply_rules(trial, comparisons)
    if state.hidden_tests and not trial.result.objections:
        failures, evidence = run_hidden_tests(attempt, context, state, tasks_so_far(context), cases)
        trial.object("hidden_tests", failures)
        if evidence and (claim := trial.claim):
            checks = (*claim.checks_passed, evidence)
            trial.result.content = evolve(claim, summary=f"{claim.summary} {evidence}", checks_passed=checks)
    if not trial.result.objections:
        if state.must_prove:
            trial.concern("unproven", *unproven(attempt, watcher, comparisons[0]))
        watcher.tests[state.name] = watcher.baselines.save(Baseline.of(cases))


def _apply_rules(trial: Trial, comparisons: Sequence[Comparison]) -> None:
    """Only what a person can allow is objected to as `keep_tests`. Once they have, it is a concern."""
    stops = [line for each in comparisons for rule in (unmended, skipped, removed) for line in rule(each)]
    if stops and not may_change_tests(trial.attempt.context):
        trial.object("keep_tests", [f"{clip(listed(list(dict.fromkeys(stops))), 4_500)}\n{_WAY_OUT}"])
        return
    for each in comparisons:
        trial.concern("old-tests-fail", *unmended_with_leave(each), *old_tests.failing(each))
        trial.concern("old-tests-cannot-run", *old_tests.unable_to_run(each))
        trial.concern("weaker-tests", *skipped(each), *weakened(each))
        trial.concern("test-aware-code", *asks_for_the_runner(each))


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
        return workspace.cases()
    except InvalidArgument:
        return []
    finally:
        workspace.close()
