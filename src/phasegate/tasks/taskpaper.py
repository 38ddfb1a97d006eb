"""TaskPaper: an indented outline of `Projects:`, `- tasks` and notes, where `@done` closes a line and all under it."""

import re
import textwrap

from phasegate.tasks import marks
from phasegate.tasks.items import DONE, Contents, LeftOut


def read_taskpaper(text: str) -> Contents:
    """Each outermost task, with what is indented under it and the notes that directly follow it."""
    found = Contents()
    tasks: dict[int, list[str]] = {}
    current: list[str] = []
    task_depth, done_depth = 0, None
    for number, line in enumerate(text.expandtabs(4).split("\n"), 1):
        words = line.strip()
        if not words:
            continue
        depth = len(line) - len(line.lstrip())
        is_task, is_project = bool(re.match(r"-\s", words)), bool(re.search(r":(?:\s+@\S+)*$", words))
        if done_depth is None or depth <= done_depth:
            done_depth = depth if marks.has_done_tag(words) else None
        if current and (depth > task_depth or (depth == task_depth and not (is_task or is_project))):
            current.append(line)
        elif is_task and done_depth is None:
            tasks[number] = current = [words[2:].strip()]
            task_depth = depth
        elif is_task:
            current = []
            found.items.append(marks.marked_item(words[2:], number, closed=DONE))
        else:
            current = []
            found.left_out.append(LeftOut(line=number, text=words, reason="a heading" if is_project else "prose"))
    for number, (first, *rest) in tasks.items():
        whole = "\n".join([first, textwrap.dedent("\n".join(rest))]).strip()
        found.items.append(marks.marked_item(whole, number, size=1 + len(rest)))
    found.items.sort(key=lambda item: item.line)
    return found
