"""From a file's items to the tasks of a run: their order, their ids and what each needs."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count

from attrs import evolve

from phasegate.contract import sizes
from phasegate.contract.tasks import Origin, TaskSpec, is_task_id
from phasegate.tasks.families import ancestors_in, place_name, with_families
from phasegate.tasks.items import BLOCKED, ELSEWHERE, POSTPONED, Item
from phasegate.text.decoding import TooLarge
from phasegate.text.phrases import one_line

_NEVER_MET = {
    ELSEWHERE: f"open and {ELSEWHERE}; do that first, or leave out --list",
    POSTPONED: f"{POSTPONED}; open that, or put this off too",
    BLOCKED: f"{BLOCKED}; open that, or put this off too",
}


def related(items: list[Item]) -> list[Item]:
    """The items, with what their parents and those that block them add to each."""
    epic = next((item for item in items if item.is_epic and not item.closed), None)
    if epic and not any(item.parent for item in items) and not all(item.is_epic for item in items):
        cause = "has an epic, and nothing says which tasks are its parts, so they might be done twice"
        raise epic.fault(f"{cause}; give each part a `parent`, or remove the epics")
    return with_families(items, _indexes(items)) if any(item.parent or item.blocks for item in items) else items


def in_phases(items: list[Item]) -> list[Item]:
    """Records, ranked so that a phase comes before a later one. One that is in no phase keeps its place."""
    if not any(item.phase for item in items):
        return items
    ancestors = ancestors_in(items, _indexes(items))
    phases = {item: next((each.phase for each in (item, *ancestors[item]) if each.phase), 0) for item in items}
    ranked = sorted((item for item in items if not item.closed), key=_rank)
    phased = iter(sorted(filter(phases.get, ranked), key=phases.__getitem__))
    places = {next(phased) if phases[item] else item: place for place, item in enumerate(ranked)}
    return [evolve(item, priority=places.get(item)) for item in items]


def _rank(item: Item) -> list[float]:
    return [math.inf if rank is None else rank for rank in (item.priority, item.order)]


def needed_of(known: Sequence[TaskSpec], items: Sequence[Item]) -> list[Item]:
    """Those of a run's tasks that the items need, and that the file does not list."""
    indexes = _indexes(items)
    needs = {need for item in items for need in item.needs if need not in indexes and need.lower() not in indexes}
    return [Item(line=0, text=task.text, id=task.id) for task in known if task.id in needs]


def linked_tasks(items: Sequence[Item], first: Sequence[str], origins: Mapping[Item, Origin]) -> list[TaskSpec]:
    """The texts in `first`, and then the open items. A need that is no longer open is met, and so is not listed."""
    as_read, items = items, _without_false_ids(items)
    origins = {item: origins[read] for item, read in zip(items, as_read, strict=True) if read in origins}
    still_open = [item for item in items if not item.closed]
    if len(still_open) > sizes.TASKS:
        raise TooLarge(f"has more than the limit of {sizes.TASKS:,} tasks")
    _check_ids(still_open)
    still_open.sort(key=_rank)
    ids = _ids([*(Item(line=0, text=text) for text in first), *still_open])
    indexes = _indexes(items)
    implied = _implied_needs(items)
    tasks = []
    for item, task_id in ids.items():
        needed = chain(implied.get(item, ()), _written_needs(item, items, indexes))
        needs = tuple(dict.fromkeys(ids[need] for need in needed if need in ids))
        tasks.append(TaskSpec(item.text, task_id, needs, origins.get(item)))
    return tasks


def _without_false_ids(items: Sequence[Item]) -> Sequence[Item]:
    """Leading numbers that repeat, as when each list starts again at 1, are no ids unless a need relies on them."""
    guesses = Counter(item.id for item in items if item.id and item.id_is_guess)
    if max(guesses.values(), default=1) == 1 or any(need in guesses for item in items for need in item.needs):
        return items
    return [evolve(item, id=None) if item.id_is_guess else item for item in items]


def _check_ids(items: Sequence[Item]) -> None:
    seen: dict[str, Item] = {}
    for item in items:
        if item.id is not None:
            shown = one_line(item.id, 60)
            if not is_task_id(item.id):
                raise item.fault(f"has the id {shown!r}; an id is one short line with no '/'")
            if seen.setdefault(item.id, item) is not item:
                other = seen[item.id].file or f"line {seen[item.id].line}"
                raise item.fault(f"repeats the id {shown!r} of {other}; change one")


def _ids(items: Sequence[Item]) -> dict[Item, str]:
    """Each item's own id, or else its number. Where another task has that for its id, `3` becomes `3-2`."""
    taken = {item.id for item in items}

    def free(number: int) -> str:
        choices = chain([str(number)], (f"{number}-{suffix}" for suffix in count(2)))
        return next(choice for choice in choices if choice not in taken)

    return {item: item.id or free(number) for number, item in enumerate(items, 1)}


def _indexes(items: Sequence[Item]) -> dict[str, int]:
    """Each name that a need may use, with its item's index. An id beats an alias, and an alias a number."""
    indexes = {str(index + 1): index for index, item in enumerate(items) if not item.id}
    indexes |= {alias: index for index, item in enumerate(items) for alias in item.aliases}
    indexes |= {item.id: index for index, item in enumerate(items) if item.id}
    indexes |= {item.id: index for index, item in enumerate(items) if item.id and not item.closed}
    indexes |= {place_name(index): index for index in range(len(items))}
    return {name.lower(): index for name, index in indexes.items()} | indexes


def _written_needs(item: Item, items: Sequence[Item], indexes: dict[str, int]) -> Iterator[Item]:
    for need in item.needs:
        shown = one_line(need, 60)
        index = indexes.get(need, indexes.get(need.lower()))
        if index is None:
            raise item.fault(f"needs {shown!r}, which is no task's id; write the id, add the task, or remove the need")
        needed = items[index]
        if needed.closed in _NEVER_MET:
            raise item.fault(f"needs {shown!r}, which is {_NEVER_MET[needed.closed]}")
        if need not in item.aliases:
            yield needed
    for start, end in item.needed_ranges:
        yield from (needed for needed in items[indexes[start.lower()] : indexes[end.lower()]] if needed is not item)


def _implied_needs(items: Sequence[Item]) -> dict[Item, list[Item]]:
    """In a file that uses `[P]`, an unmarked task needs all before it, and a marked one the last unmarked one.

    An unmarked task lists those back to the last open unmarked one, which itself needs all the rest.
    A new phase ends the parallel work of the one before it.
    """
    if not any(item.parallel for item in items):
        return {}
    implied: dict[Item, list[Item]] = {}
    last_unmarked: list[Item] = []
    latest: list[Item] = []
    phase = items[0].phase
    for item in items:
        if item.phase != phase:
            waited_for = {need for earlier in latest if not earlier.closed for need in implied[earlier]}
            last_unmarked = [earlier for earlier in latest if not earlier.closed and earlier not in waited_for]
            phase, latest = item.phase, list(last_unmarked)
        if item.parallel:
            implied[item] = last_unmarked
            latest.append(item)
        else:
            last_unmarked = [item]
            if not item.closed:
                implied[item], latest = latest, [item]
    return implied
