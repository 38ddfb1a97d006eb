"""Needs that one record gives to another: by saying that it blocks it, or by being its parent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from attrs import evolve

from phasegate.tasks.items import POSTPONED, Item


def place_name(index: int) -> str:
    """A name for the item at this index, which may have no id. No id has a slash."""
    return f"/{index}"


def _named(name: str | None, items: Sequence[Item], indexes: Mapping[str, int]) -> Item | None:
    index = indexes.get(name or "", indexes.get((name or "").lower()))
    return None if index is None else items[index]


def ancestors_in(items: Sequence[Item], indexes: Mapping[str, int]) -> dict[Item, list[Item]]:
    """Each item's parent, that one's parent, and so on. A parent is named by its id or its title."""
    by_title = {item.text.partition("\n")[0]: item for item in items if item.text}

    def ancestors_of(item: Item) -> list[Item]:
        line = [item]
        while (up := _named(name := line[-1].parent, items, indexes) or by_title.get(name or "")) and up not in line:
            line.append(up)
        return line[1:]

    return {item: ancestors_of(item) for item in items}


def with_families(items: Sequence[Item], indexes: Mapping[str, int]) -> list[Item]:
    """The items, where a child waits for what its parent needs, and a parent waits for its children.

    An epic with children is no work of its own, so it is closed, and to need it is to need them.
    """
    named = partial(_named, items=items, indexes=indexes)
    ancestors = ancestors_in(items, indexes)
    name_of = {item: place_name(index) for index, item in enumerate(items)}
    below: dict[Item, list[Item]] = defaultdict(list)
    written = {item: list(item.needs) for item in items}
    for item in items:
        for ancestor in ancestors[item]:
            below[ancestor].append(item)
        for blocked in filter(None, map(named, item.blocks)):
            written[blocked].append(name_of[item])
    epics = {item for item in below if item.is_epic}

    def needs_of(item: Item) -> Iterator[str]:
        for holder in [item, *(ancestor for ancestor in ancestors[item] if not ancestor.closed)]:
            for need in written[holder]:
                needed = named(need)
                if needed is None or needed not in epics:
                    if needed is None or holder is item or holder not in ancestors[needed]:
                        yield need
                elif needed not in ancestors[item]:
                    yield from (name_of[part] for part in below[needed] if not part.closed)
        # A child that says it needs its parent goes after it instead.
        if not any(named(need) is item for part in below[item] for need in written[part]):
            yield from (name_of[part] for part in below[item] if not part.closed)

    def closed(item: Item) -> str | None:
        if any(ancestor.closed == POSTPONED for ancestor in ancestors[item]):
            return POSTPONED
        return "an epic, whose parts are the tasks" if item in epics else None

    return [evolve(item, needs=tuple(needs_of(item)), closed=item.closed or closed(item)) for item in items]
