"""In a file that marks its tasks, the parts with no mark that may be work too."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from phasegate.tasks import marks
from phasegate.tasks.doubts.parts import Doubt, about_line, about_section, holds_no_work, is_known_aside, table_rows
from phasegate.tasks.items import DONE, Item
from phasegate.tasks.sections import Section
from phasegate.tasks.statuses import names, plain_name
from phasegate.tasks.topics import is_a_title, names_a_list_of_work, topic_of

_TASK_COLUMNS = names("task, to do, task name, task title, story, user story, id, task id")


def doubts_beside_marks(items: Sequence[Item], parts: Sequence[Section]) -> Iterator[Doubt]:
    """`items` are the marked tasks, open or not."""
    lines = {item.line for item in items}
    above_a_task = {heading.line for part in parts if part.has_any(lines) for heading in part.headings}
    # Where every task has an id, as in a plan that a tool wrote, what has no id is no task.
    ids = [item.id for item in items if item.closed in (None, DONE)]
    all_have_ids = 1 < len(ids) == len(set(ids) - {None})
    yield from _ids_with_no_mark(items, parts)
    for part in parts:
        headers = [row for row in table_rows(part) if {*map(plain_name, row.words.split("|"))} & {*_TASK_COLUMNS}]
        if headers:
            yield Doubt(headers[0].line, "a table with a column of tasks or ids")
        elif part.has_any(lines):
            yield from _bare_lists_among_tasks(part, lines)
        elif not (holds_no_work(part) or _talks_of_tasks(part)):
            is_introduction = not part.headings or part.headings[-1].line in above_a_task
            if _is_called_work(part) or not (is_introduction or all_have_ids or is_known_aside(part)):
                yield about_section(part)


def _bare_lists_among_tasks(part: Section, lines: set[int]) -> Iterator[Doubt]:
    """In a section of marked tasks, a list with no box is notes, unless its label is one that tasks would have."""
    for label, first in pairwise(part.body):
        is_bare = label.kind == "plain" and first.kind == "item" and first.line not in lines
        is_for_work = names_a_list_of_work(label.words) or (
            is_a_title(label.words) and topic_of(label.words) in (None, "work")
        )
        if is_bare and is_for_work and not marks.is_placeholder(first.text):
            yield about_line(label, "stands above a list with no boxes")


def _ids_with_no_mark(items: Sequence[Item], parts: Sequence[Section]) -> Iterator[Doubt]:
    """Lines that start as the next task would, as `T-43` does after `[x] T-42`."""
    known = {name for item in items for name in (item.id, *item.aliases) if name}
    series = {marks.series_of(name) for name in known} - {""}
    for block in (block for part in parts for block in part.body):
        own = marks.id_of(block.words)
        if own and own not in known and marks.series_of(own) in series:
            yield about_line(block, "has an id like those of the tasks")


def _talks_of_tasks(part: Section) -> bool:
    """Whether a list names tasks by their ids, as one of what can be done in parallel does."""
    return any(re.search(r"\bT\d\d|\b[Tt]asks? #?\d", block.text) for block in part.body if block.kind == "item")


def _is_called_work(part: Section) -> bool:
    """Whether it has a list, and a heading or label that calls that work to do."""
    # A file's title, such as `Shop tasks`, is about all of it.
    own = [each.words for each in part.headings[-1:] if each.line > 1 or not plain_name(each.words).endswith("tasks")]
    return part.lists > 0 and any(map(names_a_list_of_work, own + part.labels))
