"""A test that failed before the task must pass as it was. If it does not, the code was not what made it green."""

from collections.abc import Iterator

from phasegate.evidence.cases import Ending
from phasegate.judges.comparison import Comparison


def unmended(reports: Comparison) -> Iterator[str]:
    """What still fails in NEW is a known failure, of which nothing is claimed."""
    base, now = reports.base, reports.now
    for test in sorted(base.failed - now.failed - reports.skipped):
        if test in reports.broken:
            yield reports.sentence(test)
    yield from _files(reports)


def unmended_with_leave(reports: Comparison) -> Iterator[str]:
    """The same for a reviewer, who must be able to tell these from tests whose behaviour the task changed."""
    for test in sorted(reports.base.failed - reports.now.failed):
        if test in reports.broken and not reports.problem:
            case = reports.broken[test] or reports.file_of(test)
            fate = reports.fate(test) if case and case.is_red else "it no longer runs."
            yield f"{test} failed before this task, and the code did not mend it: {fate}"
    yield from _files(reports)


def _files(reports: Comparison) -> Iterator[str]:
    base, now = reports.base, reports.now
    for file in sorted(base.unloaded - now.unloaded):
        own = [
            c for c in reports.old if (c.name == file if c.ending is Ending.UNLOADED else base.may_be_in(file, c.id))
        ]
        if bad := [case for case in own if case.is_red]:
            start = f"{file} could not be collected before this task, and as it was then, it fails on the new code"
            yield from (f"{start}: {case.name}: {case.message}" for case in bad)
        elif not any(case.ending is Ending.PASSED for case in own):
            yield f"{file} could not be collected before this task, and has no test that passes now."
