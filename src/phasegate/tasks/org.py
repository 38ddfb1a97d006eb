"""Org mode, read as the Markdown checklist that says the same, line for line."""

import re

from attrs import evolve

from phasegate.tasks import marks
from phasegate.tasks.closing import NOTES
from phasegate.tasks.doubts.refusal import read_beyond_doubt
from phasegate.tasks.items import Contents
from phasegate.tasks.priorities import rank_of
from phasegate.tasks.sections import ALL, HEADINGS
from phasegate.tasks.statuses import CLOSED, DEFERRED, OPEN, plain_name
from phasegate.text.decoding import Unreadable

_HEADLINE = re.compile(r"(\*+)\s+(\S*)\s*(.*)")
_BLOCK_EDGE = re.compile(r"(?i) *#\+(?:begin|end)_")


def read_org(text: str, list_name: str | None) -> Contents:
    """A headline with a keyword such as TODO is a task, with all that is under it. Any other is a heading."""
    declared = _declared_keywords(text)
    lines: list[str] = []
    task_level = 0
    indent = ""
    for line in text.split("\n"):
        if headline := _HEADLINE.fullmatch(line):
            stars, first, rest = headline.groups()
            task_level = task_level if len(stars) > task_level else 0
            box = (declared.get(first) or _usual_box(first)) if rest else None
            task_level = task_level or (len(stars) if box else 0)
            indent = "  " * min(2, len(stars) - task_level + 1) if task_level else ""
            mark = f"{indent[2:]}-" if task_level else "#" * min(6, len(stars))
            lines.append(f"{mark} {box or first} {rest}")
        elif _BLOCK_EDGE.match(line):
            lines.append(f"{indent}```")
        else:
            lines.append("" if line.startswith(("#+", "# ")) else indent + line)
    found = read_beyond_doubt("\n".join(lines), list_name, markdown=True, org=True)
    if not found.items:
        raise Unreadable("has no list, and no headline marked TODO; mark each task, as in `* TODO Add tests`")
    written = text.split("\n")
    for item in found.items:
        if not item.closed and (link := re.search(r"(?im)^ *:(?:blocker|trigger|depends|ordered):", item.text)):
            cause = (
                f"has a task with `{link[0].strip()}`, which is not read; number the tasks, and write `(depends on T1)`"
            )
            raise Unreadable(cause, item.line)
        if not item.closed and _HEADLINE.match(written[item.line - 1]) and marks.tick_of(lines[item.line - 1]):
            cause = "has a headline that is done, with an open task or box under it; close that, or open the headline"
            raise Unreadable(cause, item.line)
    # Where headlines are the tasks, a list with no boxes is notes, even if it touches one.
    is_marked = [marks.tick_of(lines[item.line - 1].lstrip("#")) is not None for item in found.items]
    if any(is_marked) and list_name not in (ALL, HEADINGS):
        pairs = zip(found.items, is_marked, strict=True)
        found.items = [item if marked else evolve(item, closed=item.closed or NOTES) for item, marked in pairs]
    found.left_out = [evolve(part, text=written[part.line - 1]) for part in found.left_out]
    # In Org, a headline with no priority has the middle one.
    found.items = [evolve(item, priority=rank_of("B")) if item.priority is None else item for item in found.items]
    return found


def _declared_keywords(text: str) -> dict[str, str]:
    """The box for each keyword of a line such as `#+TODO: NEXT WAIT | DONE`. With no bar, only the last is done."""
    boxes: dict[str, str] = {}
    for listed in re.findall(r"(?im)^#\+(?:seq_|typ_)?todo:(.*)", text):
        words = re.sub(r"\(.*?\)", "", listed).replace("|", " | ").split()
        first_done = words.index("|") if "|" in words else len(words) - 1
        boxes |= {word: "[ ]" if index < first_done else "[x]" for index, word in enumerate(words) if word != "|"}
    return boxes


def _usual_box(word: str) -> str | None:
    name = plain_name(word) if re.fullmatch(r"[A-Z_-]+", word) else ""
    return "[x]" if name in CLOSED + DEFERRED else "[ ]" if name in OPEN else None
