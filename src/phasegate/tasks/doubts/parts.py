"""What every kind of doubt asks of a section, and how a doubt is put into words."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from phasegate.tasks import marks
from phasegate.tasks.outline import Block
from phasegate.tasks.sections import Section
from phasegate.tasks.statuses import FINISHED
from phasegate.tasks.topics import topic_of
from phasegate.text.phrases import counted, one_line

SAYS_DONE = (
    r"[✅✔✓☑☒√]|^\W*~~|^\[V\]|\s\[[xX]\]$|<(?:s|del|strike)>|\b(?:DONE|FIXED|COMPLETED?|WONTFIX)\b"
    rf"|(?i:(?:^|[(\[]|[-:>\u2013\u2014] )[*_]*(?:{'|'.join(FINISHED)})[*_!.]*(?:$|[:)\],]| (?:in|on) v?\d| -))"
)


class Doubt(NamedTuple):
    line: int
    what: str


def about_line(block: Block, remark: str) -> Doubt:
    return Doubt(block.line, f"{one_line(block.words, 60)!r} {remark}")


def about_section(part: Section) -> Doubt:
    """What it holds, such as `a list of 3 items and prose under 'Cards'`."""
    items, rows = [block for block in part.body if block.kind == "item"], table_rows(part)
    lists = "a list of" if part.lists == 1 else f"{part.lists} lists with"
    held = [f"{lists} {counted(len(items), 'item')}"] if items else []
    held += ["a table"] if rows else []
    held += ["plain text"] if len(items) + len(rows) < len(part.body) else []
    under = f" under {part.title!r}" if part.headings else ""
    return Doubt(part.body[0].line, " and ".join(held) + under)


def outer_lines(parts: Sequence[Section]) -> set[int]:
    """Those of the headings that have headings under them."""
    return {heading.line for part in parts for heading in part.headings[:-1]}


def table_rows(part: Section) -> list[Block]:
    return [row for row in part.body if row.is_a_row]


def holds_no_work(part: Section) -> bool:
    """Whether it is empty or says so, or lists only what is finished."""
    listed = [block for block in part.body if block.kind == "item"] or part.body
    return all(marks.is_placeholder(block.text) or re.search(SAYS_DONE, block.words) for block in listed)


def is_known_aside(part: Section) -> bool:
    """Whether the nearest heading that names a topic lets it be notes, or calls it finished."""
    for heading in reversed(part.headings):
        if re.search(SAYS_DONE, heading.words):
            return True
        if topic := topic_of(heading.words):
            return topic != "work"
    return False


def bare_headings(parts: Sequence[Section]) -> list[Doubt]:
    """Headings with nothing under them may be tasks, unless they are few and short, as unused ones would be."""
    outer = outer_lines(parts)
    bare = [
        part.headings[-1]
        for part in parts[2:]
        if not (part.body or part.headings[-1].heads_a_task or part.headings[-1].line in outer)
        and not (topic_of(part.title) or is_known_aside(part))
    ]
    if len(bare) < 3 and all(len(heading.words.split()) < 4 for heading in bare):
        return []
    return [about_line(heading, "is a heading with no text of its own") for heading in bare]


def hashes_as_bullets(parts: Sequence[Section]) -> list[Doubt]:
    """For a file that has nothing else to take, and is not named as Markdown."""
    bare = [part.headings[-1] for part in parts[1:] if not part.body and part.blocks[0].lines[0].startswith("#")]
    remark = "starts with `#`, which may be a bullet or make a heading"
    return [about_line(heading, remark) for heading in bare] if len(bare) > 1 else []
