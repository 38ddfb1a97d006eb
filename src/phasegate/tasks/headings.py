"""Headings that say that what is under them is not to be done."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from phasegate.tasks.outline import Block
from phasegate.tasks.statuses import CLOSED, OPEN, plain_name
from phasegate.text.phrases import one_line

_BELOW_ALL_HEADINGS = 7
_PADDING = r"(?i)\([^()]*\)|\b(?:recently|already|tasks?|items?|work|features?|issues?)\b|\d"


def with_closing_reasons(blocks: Sequence[Block]) -> Iterator[tuple[Block, str | None]]:
    """Each block, with the reason if it is under a heading such as Done or Won't do."""
    above: list[tuple[int, str | None]] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        # A plain line such as `Done:` is a heading for the list that follows it.
        is_label = block.kind == "plain" and following is not None and following.kind == "item"
        if level := _BELOW_ALL_HEADINGS if is_label else block.level:
            above = [(outer, reason) for outer, reason in above if outer < level]
            name = plain_name(re.sub(_PADDING, "", block.words))
            if name in CLOSED or name in OPEN:
                above.append((level, f"under the heading {one_line(block.words, 40)!r}" if name in CLOSED else None))
        yield block, above[-1][1] if above else None
