"""Read a tasks file in whichever form it has."""

import re
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec, checked_tasks
from phasegate.tasks.data import read_document, read_json_lines
from phasegate.tasks.identity import name_of, origins
from phasegate.tasks.items import Contents, LeftOut
from phasegate.tasks.linking import linked_tasks
from phasegate.tasks.markdown import read_markdown
from phasegate.tasks.sheets import read_sheet, starts_with_header
from phasegate.text.decoding import Unreadable, read_text
from phasegate.text.phrases import counted, without_escapes

_FORMS = "Give one task a line, a Markdown list, or records in JSON, JSON Lines, YAML, CSV or TSV."
_STARTS_AS_JSON = r'\s*(?:\[\s*["{]|\{\s*"|\[\s*\]\s*\Z)'
_STARTS_AS_JSON_LINES = r'\s*\{ *".*\}[ \t]*\n\s*\{'


@frozen
class Reading:
    """How a file was read: its open tasks, and all else that it holds."""

    path: Path
    tasks: tuple[TaskSpec, ...]
    left_out: tuple[LeftOut, ...]
    unread_fields: tuple[str, ...]
    unit: str

    @property
    def amount_left_out(self) -> str:
        """Such as `3 lines`."""
        return counted(sum(part.size for part in self.left_out), self.unit)


def read_tasks(path: Path, *, first: Sequence[str] = ()) -> Reading:
    """Read the file, whose tasks follow any texts in `first`. Raises `InvalidArgument`."""
    try:
        text = without_escapes(read_text(path, sizes.TASKS_FILE_BYTES))
        found = _contents(text, path.suffix.lower())
        if not found.items:
            raise Unreadable("holds no tasks")
        tasks = checked_tasks(linked_tasks(found.items, first, origins(name_of(path), text, found.items)))
    except OSError as error:
        message = f"The tasks file {path} cannot be read: {error.strerror}."
        raise InvalidArgument(message, "Check its path and its permissions.") from None
    except InvalidArgument as error:
        raise InvalidArgument(f"The tasks of {path} cannot be run. {error.message}", error.recovery) from None
    except Unreadable as error:
        place = f"{path}, line {error.line}," if error.line else path
        recovery = "Split it between several runs." if "than the limit of" in str(error) else _FORMS
        raise InvalidArgument(f"The tasks file {place} {error}.", recovery) from None
    closed = [LeftOut(line=i.line, text=i.text, reason=i.closed, size=i.size) for i in found.items if i.closed]
    left_out = sorted(found.left_out + closed, key=lambda part: part.line)
    return Reading(path, tasks, tuple(left_out), tuple(sorted(filter(None, found.unread_fields))), found.unit)


def _contents(text: str, suffix: str) -> Contents:
    is_json_lines = suffix in (".jsonl", ".ndjson") or re.match(_STARTS_AS_JSON_LINES, text)
    if not is_json_lines and (suffix in (".json", ".yaml", ".yml") or re.match(_STARTS_AS_JSON, text)):
        return read_document(text)
    if text.count("\n") > sizes.TASKS_FILE_LINES:
        raise Unreadable(
            f"has more than the limit of {sizes.TASKS_FILE_LINES:,} lines (a run takes up to {sizes.TASKS:,} tasks)"
        )
    if is_json_lines:
        return read_json_lines(text)
    if suffix in (".csv", ".tsv") or starts_with_header(text):
        return read_sheet(text)
    return read_markdown(text, markdown=suffix in (".md", ".markdown"))
