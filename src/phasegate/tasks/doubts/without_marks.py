"""In a file that marks no task, the sections that may be tasks or notes."""

import re
from collections.abc import Iterator, Sequence

from phasegate.tasks import marks, sections
from phasegate.tasks.doubts.parts import (
    Doubt,
    about_line,
    about_section,
    holds_no_work,
    is_known_aside,
    outer_lines,
    table_rows,
)
from phasegate.tasks.items import Item
from phasegate.tasks.sections import Section
from phasegate.tasks.topics import is_a_title, topic_of

_IS_FIELD = r"(?i)\W*(?:status|priority|description|effort|estimate|owner|files?|why|goal|problem|depends on)[*_]*:"
_CALLS_ITSELF_A_NOTE = r"(?i)\W*(?:notes (?:about|on|from|for)\b|(?:notes?|n\.?b\.?|fyi|see also)[*_]*:)"


def doubts_without_marks(
    items: Sequence[Item], parts: Sequence[Section], name: str, is_picked: bool
) -> Iterator[Doubt]:
    """`items` are the open ones, and `name` is the file's. `is_picked` says that --list chose them."""
    lines = {item.line for item in items}
    outer = outer_lines(parts)
    headings, lists = len(parts) - 1, sum(part.lists for part in parts)
    is_lone_list = (headings < 2 and lists < 2) or (headings - len(outer) == 1 and lists == 1)
    # Where one heading of several says TODO, the lists beside it are something else.
    says_to_do = [part for part in parts[2:] if re.search(r"(?i)\bto.?do", part.title)]
    for index, part in enumerate(parts):
        listed = [block for block in part.body if block.line in lines]
        if table_rows(part) and not is_known_aside(part):
            is_clear = False
        elif listed:
            is_described = any(re.match(_IS_FIELD, block.words) for block in listed)
            is_clear = not is_described and (is_lone_list or _is_vouched_for(part, name, is_picked, says_to_do))
        else:
            is_introduction = index < 2 or part.headings[-1].line in outer
            is_clear = is_introduction or part.lists > 0 or holds_no_work(part) or is_known_aside(part)
        if not is_clear:
            yield about_section(part)
        elif listed:
            yield from _odd_items(part, lines)


def _is_vouched_for(part: Section, file_name: str, is_picked: bool, says_to_do: Sequence[Section]) -> bool:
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
    if labels_name_work and all(labels_name_work):
        return True
    # A long heading or label, or a numbered one, may itself be the task, with its details listed under it.
    length = len(titles[-1].partition("(")[0].split())
    if topic_of(titles[-1]) == "work" and (length < 6 or sections.names_a_phase(titles[-1])):
        return part.lists < 2 or all(len(text.split()) < 4 for text in part.labels)
    is_category = length < 4 and not re.match(r"\W*v?\d", titles[-1])
    is_bare_list = all(block.kind == "item" for block in part.body)
    is_beside = any(other.headings[:-1] == part.headings[:-1] for other in says_to_do)
    return is_category and is_bare_list and not is_beside and "work" in map(topic_of, [file_name, *titles])


def _odd_items(part: Section, open_lines: set[int]) -> Iterator[Doubt]:
    """With no boxes, some people mark what is done by another bullet, and some make an item of a title."""
    listed = [block for block in part.body if block.line in open_lines]
    bulleted = [block for block in listed if block.kind == "item" and not marks.number_of(block.lines[0])]
    bullets = {block.lines[0].lstrip()[0]: block for block in reversed(bulleted)}
    if len(bullets) > 1:
        yield Doubt(max(block.line for block in bullets.values()), f"a list that mixes the bullets {' '.join(bullets)}")
    for block in listed:
        if block.size > 1 and (is_a_title(block.words) or "\n** " in block.text):
            yield about_line(block, "has lines under it, and may be their title")
        elif re.match(_CALLS_ITSELF_A_NOTE, block.words):
            yield about_line(block, "may be a note")
