"""A test may not be broken and then removed: if an old one no longer passes, no fewer tests may run than before."""

from phasegate.evidence.baselines import function_of
from phasegate.judges.comparison import Comparison


def removed(reports: Comparison) -> list[str]:
    if reports.now.count >= reports.base.count:
        return []
    # A function whose cases come from a list in the code has fewer when that is shorter, and none of them is broken.
    running = {function_of(case.id) for case in reports.old if not reports.problem}
    broken = (test for test, case in reports.broken.items() if case or function_of(test) not in running)
    return [reports.sentence(test) for test in broken if test not in reports.base.failed | reports.skipped]
