"""The value under a label or a heading: a line, a paragraph, bullets, a fence, or a piece of YAML."""

import re
import textwrap
from typing import Any

from phasegate.replies import error_reply, json_values, spelling
from phasegate.replies.scanner import LITERAL
from phasegate.replies.yaml_form import yaml_field

BULLET = r"(?:[-*+•]|\d{1,3}[.)])[ \t]++"
UNCLOSED: Any = object()
"""Stands for a value that opens a bracket or a quotation and does not close it."""

_BULLET = re.compile(rf"{BULLET}(?:\[[xX]\] )?")
_RULE = re.compile(r"[-*_=]{3,}|\.\.\.")
_OTHER_LABEL = re.compile(r"[*_]{0,2}\w[\w ]{0,30}[*_]{0,2}:[*_]{0,2}(?:\s|$)")
_WRAPPED = re.compile(r"\*\*([^*]+)\*\*|`([^`]+)`")
_BLOCK_SCALAR = re.compile(r"[|>][-+]?")
_EMPTY = ("-", "\u2013", "\u2014")


def value_of(name: str, inline: str, body: str) -> Any:
    """A field's items, from the rest of its label's line and the lines below. [] if there are none."""
    lines = _own_lines(inline, body)
    if name in ("errors", "data"):
        return _structure(name, inline, lines)
    first = inline or (lines[0].strip() if lines else "")
    if first.startswith(("[", '"', "'")) or _BLOCK_SCALAR.fullmatch(inline):
        source = "\n ".join([inline, *lines])
        if (value := yaml_field(name, source)) is not None:
            return value
        if _is_open(source.strip()):
            return UNCLOSED
    items = _items(inline, lines)
    return UNCLOSED if items and _is_open(items[-1]) else items


def bare(text: str) -> str:
    """The text without bold or backticks round the whole of it."""
    text = text.strip()
    for _ in range(2):
        if wrapped := _WRAPPED.fullmatch(text):
            text = (wrapped[1] or wrapped[2]).strip()
    return text


def _is_open(text: str) -> bool:
    if text.startswith("["):
        return text.count("[") > text.count("]")
    return text.startswith(('"', "'")) and text.count(text[0]) == 1


def _own_lines(inline: str, body: str) -> list[str]:
    """The lines that belong to the field, without the prose that follows it."""
    lines: list[str] = []
    listed = gap = False
    for line in body.split("\n")[1:]:
        if not (text := line.strip()):
            gap = True
            continue
        if _RULE.fullmatch(text) and not line[0].isspace():
            if lines or inline or gap:
                break
            continue  # It underlines the heading.
        is_bullet = bool(_BULLET.match(text))
        attached = is_bullet or line[0].isspace() or line[0] == LITERAL
        closed = inline or listed or (lines and spelling.says_none(lines[:1]))
        if not attached and closed and (gap or _OTHER_LABEL.match(text) or spelling.says_none([inline])):
            break
        lines.append(line)
        listed, gap = listed or is_bullet, False
    return lines


def _items(inline: str, lines: list[str]) -> list[str]:
    """An item for each bullet, fence or plain line. An indented line carries on the item above."""
    items = [[inline]] if inline else []
    margin = min((len(line) - len(line.lstrip()) for line in lines), default=0)
    fenced = False
    for line in lines:
        text = line.strip()
        if line[0] == LITERAL:
            if not fenced:
                items.append([])
            items[-1].append(f"\n{line[1:]}")
        elif bullet := _BULLET.match(text):
            items.append([text[bullet.end() :]])
        elif items and (line[margin].isspace() or (inline and margin)):
            items[-1].append(f" {text}")
        elif not text.startswith("#"):
            items.append([text])
        fenced = line[0] == LITERAL
    texts = (_unquoted(bare("".join(item))) for item in items)
    return ["none" if text in _EMPTY else text for text in texts if text]


def _unquoted(text: str) -> str:
    quoted = len(text) > 1 and text[0] in "\"'" and text[0] == text[-1] and text.count(text[0]) == 2
    return text[1:-1].strip() if quoted else text


def _structure(name: str, inline: str, lines: list[str]) -> Any:
    """`errors` or `data`, as JSON, as YAML, or as bullets of labels."""
    source = "\n".join([inline, textwrap.dedent("\n".join(lines).replace(LITERAL, ""))])
    if (value := json_values.whole_value(bare(source))) is not None:
        return value
    items = _items(inline, lines)
    if items == ["0"] or spelling.says_none(items, remarks=True):
        return []
    value = yaml_field(name, source.replace("\n", "\n "))
    if name == "errors":
        labelled = _labelled_errors(source)
        if len(error_reply.well_formed([labelled])) > len(error_reply.well_formed([value])) or not value:
            value = labelled or None
    return items if value is None else value


def _labelled_errors(source: str) -> list[dict[str, str]]:
    """Error reports from lines such as `- **Error code:** slow-query`. A repeated label starts the next."""
    reports: list[dict[str, str]] = []
    for line in source.split("\n"):
        label, colon, value = line.partition(":")
        if colon and (key := error_reply.KEYS.get(spelling.plain_name(label).lstrip("0123456789"))):
            if not reports or key in reports[-1]:
                reports.append({})
            reports[-1][key] = _unquoted(bare(value.removeprefix("** ")))
    return [] if "{" in source.partition(":")[0] else reports
