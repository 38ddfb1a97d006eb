"""Text that may or may not be open work, and so is refused and not left out."""

import re

from phasegate.tasks import marks
from phasegate.tasks.outline import Block
from phasegate.text.decoding import Unreadable

_OPEN_BOX = re.compile(rf"(?:^[>#\s]*(?:{marks.BULLET} )?|\| *(?:- )?)\[ \]")


def refuse_stray_box(block: Block) -> None:
    """Refuse an open box that is in a quotation, a table or a heading."""
    for line in block.prose:
        if _OPEN_BOX.search(line) and not marks.tick_of(line):
            cause = "has an open box that is not in a list; make it an item, as in `- [ ] Add tests`"
            raise Unreadable(cause, block.line + block.lines.index(line))


def refuse_table(block: Block) -> None:
    if block.kind == "plain" and block.words.startswith("|") and block.words.count("|") > 1:
        raise Unreadable("has a table, and it is not clear which column holds the tasks; save it as CSV", block.line)


def refuse_plain_line(block: Block) -> None:
    """Refuse a plain line among list items, unless it introduces them."""
    if block.kind == "plain" and not block.words.endswith(":"):
        raise Unreadable("has a plain line among list items; make it an item, or a title with `#`", block.line)
