"""Read a text file, or refuse it with all that is in doubt and the ways on that would give it tasks."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial

from phasegate.tasks import closing, marks, sections
from phasegate.tasks.doubts import done, lines
from phasegate.tasks.doubts.beside_marks import doubts_beside_marks
from phasegate.tasks.doubts.parts import Doubt, bare_headings, hashes_as_bullets, table_rows
from phasegate.tasks.doubts.without_marks import doubts_without_marks
from phasegate.tasks.items import Contents, Unclear
from phasegate.tasks.markdown import Page, read_page
from phasegate.tasks.outline import Block
from phasegate.tasks.priorities import rank_in_heading
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import counted, one_line

_OPEN_BOX = re.compile(rf"(?:^[>#\s]*(?:{marks.BULLET} )?|\| *(?:- )?)(?:\[ \]|[☐⬜])")
_TAKEN_BY = {
    sections.MARKED: "what is marked",
    sections.ALL: "every item",
    sections.HEADINGS: "each heading, with its section",
}
_MOST_SHOWN = 20


def read_beyond_doubt(
    text: str, list_name: str | None, *, markdown: bool, name: str = "", org: bool = False
) -> Contents:
    """`name` is the file's, and `markdown` says that it is named as Markdown. `org` says that it was Org."""
    read = partial(read_page, text, markdown=markdown, lists_only=org)
    page = read(list_name)
    _refuse_stray_boxes(page)
    sections.refuse_two_levels(page.open_items, page.blocks)
    _refuse_empty_choice(page, list_name)
    if list_name not in _TAKEN_BY and (doubts := _doubts_of_shape(page, name, markdown, list_name is not None)):
        if page.are_marked:
            cause = "marks some tasks, and has parts with no mark, which may be work too"
        else:
            where = "" if list_name is None else f" under {list_name!r}"
            cause = f"marks no task with a box{where}, and the shape of these parts does not tell tasks from notes"
        raise Unclear(_listed(cause, doubts), "\n".join(_ways_on(page, read, org)))
    _refuse_if_maybe_done(page)
    page.found.unread_fields.update(_not_followed(page))
    return page.found


def _refuse_empty_choice(page: Page, list_name: str | None) -> None:
    """A --list that finds nothing must not look like a file in which all is done."""
    if list_name == sections.MARKED and not page.are_marked:
        raise Unreadable("marks no task with a box or a task's heading; leave out --list")
    if list_name == sections.HEADINGS and not page.are_marked:
        raise Unreadable("has no level at which most headings could be tasks; mark each, as in `## [ ] Add tests`")
    if list_name not in (None, *_TAKEN_BY) and not any(item.line in page.span for item in page.found.items):
        cause = f"has no task between {list_name!r} and the next heading of its level or above"
        raise Unreadable(cause, page.span.start)


def _refuse_if_maybe_done(page: Page) -> None:
    for item in page.open_items:
        try:
            closing.closed_by_status(item.text)
        except LookupError as unknown:
            raise Unreadable(str(unknown), item.line) from None
    chosen = [block for block in page.blocks if block.line in page.span]
    if doubts := [*done.open_but_called_done(page.open_items, page.parts), *done.done_but_partly_open(chosen)]:
        way_on = "Tick what is done, or end its line with `@done`. Reword or move what is still to do."
        raise Unclear(_listed("leaves it unclear whether some tasks are done", doubts), way_on)


def _doubts_of_shape(page: Page, name: str, markdown: bool, is_picked: bool) -> list[Doubt]:
    if page.are_marked:
        doubts = [*doubts_beside_marks(page.found.items, page.parts)]
    else:
        doubts = [*doubts_without_marks(page.open_items, page.parts, name, is_picked)]
    # A section that is in doubt as a whole needs no word on each of its lines.
    starts = {doubt.line for doubt in doubts}
    rest = [part for part in page.parts if not (part.body and part.body[0].line in starts)]
    if page.has_list:
        doubts += lines.lines_beside_lists(rest, markdown=markdown, are_marked=page.are_marked)
    else:
        doubts += lines.lines_as_tasks(rest, markdown=markdown)
    if page.found.items:
        return doubts + bare_headings(page.parts)
    return doubts + ([] if markdown else hashes_as_bullets(page.parts))


def _listed(cause: str, doubts: Iterable[Doubt]) -> str:
    said = [f"  line {line}: {what}" for line, what in sorted(set(doubts))]
    more = [f"  and {len(said) - _MOST_SHOWN} more"] if len(said) > _MOST_SHOWN else []
    return "\n".join([f"{cause}:", *said[:_MOST_SHOWN], *more]) + "."


def _ways_on(page: Page, read: Callable[[str], Page], org: bool) -> Iterator[str]:
    """Each name for --list is tried, and offered with what it would give, unless that is nothing new."""
    yield "Say which are the tasks, and `phasegate tasks` then shows how it is read:"
    offered: list[list[int]] = [[]]
    has_table = any(map(table_rows, page.parts))
    for name, taken in _TAKEN_BY.items():
        if name == sections.ALL and has_table and not page.has_list:
            continue  # It would take only the prose round the table.
        with suppress(Unreadable):
            tasks = (chosen := read(name)).open_items
            if (starts := [task.line for task in tasks]) not in offered:
                offered.append(starts)
                first = one_line(tasks[0].text.partition("\n")[0], 40)
                given = f"{counted(len(tasks), 'task')}, from {first!r} on{_still_to_settle(chosen)}"
                yield f"  `--list {name}` takes {taken}: {given}."
    if sum(1 for part in page.parts if part.headings and part.lists) > 1:
        yield "  `--list HEADING` takes the lists under one heading."
    if has_table:
        yield "  To run a table, save it as CSV, with a column called `title`."
    example = "`* TODO Add tests`" if org else "`- [ ] Add tests` or `## [ ] Add tests`"
    yield f"  Or mark each task, as in {example}, indent what belongs to an item, and add `--list {sections.MARKED}`."


def _still_to_settle(page: Page) -> str:
    try:
        _refuse_if_maybe_done(page)
    except Unreadable:
        return ", but will ask you which are done"
    return ""


def _refuse_stray_boxes(page: Page) -> None:
    """Refuse an open box that is in no task, as one in a quotation or a table is."""
    taken = {item.line for item in page.open_items}
    for block, reason in closing.with_closing_reasons(page.blocks):
        is_in_play = not reason or (reason == closing.ARE_CRITERIA and not page.are_marked)
        if is_in_play and block.line in page.span and block.line not in taken and (line := _stray_box(block)):
            cause = "has an open box that is not in a list; make it an item, as in `- [ ] Add tests`"
            raise Unreadable(cause, block.line + block.lines.index(line))


def _stray_box(block: Block) -> str | None:
    boxed = (line for line in block.prose if _OPEN_BOX.search(line))
    if block.kind == "plain":
        return next((line for line in boxed if not marks.tick_of(line)), None)
    return next((line for line in boxed if marks.tick_of(line.lstrip("#")) is None), None)


def _not_followed(page: Page) -> Iterator[str]:
    """What the file says of the order of its open tasks, in a way that is not followed."""
    taken = {item.line for item in page.open_items}
    headings = [heading for part in page.parts if part.has_any(taken) for heading in part.headings]
    ranks = [rank for heading in headings if (rank := rank_in_heading(heading.words)) is not None]
    if ranks != sorted(ranks):
        yield "the priorities in its headings"
