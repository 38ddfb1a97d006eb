"""YAML or JSON as a tree that knows its lines and leaves each scalar as it was written.

PyYAML's own loader reads `on` as True and `1:30` as 90, lets a duplicate key win, and expands
aliases without bound. Building the tree from its parser's events avoids all four. `yaml.compose` would
build a whole document, however vast or deep, before any limit could be applied to it.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml
from attrs import Factory, define

from phasegate.text.decoding import TooLarge, Unreadable

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_INTEGER = re.compile(r"[-+]?[0-9]{1,100}")
_DECIMAL = re.compile(r"[-+]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:[eE][-+]?[0-9]{1,2})?")


@define
class Node:
    """A mapping of nodes, a list of nodes, or a scalar's text."""

    content: dict[str, Node] | list[Node] | str
    line: int | None = None
    file: str | None = None
    quoted: bool = False
    size: int = 1
    height: int = 0

    @property
    def value(self) -> Any:
        """Ordinary data, with scalars typed as YAML 1.2 types them."""
        content = self.content
        if isinstance(content, dict):
            return {key: node.value for key, node in content.items()}
        if isinstance(content, list):
            return [node.value for node in content]
        if self.quoted:
            return content
        if _DECIMAL.fullmatch(content):
            return int(content) if _INTEGER.fullmatch(content) else float(content)
        return _WORDS.get(content.lower(), content)

    @property
    def is_null(self) -> bool:
        return isinstance(self.content, str) and self.value is None


def parse(
    text: str, *, size: int, depth: int, file: str | None = None, duplicates: list[Unreadable] | None = None
) -> Node:
    """Read one document, of at most `size` characters once its aliases are expanded.

    A duplicate key is added to `duplicates` if that is given. Any other fault raises `Unreadable`.
    """
    first, *others = documents(text, size=size, depth=depth, file=file, duplicates=duplicates)
    if others:
        raise Unreadable("holds a second document, after a `---`; keep only one in the file", others[0].line)
    return first


def documents(
    text: str,
    *,
    size: int,
    depth: int,
    values: int | None = None,
    file: str | None = None,
    duplicates: list[Unreadable] | None = None,
) -> list[Node]:
    """As `parse`, for each document that is not empty, or else one null. The limits hold for all together.

    `values` limits the number of keys and values, each of which takes time to build however short it is.
    """
    try:
        events = yaml.parse(_json_as_yaml(text), _LOADER)
        return _Builder(events, size, depth, values or size, file, duplicates).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = error.problem or ""
        # The parser often notices a fault only on the line after it.
        near = "\n".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1]) if mark else ""
        if re.search(r"(?m)^ *(```|//)", near):
            cause = "remove the Markdown fence or `//` comment"
        elif re.search(r"(?m)^<{7} ", text):
            cause = "it has the markers of a merge conflict; resolve that"
        elif "\xa0" in near:
            cause = "there is a no-break space here or just above; type it again as a plain one"
        elif mark and text[mark.index : mark.index + 1] == "\t":
            cause = "a tab stands where YAML needs spaces"
        elif mark and (first := text[mark.index : mark.index + 1]) in ("@", "`", "%"):
            cause = f"a text starts with {first!r}; put it in quotes"
        elif "scanning an alias" in (error.context or ""):
            cause = "quote text that starts with '*'"
        elif "nesting depth" in cause:
            cause = f"it is nested deeper than the limit of {depth} levels"
        elif "mapping values are not allowed" in cause:
            cause += "; check the indentation, and quote any text that holds ': '"
        else:
            if error.context and error.context_mark:
                cause += f" {error.context} that starts on line {error.context_mark.line + 1}"
            cause += "; check the indentation, quotes, commas and brackets up to here"
        raise Unreadable(f"is not valid YAML or JSON: {cause}", mark.line + 1 if mark else None) from None
    except Unreadable:
        raise
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        cause, line = f"{str(error).splitlines()[0]}; check the escapes in its quoted texts", None
        if found := _CONTROL.search(text):
            cause = f"it has the unprintable character U+{ord(found[0]):04X}; remove that"
            line = text.count("\n", 0, found.start()) + 1
        raise Unreadable(f"is not valid YAML or JSON: {cause}", line) from None


def _json_as_yaml(text: str) -> str:
    """Rewrite, line for line, what JSON allows and YAML does not: tabs, surrogate pairs and some raw characters."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    escapes = r"(?i)(\\ud[89ab]..\\ud[c-f]..)|\\."
    text = re.sub(escapes, lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], text.replace("\t", " "))
    return re.sub(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text)


@define
class _Builder:
    """Builds nodes from the parser's events, within the limits that `parse` was given."""

    events: Iterator[Any]
    size: int
    depth: int
    values: int
    file: str | None
    duplicates: list[Unreadable] | None
    anchors: dict[str, Node] = Factory(dict)
    used: int = 0
    built: int = 0

    def documents(self) -> list[Node]:
        roots = (self.node(next(self.events), 1) for e in self.events if isinstance(e, yaml.DocumentStartEvent))
        return [root for root in roots if not root.is_null] or [Node("", 1, self.file)]

    def node(self, event: Any, level: int) -> Node:
        line, before = event.start_mark.line + 1, self.used
        if isinstance(event, yaml.AliasEvent):
            if (node := self.anchors.get(event.anchor or "")) is None:
                cause = f"uses the alias *{event.anchor}, which no earlier anchor defines"
                raise Unreadable(f"{cause}; quote text that starts with '*'", line)
            self.charge(node.size, level - 1 + node.height, line)
            return node
        if event.tag and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|null|map|seq)", event.tag):
            raise Unreadable(f"has the tag {event.tag}; quote text that starts with '!'", line)
        if isinstance(event, yaml.ScalarEvent):
            self.charge(len(event.value) + 1, 0, line)
            node = Node(event.value, line, self.file, bool(event.style) or str(event.tag).endswith("str"))
        else:
            self.charge(1, level, line)
            items = []
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                items.append(self.node(inner, level + 1))
            content = items if isinstance(event, yaml.SequenceStartEvent) else self.mapping(items)
            node = Node(content, line, self.file, height=1 + max((item.height for item in items), default=0))
        node.size = self.used - before
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def mapping(self, items: list[Node]) -> dict[str, Node]:
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, node in zip(items[::2], items[1::2], strict=True):
            if not isinstance(key.content, str):
                raise Unreadable("has a key that is not text; quote text that starts with '{'", key.line)
            if key.content == "<<" and not key.quoted:
                for base in node.content if isinstance(node.content, list) else [node]:
                    if not isinstance(base.content, dict):
                        raise Unreadable("merges something that is not a mapping with `<<`; remove that", key.line)
                    merged = base.content | merged
            elif key.content in own:
                first = own[key.content].line
                duplicate = Unreadable(f"has the duplicate key {key.content!r} (first on line {first})", key.line)
                if self.duplicates is None:
                    raise Unreadable(f"{duplicate}; keep one, or start a new item with `- `", key.line)
                self.duplicates.append(duplicate)
            else:
                # A value is known by the line of its key.
                own[key.content] = Node(node.content, key.line, self.file, node.quoted)
        return merged | own

    def charge(self, size: int, level: int, line: int) -> None:
        self.used += size
        self.built += 1
        if self.used > self.size:
            raise TooLarge(f"is larger than the limit of {self.size // 2**20} MiB (aliases expanded)", line)
        if self.built > self.values:
            raise TooLarge(f"has more than the limit of {self.values:,} keys and values", line)
        if level > self.depth:
            raise Unreadable(f"is nested deeper than the limit of {self.depth} levels", line)
