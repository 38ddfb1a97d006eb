"""`must_prove`: the concern `unproven`, if no test that passes now fails on the old code."""

from phasegate.evidence.baselines import Baseline
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.execution.attempt import Attempt
from phasegate.judges.comparison import Comparison
from phasegate.judges.reruns import rerun
from phasegate.judges.watcher import Watcher

_UNPROVEN = "No test that passes now fails on the code as it was before this task."


def unproven(attempt: Attempt, watcher: Watcher, reports: Comparison) -> list[str]:
    """`reports` are those since the start of the task."""
    base, now, sides = reports.base, reports.now, reports.sides
    if base.failed - reports.broken.keys() or base.unloaded - {file.name for file in reports.unloaded}:
        return []
    if not (sides.old_tests(reports.changes) and (edits := sides.old_code(reports.changes))):
        return [_UNPROVEN]
    try:
        with rerun(attempt, watcher.context, watcher.state) as again:
            again.copy.edit(sides.objects, edits, again.tree_prefix)
            cases = again.report("old-code")
    except BadReport as error:
        return [f"The new tests could not be run on the old code. {error}"]
    return [] if _has_proof(now, cases) else [_UNPROVEN]


def _has_proof(now: Baseline, cases: list[Case]) -> bool:
    if any(case.ending is Ending.UNLOADED and case.name not in now.unloaded for case in cases):
        return True
    found = now.not_passing(cases).items()
    return any(case and case.ending is Ending.FAILED and test not in now.failed for test, case in found)
