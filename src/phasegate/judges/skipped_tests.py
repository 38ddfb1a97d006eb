"""A test that ran before the task may not be skipped, or expected to fail."""

from phasegate.judges.comparison import Comparison


def skipped(reports: Comparison) -> list[str]:
    return [f"{test} ran before this task, and is now skipped or expected to fail." for test in sorted(reports.skipped)]
