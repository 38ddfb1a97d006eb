"""Plain lines that may be tasks where they would be left out, or no tasks where they would be taken."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from phasegate.tasks import marks
from phasegate.tasks.doubts.parts import Doubt, about_line, is_known_aside
from phasegate.tasks.joining import goes_on
from phasegate.tasks.outline import WRAPPED_AT, Block
from phasegate.tasks.sections import Section
from phasegate.tasks.topics import is_a_title, topic_of

# Such as `-- a`, `*) a`, `=> a`, `o a`, `v - a` and `b) a`.
_UNKNOWN_BULLET = r"(?:(?!\*\*|__|\[!)[-+*=~.:|/\\·→]+[)>]?|o|[vx](?= +[-A-Z])|\(?[a-z]\)|\d+ ?[-:/])\s|-+>|\|"
_READS_AS_PROSE = r"[.:!?][*_)`\"]*$|^[>!<\[]|^\W*(?:\w+ ){0,2}\w+[*_]*:|^([*_]).*\1$"


def lines_beside_lists(parts: Sequence[Section], *, markdown: bool, are_marked: bool) -> Iterator[Doubt]:
    """Markdown may have prose round its lists. Other text may have only an introduction, and labels."""
    blocks = [block for part in parts for block in part.blocks]
    first = next((block for block in blocks if block.kind in ("plain", "item") or block.heads_a_task), None)
    for part in parts:
        if markdown and (are_marked or is_known_aside(part)):
            continue
        labels = set(part.labels)
        for group in _groups([block for block in part.body if not block.is_a_row]):
            start, end = group[0], group[-1].lines[-1].strip()
            is_label = end in labels and (end.endswith(":") or is_a_title(end))
            is_prose = re.search(_READS_AS_PROSE, end) or (end in labels and len(end.split()) < 4) or topic_of(end)
            is_one_text = start.size == 1 and all(len(block.lines[-1]) >= WRAPPED_AT for block in group[:-1])
            may_stand = (
                (is_prose or marks.is_placeholder(end))
                if markdown
                else is_one_text and (is_label or (start is first and is_prose))
            )
            if odd := [block for block in group if re.match(_UNKNOWN_BULLET, block.words)]:
                yield about_line(odd[0], "starts with a mark that is no known bullet")
            elif not may_stand:
                yield about_line(start, "has no bullet")


def lines_as_tasks(parts: Sequence[Section], *, markdown: bool) -> Iterator[Doubt]:
    """For a file with no list, in which each line, or each wrapped paragraph, would be a task."""
    groups = [group for part in parts for group in _groups(part.body)]
    lines = [block for group in groups for block in group]
    is_all_capitals = all(block.words.isupper() for block in lines)
    for block in lines:
        if re.match(_UNKNOWN_BULLET, block.words):
            yield about_line(block, "starts with a mark that is no known bullet")
        elif block.words.isupper() and len(block.words.split()) < 4 and not is_all_capitals:
            yield about_line(block, "is in capitals, and may be a title")
        elif len(lines) == 1 and block.size > 3:
            yield about_line(block, "has all the other lines under it, and may be their title")
        elif not markdown:
            yield from _unclear_breaks(block)
    long = [group for group in groups if len(group) > 1]
    if len(groups) > 3 and 3 * len(long) < len(groups):
        yield from (about_line(group[1], "may be a task, or go on from the line above") for group in long)
    elif len(long) > 1 and all(len(one[0].words.split()) < 3 < len(one[1].words.split()) for one in long):
        yield from (about_line(group[0], "starts a group of lines, and may be their title") for group in long)
    elif len(groups) == 2 and len(groups[0]) == 1 and len(groups[1]) > 2 and len(parts) == 1:
        yield about_line(lines[0], "stands apart above the other lines, and may be their title")


def _unclear_breaks(block: Block) -> Iterator[Doubt]:
    """Where the lines of a wrapped paragraph were joined, those that start as a new sentence does."""
    for above, after in pairwise([block, *block.taken_in]):
        if not goes_on(above, after):
            yield about_line(after, "may be a task, or go on from the line above")


def _groups(blocks: Sequence[Block]) -> list[list[Block]]:
    """The plain lines, in groups that have no blank line or other block inside."""
    groups: list[list[Block]] = []
    for block in (block for block in blocks if block.kind == "plain"):
        if groups and (last := groups[-1][-1]).line + len(last.lines) == block.line:
            groups[-1].append(block)
        else:
            groups.append([block])
    return groups
