"""A file with no list, which has a task on each line."""

from collections.abc import Sequence

from phasegate.tasks import marks
from phasegate.tasks.doubts import refuse_stray_box, refuse_table
from phasegate.tasks.headings import with_closing_reasons
from phasegate.tasks.items import DONE, Contents
from phasegate.tasks.outline import Block


def read_lines(blocks: Sequence[Block], *, markdown: bool) -> Contents:
    found = Contents()
    # Outside Markdown, dashes under any line but the first only set one group of tasks apart from the next.
    blocks = [block if markdown or block is blocks[0] else _without_underline(block) for block in blocks]
    first = next((block for block in blocks if block.kind == "plain"), None)
    for block, reason in with_closing_reasons(blocks):
        refuse_table(block)
        if block.kind != "plain":
            refuse_stray_box(block)
            found.left_out.append(block.left_out(f"a {block.kind}"))
        elif block is first and block.size == 1 and block.words.endswith(":"):
            found.left_out.append(block.left_out("a heading"))
        else:
            closed = reason or (DONE if marks.is_struck_out(block.words) else None)
            found.items.append(marks.marked_item(block.text, block.line, size=block.size, closed=closed))
    return found


def _without_underline(block: Block) -> Block:
    return Block("plain", block.line, block.lines[:1]) if block.kind == "heading" and block.size == 2 else block
