"""Which blocks of a text file are tasks: its list items and `Task N` sections, or else each of its lines."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from attrs import evolve

from phasegate.tasks import closing, doubts, marks, sections
from phasegate.tasks.items import DONE, Contents, Item
from phasegate.tasks.joining import with_paragraphs_joined, with_sections_joined
from phasegate.tasks.outline import Block, outline
from phasegate.tasks.priorities import rank_in_heading
from phasegate.text.decoding import Unreadable

_OPEN_BOX = re.compile(rf"(?:^[>#\s]*(?:{marks.BULLET} )?|\| *(?:- )?)(?:\[ \]|[☐⬜])")


def read_markdown(
    text: str,
    *,
    markdown: bool,
    name: str = "",
    list_name: str | None = None,
    lists_only: bool = False,
    to_run: bool = True,
) -> Contents:
    """`markdown` says that the file is named as Markdown. Only then is a plain line among items taken for prose.

    Unless the tasks are `to_run`, as when one is only to be ticked, it may stay in doubt which of them are work.
    """
    blocks, hidden = outline(text, markdown=markdown)
    joined = with_sections_joined(blocks)
    has_list = lists_only or any(block.kind == "item" or block.heads_a_task for block in joined)
    if not has_list:
        joined = with_paragraphs_joined(blocks, markdown=markdown)
    marked = {block.line for block in joined if block.heads_a_task or (block.kind == "item" and block.ticks)}
    is_settled = list_name == (sections.MARKED if marked else sections.ALL)
    only_marked = is_settled and bool(marked)
    span = sections.span_named(None if is_settled else list_name, blocks if has_list else joined)
    are_marked = any(line in span for line in marked)
    found = _read_lists(joined, markdown or is_settled, are_marked) if has_list else _read_lines(joined)
    if all(item.closed == closing.ARE_CRITERIA for item in found.items):
        found.items = closing.criteria_as_tasks(found.items, blocks)
    if only_marked:
        found.items = [item if item.line in marked else evolve(item, closed=closing.NOTES) for item in found.items]
    found.items = sections.placed(found.items, blocks, span)
    if not are_marked:
        found.items = closing.by_their_headings(found.items, joined)
    if to_run:
        still_open = [item for item in found.items if not item.closed]
        sections.refuse_two_levels(still_open, blocks)
        in_play = [block for block, reason in closing.with_closing_reasons(joined) if not reason and block.line in span]
        parts = list(sections.split(in_play))
        if not is_settled:
            if are_marked:
                doubts.refuse_doubts_beside_marks(found.items, parts)
            else:
                doubts.refuse_doubts_without_marks(still_open, parts, name, is_picked=list_name is not None)
            if found.items:
                doubts.refuse_headings_that_may_be_tasks(parts)
        doubts.refuse_open_tasks_called_done(still_open, parts)
        found.unread_fields.update(_not_followed(still_open, parts))
    found.left_out.extend(hidden)
    return found


def _not_followed(items: Sequence[Item], parts: Sequence[sections.Section]) -> Iterator[str]:
    """What the file says of the order of its open `items`, in a way that is not followed."""
    if any(marks.names_a_need(item.text) and not item.needs for item in items):
        yield "`depends on` with no task's id"
    lines = {item.line for item in items}
    headings = [heading for part in parts if part.has_any(lines) for heading in part.headings]
    ranks = [rank for heading in headings if (rank := rank_in_heading(heading.words)) is not None]
    if ranks != sorted(ranks):
        yield "the priorities in its headings"


def _read_lists(blocks: Sequence[Block], may_have_prose: bool, tasks_are_marked: bool) -> Contents:
    found = Contents()
    first = next((block for block in blocks if block.kind in ("plain", "item") or block.heads_a_task), None)
    pairs = closing.with_legend_applied(list(closing.with_closing_reasons(blocks)))
    # Numbered items and bulleted ones are two lists, even with nothing between them.
    for (is_list, _), group in groupby(pairs, lambda pair: (pair[0].kind == "item", _is_numbered(pair[0]))):
        run = list(group)
        is_notes = is_list and tasks_are_marked and not any(block.ticks for block, _ in run)
        if is_list and closing.is_legend([block for block, _ in run]):
            found.left_out.extend(block.left_out("a legend") for block, _ in run)
            continue
        for block, reason in run:
            is_task = (is_list and not is_notes) or block.heads_a_task
            is_in_play = not reason or (reason == closing.ARE_CRITERIA and not tasks_are_marked)
            if is_in_play and (not is_task or closing.is_done(block)):
                _refuse_stray_box(block)
            if is_task:
                found.items.extend([_item(block, reason)] if block.text else [])
            elif is_notes:
                found.left_out.append(block.left_out(reason or closing.NOTES))
            else:
                is_stray_line = block.kind == "plain" and block is not first and not block.words.endswith(":")
                if is_stray_line and not (reason or may_have_prose):
                    cause = (
                        f"has a plain line among list items, so its tasks cannot be told from its notes; {doubts.MARK}"
                    )
                    raise Unreadable(cause, block.line)
                plain = "a table" if block.words.startswith("|") else "prose"
                found.left_out.append(block.left_out(plain if block.kind == "plain" else f"a {block.kind}"))
    return found


def _is_numbered(block: Block) -> bool:
    return block.kind == "item" and marks.number_of(block.lines[0]) is not None


def _read_lines(blocks: Sequence[Block]) -> Contents:
    found = Contents()
    for block, reason in closing.with_closing_reasons(blocks):
        if block.kind != "plain":
            _refuse_stray_box(block)
            found.left_out.append(block.left_out(f"a {block.kind}"))
        elif marks.is_placeholder(block.text):
            found.left_out.append(block.left_out(closing.PLACEHOLDER))
        else:
            closed = reason or (DONE if marks.is_struck_out(block.words) or marks.has_done_tag(block.words) else None)
            found.items.append(marks.marked_item(block.text, block.line, size=block.size, closed=closed))
    return found


def _item(block: Block, reason: str | None) -> Item:
    text = block.text
    if block.kind == "heading":
        text = marks.words_of(text).removesuffix("\n---").rstrip()
    subtasks = [line for line in block.prose[1:] if line.startswith("#") or marks.tick_of(line) is not None]
    return marks.marked_item(
        text,
        block.line,
        size=block.size,
        closed=DONE if closing.is_done(block) else reason or closing.closed_by_words(text, block.line),
        number=marks.number_of(block.lines[0]),
        parts=[marks.words_of(line.lstrip("#")) for line in subtasks],
    )


def _refuse_stray_box(block: Block) -> None:
    """Refuse an open box that is in a quotation, a table or a heading."""
    for line in block.prose:
        if _OPEN_BOX.search(line) and not (marks.tick_of(line) or (marks.is_optional(line) and block.kind != "plain")):
            cause = "has an open box that is not in a list; make it an item, as in `- [ ] Add tests`"
            raise Unreadable(cause, block.line + block.lines.index(line))
