"""Read a tasks file in whichever form it has."""

import re
from collections.abc import Sequence
from pathlib import Path

from attrs import frozen

from phasegate.contract import sizes
from phasegate.contract.exceptions import InvalidArgument
from phasegate.contract.tasks import TaskSpec, checked_tasks
from phasegate.tasks.data import DOCUMENTS, read_document, read_json_lines
from phasegate.tasks.doubts.refusal import read_beyond_doubt
from phasegate.tasks.folder import is_one_task, read_folder, read_one_task
from phasegate.tasks.identity import MARKDOWN, name_of, origins
from phasegate.tasks.items import DONE, Contents, LeftOut, Unclear, UnreadableIn
from phasegate.tasks.linking import linked_tasks, needed_of, related
from phasegate.tasks.mentions import needs_not_followed, with_mentioned_needs
from phasegate.tasks.org import read_org
from phasegate.tasks.sheets import read_sheet, starts_with_header
from phasegate.tasks.source import text_of
from phasegate.tasks.taskpaper import read_taskpaper
from phasegate.tasks.todo_txt import is_todo_txt, read_todo_txt
from phasegate.text.decoding import TooLarge, Unreadable
from phasegate.text.phrases import counted

_FORMS = "give one task a line, a Markdown or Org list, records in JSON, YAML or CSV, or a folder with a file for each"
_TO_CHECK = "`phasegate tasks` then shows how it is read."
_HAS_ORG_TASK = r"(?m)^\*+ (?:TODO|DONE) "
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
    done: tuple[TaskSpec, ...] = ()
    """The tasks that the file marks as done."""
    needed: frozenset[str] = frozenset()
    """The ids, in lower case, that its open tasks name as needs, whether or not they are met."""

    @property
    def amount_left_out(self) -> str:
        """Such as `3 lines`."""
        return counted(sum(part.size for part in self.left_out), self.unit)


def read_tasks(
    path: Path, *, first: Sequence[str] = (), list_name: str | None = None, known: Sequence[TaskSpec] = ()
) -> Reading:
    """Read the file or folder, or only its list of this name. Its tasks follow any texts in `first`.

    They may need those in `known`, which are then listed with them. Raises `InvalidArgument`.
    """
    try:
        text = "" if path.is_dir() else text_of(path)
        found = _contents(text, path, list_name)
        found.items = related(with_mentioned_needs(found.items))
        if not found.items:
            reasons = ", ".join(dict.fromkeys(part.reason for part in found.left_out))
            since = f", since each of its parts is left out as {reasons}" if reasons else ""
            raise Unreadable(f"holds no tasks{since}; {_FORMS}")
        items = [*found.items, *needed_of(known, found.items)]
        origin_of = origins(name_of(path), text, found.items)
        tasks = checked_tasks(linked_tasks(items, first, origin_of))
    except OSError as error:
        message = f"The tasks file {path} cannot be read: {error.strerror}."
        raise InvalidArgument(message, "Check its path and its permissions.") from None
    except InvalidArgument as error:
        raise InvalidArgument(f"The tasks of {path} cannot be run. {error.message}", error.recovery) from None
    except Unclear as error:
        raise InvalidArgument(f"The tasks file {path} {error}", error.ways_on) from None
    except Unreadable as error:
        file = path / error.file if isinstance(error, UnreadableIn) else path
        place = f"{file}, line {error.line}," if error.line else file
        recovery = "Split it between several runs." if isinstance(error, TooLarge) else _TO_CHECK
        raise InvalidArgument(f"The tasks file {place} {error}.", recovery) from None
    closed = [
        LeftOut(line=i.line, text=i.text, reason=i.closed, size=i.size, file=i.file) for i in found.items if i.closed
    ]
    left_out = sorted(found.left_out + closed, key=lambda part: part.line)
    done = tuple(
        TaskSpec(i.text, i.id or i.file or f"line {i.line}", (), origin_of[i]) for i in found.items if i.closed == DONE
    )
    needed = frozenset(need.lower() for item in found.items if not item.closed for need in item.needs)
    unread = (*sorted(filter(None, found.unread_fields)), *needs_not_followed(found.items))
    return Reading(path, tasks, tuple(left_out), unread, found.unit, done, needed)


def _contents(text: str, path: Path, list_name: str | None) -> Contents:
    suffix = path.suffix.lower()
    is_json_lines = suffix in (".jsonl", ".ndjson") or re.match(_STARTS_AS_JSON_LINES, text)
    if not (is_json_lines or path.is_dir()) and (suffix in DOCUMENTS or re.match(_STARTS_AS_JSON, text)):
        return read_document(text, list_name)
    if text.count("\n") > sizes.TASKS_FILE_LINES:
        raise TooLarge(
            f"has more than the limit of {sizes.TASKS_FILE_LINES:,} lines (a run takes up to {sizes.TASKS:,} tasks)"
        )
    if path.is_dir():
        found = read_folder(path)
    elif is_json_lines:
        found = read_json_lines(text)
    elif suffix in (".csv", ".tsv") or starts_with_header(text):
        found = read_sheet(text)
    elif is_one_task(text):
        found = read_one_task(text, path.stem)
    elif suffix == ".taskpaper":
        found = read_taskpaper(text)
    elif is_todo_txt(text, path.name):
        found = read_todo_txt(text)
    elif suffix == ".org" or (suffix not in MARKDOWN and re.search(_HAS_ORG_TASK, text)):
        return read_org(text, list_name)
    else:
        return read_beyond_doubt(text, list_name, markdown=suffix in MARKDOWN, name=path.stem)
    if list_name is not None:
        raise Unreadable(f"is one list, with none in it called {list_name!r}; leave out --list")
    return found
