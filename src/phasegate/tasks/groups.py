"""A record that holds tasks and is not one itself: an epic, a section, or a column of a board."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from phasegate.tasks.families import place_name
from phasegate.tasks.fields import role_of
from phasegate.tasks.items import Contents
from phasegate.tasks.records import Record, add_item
from phasegate.tasks.statuses import CLOSED, DEFERRED, FINISHED, names, plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_STORIES = names("stories, user stories, features, todos, items, cards")
_GROUPED = _STORIES + names("tasks, issues, tickets")
_STATUS_COLUMNS = CLOSED + DEFERRED + names("to do, backlog, next, in progress, doing, blocked")


def add_item_or_group(found: Contents, value: Any, line: int) -> None:
    """Add one task, or a group and then each of its parts. They take its priority, and are closed if it is."""
    key = _key_of_parts(value) if isinstance(value, Mapping) else None
    if key is None:
        add_item(found, value, line)
        return
    place = len(found.items)
    add_item(found, _own_fields(value, key, line), line)
    group = found.items[place]
    closed = group.closed or (None if value[key] else "a group with no tasks")
    found.items[place] = evolve(group, is_epic=True, closed=closed)
    for part in value[key]:
        first = len(found.items)
        add_item_or_group(found, part, line)
        found.items[first] = evolve(found.items[first], parent=place_name(place))
    found.items[place + 1 :] = [
        evolve(part, closed=part.closed or closed, priority=group.priority if part.priority is None else part.priority)
        for part in found.items[place + 1 :]
    ]


def _key_of_parts(given: Mapping[str, Any]) -> str | None:
    """The field that makes a record a group. It holds stories, or the record has no wording, or is a board's column."""
    lists = {key: value for key, value in given.items() if plain_name(key) in _GROUPED and isinstance(value, list)}
    if not lists:
        return None
    for key, parts in lists.items():
        if plain_name(key) in _STORIES and any(isinstance(part, Mapping) for part in parts):
            return key
    record = Record(given, 0)
    title = next(iter(record.texts("title") + record.texts("description")), None)
    is_group = title is None or (plain_name(title) in (*_STATUS_COLUMNS, "later") and not record.texts("status"))
    return max(lists, key=lambda key: len(lists[key])) if is_group else None


def _own_fields(group: Mapping[str, Any], key: str, line: int) -> dict[str, Any]:
    """A group without its parts. It gets a title from a field such as `area`, and a status if it is named for one."""
    record = Record({name: group[name] for name in group if name != key}, line)
    own = dict(record.given)
    if second := next((name for name in own if plain_name(name) in _GROUPED and _is_filled_list(own[name])), None):
        raise Unreadable(f"has a group with tasks under both {key!r} and {second!r}; put them in one list", line)
    if not record.texts("title"):
        naming = next((name for name in own if not role_of(name) and isinstance(own[name], str)), "")
        own["title"] = own[naming] if naming in record.phase_fields() else own.pop(naming, "") or key
    title = (record.texts("title") or [own["title"]])[0]
    if not record.texts("status") + record.texts("done"):
        if plain_name(title) in _STATUS_COLUMNS:
            own["status"] = title
        elif set(re.findall(r"[a-z]+|✅", title.lower())) & {*FINISHED, "archived", "✅"}:
            raise Unreadable(f"has the group {one_line(title, 40)!r}, which may be done; give it a `status`", line)
    return own


def _is_filled_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value)
