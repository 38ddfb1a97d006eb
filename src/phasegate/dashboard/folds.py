"""The parts of a page that are fetched only once someone unfolds them: changes, prompts and output.

An address names what its part is of, by an entry, two trees or the run's position, so a part is never out of date.
"""

import re
from itertools import islice
from typing import Any

from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.trail import Entry
from phasegate.runtime.diffs import Diffs, Span
from phasegate.runtime.run import Run
from phasegate.runtime.view import entries_of
from phasegate.views.changes import open_at_first, stretch
from phasegate.views.transcripts import transcript_of

_STRETCH = 200_000
"""How many characters are sent at once. The rest follow in a fold of their own."""
_NEARBY = 60
_TREE = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def change(run: Run, seq: int | None, before: str, after: str, place: int | None, start: int) -> dict[str, Any]:
    """What an entry changed, or what differs between two trees, or else the whole run's change.

    With `place` it is only that file's lines, from the character `start`.
    """
    diffs, span = _span(run, seq, before, after)
    if place is None:
        files = diffs.files(span, unfolded=open_at_first)
        return {"run": run, "span": span, "files": files, "place": None}
    files = diffs.files(span, unfolded=lambda listed: [place] if place < len(listed) else [])
    if place >= len(files):
        raise InvalidArgument("The change has no such file.")
    text, rest = stretch(files[place].text or "", start, _STRETCH)
    return {"run": run, "span": span, "place": place, "text": text, "rest": rest}


def _span(run: Run, seq: int | None, before: str, after: str) -> tuple[Diffs, Span]:
    if before or after:
        if not (_TREE.fullmatch(before) and _TREE.fullmatch(after)):
            raise InvalidArgument("`before` and `after` in the address must be the ids of two trees.")
        return Diffs(run, ()), Span(before, after)
    if seq is None:
        return (diffs := Diffs(run)), diffs.span()
    entry = _entry(run, seq)
    for first in (max(seq - _NEARBY, 0), 0):
        diffs = Diffs(run, list(islice(entries_of(run, first), seq - first)))
        if span := diffs.span_of(entry):
            return diffs, span
    raise InvalidArgument(f"The entry {seq} changed no files.")


def transcript(run: Run, seq: int, part: str, start: int) -> dict[str, Any]:
    """An entry's `prompt`, `output` or `raw` output, from the character `start`."""
    if part not in ("prompt", "output", "raw"):
        raise InvalidArgument("`part` in the address must be prompt, output or raw.")
    found = transcript_of(run, entry := _entry(run, seq))
    whole = {"prompt": found.prompt, "output": found.output, "raw": found.raw_output}[part]() if found else ""
    text, rest = stretch(whole, start, _STRETCH)
    return {"entry": entry, "part": part, "found": found, "text": text, "rest": rest}


def _entry(run: Run, seq: int) -> Entry:
    entry = next(iter(entries_of(run, max(seq - 1, 0))), None)
    if not entry or entry.seq != seq:
        raise InvalidArgument(f"The run {run.id} has no entry {seq}.")
    return entry
