"""The text of a tasks file, before any reader sees it."""

import re
from pathlib import Path

from phasegate.contract import sizes
from phasegate.text.decoding import Unreadable, read_text
from phasegate.text.phrases import without_escapes


def text_of(path: Path) -> str:
    text = without_escapes(read_text(path, sizes.TASKS_FILE_BYTES))
    # Both sides of a conflict would be read as tasks, and one side may have ticked what the other has open.
    if (start := re.search(r"(?m)^<{7} ", text)) and re.search(r"(?m)^>{7} ", text[start.end() :]):
        line = text.count("\n", 0, start.start()) + 1
        raise Unreadable("has the markers of a merge conflict; resolve it first", line)
    return text
