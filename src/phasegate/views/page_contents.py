"""The bulky parts of the one-file page: patches, prompts and output. The latest get their room in the file first."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from phasegate.contract.exceptions import PhasegateError
from phasegate.contract.trail import Entry
from phasegate.evidence.patches import FilePatch
from phasegate.runtime.diffs import Diffs, Span
from phasegate.runtime.run import Run
from phasegate.text.phrases import clip
from phasegate.views.timeline import Row
from phasegate.views.transcripts import transcript_of

_MOST_CHANGES = 200
"""Each costs a call to git."""
_LONGEST_PATCH, _ALL_PATCHES = 50_000, 3_000_000
_LONGEST_TEXT, _ALL_TEXTS = 500_000, 10_000_000


@frozen
class Text:
    title: str
    shown: str
    is_whole: bool
    file: Path


class Contents:
    """`changes` and `texts` are by the anchors of their rows. A change that cannot be read is None."""

    def __init__(self, run: Run, trails: Mapping[Run, Sequence[Entry]], rows: Mapping[Run, Sequence[Row]]) -> None:
        self._patch_room, self._text_room = _ALL_PATCHES, _ALL_TEXTS
        self.cut: set[FilePatch] = set()
        diffs = {each: Diffs(each, trail) for each, trail in trails.items()}
        self.whole = None
        with suppress(PhasegateError):
            self.whole = self._change(diffs[run], diffs[run].span())
        latest = sorted(((each, row) for each, own in rows.items() for row in own), key=lambda pair: -pair[1].entry.at)
        changed = [(diffs[each], row) for each, row in latest if row.entry.changed][:_MOST_CHANGES]
        self.changes = {row.anchor: self._change(own, own.span_of(row.entry)) for own, row in changed}
        self.texts = {row.anchor: list(self._texts(each, row.entry)) for each, row in latest if row.entry.log}

    def _change(self, diffs: Diffs, span: Span | None) -> list[FilePatch] | None:
        with suppress(PhasegateError):
            return [self._fitted(file) for file in diffs.files(span)] if span else None
        return None

    def _fitted(self, file: FilePatch) -> FilePatch:
        text, room = file.text or "", min(_LONGEST_PATCH, self._patch_room)
        self._patch_room -= min(len(text), room)
        if len(text) > room:
            self.cut.add(file := evolve(file, text=text[:room].rpartition("\n")[0]))
        return file

    def _texts(self, run: Run, entry: Entry) -> Iterable[Text]:
        if not (transcript := transcript_of(run, entry)):
            return
        parts = (
            ("The prompt", transcript.prompt, transcript.prompt_file),
            ("The output", transcript.output, transcript.log),
        )
        for title, read, file in parts:
            if file.is_file():
                room = min(_LONGEST_TEXT, self._text_room)
                text = read() if room else ""
                self._text_room -= min(len(text), room)
                yield Text(title, clip(text, room), bool(room) and len(text) <= room, file)
