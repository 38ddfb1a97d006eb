"""A file that is one task, with its fields in front matter, and a folder of such files."""

import re
from pathlib import Path

from attrs import evolve

from phasegate.contract import sizes
from phasegate.tasks import marks
from phasegate.tasks.data import DOCUMENTS, record_in
from phasegate.tasks.fields import role_of
from phasegate.tasks.identity import MARKDOWN
from phasegate.tasks.items import DONE, Contents, LeftOut, UnreadableIn
from phasegate.tasks.linking import in_phases
from phasegate.tasks.records import add_item
from phasegate.tasks.source import text_of
from phasegate.text.decoding import TooLarge, Unreadable

_FRONT_MATTER = re.compile(r"(?s)(\s*---[ \t]*\n[\w#].*?\n)---[ \t]*(?:\n|\Z)")
_PROSE = (*MARKDOWN, ".txt")
_ABOUT_THE_FOLDER = r"(?i)readme|index|agents|claude|config|(?:[\W\d_]*|task[-_])template|_.*"


def is_one_task(text: str) -> bool:
    """Whether the front matter is a task's. A plan's may have a title and a status too, but has no id."""
    front = _FRONT_MATTER.match(text)
    return front is not None and {"id", "title", "status"} <= set(map(role_of, re.findall(r"(?m)^(\w.*?):", front[1])))


def read_one_task(text: str, name: str) -> Contents:
    """The whole text as one task. Its boxes are its criteria, and say whether it is done only if no status does."""
    front = _FRONT_MATTER.match(text)
    record, body = (record_in(front[1]), text[front.end() :].strip()) if front else ({}, text.strip())
    roles = {role_of(key) for key, value in record.items() if value}
    if "title" not in roles:
        heading = re.match(r"#+ +(.+)", body)
        record["title"], body = (heading[1], body[heading.end() :]) if heading else (name, body)
    if "status" not in roles and (status := marks.field_in(body, "status")):
        record["status"] = status
        roles.add("status")
    record["body"] = "\n\n".join(filter(None, [str(record.get("body") or ""), body.strip()]))
    found = Contents(unit="item")
    add_item(found, record, 1)
    item = found.items[0]
    marked = marks.marked_item(item.text, 1)
    ticks = [tick for line in body.split("\n") if (tick := marks.tick_of(line)) is not None]
    is_ticked = bool(ticks) and all(ticks) and not roles & {"status", "done"}
    found.items[0] = evolve(
        item,
        closed=item.closed or (DONE if is_ticked else None),
        needs=item.needs if "needs" in roles else marked.needs,
        priority=marked.priority if item.priority is None else item.priority,
        aliases=(*item.aliases, *filter(None, [marked.id])),
    )
    return found


def read_folder(folder: Path) -> Contents:
    """A task for each file, in the order of their names, where `task-2` comes before `task-10`."""
    found = Contents(unit="file")
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    if len(paths) > sizes.TASKS_FILE_LINES:
        raise TooLarge(f"has more than the limit of {sizes.TASKS_FILE_LINES:,} files")
    for path in sorted(paths, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(12), path.stem.lower())):
        reason = None
        if not path.is_file():
            reason = "a folder, which is not looked into"
        elif path.suffix.lower() not in _PROSE + DOCUMENTS or re.fullmatch(_ABOUT_THE_FOLDER, path.stem):
            reason = "not a task's file"
        if reason:
            found.left_out.append(LeftOut(line=1, text="", reason=reason, file=path.name))
            continue
        try:
            one = _read_file(path)
        except Unreadable as error:
            raise UnreadableIn(path.name, str(error), error.line) from None
        (item,) = one.items
        aliases = (*item.aliases, path.stem, path.name, *re.findall(r"^(?:[A-Za-z]+-?)?\d+(?:\.\d+)*", path.stem))
        found.items.append(evolve(item, file=path.name, id=item.id or path.stem[:100].strip(), aliases=aliases))
        found.unread_fields.update(one.unread_fields)
    found.items = in_phases(found.items)
    return found


def _read_file(path: Path) -> Contents:
    text = text_of(path)
    if not text.strip():
        raise Unreadable("is empty; write the task, or remove the file")
    if path.suffix.lower() in _PROSE:
        return read_one_task(text, path.stem)
    found = Contents()
    add_item(found, record_in(text), 1)
    return found
