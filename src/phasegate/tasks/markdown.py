"""Which blocks of a text file are tasks: its list items and `Task N` sections, or else each of its lines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, zip_longest

from attrs import evolve

from phasegate.tasks import doubts, marks, sections
from phasegate.tasks.items import DONE, POSTPONED, Contents, Item
from phasegate.tasks.joining import with_paragraphs_joined, with_sections_joined
from phasegate.tasks.outline import BELOW_ALL_HEADINGS, Block, outline
from phasegate.tasks.priorities import rank_in_heading
from phasegate.tasks.statuses import CLOSED, DEFERRED, DROPPED, FINISHED, OPEN, names, plain_name, reason_to_close
from phasegate.tasks.topics import topic_of
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_OPEN_BOX = re.compile(rf"(?:^[>#\s]*(?:{marks.BULLET} )?|\| *(?:- )?)(?:\[ \]|[☐⬜])")
_PADDING = r"(?i)\([^()]*\)|\b(?:recently|already|tasks?|items?|work|features?|issues?)\b|\d"
_LEGENDS = names(
    "legend, status legend, task legend, key, status key, task states, symbols, notation, markers, task template,"
    "task format, how to use this file"
)
_CRITERIA = (
    r"(?:phase)?\d*(?:(?:exit|acceptance|success|completion|done|validation)criteria|definitionof(?:done|ready)"
    r"|donewhen|successmetrics|validationchecklist)"
)
NOTES = "notes: a list with no boxes"
_PLACEHOLDER = "a placeholder"
_ARE_CRITERIA = "criteria, which say when work is done"
_SET_ASIDE = (
    r"(?i)(?:[(\[]|[-\u2013\u2014] )[*_]*(deferred|postponed|on hold|cancell?ed|won'?t (?:do|fix)|skipped|dropped"
    r"|abandoned|obsolete|superseded|out of scope|not planned|not needed)"
    r"[*_]*(?:$|[:;,)\]]| (?:to|until|by|for|[-\u2013\u2014]) )"
)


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
    marked = [block.line for block in joined if block.heads_a_task or (block.kind == "item" and block.ticks)]
    only_marked = list_name == sections.MARKED and bool(marked)
    span = sections.span_named(None if only_marked else list_name, blocks if has_list else joined)
    are_marked = any(line in span for line in marked)
    found = _read_lists(joined, markdown, are_marked) if has_list else _read_lines(joined)
    if all(item.closed == _ARE_CRITERIA for item in found.items):
        found.items = _criteria_as_tasks(found.items, blocks)
    found.items = sections.placed(found.items, blocks, span)
    if not are_marked:
        found.items = _without_notes(found.items, joined)
    if to_run:
        still_open = [item for item in found.items if not item.closed]
        sections.refuse_two_levels(still_open, blocks)
        in_play = [block for block, reason in _with_closing_reasons(joined) if not reason and block.line in span]
        parts = list(sections.split(in_play))
        if not are_marked:
            doubts.refuse_doubts_without_marks(still_open, parts, name, is_picked=list_name is not None)
        elif not only_marked:
            doubts.refuse_doubts_beside_marks(found.items, parts)
        if found.items and not only_marked:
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


def _without_notes(items: Sequence[Item], blocks: Sequence[Block]) -> list[Item]:
    """The items, where those under a heading such as Notes are closed, unless that is the file's own title."""
    notes = [part for part in list(sections.split(blocks))[2:] if topic_of(part.title) == "notes"]
    lines = {block.line for part in notes for block in part.body}
    return [evolve(item, closed=item.closed or NOTES) if item.line in lines else item for item in items]


def _criteria_as_tasks(items: Sequence[Item], blocks: Sequence[Block]) -> list[Item]:
    """A lone list of criteria is the file's work. Several belong to tasks that nothing marks."""
    titles = [block for block in blocks if block.kind != "item" and re.match(_CRITERIA, plain_name(block.words))]
    if items and (
        len(titles) > 1 or any(block.level and items[0].line < block.line < items[-1].line for block in blocks)
    ):
        cause = "has lists of criteria, and nothing marks their tasks; head each task as in `## Task 1: Add tests`"
        raise Unreadable(cause, items[0].line if len(titles) < 2 else titles[0].line)
    return [evolve(item, closed=None) for item in items]


def _read_lists(blocks: Sequence[Block], markdown: bool, tasks_are_marked: bool) -> Contents:
    found = Contents()
    first = next((block for block in blocks if block.kind in ("plain", "item") or block.heads_a_task), None)
    pairs = _with_legend_applied(list(_with_closing_reasons(blocks)))
    # Numbered items and bulleted ones are two lists, even with nothing between them.
    for (is_list, _), group in groupby(pairs, lambda pair: (pair[0].kind == "item", _is_numbered(pair[0]))):
        run = list(group)
        is_notes = is_list and tasks_are_marked and not any(block.ticks for block, _ in run)
        if is_list and _is_legend([block for block, _ in run]):
            found.left_out.extend(block.left_out("a legend") for block, _ in run)
            continue
        for block, reason in run:
            is_task = (is_list and not is_notes) or block.heads_a_task
            is_in_play = not reason or (reason == _ARE_CRITERIA and not tasks_are_marked)
            if is_in_play and (not is_task or _is_done(block)):
                _refuse_stray_box(block)
            if is_task:
                found.items.extend([_item(block, reason)] if block.text else [])
            elif is_notes:
                found.left_out.append(block.left_out(reason or NOTES))
            else:
                is_stray_line = block.kind == "plain" and block is not first and not block.words.endswith(":")
                if is_stray_line and not (reason or markdown):
                    cause = "has a plain line among list items; make it an item, or a title with `#`"
                    raise Unreadable(cause, block.line)
                plain = "a table" if block.words.startswith("|") else "prose"
                found.left_out.append(block.left_out(plain if block.kind == "plain" else f"a {block.kind}"))
    return found


def _is_numbered(block: Block) -> bool:
    return block.kind == "item" and marks.number_of(block.lines[0]) is not None


def _with_legend_applied(pairs: Sequence[tuple[Block, str | None]]) -> Iterator[tuple[Block, str | None]]:
    """The blocks and their reasons, where a line such as `- [-] Cancelled` closes every item with that mark."""
    items = [block for block, _ in pairs if block.kind == "item" and marks.mark_of(block.lines[0])]
    meanings = {
        marks.mark_of(item.lines[0]): item.words for item in items if plain_name(item.words) in DROPPED + DEFERRED
    }
    for block, reason in pairs:
        meaning = meanings.get(marks.mark_of(block.lines[0])) if block.kind == "item" else None
        yield block, reason or (meaning and f"the legend calls its mark {meaning!r}")


def _is_legend(blocks: Sequence[Block]) -> bool:
    """Whether a list only says what its marks mean, as `[ ] To do` and `[x] Done` do."""
    said = [plain_name(block.words) for block in blocks if block.size == 1]
    return len(said) == len(blocks) > 1 and set(said) <= {*OPEN, *CLOSED, *DEFERRED} and bool(set(said) & {*FINISHED})


def _read_lines(blocks: Sequence[Block]) -> Contents:
    found = Contents()
    for block, reason in _with_closing_reasons(blocks):
        if block.kind != "plain":
            _refuse_stray_box(block)
            found.left_out.append(block.left_out(f"a {block.kind}"))
        elif marks.is_placeholder(block.text):
            found.left_out.append(block.left_out(_PLACEHOLDER))
        else:
            closed = reason or (DONE if marks.is_struck_out(block.words) or marks.has_done_tag(block.words) else None)
            found.items.append(marks.marked_item(block.text, block.line, size=block.size, closed=closed))
    return found


def _is_done(block: Block) -> bool:
    if marks.has_done_tag(block.words):
        return True
    if block.ticks:
        # An optional box that was left open does not reopen a task that is ticked.
        first, *rest = (line.lstrip("#") for line in block.prose)
        required = (marks.tick_of(line) for line in rest if not marks.is_optional(line))
        return all(block.ticks) or (marks.tick_of(first) is True and False not in required)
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
        closed=DONE if _is_done(block) else reason or _closed_by_words(text, block.line),
        number=marks.number_of(block.lines[0]),
        parts=[marks.words_of(line.lstrip("#")) for line in subtasks],
    )


def _closed_by_words(text: str, line: int) -> str | None:
    """Why an item is no task, if it starts as `Acceptance:` does, says `(deferred)`, or has a closing `Status:`."""
    label, colon, _ = text.partition("\n")[0].partition(":")
    if colon and re.fullmatch(f"acceptance|{_CRITERIA}", plain_name(label)):
        return _ARE_CRITERIA
    if said := re.search(_SET_ASIDE, text.partition("\n")[0]):
        return POSTPONED if plain_name(said[1]) in DEFERRED else f"it says {said[1]!r}"
    if marks.is_placeholder(text):
        return _PLACEHOLDER
    status = marks.field_in(text.partition("\n")[2], "status")
    return _closed_by_status(status, line) if status else None


def _closed_by_status(status: str, line: int) -> str | None:
    """What follows a known status, as in `Done in 1.2`, is a remark."""
    words = status.split()
    for count in range(min(len(words), 4), 0, -1):
        with suppress(LookupError):
            return reason_to_close(" ".join(words[:count]))
    try:
        return DONE if status == "✅" else reason_to_close(status)
    except LookupError as unknown:
        raise Unreadable(str(unknown), line) from None


def _with_closing_reasons(blocks: Sequence[Block]) -> Iterator[tuple[Block, str | None]]:
    """Each block, with the reason if it is under a heading such as Done or Won't do."""
    above: list[tuple[int, str | None]] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        # A plain line such as `Done:` is a heading for the list that follows it.
        is_label = block.kind == "plain" and following is not None and following.kind == "item"
        if level := BELOW_ALL_HEADINGS if is_label else block.level:
            above = [(outer, reason) for outer, reason in above if outer < level]
            name = plain_name(re.sub(_PADDING, "", block.words))
            if name in CLOSED + DEFERRED or plain_name(block.words) in _LEGENDS:
                above.append((level, f"under the heading {one_line(block.words, 40)!r}"))
            elif re.match(_CRITERIA, plain_name(block.words)):
                above.append((level, (above[-1][1] if above else None) or _ARE_CRITERIA))
            elif name in OPEN:
                above.append((level, None))
        yield block, above[-1][1] if above else None


def _refuse_stray_box(block: Block) -> None:
    """Refuse an open box that is in a quotation, a table or a heading."""
    for line in block.prose:
        if _OPEN_BOX.search(line) and not (marks.tick_of(line) or (marks.is_optional(line) and block.kind != "plain")):
            cause = "has an open box that is not in a list; make it an item, as in `- [ ] Add tests`"
            raise Unreadable(cause, block.line + block.lines.index(line))
