"""The files that a card names above its change.

They come from the scan's summary, which needs no call to git and puts first the files that held tests.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from attrs import field, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.evidence.patches import FilePatch
from phasegate.runtime.diffs import Diffs, Span
from phasegate.runtime.run import Run, node_of
from phasegate.text.phrases import one_line, shown_path


@frozen
class _Change:
    """Equal for the same two trees, so that git is asked once, and not on each poll."""

    span: Span
    run: Run = field(eq=False)


def headline(summary: Sequence[str]) -> str:
    """The first three files of a scan's summary, and how many follow. A long summary itself ends in such a count."""
    unlisted = re.fullmatch(r"and ([\d,]+) more", summary[-1]) if summary else None
    rest = len(summary[3:]) + (int(unlisted[1].replace(",", "")) - 1 if unlisted else 0)
    return one_line("; ".join(summary[:3]), 160) + (f"; and {rest:,} more" if rest else "")


def changed_files(run: Run) -> Sequence[str]:
    """The scan's own summary, unless a file was renamed. To the judges that is one file removed and one new."""
    seen = node_of(run).position.files
    may_have_renames = any(" (removed, " in line or line.startswith("and ") for line in seen.summary)
    if may_have_renames and seen.start and seen.tree:
        with suppress(PhasegateError):  # The change below says why it cannot be read.
            return _with_renames(_Change(Span(seen.start, seen.tree), run)) or seen.summary
    return seen.summary


@lru_cache(maxsize=64)
def _with_renames(change: _Change) -> list[str]:
    files = Diffs(change.run, ()).files(change.span, unfolded=lambda _: [])
    return list(map(_line, files)) if any(file.old_path != file.path for file in files) else []


def _line(file: FilePatch) -> str:
    counts = "+{} -{}".format(*file.counts) if file.counts else "binary"
    return f"{shown_path(file.path)} ({', '.join(filter(None, (file.fate, counts)))})"
