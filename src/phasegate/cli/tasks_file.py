"""Tasks as people keep them: one a line, a Markdown list or checklist, or a JSON or YAML list."""

from __future__ import annotations

import io
import re
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import define

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.text.decoding import Unreadable, decode, read_limited
from phasegate.text.phrases import without_escapes

if TYPE_CHECKING:
    from phasegate.text.yaml_tree import Node

_FILE_BYTES = 16 * sizes.MIB
_FILE_VALUES = 20 * sizes.TASKS
_FORMS = "Give one task a line, a Markdown list, or a JSON or YAML list of text."
_TOO_MANY = f"has more than the limit of {sizes.TASKS:,} tasks"

_BULLET = r"(?:[-*+•\u2013]|\d{1,9}[.)])(?:\s+|$)"
_BOX = r"\[(?P<box>[\sxX✓✔]?)\](?:\s+|$)"
_ITEM = rf"(?=\S)(?P<bullet>{_BULLET})?(?:{_BOX})?"
_TITLE = r"#+(?:\s|$)|#+[^\W\d]"
_RULE = r"(?:[-*_=]\s*){3,}"
_FRONT_MATTER = r"\A\s*---[ \t]*\n[\w-]+:(?s:.*?)\n(?:---|\.\.\.)[ \t]*(?=\n|\Z)"
_TEXT_KEYS = ("task", "text", "title")


def read_tasks(path: Path) -> list[str]:
    """The tasks that are still to do, in order. Raises `InvalidArgument`."""
    try:
        with path.open("rb") as stream:
            text = without_escapes(decode(read_limited(stream, _FILE_BYTES)))
        if "\0" in text:
            raise Unreadable("is not a text file")
        suffix = path.suffix.lower()
        if suffix in (".json", ".yaml", ".yml") or re.match(r'\s*(?:\[\s*["{]|\{\s*"|\[\s*\]\s*\Z)', text):
            found: Iterable[str] = _from_data(text)
        else:
            found = _from_text(text, markdown=suffix in (".md", ".markdown"))
        tasks = list(islice(found, sizes.TASKS + 1))
        if len(tasks) > sizes.TASKS:
            raise Unreadable(_TOO_MANY)
        if not tasks:
            raise Unreadable("holds no tasks")
    except OSError as error:
        message = f"The tasks file {path} cannot be read: {error.strerror}."
        raise InvalidArgument(message, "Check its path and its permissions.") from None
    except _AllTicked:
        message = f"Every task in {path} is ticked as done."
        raise InvalidArgument(message, "Untick a task, or add one.") from None
    except Unreadable as error:
        place = f"{path}, line {error.line}," if error.line else path
        recovery = "Split it between several runs." if "limit of" in str(error) else _FORMS
        raise InvalidArgument(f"The tasks file {place} {error}.", recovery) from None
    return tasks


class _AllTicked(Exception):
    pass


def _from_data(text: str) -> Iterator[str]:
    from phasegate.text.yaml_tree import parse

    root = parse(text, size=_FILE_BYTES, depth=sizes.DEPTH, values=_FILE_VALUES)
    if isinstance(root.content, dict) and "tasks" in root.content:
        root = root.content["tasks"]
    if root.is_null:
        return
    if not isinstance(root.content, list):
        raise Unreadable("holds no list, either alone or under `tasks`", root.line)
    lines = text.split("\n")
    for node in root.content:
        yield _item_text(node, lines)


def _item_text(node: Node, lines: list[str]) -> str:
    label, leaf = "", node
    if isinstance(node.content, dict) and len(node.content) == 1:
        # YAML takes `- Fix: the thing` for a mapping.
        ((key, leaf),) = node.content.items()
        label = "" if key in _TEXT_KEYS else f"{key}: "
    if not isinstance(leaf.content, str):
        raise Unreadable("has an item that is a list or an object, where a task's text should be", node.line)
    if leaf.is_null or not leaf.content.strip():
        raise Unreadable("has an empty item", node.line)
    text = leaf.content.strip()
    if not leaf.quoted and leaf.line and leaf.line <= len(lines):
        # YAML takes the end of `- Fix #12` for a comment.
        line = lines[leaf.line - 1]
        if re.match(r" *-", line) and (lost := re.match(r" +#\d.*", line.partition(text)[2])):
            text += re.split(r" # ", lost[0])[0].rstrip()
    return label + text


@define
class _Entry:
    """A line at the margin, with the lines that belong to it."""

    line: int
    indent: int
    text: str
    listed: bool
    box: str | None
    below: list[str]

    @property
    def is_done(self) -> bool:
        marks = (re.match(_ITEM, line.strip()) for line in self.below)
        boxes = [mark["box"].strip() for mark in marks if mark and mark["box"] is not None]
        ticked = bool((self.box or "").strip() or re.fullmatch(r"~~[^~]+~~", self.text))
        if ticked and not all(boxes):
            raise Unreadable("has a ticked task with an unticked item under it; tick both or neither", self.line)
        return ticked or (self.box is None and bool(boxes) and all(boxes))

    @property
    def task(self) -> str:
        return "\n".join([self.text, textwrap.dedent("\n".join(self.below))]).strip()


def _from_text(text: str, *, markdown: bool) -> Iterator[str]:
    text = re.sub(_FRONT_MATTER, _blanked, text)
    text = re.sub(r"(?ms)^[ \t]*<!--.*?(?:-->|\Z)|[ \t]<!--[^\n]{0,500}?-->[ \t]*$", _blanked, text)
    # No more than the limit is ever needed, so a vast file is not read to its end for this.
    has_list = any(entry.listed for entry in islice(_entries(text, markdown), sizes.TASKS + 1))
    left = done = 0
    for number, entry in enumerate(_entries(text, markdown)):
        if not entry.listed:
            introduces = entry.text.endswith(":") and not entry.below
            is_title = number == 0 and (introduces or has_list)
            if is_title or (has_list and (markdown or introduces)):
                continue
            if has_list:
                cause = "has a plain line among list items; make it an item, or a title with `#`"
                raise Unreadable(cause, entry.line)
        if entry.is_done:
            done += 1
        elif entry.task:
            left += 1
            yield entry.task
    if done and not left:
        raise _AllTicked


def _blanked(match: re.Match[str]) -> str:
    """Nothing, on as many lines, so that the line numbers still hold."""
    if match[0].lstrip().startswith("<!--") and not match[0].rstrip().endswith("-->"):
        line = match.string.count("\n", 0, match.start()) + 1
        raise Unreadable("opens a comment with `<!--` and never closes it", line)
    return "\n" * match[0].count("\n")


def _entries(text: str, markdown: bool) -> Iterator[_Entry]:
    entry: _Entry | None = None
    fence, opened_on, gap, count = "", 0, False, 0
    for number, raw in enumerate(io.StringIO(text), 1):
        line = raw.rstrip().expandtabs(4) if raw.startswith(("\t", " ")) else raw.rstrip()
        words = line.lstrip()
        indent = len(line) - len(words)
        opening = None if fence else re.match(r"(`{3,}|~{3,})[^`~]*$", words)
        if fence or opening:
            if opening:
                fence, opened_on = opening[1], number
            elif words.startswith(fence):
                fence = ""
            if entry:
                entry.below.append(line)
        elif not words:
            gap = True
            continue
        elif entry and indent > entry.indent + 1 and (entry.listed or not re.match(_BULLET, words)):
            entry.below += [""] * gap + [line]
        elif re.fullmatch(_RULE, words) or re.match(_TITLE, words):
            underlined = entry and not entry.listed and not gap and words[0] in "=-"
            if entry and not (underlined and (markdown or count == 1)):
                yield entry
            entry = None
        elif words.startswith("|") and words.endswith("|"):
            raise Unreadable("has a table, and it is not clear which column holds the tasks", number)
        else:
            mark = re.match(_ITEM, words)
            # As in Markdown, only a list that starts at 1 can follow a plain line directly.
            if entry and not (entry.listed or gap) and re.match(r"(?![01][.)])\d", words):
                mark = None
            listed = bool(mark and mark.end())
            if entry and entry.listed and markdown and not listed and not gap:
                entry.below.append(line)  # Markdown lets an item run on without indentation.
            else:
                if entry:
                    yield entry
                box, start = (mark["box"], mark.end()) if mark else (None, 0)
                entry, count = _Entry(number, indent, words[start:], listed, box, []), count + 1
        gap = False
    if fence:
        raise Unreadable("opens a code fence and never closes it", opened_on)
    if entry:
        yield entry
