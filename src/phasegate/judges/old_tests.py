"""The concerns `old-tests-fail` and `old-tests-cannot-run`: the old tests no longer vouch for the new code."""

from collections.abc import Iterator

from phasegate.evidence.cases import Ending
from phasegate.judges.comparison import Comparison


def failing(reports: Comparison) -> Iterator[str]:
    base = reports.base
    for test in reports.broken:
        if not (test in base.failed or test in reports.skipped or reports.file_of(test)):
            yield reports.sentence(test)
    if not (base.tests or base.unloaded):  # With no BASE, any old test may have passed.
        failed = (case for case in reports.old if case.ending is Ending.FAILED and case.id not in reports.now.failed)
        yield from (f"{case.id}, as it was before this task, fails on the new code: {case.message}" for case in failed)


def unable_to_run(reports: Comparison) -> Iterator[str]:
    if reports.problem:
        yield f"The old tests could not be run on the new code. {reports.problem}"
        for test in sorted(reports.base.failed - reports.now.failed):
            yield f"{test} failed before this task, and nothing shows that the code is what mended it."
    for file in reports.unloaded:
        if file.name not in reports.base.unloaded:
            yield f"{file.name}, as it was before this task, cannot be loaded with the new code: {file.message}"
