"""Needs that only the whole file can explain. `(depends on S3)` is one if a task is called S3, and else a remark."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from attrs import evolve

from phasegate.tasks import marks
from phasegate.tasks.items import Item

_NAME = r"(?:[A-Z]{1,9}-?\d{1,9}[a-z]?|#\d{1,9})"


def with_mentioned_needs(items: Sequence[Item]) -> list[Item]:
    """The items, where a name that starts one task and is in another's `depends on` makes a need."""
    leading = {item: name[1] for item in items if (name := re.match(rf"[*_`\[]*({_NAME})(?![\w-])", item.text))}
    uses = Counter(leading.values())
    leading = {item: name for item, name in leading.items() if uses[name] == 1}  # Two that start `P1` share a priority.
    known = {*leading.values(), *(item.id for item in items if item.id)}
    series = {marks.series_of(name) for name in leading.values()} - {"#"}
    linked = []
    for item in items:
        own = [leading[item]] if item in leading and leading[item] != item.id else []
        needs = [] if item.closed else [need for need in _needs_of(item, known, series, len(items)) if need != item.id]
        linked.append(evolve(item, aliases=(*item.aliases, *own), needs=tuple(dict.fromkeys([*item.needs, *needs]))))
    return linked


def _needs_of(item: Item, known: set[str], series: set[str], count: int) -> Iterator[str]:
    """A name in one of the `series` is a need even if no task has it, so that it is refused as unknown."""
    for name in re.findall(rf"(?<![\w/-])(?<![Ii]ssue )(?<!PR ){_NAME}\b", " ; ".join(marks.need_clauses(item.text))):
        number = name.removeprefix("#")
        if name in known or marks.series_of(name) in series:
            yield name
        elif number in known or number in item.needs:
            yield number
        elif number.isdigit() and int(number) <= count:
            cause = f"needs {name}, which may be a task or an issue; write `task {number}` or `issue {name}`"
            raise item.fault(cause)


def needs_not_followed(items: Sequence[Item]) -> Iterator[str]:
    """The places where an open task says that it waits for something, and names no task."""
    for item in items:
        if not (item.closed or item.needs) and marks.names_a_need(item.text):
            yield f"the need in {item.file or f'line {item.line}'} (it names no task's id)"
