"""The concern `weaker-tests`: the tests check less than they did, so a later task could break the code unseen."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from phasegate.evidence.baselines import Baseline, function_of
from phasegate.evidence.cases import Ending, listed
from phasegate.evidence.patterns import is_source, matches
from phasegate.judges.comparison import Comparison
from phasegate.judges.inline_tests import inserted_lines, lost_lines

_ASSERTION = re.compile(
    r"\bassert\w*|\bexpect\w*\s*[(.]|\b(?:raises|warns)\(|\.should\b|\brequire\.\w+\(|\bt\.(?:Error|Fatal|Fail)\w*\("
)
_NO_CHECK = re.compile(r"^\s*(?:#|//|import\b|from\b).*", re.MULTILINE)
_DATA = (
    "*.json", "*.jsonl", "*.yaml", "*.yml", "*.csv", "*.tsv", "*.xml", "*.html", "*.txt", "*.out", "*.expected",
    "!package*.json", "!tsconfig*.json", "!requirements*.txt",
)  # fmt: skip
_VALUE = re.compile(r"[-\w.]+")
_MOST_SEARCHED = 50


def weakened(reports: Comparison) -> Iterator[str]:
    before = reports.base or Baseline.of(reports.old)  # With no BASE, only OLD shows what there was.
    if reports.now.count < before.count:
        yield f"The number of tests that run fell from {before.count:,} to {reports.now.count:,}."
        gone = [test for test, case in before.not_passing(reports.new).items() if not case]
        yield from listed([f"{test} is gone, or has another name." for test in gone]).splitlines()
    if not reports.base:
        lost = before.not_passing(reports.new).items()
        yield from (
            f"{test} is now skipped or expected to fail."
            for test, case in lost
            if case and case.ending is Ending.SKIPPED
        )
    yield from _fewer_assertions(reports)
    yield from _newly_skipped(reports)
    yield from _changed_data(reports)
    yield from _edited_beside_code(reports)
    yield from lost_lines(reports.sides, reports.changes, reports.renamed)
    yield from inserted_lines(reports.sides, reports.changes)


def assertion_counts(reports: Comparison) -> dict[str, tuple[int, int]]:
    """How many assertions each changed test file had, and how many it has."""

    def count(entry: str) -> int:
        return len(_ASSERTION.findall(_NO_CHECK.sub("", reports.sides.text(entry))))

    changes = (c for c in reports.changes if reports.sides.is_test(c.path) and is_source(c.path))
    return {change.path: (count(change.old), count(change.new)) for change in changes}


def _fewer_assertions(reports: Comparison) -> Iterator[str]:
    counts = assertion_counts(reports)
    if sum(new - old for old, new in counts.values()) < 0:
        for path, (old, new) in counts.items():
            if new < old:
                yield f"The number of assertions in {path} fell from {old} to {new}."


def _newly_skipped(reports: Comparison) -> Iterator[str]:
    """A skipped test that only takes the place of another, as when it is renamed, loses nothing."""
    old, new = (
        {function_of(case.id) for case in cases if case.ending is Ending.SKIPPED}
        for cases in (reports.old, reports.new)
    )
    if len(new) > len(old) and not reports.unloaded:
        for name in sorted(new - {function_of(case.id) for case in reports.old}):
            yield f"The new test {name} is skipped or expected to fail."


def _edited_beside_code(reports: Comparison) -> Iterator[str]:
    """A file with both tests and code is not put back for OLD, so only its text shows that an old test was edited."""
    sides = reports.sides
    for change in reports.changes:
        if not sides.is_test(change.path) and (tests := sides.held(change.path, change.old, [reports.base]).text):
            old, new = (Counter(map(str.strip, text.splitlines())) for text in (tests, sides.text(change.new)))
            if lost := [line for line in old - new if line]:
                yield "\n".join([f"These lines of the tests inside {change.path} were changed or removed:", *lost])


def _changed_data(reports: Comparison) -> Iterator[str]:
    """A data file outside the test side is not put back for OLD. If only tests name it, it is theirs all the same."""
    sides = reports.sides
    data = [c for c in reports.changes if matches(_DATA, c.path) and not (c.is_new or sides.is_test(c.path))]
    for change in data[:_MOST_SEARCHED]:
        old, new = (Counter(_VALUE.findall(sides.text(entry))) for entry in (change.old, change.new))
        holders = sides.objects.holders([PurePosixPath(change.path).name], reports.tree) if old - new else []
        if (readers := [path for path in holders if is_source(path)]) and all(map(sides.is_test, readers)):
            yield f"Values in {change.path} were changed or removed, and only tests name it, such as {readers[0]}."
