"""Find a task's boxes in any version of a Markdown tasks file, and change them and no other byte."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile

from phasegate.contract.tasks import Origin
from phasegate.tasks import marks
from phasegate.tasks.identity import origins
from phasegate.tasks.items import Item
from phasegate.tasks.markdown import read_page
from phasegate.tasks.outline import outline
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import without_escapes


def closed_tasks(name: str, text: str) -> set[Origin]:
    return {origin for origin, item in items_in(name, text).items() if item.closed}


def ticked(text: str, task: Origin) -> str:
    """The text with the task's boxes ticked. If it lacks the task, it stays as it is."""
    lines = text.split("\n")
    for index, is_ticked in _boxes(text, task):
        if not is_ticked:
            lines[index] = _with_mark(lines[index], "x")
    return "\n".join(lines)


def unticked(text: str, task: Origin, before: str) -> str:
    """The text with the task's boxes as they were in an earlier version."""
    lines, old_lines = text.split("\n"), before.split("\n")
    for (index, _), (old, _) in zip(_boxes(text, task), _boxes(before, task), strict=False):
        lines[index] = _with_mark(lines[index], old_lines[old][_mark_in(old_lines[old])])
    return "\n".join(lines)


def _mark_in(line: str) -> slice:
    box = re.search(marks.BOX, re.sub(r"\s", " ", line))
    return slice(*box.span("tight" if box["tight"] else "mark")) if box else slice(0)


def _with_mark(line: str, mark: str) -> str:
    place = _mark_in(line)
    return line[: place.start] + mark + line[place.stop :] if place.stop else line


def _boxes(text: str, task: Origin) -> Iterator[tuple[int, bool]]:
    """The index of each of the task's lines that has a box, and whether that is ticked."""
    if item := items_in(task.file, text).get(task):
        first, *later = (block for block in outline(_as_read(text), markdown=True)[0] if block.line >= item.line)
        section = takewhile(lambda block: first.level and not 0 < block.level <= first.level, later)
        for block in (first, *section):
            for index, line in enumerate(block.lines, block.line - 1):
                if line in block.prose and (tick := marks.tick_of(line.lstrip("#"))) is not None:
                    yield index, tick


def items_in(name: str, text: str) -> dict[Origin, Item]:
    with suppress(Unreadable):
        text = _as_read(text)
        items = read_page(text, markdown=True).found.items
        return {origin: item for item, origin in origins(name, text, items).items()}
    return {}


def _as_read(text: str) -> str:
    return without_escapes(text.removeprefix("\ufeff").replace("\r", ""))
