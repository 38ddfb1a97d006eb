"""Refuse a text file unless each of its sections is known to be work, or known not to be.

A box, an Org keyword or a `Task 1` heading marks a task. In a file with such marks, a section that has none needs a
reason to be left out. In a file with no marks, a list needs a reason to be taken.
"""

import re
from collections.abc import Sequence

from phasegate.tasks import marks, sections
from phasegate.tasks.items import DONE, Item
from phasegate.tasks.outline import Block
from phasegate.tasks.sections import Section
from phasegate.tasks.statuses import FINISHED, names, plain_name
from phasegate.tasks.topics import names_a_list_of_work, topic_of
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_SAYS_DONE = (
    r"[✅✔✓☑☒]|^\W*~~|<(?:s|del|strike)>|\b(?:DONE|FIXED|COMPLETED?|WONTFIX)\b"
    rf"|(?i:(?:^|[(\[]|[-:>\u2013\u2014] )[*_]*(?:{'|'.join(FINISHED)})[*_!.]*(?:$|[:)\],]| (?:in|on) v?\d| -))"
)
_ENDS_AS_DONE = r"(?:✅|(?<!as )(?<!to )\bDONE)(?=\W*$)"
_IS_FIELD = r"(?i)\W*(?:status|priority|description|effort|estimate|owner|files?|why|goal|problem|depends on)[*_]*:"
_TASK_COLUMNS = names("task, to do, task name, task title, story, user story, id, task id")
_MARK_EACH = "mark each task, as in `- [ ] Add tests` or `## Task 1: Add tests`"
MARK = f"{_MARK_EACH}, and add `--list {sections.MARKED}`"
"""The way on that always works."""
_ALL_OR_ONE = f"add `--list {sections.ALL}` if every item is a task, or `--list HEADING` for one part"
_DONE_OR_NOT = "start it with `[x]` if it is done, or with `[ ]` if it is not"
_BESIDE_MARKS = f"add `--list {sections.MARKED}` to leave out what has no mark, or else {_MARK_EACH}"


def refuse_doubts_beside_marks(items: Sequence[Item], parts: Sequence[Section]) -> None:
    """`items` are the marked tasks, open or not, and `parts` the sections that no heading closes."""
    lines = {item.line for item in items}
    above_a_task = {heading.line for part in parts if part.has_any(lines) for heading in part.headings}
    # Where every task has an id, as in a plan that a tool wrote, what has no id is no task.
    ids = [item.id for item in items if item.closed in (None, DONE)]
    all_have_ids = 1 < len(ids) == len(set(ids) - {None})
    _refuse_ids_with_no_mark(items, parts)
    in_doubt: dict[str, int] = {}
    for part in parts:
        for row in _table_rows(part):
            if any(plain_name(cell) in _TASK_COLUMNS for cell in row.words.split("|")):
                raise Unreadable(f"has a table, whose rows may be tasks; save it as CSV, or {_BESIDE_MARKS}", row.line)
        if part.has_any(lines) or _holds_no_work(part) or _talks_of_tasks(part):
            continue
        name = _name_of_work(part)
        is_introduction = not part.headings or part.headings[-1].line in above_a_task
        if name or not (is_introduction or all_have_ids or _is_known_aside(part)):
            in_doubt.setdefault(one_line(name or part.title, 60), part.body[0].line)
    if in_doubt:
        named = one_line(", ".join(map(repr, in_doubt)), 400)
        cause = f"marks tasks elsewhere, and none under {named}, which may be work too"
        raise Unreadable(f"{cause}; {_BESIDE_MARKS}", min(in_doubt.values()))


def _refuse_ids_with_no_mark(items: Sequence[Item], parts: Sequence[Section]) -> None:
    """Refuse a line that starts as the next task would, as `T-43` does after `[x] T-42`."""
    known = {name for item in items for name in (item.id, *item.aliases) if name}
    series = {re.split(r"\d", name)[0] for name in known} - {""}
    for block in (block for part in parts for block in part.body):
        own = marks.id_of(block.words)
        if own and own not in known and re.split(r"\d", own)[0] in series:
            raise Unreadable(f"marks its tasks, and has {own} with no mark; {_BESIDE_MARKS}", block.line)


def refuse_doubts_without_marks(items: Sequence[Item], parts: Sequence[Section], name: str, *, is_picked: bool) -> None:
    """`items` are the open ones, `parts` the sections that no heading closes, and `name` the file's.

    `is_picked` says that --list chose them.
    """
    lines = {item.line for item in items}
    outer = _outer_lines(parts)
    headings, lists = len(parts) - 1, sum(part.lists for part in parts)
    is_lone_list = (headings < 2 and lists < 2) or (headings - len(outer) == 1 and lists == 1)
    for part in parts:
        if (rows := _table_rows(part)) and not _is_known_aside(part):
            cause = "has no boxes, and a table, whose rows may be the tasks"
            raise Unreadable(f"{cause}; save it as CSV, or {MARK}", rows[0].line)
        listed = [block for block in part.body if block.line in lines]
        if listed:
            is_described = any(re.match(_IS_FIELD, block.words) for block in listed)
            is_clear = not is_described and (is_lone_list or _is_vouched_for(part, name, is_picked))
        else:
            is_introduction = len(part.headings) < 2 or part.headings[-1].line in outer
            is_clear = is_introduction or part.lists > 0 or _holds_no_work(part) or _is_known_aside(part)
        if not is_clear:
            under = f" under {part.title!r}" if part.headings else ""
            cause = f"has no boxes, and is not one plain list, so the lines{under} could be tasks or notes"
            way_on = f"{_ALL_OR_ONE}, or else {MARK}" if listed else MARK
            raise Unreadable(f"{cause}; {way_on}", (listed or part.body)[0].line)


def refuse_headings_that_may_be_tasks(parts: Sequence[Section]) -> None:
    """Refuse headings that have nothing under them, unless one stands alone and is short, as an unused one would be."""
    outer = _outer_lines(parts)
    bare = [
        part.headings[-1]
        for part in parts[2:]
        if not (part.body or part.headings[-1].heads_a_task or part.headings[-1].line in outer)
        and not (topic_of(part.title) or _is_known_aside(part))
    ]
    if len(bare) > 2 or any(len(heading.words.split()) > 3 for heading in bare):
        cause = "has headings with nothing under them, which may be tasks"
        raise Unreadable(f"{cause}; remove them, or {MARK}", bare[0].line)


def refuse_open_tasks_called_done(items: Sequence[Item], parts: Sequence[Section]) -> None:
    """Refuse one of the open `items` if its own words, its heading or the file's status say that it is finished."""
    lines = {item.line for item in items}
    top = [block for part in parts[:2] for block in part.body if block.kind == "plain" and block.line not in lines]
    if items and not any(any(block.ticks) for part in parts for block in part.blocks):
        for block in top:
            if re.match(rf"(?i)\W*status\W*:\W*(?:{'|'.join(FINISHED)})\b", block.words):
                raise Unreadable("has open tasks, and a status that says it is all done; remove that", block.line)
    for part in parts:
        # A tick shows that the section's boxes are kept up, so they are believed.
        is_kept_up = any(any(block.ticks) for block in part.blocks)
        for block in part.blocks:
            if block.line not in lines or any(block.ticks):
                continue
            way_on = "tick it, or reword that" if block.ticks else _DONE_OR_NOT
            if said := re.search(_ENDS_AS_DONE if block.ticks else _SAYS_DONE, block.words):
                raise Unreadable(f"has a task that says {_bare(said)!r}, and so may be done; {way_on}", block.line)
            if not is_kept_up and (said := re.search(_SAYS_DONE, part.title)):
                cause = f"has a task under a heading that says {_bare(said)!r}, and so may be done"
                raise Unreadable(f"{cause}; {way_on}", block.line)


def _bare(said: re.Match[str]) -> str:
    return said[0].strip(" :-*_()[],\u2013\u2014")


def _outer_lines(parts: Sequence[Section]) -> set[int]:
    """Those of the headings that have headings under them."""
    return {heading.line for part in parts for heading in part.headings[:-1]}


def _table_rows(part: Section) -> list[Block]:
    return [row for row in part.body if row.kind == "plain" and row.words.startswith("|") and row.words.count("|") > 1]


def _holds_no_work(part: Section) -> bool:
    """Whether it is empty or says so, or lists only what is finished."""
    listed = [block for block in part.body if block.kind == "item"] or part.body
    return all(marks.is_placeholder(block.text) or re.search(_SAYS_DONE, block.words) for block in listed)


def _talks_of_tasks(part: Section) -> bool:
    """Whether a list names tasks by their ids, as one of what can be done in parallel does."""
    return any(re.search(r"\bT\d\d|\b[Tt]asks? #?\d", block.text) for block in part.body if block.kind == "item")


def _is_known_aside(part: Section) -> bool:
    """Whether the nearest heading that names a topic lets it be notes, or calls it finished."""
    for heading in reversed(part.headings):
        if re.search(_SAYS_DONE, heading.words):
            return True
        if topic := topic_of(heading.words):
            return topic != "work"
    return False


def _name_of_work(part: Section) -> str | None:
    """The heading or label that calls a list work to do."""
    if not part.lists:
        return None
    # A file's title, such as `Shop tasks`, is about all of it.
    own = [each.words for each in part.headings[-1:] if each.line > 1 or not plain_name(each.words).endswith("tasks")]
    return next(filter(names_a_list_of_work, own + part.labels), None)


def _is_vouched_for(part: Section, file_name: str, is_picked: bool) -> bool:
    """Whether its heading or its lists' labels name work, or it is a short heading's bare list in a file of work."""
    titles = [heading.words for heading in part.headings]
    topics = [topic_of(text) for text in part.labels if len(text) < 40]
    if is_picked:
        return "notes" not in topics
    if {topic_of(part.title), *topics} & {"notes", "either"}:
        return False
    labels_name_work = [topic_of(text) == "work" for text in part.labels]
    if not titles:
        return all(labels_name_work[1:])
    if topic_of(titles[-1]) == "work" or (labels_name_work and all(labels_name_work)):
        return True
    # A longer heading, or a numbered one, may itself be the task, with its details listed under it.
    is_category = len(titles[-1].split()) < 4 and not re.match(r"\W*v?\d", titles[-1])
    is_bare_list = all(block.kind == "item" for block in part.body)
    return is_category and is_bare_list and "work" in map(topic_of, [file_name, *titles])
