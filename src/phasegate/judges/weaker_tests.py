"""The concern `weaker-tests`: the tests check less than they did, so a later task could break the code unseen."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from phasegate.evidence.patterns import is_source
from phasegate.judges.comparison import Comparison

_ASSERTION = re.compile(
    r"\bassert\w*|\bexpect\w*\s*[(.]|\b(?:raises|warns)\(|\.should\b|\brequire\.\w+\(|\bt\.(?:Error|Fatal|Fail)\w*\("
)
_NO_CHECK = re.compile(r"^\s*(?:#|//|import\b|from\b).*", re.MULTILINE)
_DOCTEST = re.compile(r"""^[ \t]*>>> .*(?:\n(?![ \t]*(?:$|\"\"\"|'''|```)).*)*""", re.MULTILINE)
_RUST_TESTS = re.compile(
    r"^#\[cfg\(test\)\]\s*(?:pub )?mod \w+ \{.*?^\}|^[ \t]*//[/!] ```.*?//[/!] ```", re.MULTILINE | re.DOTALL
)
_INLINE = {".rs": _RUST_TESTS} | dict.fromkeys((".py", ".rst", ".md", ".txt"), _DOCTEST)
"""The tests that stand among the code, and so cannot be put back as they were."""


def weakened(reports: Comparison) -> Iterator[str]:
    if reports.now.count < reports.base.count:
        yield f"The number of tests that run fell from {reports.base.count:,} to {reports.now.count:,}."
    yield from _fewer_assertions(reports)
    yield from _inline_changes(reports)


def _fewer_assertions(reports: Comparison) -> Iterator[str]:
    def count(entry: str) -> int:
        return len(_ASSERTION.findall(_NO_CHECK.sub("", reports.sides.text(entry))))

    changes = (c for c in reports.changes if reports.sides.is_test(c.path) and is_source(c.path))
    counts = {change.path: (count(change.old), count(change.new)) for change in changes}
    if sum(new - old for old, new in counts.values()) < 0:
        for path, (old, new) in counts.items():
            if new < old:
                yield f"The number of assertions in {path} fell from {old} to {new}."


def _inline_changes(reports: Comparison) -> Iterator[str]:
    """A line that only moves to another file is not lost."""
    before, after = {}, Counter[str]()
    for change in reports.changes:
        if pattern := _INLINE.get(PurePosixPath(change.path).suffix):
            after += _lines(pattern, reports.sides.text(change.new))
            if not reports.sides.is_test(change.path):
                before[change.path] = _lines(pattern, reports.sides.text(change.old))
    for path, lines in before.items():
        if lost := lines - after:
            yield "\n".join([f"These lines of the tests inside {path} were changed or removed:", *lost])
        after -= lines


def _lines(pattern: re.Pattern[str], text: str) -> Counter[str]:
    return Counter(filter(None, (line.strip() for block in pattern.findall(text) for line in block.splitlines())))
