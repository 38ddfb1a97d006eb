"""JSON, JSON Lines and YAML: find the list of tasks, and hand over each of its items."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve

from phasegate.contract import sizes
from phasegate.tasks.items import DONE, ELSEWHERE, Contents, Item, LeftOut
from phasegate.tasks.records import add_item, holds_wording, role_of
from phasegate.tasks.statuses import CLOSED, DEFERRED, FINISHED, OPEN, names, plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.json_data import freeze
from phasegate.text.phrases import one_line
from phasegate.text.yaml_tree import Node, parse

DOCUMENTS = (".json", ".yaml", ".yml")

_LIST_NAMES = names("tasks, epics, user stories, stories, issues, items, features, tickets, backlog, to do, todos")
_NOT_TASKS = names("epics, milestones, phases, sprints, releases, risks, decisions, questions, projects, users, agents")
_PROSE = ("title", "description", "criteria", "subtasks")

Keys = tuple[str, ...]
Hashes = dict[int | None, tuple[str, str]]


def _parsed(text: str) -> Node:
    if text.lstrip().startswith("//"):  # YAML would take the comment for the start of a key.
        raise Unreadable("starts with a `//` comment, which JSON does not allow; remove it", 1)
    return parse(text, size=sizes.TASKS_FILE_BYTES, depth=sizes.DEPTH, values=sizes.TASKS_FILE_VALUES)


def record_in(text: str) -> dict[str, Any]:
    """The one record that a JSON or YAML text is."""
    root = _parsed(text)
    if not isinstance(root.content, dict):
        raise Unreadable("is not one record, as each file in a folder of tasks must be", root.line)
    record: dict[str, Any] = _plain(root, False, _text_after_hashes(text))
    return record


def read_document(text: str, list_name: str | None) -> Contents:
    """A JSON or YAML list, alone or under a key."""
    root = _parsed(text)
    if root.is_null:
        return Contents()
    lists = dict(_lists_in(root, ()))
    hashes = _text_after_hashes(text)
    candidates = _lists_of_tasks(root, lists) if list_name is None else _lists_named(list_name, lists)
    read = {keys: _read_list(lists[keys], hashes) for keys in candidates}
    unfinished = [keys for keys, found in read.items() if not all(item.closed for item in found.items)]
    if len(unfinished) > 1:
        first, second = (".".join(keys) for keys in unfinished[:2])
        cause = f"has open tasks under both `{first}` and `{second}`; pick one with --list"
        raise Unreadable(cause, lists[unfinished[1]].line)
    chosen = (unfinished or list(read))[0]
    for keys, node in lists.items():
        if keys != chosen and node.content:
            other = LeftOut(line=node.line or 1, text=".".join(keys), reason="another list", size=len(node.content))
            read[chosen].left_out.append(other)
            read[chosen].items.extend(_needed_from(node, keys, read[chosen].items))
    read[chosen].items = [evolve(item, list_name=".".join(chosen)) for item in read[chosen].items]
    return read[chosen]


def _needed_from(other: Node, keys: Keys, items: Sequence[Item]) -> list[Item]:
    """The records of another list that these items need, as when finished work is moved to `completed`."""
    unknown = {need for item in items for need in item.needs} - {item.id for item in items}
    if not unknown:
        return []
    try:
        records = _read_list(other, {}).items
    except Unreadable:
        return []
    unless_closed = DONE if plain_name(keys[-1]).startswith(FINISHED) else ELSEWHERE
    return [evolve(item, closed=item.closed or unless_closed, size=0) for item in records if item.id in unknown]


def read_json_lines(text: str) -> Contents:
    """One JSON record, or one text, on each line."""
    found = Contents()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                value = json.loads(line.strip(), parse_int=str, parse_float=str, object_pairs_hook=_without_duplicates)
                value = freeze(value, depth=sizes.DEPTH, size=sizes.TASKS_FILE_BYTES)
            except json.JSONDecodeError as error:
                raise Unreadable(f"is not valid JSON Lines: {error.msg}, at column {error.colno}", number) from None
            except RecursionError:
                raise Unreadable(f"is nested deeper than the limit of {sizes.DEPTH} levels", number) from None
            except ValueError as error:
                raise Unreadable(str(error), number) from None
            add_item(found, value, number)
    return found


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"has the duplicate key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r}")
    return record


def _lists_in(node: Node, keys: Keys) -> Iterator[tuple[Keys, Node]]:
    """Each list that is not inside another, with the keys that lead to it."""
    if isinstance(node.content, list):
        yield keys, node
    elif isinstance(node.content, dict):
        for key, inner in node.content.items():
            is_empty_list = inner.is_null and key == "tasks"
            yield from _lists_in(Node([], inner.line) if is_empty_list else inner, (*keys, key))


def _lists_of_tasks(root: Node, lists: dict[Keys, Node]) -> list[Keys]:
    """The lists that could be the tasks: those with a usual name and their rivals, or else those of records."""
    if () in lists:
        return [()]
    # The keys may be the columns of a board.
    lists = {keys: node for keys, node in lists.items() if not any(map(_names_closed_work, keys))}
    usual = _LIST_NAMES + OPEN
    named = [("tasks",)] if ("tasks",) in lists else [keys for keys in lists if _name_of(keys) in usual]
    parts = [part.content for part in root.content.values()] if isinstance(root.content, dict) else []
    if parts and all(
        isinstance(part, dict) and "status" in map(role_of, part) and "tasks" not in part for part in parts
    ):
        raise Unreadable("has its tasks as keys; start each as `- id: KEY`", root.line)
    if named:
        return [keys for keys, node in lists.items() if keys in named or _may_be_work(keys, node, lists[named[0]])]
    # The lists of a lone record are its labels and comments.
    if isinstance(root.content, dict) and not any(key == "title" or role_of(key) == "id" for key in root.content):
        if any(_fields_in(node) for node in lists.values()):
            return [keys for keys, node in lists.items() if _fields_in(node)]
        if len(lists) > 1:
            known = one_line(", ".join(".".join(keys) for keys in lists), 200)
            raise Unreadable(f"has several lists ({known}), and none is called `tasks`; pick one with --list")
    cause = "holds no list of tasks, either alone or under `tasks`; if its tasks are keys, start each as `- id: KEY`"
    raise Unreadable(cause, root.line)


def _name_of(keys: Keys) -> str:
    return plain_name(keys[-1]).removesuffix("list")


def _names_closed_work(key: str) -> bool:
    return plain_name(key) in CLOSED + DEFERRED or plain_name(key).startswith(FINISHED)


def _lists_named(name: str, lists: dict[Keys, Node]) -> list[Keys]:
    """The lists that have this path, or this key in their path, as a tag of Task Master is."""
    found = [keys for keys in lists if name == ".".join(keys)] or [keys for keys in lists if name in keys]
    if not found:
        known = one_line(", ".join(".".join(keys) for keys in lists), 400) or "none"
        raise Unreadable(f"has no list {name!r} (its named lists are: {known})")
    return [keys for keys in found if keys and plain_name(keys[-1]) in _LIST_NAMES] or found


def _fields_in(node: Node) -> set[str]:
    """Those of a list's first item, if all of its items are records."""
    records = [item.content for item in _items(node) if isinstance(item.content, dict)]
    return set(records[0]) if records and len(records) == len(_items(node)) else set()


def _may_be_work(keys: Keys, node: Node, tasks: Node) -> bool:
    """Whether a list beside the tasks has records that are much like theirs, or that have an open status."""
    mine, theirs = _fields_in(node), _fields_in(tasks)
    if plain_name(keys[-1]).endswith(_NOT_TASKS) or not any(map(holds_wording, mine)):
        return False
    said = [_plain(item, False, {}).get(name) for item in _items(node) for name in mine if role_of(name) == "status"]
    is_alike = len(mine & theirs) > 1 and 3 * len(mine & theirs) >= 2 * len(mine | theirs)
    return is_alike or any(plain_name(str(status)) in OPEN for status in said)


def _items(node: Node) -> list[Node]:
    return node.content if isinstance(node.content, list) else []


def _text_after_hashes(text: str) -> Hashes:
    """By line, what comes before a `#` that has no space after it, and the words that YAML takes for a comment."""
    found: Hashes = {}
    for number, line in enumerate(text.split("\n"), 1):
        before, _, after = line.partition(" #")
        if after[:1].strip():
            found[number] = before.rstrip(), " #" + after.partition(" # ")[0].rstrip()
    return found


def _plain(node: Node, is_wording: bool, hashes: Hashes) -> Any:
    """Ordinary data, with each scalar as it was written."""
    if isinstance(node.content, list):
        return [_plain(part, is_wording, hashes) for part in node.content]
    if isinstance(node.content, dict):
        if is_wording and len(node.content) == 1:
            # YAML takes `- Fix: the thing` for a mapping.
            ((key, part),) = node.content.items()
            if not holds_wording(key) and isinstance(part.content, str) and not part.is_null:
                return f"{key}: {_plain(part, True, hashes).strip()}"
        return {key: _plain(part, role_of(key) in _PROSE, hashes) for key, part in node.content.items()}
    if node.is_null:
        return None
    # YAML takes the end of `- Fix #12` for a comment.
    before, after = hashes.get(node.line, ("", ""))
    return node.content + (after if is_wording and not node.quoted and before.endswith(node.content) else "")


def _read_list(node: Node, hashes: Hashes) -> Contents:
    found = Contents(unit="item")
    for item in _items(node):
        add_item(found, _plain(item, True, hashes), item.line or 1)
    return found
