"""Join the blocks that are one task: a heading with its section, or the lines of a wrapped paragraph."""

import re
from collections.abc import Sequence
from itertools import pairwise

from phasegate.tasks import marks, sections
from phasegate.tasks.outline import BELOW_ALL_HEADINGS, WRAPPED_AT, Block
from phasegate.tasks.topics import is_a_title, topic_of

_NUMBERED_TASK = re.compile(
    r"\W{0,8}(?:(?i:task) #?T?\d|T\d\d|(?!EPIC|PHASE|SPRINT)[A-Z]{1,9}-\d+[a-z]?[*`\]]*(?::| [-\u2013\u2014] ))"
)
_NUMBERED_WORK = r"(?i)\W{0,8}(?:step|feature|story|issue|bug|fix) #?\d"
_FRAMED = r"\[\w[\w ]+\]|[-=*]{2,} ?\w[\w ]* ?[-=*]{2,}"


def with_sections_joined(blocks: Sequence[Block], *, every_heading: bool) -> list[Block]:
    """The blocks, where each heading of a task holds all that is under it."""
    task_lines = _headings_of_one_level(blocks) if every_heading else _task_headings(blocks)
    joined: list[Block] = []
    for block in blocks:
        if joined and (task := joined[-1]).heads_a_task and not 0 < block.level <= task.level:
            gap = block.line - task.line - len(task.lines)
            task.lines += [""] * gap + block.lines
            task.prose += block.prose
        else:
            block.heads_a_task = block.line in task_lines
            joined.append(block)
    return joined


def _headings_of_one_level(blocks: Sequence[Block]) -> set[int]:
    """The lines of those at the outermost level where most are not names of lists, as `Backlog` and `Done` are."""
    for level in range(1, BELOW_ALL_HEADINGS):
        topics = {block.line: topic_of(block.words) for block in blocks if block.level == level}
        if 2 * list(topics.values()).count(None) > len(topics) > 1:
            return {line for line, topic in topics.items() if topic != "notes"}
    return set()


def _task_headings(blocks: Sequence[Block]) -> set[int]:
    """The lines of those with a box, or like `Task 1`. If no task is marked, those like `Step 1`, or with a status."""
    marked = {block.line for block in blocks if block.level and (block.ticks or _NUMBERED_TASK.match(block.words))}
    if marked or any(block.ticks for block in blocks):
        return marked
    likely = {
        part.headings[-1].line
        for part in sections.split(blocks)
        if re.match(_NUMBERED_WORK, part.title)
        or (len(part.headings) > 1 and not sections.names_a_phase(part.title) and _has_its_own_field(part.body))
    }
    return likely if len(likely) > 1 else set()


def _has_its_own_field(body: Sequence[Block]) -> bool:
    """A line that is indented under an item is the item's."""
    return any(marks.field_in(block.lines[0], name) for block in body for name in ("status", "priority"))


def with_paragraphs_joined(blocks: Sequence[Block], *, markdown: bool) -> list[Block]:
    """The blocks, where a long line takes in the next, if some sentence shows that the file's lines are wrapped."""
    # Outside Markdown, dashes under any line but the first only set one group of tasks apart from the next.
    lines = [block if markdown or block is blocks[0] else _without_underline(block) for block in blocks]
    lines = [_as_heading(block) if _is_label(block) else block for block in lines]
    breaks = [
        (one, after)
        for one, after in pairwise(lines)
        if (one.kind, after.kind, after.line) == ("plain", "plain", one.line + len(one.lines))
        and len(one.lines[-1]) >= WRAPPED_AT
    ]
    if not any(one.words[0].isupper() and goes_on(one, after) for one, after in breaks):
        return lines
    for one, after in reversed(breaks):
        one.taken_in = [after, *after.taken_in]
        one.lines += after.lines
    taken_in = {after.line for _, after in breaks}
    return [block for block in lines if block.line not in taken_in]


def _is_label(block: Block) -> bool:
    if block.kind != "plain" or block.size > 1 or len(block.words) >= WRAPPED_AT:
        return False
    return block.words.endswith(":") or is_a_title(block.words) or bool(re.fullmatch(_FRAMED, block.words))


def _as_heading(label: Block) -> Block:
    return Block("heading", label.line, label.lines, BELOW_ALL_HEADINGS)


def goes_on(one: Block, after: Block) -> bool:
    """Whether a line is surely more of the sentence above it."""
    return not after.words[0].isupper() or one.lines[after.line - one.line - 1].endswith(",")


def _without_underline(block: Block) -> Block:
    """An underline that was cut to the length of its line does make a heading."""
    if block.kind != "heading" or block.size != 2:
        return block
    words, underline = map(len, block.lines)
    return block if 5 * abs(words - underline) <= words else Block("plain", block.line, block.lines[:1])
