"""Refuse a text file whose tasks cannot be told from its notes, or from its finished work.

A box, an Org keyword or a `Task 1` heading marks a task. With no such mark, only a heading can vouch for a list.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from phasegate.tasks import sections
from phasegate.tasks.items import Item
from phasegate.tasks.outline import Block
from phasegate.tasks.statuses import FINISHED, names, plain_name
from phasegate.text.decoding import Unreadable
from phasegate.text.phrases import one_line

_DONE = "|".join(FINISHED)
_TO_DO = r"to-?do'?s?|to do(?! \w)|tasks?|backlog|remaining|pending|open(?!.source)|next(?!\.js)|planned|bugs|fixes"
_WHEN = r"in progress|tonight|today|now|soon|later|urgent|priority|(?:short|near|mid|medium|long).term"
_WORK = rf"(?i)\b(?:{_TO_DO}|{_WHEN}|(?:phase|sprint|milestone) \d+)\b"
_NOT_WORK = (
    rf"(?i)\b(?:{_DONE}|not|no|notes?|ideas?|maybe|questions?|references?|links|resources|contents|status|approach"
    r"|design|overview|summary|background|context|decisions?|rules|conventions|guidelines|how|why|changelog|history)\b"
)
_SAYS_DONE = (
    rf"[✅✔✓☑]|^\W*~~|<(?:s|del|strike)>|\b(?:DONE|FIXED|COMPLETED?|WONTFIX)\b"
    rf"|(?i:(?:^|[(\[]|[-:>\u2013\u2014] )[*_]*(?:{_DONE})[*_!.]*(?:$|[:)\],]| (?:in|on) v?\d| -))"
)
_LISTS_WORK = (
    r"(?i)(?:\b(?:tasks|to-?dos?|to do|backlog|remaining|up next|in progress)(?: items| work)?"
    r"|^\W*(?:next|open items))\W*$"
)
_TASK_COLUMNS = names("task, to do, task name, task title, story, user story, id, task id")
_BOXES = "give each task a box, as in `- [ ] Add tests`"


def refuse_doubts(items: Sequence[Item], blocks: Sequence[Block], *, are_marked: bool, is_picked: bool) -> None:
    """`items` are the open ones, and `blocks` those that no heading closes. `is_picked` says that --list chose them."""
    by_line = {item.line: item for item in items}
    is_lone_list = sum(block.kind == "heading" for block in blocks) < 2 and _lists_in(blocks) < 2
    for above, section in sections.split(blocks):
        title = one_line(above[-1].words, 60) if above else ""
        for block in section:
            if block.kind == "plain" and block.words.startswith("|") and block.words.count("|") > 1:
                if not are_marked or any(plain_name(cell) in _TASK_COLUMNS for cell in block.words.split("|")):
                    cause = "has a table, and tasks are not read from tables; save it as CSV"
                    other_way = (
                        "pick the heading of the boxes with --list" if are_marked else f"list its rows, and {_BOXES}"
                    )
                    raise Unreadable(f"{cause}, or {other_way}", block.line)
            elif block.line in by_line and not block.ticks and (said := re.search(_SAYS_DONE, block.words)):
                cause = f"has a task that says {said[0].strip()!r}, and so may be done; remove it, or {_BOXES}"
                raise Unreadable(cause, block.line)
        listed = [block for block in section if block.kind == "item" or block.line in by_line]
        if not listed or any(block.ticks or block.kind == "heading" for block in listed):
            continue
        # Before a file is said to be all done, the outer headings are asked too, though not the file's title.
        outer = [] if items or re.search(_NOT_WORK, title) else [heading for heading in above[:-1] if heading.line > 1]
        if are_marked and (name := _name_of_work(section, outer + above[-1:])):
            cause = f"has boxes elsewhere, and none under {one_line(name, 60)!r}; {_BOXES}"
            raise Unreadable(f"{cause}, or pick the heading of the tasks with --list", listed[0].line)
        if not are_marked and (said := re.search(_SAYS_DONE, title)):
            cause = f"has a list under a heading that says {said[0].strip()!r}, and so may be done; {_BOXES}"
            raise Unreadable(cause, listed[0].line)
        inner = [heading.words for heading in above[1:][-1:]] + [text for text in _labels_in(section) if len(text) < 40]
        is_chosen = is_picked and not any(re.search(_NOT_WORK, name) for name in inner)
        if not (are_marked or is_chosen or is_lone_list or _is_vouched_for(section, above)):
            under = f" under {title!r}" if above else ""
            cause = f"has no boxes, and nothing says whether the lines{under} are tasks or notes"
            raise Unreadable(f"{cause}; {_BOXES}, or pick the heading of the tasks with --list", listed[0].line)


def _lists_in(blocks: Sequence[Block]) -> int:
    return len(
        re.findall("i+", "".join("i" if block.kind == "item" else " " for block in blocks if block.kind != "rule"))
    )


def _labels_in(section: Sequence[Block]) -> list[str]:
    """The plain lines, such as `Tasks:`, that stand just above its lists."""
    return [label.words for label, block in pairwise(section) if label.kind == "plain" and block.kind == "item"]


def _name_of_work(section: Sequence[Block], above: Sequence[Block]) -> str | None:
    """The heading or label that calls a list work to do. A list that names tasks by their ids only talks of them."""
    if any(re.search(r"\bT\d\d|\b[Tt]asks? #?\d", block.text) for block in section if block.kind == "item"):
        return None
    # A file's title, such as `Shop tasks`, is about all of it.
    headings = [each.words for each in above if each.line > 1 or not plain_name(each.words).endswith("tasks")]
    for name in headings + _labels_in(section):
        bare = name.partition("(")[0]
        if len(bare) < 50 and re.search(_LISTS_WORK, bare) and not re.search(_NOT_WORK, bare):
            return name
    return None


def _is_vouched_for(section: Sequence[Block], above: Sequence[Block]) -> bool:
    """Whether its heading or its lists' labels name work to do, or it is only a list under a heading such as TODO."""
    labels, titles = _labels_in(section), [heading.words for heading in above]
    if any(re.search(_NOT_WORK, words) for words in titles[-1:] + [text for text in labels if len(text) < 40]):
        return False
    if not above or re.search(_WORK, titles[-1]) or (labels and all(re.search(_WORK, text) for text in labels)):
        return bool(above) or all(re.search(_WORK, text) for text in labels[1:])
    is_bare_list = all(block.kind in ("heading", "item", "rule") for block in section)
    return is_bare_list and any(re.search(rf"(?i)\b(?:{_TO_DO})\b", text) for text in titles)
