"""Tasks of which the file says both that they are open and that they are done."""

import re
from collections.abc import Iterator, Sequence

from phasegate.tasks import marks, sections
from phasegate.tasks.closing import with_closing_reasons
from phasegate.tasks.doubts.parts import SAYS_DONE, Doubt, about_line
from phasegate.tasks.items import Item
from phasegate.tasks.outline import Block
from phasegate.tasks.sections import Section
from phasegate.tasks.statuses import FINISHED, plain_name

_ENDS_AS_DONE = r"(?:✅|(?<!as )(?<!to )\bDONE)(?=\W*$)"
_HEADING_SAYS_DONE = rf"{SAYS_DONE}|(?i:(?<!of )(?<!be )(?<!not )(?<!get )\bdone\W*$)"
_PARAGRAPH_SAYS_DONE = r"\n\n[*_]*(Done|DONE|Fixed|FIXED|Implemented)[*_]*(?:[.!,]| \(| in v?\d|\n\n|$)"
_MAY_BE_TICKS = ("v", "y", "+", "*", "√")


def open_but_called_done(items: Sequence[Item], parts: Sequence[Section]) -> Iterator[Doubt]:
    """Those of the open `items` whose own words, heading or file's status say that they are finished."""
    lines = {item.line for item in items}
    top = [block for part in parts[:2] for block in part.body if block.kind == "plain" and block.line not in lines]
    if items and not any(any(block.ticks) for part in parts for block in part.blocks):
        for block in top:
            if re.match(rf"(?i)\W*status\W*:\W*(?:{'|'.join(FINISHED)})\b", block.words):
                yield about_line(block, "stands above tasks of which none is ticked")
    for part in parts:
        untouched = [block for block in part.blocks if block.line in lines and not any(block.ticks)]
        for block in untouched:
            if said := re.search(_ENDS_AS_DONE if block.ticks else SAYS_DONE, block.words):
                yield about_line(block, f"says {_bare(said)!r}")
            elif block.heads_a_task and not block.ticks and (said := re.search(_PARAGRAPH_SAYS_DONE, block.text)):
                yield about_line(block, f"has a paragraph that starts with {said[1]!r}")
            elif (mark := marks.mark_of(block.lines[0])) in _MAY_BE_TICKS:
                yield about_line(block, f"has the mark [{mark}], which may be a tick")
        # A tick shows that the section's boxes are kept up, so they are believed.
        is_kept_up = any(any(block.ticks) for block in part.blocks)
        if untouched and not is_kept_up and re.search(_HEADING_SAYS_DONE, part.title):
            yield about_line(untouched[0], f"is open, under the heading {part.title!r}")


def _bare(said: re.Match[str]) -> str:
    return said[0].strip(" :-*_()[],\u2013\u2014")


def done_but_partly_open(blocks: Sequence[Block]) -> Iterator[Doubt]:
    """Where each finished line has a mark of its own, one that has none is in doubt, though what holds it is done."""
    closed = {block.line for block, reason in with_closing_reasons(blocks) if reason}
    for part in sections.split(blocks):
        if any(plain_name(heading.words).startswith(FINISHED) for heading in part.headings):
            listed = [block for block in part.body if block.kind == "item" and block.line in closed]
            if any(marks.tick_of(block.lines[0]) or block.words.startswith("✅") for block in listed):
                unticked = (block for block in listed if re.match(rf" *{marks.BULLET} \[ \]", block.lines[0]))
                yield from (about_line(block, "is open, among tasks that are done") for block in unticked)
    struck = [block for block in blocks if block.kind == "item" and marks.is_struck_out(block.words)]
    steps = [(block, step) for block in struck if not block.ticks for step in _items_under(block)]
    if any(marks.is_struck_out(step) for _, step in steps):
        for block, step in steps:
            if not step.startswith("~~") and block.line not in closed:
                yield about_line(block, "is struck out, and an item under it is not")


def _items_under(block: Block) -> list[str]:
    return [marks.words_of(line) for line in block.prose[1:] if re.match(rf" +{marks.BULLET} ", line)]
