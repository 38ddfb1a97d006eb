"""The end of a log that is still being written."""

import os
from contextlib import suppress
from pathlib import Path

from phasegate.replies.programs.retelling import may_be_an_event, readable

_READ_BYTES = 256_000
"""Far more than is shown, since an agent program's events are mostly made of what is left out."""
SHOWN_CHARACTERS, _SHOWN_LINES = 16_000, 200


def tail(log: Path) -> str:
    """A command's latest output. Its secrets were masked as it was written."""
    with suppress(OSError), log.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - _READ_BYTES, 0))
        lines = file.read(_READ_BYTES).decode(errors="replace").split("\n")
        if start and len(lines) > 1:
            del lines[0]  # It is cut.
        if may_be_an_event(lines[-1]):
            del lines[-1]  # The rest of it is yet to come.
        return readable("\n".join(lines[-_SHOWN_LINES:]))[-SHOWN_CHARACTERS:].rstrip()
    return ""
