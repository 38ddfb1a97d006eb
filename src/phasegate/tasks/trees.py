"""Find the lists in a JSON or YAML tree, and tell which of them hold tasks."""

import re
from collections.abc import Iterator

from phasegate.tasks.fields import OTHER_TITLES, holds_wording, role_of
from phasegate.tasks.items import DONE
from phasegate.tasks.statuses import CLOSED, DEFERRED, FINISHED, OPEN, names, plain_name, reason_to_close
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line
from phasegate.text.yaml_tree import Node

_LIST_NAMES = names("tasks, epics, user stories, stories, issues, items, features, tickets, backlog, to do, todos")
_NOT_TASKS = names("epics, milestones, phases, sprints, releases, risks, decisions, questions, projects, users, agents")
_NAMES_WORK = (
    r"(?:task|todo|bug|fix|issue|feature|improvement|enhancement|chore|ticket|item|step)e?s$|stories$"
    r"|todo|backlog|roadmap|debt$|priority$|^(?:phase|sprint|milestone|wave|p|document)\d"
)
_NAMES_NOTES = (
    r"notes?$|rules|guidelines|conventions|constraints|goals|principles|references|context|assumptions|criteria"
)

Keys = tuple[str, ...]


def as_one_tree(documents: list[Node]) -> Node:
    """Several documents are one list if all are lists or all are records, and otherwise each has a key."""
    if len(documents) == 1:
        return documents[0]
    if all(map(_items, documents)):
        return Node([item for document in documents for item in _items(document)], 1)
    if all(map(_is_task, documents)):
        return Node(documents, 1)
    return Node({f"document {number}": document for number, document in enumerate(documents, 1)}, 1)


def lists_in(node: Node, keys: Keys) -> Iterator[tuple[Keys, Node]]:
    """Each list that is not inside another, with the keys that lead to it. Records under their ids are a list."""
    fields = _fields(node)
    if isinstance(node.content, list):
        yield keys, node
    elif _has_tasks_as_keys(node, keys):
        records = [Node({"key": Node(key, quoted=True), **_fields(part)}, part.line) for key, part in fields.items()]
        yield keys, Node(records, node.line)
    else:
        for key, inner in fields.items():
            is_empty_list = inner.is_null and key == "tasks"
            yield from lists_in(Node([], inner.line) if is_empty_list else inner, (*keys, key))


def _has_tasks_as_keys(node: Node, keys: Keys) -> bool:
    parts, name = _fields(node).values(), _name_of(keys)
    if not parts or not all(map(_is_task, parts)) or any(plain_name(key) in OPEN for key in _fields(node)):
        return False
    return name in (*OPEN, "tasks") or (len(parts) > 1 and (name in _LIST_NAMES or all(map(_status_of, parts))))


def lists_named(name: str, lists: dict[Keys, Node]) -> list[Keys]:
    """The lists that have this path, or this key in their path, as a tag of Task Master is."""
    found = [keys for keys in lists if name == ".".join(keys)] or [keys for keys in lists if name in keys]
    if not found:
        raise Unreadable(f"has no list {name!r} (its named lists are: {_shown(lists) or 'none'})")
    return [keys for keys in found if keys and plain_name(keys[-1]) in _LIST_NAMES] or found


def lists_of_tasks(root: Node, lists: dict[Keys, Node], *, takes_all: bool) -> list[Keys]:
    """The lists that could be the tasks, with their rivals. Unless `takes_all`, a list of texts needs a usual name."""
    if () in lists:
        return [()]
    parts = _fields(root).values()
    if (
        parts
        and all(_status_of(part) and "tasks" not in _fields(part) for part in parts)
        and not any(_fields_in(inner) for part in parts for inner in _inner_lists(part))
    ):
        way = "if it has its tasks as keys, start each as `- id: KEY`, and otherwise pick a list with --list"
        raise Unreadable(f"has a status under each key; {way}", root.line)
    lists = {keys: node for keys, node in lists.items() if role_of(keys[-1]) not in ("needs", "blocks", "labels")}
    # The keys may be the columns of a board.
    still_open = {keys: node for keys, node in lists.items() if not why_closed(root, keys)}
    if lists and not still_open:
        return list(lists)[:1]
    lists = still_open
    usual = [keys for keys in lists if _name_of(keys) in _LIST_NAMES + OPEN or keys[-1].startswith("document ")]
    if named := [("tasks",)] if ("tasks",) in lists else usual or _lists_of_records(root, lists):
        return [keys for keys, node in lists.items() if keys in named or _may_be_work(keys, node, lists[named[0]])]
    work = [keys for keys in lists if not re.search(_NAMES_NOTES, _name_of(keys))]
    if lists and takes_all:
        return work or list(lists)
    if len(_fields(root)) == 1 and work == [tuple(_fields(root))]:
        return work
    if len(lists) > 1:
        cause = f"has several lists ({_shown(lists)}), and none is called `tasks`"
        raise Unreadable(f"{cause}; pick one with --list, or take them all with `--list all`")
    way = f"if `{_shown(lists)}` lists them, pick it with --list, and " if lists else ""
    as_keys = "if its tasks are keys, start each as `- id: KEY`"
    way += "if it is one task, put it in a list" if _is_task(root) else as_keys
    raise Unreadable(f"holds no list that is called `tasks` or the like; {way}", root.line)


def _lists_of_records(root: Node, lists: dict[Keys, Node]) -> list[Keys]:
    """Those with wording, if any has. A lone task's are its comments and the like, so under a title they need more."""
    found = [keys for keys, node in lists.items() if _fields_in(node)]
    worded = [keys for keys in found if _has_wording(lists[keys])]
    if not any(key == "title" or role_of(key) == "id" for key in _fields(root)):
        return worded or found
    tracked = [keys for keys in worded if {"status", "done", "priority"} & set(map(role_of, _fields_in(lists[keys])))]
    return [] if _status_of(root) else [keys for keys in tracked if not role_of(keys[-1])]


def _shown(lists: dict[Keys, Node]) -> str:
    return one_line(", ".join(".".join(keys) for keys in lists), 400)


def _may_be_work(keys: Keys, node: Node, tasks: Node) -> bool:
    """Whether a list beside the tasks holds tasks, is named as work, has an open status, or is much like them."""
    name, items = _name_of(keys), _items(node)
    if any(_has_wording(inner) for item in items for inner in _inner_lists(item)):
        return True
    if name.endswith(_NOT_TASKS) or not _has_wording(node):
        return False
    if name in OPEN or re.search(_NAMES_WORK, name) or any(plain_name(_status_of(item)) in OPEN for item in items):
        return True
    mine, theirs = _fields_in(node), _fields_in(tasks)
    if not (mine or theirs):
        return not re.search(_NAMES_NOTES, name)
    return len(mine & theirs) > 1 and 3 * len(mine & theirs) >= 2 * len(mine | theirs)


def why_closed(root: Node, keys: Keys) -> str | None:
    """Why a list is not to be done, by a key above it or by the status that stands beside one."""
    node = root
    for key in keys:
        node = _fields(node)[key]
        if plain_name(key).startswith(FINISHED):
            return DONE
        for word in (key, _status_of(node)):
            if plain_name(word) in CLOSED + DEFERRED:
                return reason_to_close(word)
    return None


def _is_task(node: Node) -> bool:
    """Whether it is a record with wording, and holds no tasks of its own."""
    has_wording = any(holds_wording(key) and isinstance(part.content, str) for key, part in _fields(node).items())
    return has_wording and not _inner_lists(node)


def _inner_lists(node: Node) -> list[Node]:
    return [part for key, part in _fields(node).items() if plain_name(key) in _LIST_NAMES]


def _has_wording(node: Node) -> bool:
    """Whether a list says what to do, where one of ids or names has no more than a word in each item."""
    texts = [item.content for item in _items(node) if isinstance(item.content, str)]
    keys = {key for item in _items(node) for key in _fields(item)}
    return any(" " in text for text in texts) or any(holds_wording(k) or plain_name(k) in OTHER_TITLES for k in keys)


def _name_of(keys: Keys) -> str:
    return plain_name(keys[-1]).removesuffix("list") if keys else ""


def _status_of(node: Node) -> str:
    said = (part.content for key, part in _fields(node).items() if role_of(key) == "status")
    return next((status for status in said if isinstance(status, str)), "")


def _fields_in(node: Node) -> set[str]:
    """Those of a list's first item, if all of its items are records."""
    records = [item.content for item in _items(node) if isinstance(item.content, dict)]
    return set(records[0]) if records and len(records) == len(_items(node)) else set()


def _fields(node: Node) -> dict[str, Node]:
    return node.content if isinstance(node.content, dict) else {}


def _items(node: Node) -> list[Node]:
    return node.content if isinstance(node.content, list) else []
