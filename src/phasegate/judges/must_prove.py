"""`must_prove`: the concern `unproven`, if no test that passes now fails on the old code."""

import re

from phasegate.evidence.baselines import Baseline
from phasegate.evidence.cases import BadReport, Case, Ending
from phasegate.execution.attempt import Attempt
from phasegate.judges.comparison import Comparison
from phasegate.judges.reruns import rerun
from phasegate.judges.watcher import Watcher
from phasegate.judges.weaker_tests import assertion_counts

_UNPROVEN = "No test that passes now fails on the code as it was before this task."
_NO_SUCH_NAME = re.compile(
    r"\b(?:Import|ModuleNotFound|Name|Reference)Error\b|\b(?:module|type object) '.*' has no attribute"
    r"|is not a (?:function|constructor)|Cannot find module"
)


def unproven(attempt: Attempt, watcher: Watcher, reports: Comparison) -> list[str]:
    """`reports` are those since the start of the task."""
    base, sides = reports.base, reports.sides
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
    return _doubts(reports, cases)


def _doubts(reports: Comparison, cases: list[Case]) -> list[str]:
    """Any test that names something new fails on the old code. That is proof only if its file gains an assertion."""
    now = reports.now
    found = (case for test, case in now.not_passing(cases).items() if case and test not in now.failed)
    red = [case for case in found if case.ending is Ending.FAILED]
    if any(not _NO_SUCH_NAME.search(case.message) for case in red):
        return []
    red += [case for case in cases if case.ending is Ending.UNLOADED and case.name not in now.unloaded]
    counts, doubts = assertion_counts(reports), []
    for case in red:
        files = Baseline.of([case]).holders(counts) or counts  # Some runners name only a package, or nothing.
        if sum(counts[path][1] - counts[path][0] for path in files) > 0:
            return []
        doubts.append(f"{case.id} fails on the old code only for want of a name, and its file gains no assertion.")
    return doubts or [_UNPROVEN]
