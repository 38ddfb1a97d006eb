"""JSON, JSON Lines and YAML: parse the text, and hand over each item of the chosen lists."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from attrs import evolve

from phasegate.contract import sizes
from phasegate.tasks.fields import holds_wording, role_of
from phasegate.tasks.groups import add_item_or_group
from phasegate.tasks.items import ELSEWHERE, Contents, Item, LeftOut
from phasegate.tasks.linking import in_phases
from phasegate.tasks.sections import ALL
from phasegate.tasks.trees import Keys, as_one_tree, lists_in, lists_named, lists_of_tasks, why_closed
from phasegate.text.decoding import TooLarge, Unreadable
from phasegate.text.json_data import freeze
from phasegate.text.phrases import one_line
from phasegate.text.yaml_tree import Node, documents

DOCUMENTS = (".json", ".yaml", ".yml")

_PROSE = ("title", "description", "criteria", "subtasks")

Hashes = dict[int | None, tuple[str, str]]


def _documents(text: str) -> list[Node]:
    if text.lstrip().startswith("//"):  # YAML would take the comment for the start of a key.
        raise Unreadable("starts with a `//` comment, which JSON does not allow; remove it", 1)
    return documents(text, size=sizes.TASKS_FILE_BYTES, depth=sizes.DEPTH, values=sizes.TASKS_FILE_VALUES)


def record_in(text: str) -> dict[str, Any]:
    """The one record that a JSON or YAML text is."""
    root, *others = _documents(text)
    if others or not isinstance(root.content, dict):
        raise Unreadable("is not one record, as each file in a folder of tasks must be", (others or [root])[0].line)
    record: dict[str, Any] = _plain(root, False, _text_after_hashes(text))
    return record


def read_document(text: str, list_name: str | None) -> Contents:
    """A JSON or YAML list, alone or under a key. The name `all` takes each list that has open work."""
    root = _backlog_in(text)
    if root.is_null:
        return Contents()
    lists = dict(lists_in(root, ()))
    hashes = _text_after_hashes(text)
    takes_all = list_name == ALL and not any(ALL in keys for keys in lists)
    named = lists_named(list_name, lists) if list_name is not None and not takes_all else []
    chosen = _chosen(named or lists_of_tasks(root, lists, takes_all=takes_all), lists, takes_all)
    found = Contents(unit="item")
    for keys in chosen:
        first, closed = len(found.items), None if named else why_closed(root, keys)
        _add_list(found, lists[keys], hashes)
        found.items[first:] = [
            evolve(item, list_name=".".join(keys), closed=item.closed or closed) for item in found.items[first:]
        ]
    for keys, node in lists.items():
        if keys not in chosen and node.content:
            other = LeftOut(line=node.line or 1, text=".".join(keys), reason="another list", size=len(node.content))
            found.left_out.append(other)
            found.items.extend(_needed_from(node, why_closed(root, keys) or ELSEWHERE, found.items))
    found.items = in_phases(found.items)
    return found


def _chosen(candidates: list[Keys], lists: dict[Keys, Node], takes_all: bool) -> list[Keys]:
    """Those in which not all is done, or else the first."""
    chosen = [keys for keys in candidates if len(candidates) == 1 or _may_be_open(lists[keys])] or candidates[:1]
    if len(chosen) > 1 and not takes_all:
        *others, last = (f"`{'.'.join(keys)}`" for keys in chosen)
        where = f"{'both ' * (len(others) == 1)}{one_line(', '.join(others), 600)} and {last}"
        has = "has" if all(_records_in(lists[keys]) for keys in chosen) else "may have"
        cause = f"{has} open tasks under {where}; pick one with --list, or take them all with `--list all`"
        raise Unreadable(cause, lists[chosen[1]].line)
    return chosen


def _backlog_in(text: str) -> Node:
    """The tree. A file with no known field that is not YAML, or is one long text, is likely to be misnamed."""
    way = "if it is prose or an outline, name the file `.md`"
    try:
        root = as_one_tree(_documents(text))
    except Unreadable as error:
        has_fields = text.lstrip().startswith(("{", "[")) or any(map(role_of, re.findall(r"(?m)^[- ]*(\w+):", text)))
        if has_fields or isinstance(error, TooLarge):
            raise
        raise Unreadable(f"{error}; or, {way}", error.line) from None
    if isinstance(root.content, str) and not root.is_null:
        raise Unreadable(f"is one text, and holds no list; start each task with `- `, or, {way}", root.line)
    return root


def _needed_from(other: Node, reason: str, items: Sequence[Item]) -> list[Item]:
    """The records of another list that these items need, as when finished work is moved to `completed`."""
    unknown = {need for item in items for need in item.needs} - {item.id for item in items}
    records = (_records_in(other) or []) if unknown else []
    return [
        evolve(item, closed=item.closed or reason, size=0, parent=None, list_name=items[0].list_name)
        for item in records
        if item.id in unknown
    ]


def _records_in(node: Node) -> list[Item] | None:
    """Those of a list that may not be the one to read, or None if it has a fault."""
    found = Contents()
    try:
        _add_list(found, node, {})
    except Unreadable:
        return None
    return found.items


def _may_be_open(node: Node) -> bool:
    records = _records_in(node)
    return records is None or not all(item.closed for item in records)


def read_json_lines(text: str) -> Contents:
    """One JSON record, or one text, on each line."""
    found = Contents()
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                value = json.loads(line.strip(), parse_int=str, parse_float=str, object_pairs_hook=_without_duplicates)
                value = freeze(value, depth=sizes.DEPTH, size=sizes.TASKS_FILE_BYTES)
            except json.JSONDecodeError as error:
                cause = f"is not valid JSON Lines: {error.msg}, at column {error.colno}"
                raise Unreadable(f"{cause}; write one whole record on each line", number) from None
            except RecursionError:
                raise Unreadable(f"is nested deeper than the limit of {sizes.DEPTH} levels", number) from None
            except ValueError as error:
                raise Unreadable(str(error), number) from None
            add_item_or_group(found, value, number)
    found.items = in_phases(found.items)
    return found


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError(f"has the duplicate key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r}; keep one")
    return record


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


def _add_list(found: Contents, node: Node, hashes: Hashes) -> None:
    for item in node.content if isinstance(node.content, list) else ():
        add_item_or_group(found, _plain(item, True, hashes), item.line or 1)
