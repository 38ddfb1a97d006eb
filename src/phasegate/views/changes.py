"""A change as both pages show it: every file under its own name, each in a fold."""

import shlex
from collections.abc import Iterator, Sequence

from phasegate.evidence.patches import FilePatch
from phasegate.text.phrases import shown_path

_MOST_OPEN_FILES, _MOST_OPEN_LINES = 30, 2_000
_SAID_IN_THE_TITLE = ("diff ", "index ", "--- ", "+++ ", "rename ", "new file mode 100644", "deleted file mode 100644")


def open_at_first(files: Sequence[FilePatch]) -> list[int]:
    """The places of the files that start unfolded: those that no tool wrote, for as long as they fit a reading."""
    places, room = [], _MOST_OPEN_LINES
    for place, file in enumerate(files):
        if file.counts and not file.is_generated and sum(file.counts) <= room:
            places.append(place)
            room -= sum(file.counts)
    return places[:_MOST_OPEN_FILES]


def lines_of(patch: str) -> Iterator[tuple[str, str]]:
    """Each line of a file's patch that a reader needs, with its kind. The fold's title has the file's names."""
    in_header = False
    for line in patch.removesuffix("\n").split("\n"):
        if line.startswith(("diff --git ", "@@")):
            in_header = line.startswith("diff")
        if not in_header:
            yield {"+": "added", "-": "removed", "@": "hunk"}.get(line[:1], ""), line
        elif line.startswith("Binary files "):
            yield "hunk", "A binary file."
        elif not line.startswith(_SAID_IN_THE_TITLE):
            yield "hunk", line


def stretch(text: str, start: int, size: int) -> tuple[str, int]:
    """The whole lines from `start` that reach past `size` characters, and where the rest begins. 0 if there is none."""
    end = text.find("\n", start + size) + 1
    return (text[start:end], end) if 0 < end < len(text) else (text[start:], 0)


def as_arguments(file: FilePatch) -> str:
    """The file's paths for `phasegate diff`. Empty, which means every file, if one cannot be typed."""
    paths = dict.fromkeys((file.old_path, file.path))
    if any(shown_path(path) != path or "***" in path for path in paths):
        return ""
    return shlex.join(f"./{path}" if path.startswith("-") else path for path in paths)
