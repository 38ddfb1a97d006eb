"""Read a report, or one field of it, that is written as YAML."""

import re
from typing import TYPE_CHECKING, Any

from phasegate.contract import sizes
from phasegate.replies import spelling
from phasegate.replies.raw_report import RawReport
from phasegate.text.decoding import Unreadable

if TYPE_CHECKING:
    from phasegate.text.yaml_tree import Node

_KEY = r"[a-z][a-z0-9_]{0,60}"
_OPENS = re.compile(rf"""(?:\{{\s*+'?{_KEY}'?|["']?{_KEY}["']?):\s|---\s|#.*\n["']?{_KEY}["']?:\s""")
# YAML would take "fixed #12" for "fixed" and a comment. The reader of labels keeps it.
_NOT_A_COMMENT = re.compile(r" #\w")


def yaml_report(text: str) -> RawReport | None:
    """The whole report that a text is, if all of it is YAML with keys such as a program writes."""
    if not _OPENS.match(text.lstrip()) or _NOT_A_COMMENT.search(text) or not (root := _tree(text)):
        return None
    if isinstance(root.content, dict) and list(root.content) == ["result"]:
        root = root.content["result"]
    if not isinstance(root.content, dict) or not all(re.fullmatch(_KEY, key) for key in root.content):
        return None
    pairs = [(key, _value(key, node)) for key, node in root.content.items()]
    # An empty field may be where the text was cut, and a report under another key may be the real one.
    if any(value is None or (key != "data" and _holds_report(value)) for key, value in pairs):
        return None
    raw = RawReport(pairs)
    return raw if raw.is_whole else None


def yaml_field(name: str, source: str) -> Any:
    """The value of a field, from what follows its label. None if that is not YAML."""
    root = _tree(f"field: {source}")
    if root and isinstance(root.content, dict) and len(root.content) == 1:
        return _value(name, root.content["field"])
    return None


def _holds_report(value: object) -> bool:
    return isinstance(value, dict) and RawReport.of(value).is_report


def _tree(text: str) -> "Node | None":
    from phasegate.text.yaml_tree import parse

    try:
        return parse(text, size=sizes.OUTCOME_BYTES, depth=sizes.DEPTH + 2)
    except Unreadable:
        return None


def _value(key: str, node: "Node") -> Any:
    """YAML has no way to say that `41` or `pytest: 3 passed` is text, so the field's own type decides."""
    name = spelling.plain_name(key)
    if name not in spelling.FIELDS or name in ("data", "errors") or node.is_null:
        return node.value
    return [_text(item) for item in node.content] if isinstance(node.content, list) else _text(node)


def _text(node: "Node") -> Any:
    if isinstance(node.content, str):
        return node.content.strip()
    if isinstance(node.content, dict) and len(node.content) == 1:
        ((key, value),) = node.content.items()
        if isinstance(value.content, str):
            return f"{key}: {value.content.strip()}"
    return node.value
