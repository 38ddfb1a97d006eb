"""Which blocks of a text file are tasks: its list items and `Task N` sections, or else each of its lines."""

from collections.abc import Sequence
from itertools import groupby

from attrs import evolve, frozen

from phasegate.tasks import closing, marks, sections
from phasegate.tasks.items import DONE, Contents, Item
from phasegate.tasks.joining import with_paragraphs_joined, with_sections_joined
from phasegate.tasks.outline import Block, outline


@frozen
class Page:
    """A text file at its likeliest reading. The `doubts` package says whether that can be relied on."""

    found: Contents
    blocks: Sequence[Block]
    span: range
    """The lines that --list chose."""
    parts: Sequence[sections.Section]
    """The sections in the span that no heading closes."""
    has_list: bool
    marked: set[int]
    """The lines of the tasks in the span that have a box, or a heading such as `Task 1`."""

    @property
    def are_marked(self) -> bool:
        return bool(self.marked)

    @property
    def open_items(self) -> list[Item]:
        return [item for item in self.found.items if not item.closed]


def read_page(text: str, list_name: str | None = None, *, markdown: bool, lists_only: bool = False) -> Page:
    """`markdown` says that the file is named as Markdown. With `lists_only`, a plain line is never a task."""
    blocks, hidden = outline(text, markdown=markdown)
    joined = with_sections_joined(blocks, every_heading=list_name == sections.HEADINGS)
    has_list = lists_only or any(block.kind == "item" or block.heads_a_task for block in joined)
    if not has_list:
        joined = with_paragraphs_joined(blocks, markdown=markdown)
    span = sections.span_named(list_name, blocks if has_list else joined)
    boxed = [block for block in joined if block.kind == "item" and block.ticks and list_name != sections.HEADINGS]
    marked = {block.line for block in boxed + [block for block in joined if block.heads_a_task] if block.line in span}
    by_marks = bool(marked) and list_name != sections.ALL
    reasons = list(closing.with_closing_reasons(joined))
    found = _read_lists(reasons, by_marks) if has_list else _read_lines(reasons)
    if all(item.closed == closing.ARE_CRITERIA for item in found.items):
        found.items = closing.criteria_as_tasks(found.items, blocks)
    if list_name in (sections.MARKED, sections.HEADINGS):
        found.items = [item if item.line in marked else evolve(item, closed=closing.NOTES) for item in found.items]
    found.items = sections.placed(found.items, blocks, span)
    if not by_marks:
        found.items = closing.by_their_headings(found.items, joined)
    found.left_out.extend(hidden)
    parts = list(sections.split([block for block, reason in reasons if not reason and block.line in span]))
    return Page(found, joined, span, parts, has_list, marked)


def _read_lists(reasons: closing.Reasons, by_marks: bool) -> Contents:
    found = Contents()
    pairs = closing.with_legend_applied(reasons)
    # Numbered items and bulleted ones are two lists, even with nothing between them.
    for (is_list, _), group in groupby(pairs, lambda pair: (pair[0].kind == "item", _is_numbered(pair[0]))):
        run = list(group)
        if is_list and closing.is_legend([block for block, _ in run]):
            found.left_out.extend(block.left_out("a legend") for block, _ in run)
        elif is_list and by_marks and not any(block.ticks for block, _ in run):
            found.left_out.extend(block.left_out(reason or closing.NOTES) for block, reason in run)
        else:
            for block, reason in run:
                if is_list or block.heads_a_task:
                    found.items.extend([_item(block, reason)] if block.text else [])
                else:
                    plain = "a table" if block.is_a_row else "prose"
                    found.left_out.append(block.left_out(plain if block.kind == "plain" else f"a {block.kind}"))
    return found


def _is_numbered(block: Block) -> bool:
    return block.kind == "item" and marks.number_of(block.lines[0]) is not None


def _read_lines(reasons: closing.Reasons) -> Contents:
    found = Contents()
    for block, reason in reasons:
        if block.kind != "plain":
            found.left_out.append(block.left_out(f"a {block.kind}"))
        elif block.is_a_row:
            found.left_out.append(block.left_out("a table"))
        elif marks.is_placeholder(block.text):
            found.left_out.append(block.left_out(closing.PLACEHOLDER))
        else:
            closed = reason or (DONE if closing.is_done(block) else None)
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
        closed=DONE if closing.is_done(block) else reason or closing.closed_by_words(text),
        number=marks.number_of(block.lines[0]),
        parts=[marks.words_of(line.lstrip("#")) for line in subtasks],
    )
