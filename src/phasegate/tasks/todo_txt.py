"""The todo.txt format: a task on each line, with `x` before a finished one and `(A)` before an urgent one."""

import re

from phasegate.tasks.items import DONE, POSTPONED, Contents, Item, LeftOut
from phasegate.tasks.statuses import is_in_future

_DAY = r"\d{4}-\d\d-\d\d"
_DIVIDER = r"(?:\([A-Z]\) )?(?:[\W\d_]+|[-=_*#.~]{2}.*[-=_*#.~]{2})(?: [+@]\S+)*"


def is_todo_txt(text: str, name: str) -> bool:
    """Many a `todo.txt` is an ordinary list, so the format's own marks must be there too."""
    marks = rf"^(?:x|\([A-Z]\))\s|^\w.*\st:{_DAY}" if name.lower().endswith("todo.txt") else rf"^x\s{_DAY}\s"
    return bool(re.search(marks, text, re.MULTILINE)) and not re.search(r"(?m)^(?:[-*#]+ |[ \t]+\S)", text)


def read_todo_txt(text: str) -> Contents:
    found = Contents()
    for number, line in enumerate(text.split("\n"), 1):
        if re.fullmatch(_DIVIDER, line.strip()):
            found.left_out.append(LeftOut(line=number, text=line, reason="a divider"))
        elif line.strip():
            letter, start = re.match(r"\(([A-Z])\)\s", line), re.search(rf"\st:({_DAY})", line)
            closed = DONE if re.match(r"x\s", line) else POSTPONED if start and is_in_future(start[1]) else None
            priority = ord(letter[1]) if letter else None
            found.items.append(Item(line=number, text=line.strip(), closed=closed, priority=priority))
    return found
