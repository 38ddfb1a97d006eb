"""Join the blocks that are one task: a heading with its section, or the lines of a wrapped paragraph."""

import re
from collections.abc import Sequence
from itertools import pairwise

from phasegate.tasks import marks, sections
from phasegate.tasks.outline import BELOW_ALL_HEADINGS, Block
from phasegate.tasks.statuses import names, plain_name
from phasegate.text.decoding import Unreadable

_NUMBERED_TASK = re.compile(
    r"\W{0,8}(?:(?i:task) #?T?\d|T\d\d|(?!EPIC|PHASE|SPRINT)[A-Z]{1,9}-\d+[a-z]?[*`\]]*(?::| [-\u2013\u2014] ))"
)
_NUMBERED_WORK = r"(?i)\W{0,8}(?:step|feature|story|issue|bug|fix) #?\d"
_TITLES = names("to do, todos, to do list, tasks, backlog, bugs, ideas, notes, later, future, in progress, done")
_FRAMED = r"\[\w[\w ]+\]|[-=*]{2,} ?\w[\w ]* ?[-=*]{2,}"
_WRAPPED_AT = 55


def with_sections_joined(blocks: Sequence[Block]) -> list[Block]:
    """The blocks, where each heading of a task holds all that is under it."""
    task_lines = _task_headings(blocks)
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


def _task_headings(blocks: Sequence[Block]) -> set[int]:
    """The lines of those like `Task 1`. If no task is marked, those like `Step 1`, or with a status or priority."""
    numbered = {block.line for block in blocks if block.level and _NUMBERED_TASK.match(marks.words_of(block.words))}
    if numbered or any(block.ticks for block in blocks):
        return numbered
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
    _refuse_unmarked_labels(lines)
    breaks = [
        (one, after)
        for one, after in pairwise(lines)
        if (one.kind, after.kind, after.line) == ("plain", "plain", one.line + len(one.lines))
        and len(one.lines[-1]) >= _WRAPPED_AT
    ]
    if not any(one.words[0].isupper() and _goes_on(one, after) for one, after in breaks):
        return lines
    if not markdown and (unclear := [after for one, after in breaks if not _goes_on(one, after)]):
        cause = "has wrapped lines, and this one may start a task or go on with one; start each task with `- `"
        raise Unreadable(cause, unclear[0].line)
    for one, after in reversed(breaks):
        one.lines += after.lines
    taken_in = {after.line for _, after in breaks}
    return [block for block in lines if block.line not in taken_in]


def _is_label(block: Block) -> bool:
    if block.kind != "plain" or block.size > 1 or len(block.words) >= _WRAPPED_AT:
        return False
    return block.words.endswith(":") or plain_name(block.words) in _TITLES or bool(re.fullmatch(_FRAMED, block.words))


def _as_heading(label: Block) -> Block:
    return Block("heading", label.line, label.lines, BELOW_ALL_HEADINGS)


def _refuse_unmarked_labels(blocks: Sequence[Block]) -> None:
    """Refuse groups of lines that each start with a word or two, as `Backend` and `Pages` would start theirs."""
    plain = {block.line: block for block in blocks if block.kind == "plain"}
    ends = {block.line + len(block.lines) for block in blocks}
    starts = [block for line, block in plain.items() if line not in ends and line + 1 in plain]
    if len(starts) > 1 and all(len(one.words.split()) < 3 < len(plain[one.line + 1].words.split()) for one in starts):
        cause = "has groups of lines, whose first may be a title or a task"
        raise Unreadable(f"{cause}; end each title with `:`, or start each task with `- `", starts[0].line)


def _goes_on(one: Block, after: Block) -> bool:
    return not after.words[0].isupper() or one.lines[-1].endswith(",")


def _without_underline(block: Block) -> Block:
    return Block("plain", block.line, block.lines[:1]) if block.kind == "heading" and block.size == 2 else block
