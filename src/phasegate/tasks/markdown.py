"""A file of lists, checklists or `Task N` sections."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from phasegate.tasks import marks
from phasegate.tasks.doubts import refuse_plain_line, refuse_stray_box, refuse_table
from phasegate.tasks.headings import with_closing_reasons
from phasegate.tasks.items import DONE, Contents, Item
from phasegate.tasks.outline import Block

_TASK_HEADING = re.compile(r"\W{0,8}(?:(?i:task) #?T?\d|T\d\d)")


def has_list_or_sections(blocks: Sequence[Block]) -> bool:
    return any(block.kind == "item" or _is_task_heading(block) for block in blocks)


def read_markdown(blocks: Sequence[Block], *, markdown: bool) -> Contents:
    """The tasks of the file. Only in a file that is named as `markdown` is a plain line taken for prose."""
    found = Contents()
    blocks = list(_with_sections_joined(blocks))
    tasks_are_marked = any(_is_task_heading(block) or (block.kind == "item" and block.ticks) for block in blocks)
    first = next(block for block in blocks if block.kind in ("plain", "item") or _is_task_heading(block))
    for is_list, group in groupby(with_closing_reasons(blocks), lambda pair: pair[0].kind == "item"):
        run = list(group)
        is_notes = is_list and tasks_are_marked and not any(block.ticks for block, _ in run)
        for block, reason in run:
            is_task = (is_list and not is_notes) or _is_task_heading(block)
            if not reason and (not is_task or _is_done(block)):
                refuse_stray_box(block)
            if is_task:
                found.items.extend([_item(block, reason)] if block.text else [])
            elif is_notes:
                found.left_out.append(block.left_out(reason or "notes: a list with no boxes"))
            else:
                if not (reason or tasks_are_marked):
                    refuse_table(block)
                if not (reason or markdown or block is first):
                    refuse_plain_line(block)
                found.left_out.append(block.left_out("prose" if block.kind == "plain" else f"a {block.kind}"))
    return found


def _is_task_heading(block: Block) -> bool:
    return block.kind == "heading" and bool(_TASK_HEADING.match(marks.words_of(block.words)))


def _with_sections_joined(blocks: Sequence[Block]) -> Iterator[Block]:
    """The blocks, with each `Task N` heading holding all that is under it."""
    section: Block | None = None
    for block in blocks:
        if section and not 0 < block.level <= section.level:
            gap = block.line - section.line - len(section.lines)
            section.lines += [""] * gap + block.lines
            section.prose += block.prose
        else:
            section = block if _is_task_heading(block) else None
            yield block


def _is_done(block: Block) -> bool:
    if block.ticks:
        return all(block.ticks)
    return marks.is_struck_out(block.words) or "✅" in (block.words if block.kind == "heading" else block.words[:1])


def _item(block: Block, reason: str | None) -> Item:
    text = block.text
    if block.kind == "heading":
        text = marks.words_of(text).removesuffix("\n---").rstrip()
    subtasks = [line for line in block.prose[1:] if line.startswith("#") or marks.tick_of(line) is not None]
    return marks.marked_item(
        text,
        block.line,
        size=block.size,
        closed=DONE if _is_done(block) else reason,
        number=marks.number_of(block.lines[0]),
        parts=[marks.words_of(line.lstrip("#")) for line in subtasks],
    )
