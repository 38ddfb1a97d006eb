"""What a reader finds in a tasks file, whatever its form."""

from attrs import define, field, frozen

from phasegate.text.decoding import Unreadable

DONE = "done"
POSTPONED = "put off until later"
BLOCKED = "blocked, by no task of this file"
ELSEWHERE = "not in the chosen list"


class UnreadableIn(Unreadable):
    """A fault in one `file` of a folder. Where the tasks are all in one file, `file` is empty."""

    def __init__(self, file: str, message: str, line: int | None) -> None:
        super().__init__(message, line)
        self.file = file


class Unclear(Unreadable):
    """A file that could mean several things. The message lists its lines, and `ways_on` says how to settle them."""

    def __init__(self, message: str, ways_on: str) -> None:
        super().__init__(message)
        self.ways_on = ways_on


@frozen(kw_only=True)
class LeftOut:
    """A part of the file that is in no task. `size` counts its lines that are not blank; a record counts as one."""

    line: int
    text: str
    reason: str
    size: int = 1
    file: str = ""


@frozen(kw_only=True, eq=False)
class Item:
    """A task as the file has it, open or not."""

    line: int
    text: str
    size: int = 1
    closed: str | None = None
    """Why it is not to be done, or None while it is open."""
    id: str | None = None
    id_is_guess: bool = False
    """Whether the id may be mere numbering, or a version that the text starts with."""
    aliases: tuple[str, ...] = ()
    """Other ids by which a need can name it, such as those of its subtasks."""
    needs: tuple[str, ...] = ()
    needed_ranges: tuple[tuple[str, str], ...] = ()
    blocks: tuple[str, ...] = ()
    """The ids of those that need it."""
    parent: str | None = None
    is_epic: bool = False
    parallel: bool = False
    phase: int = 0
    """How many headings such as `Phase 2` come before it."""
    file: str = ""
    """Its file's name, in a folder of tasks."""
    list_name: str = ""
    """The keys that lead to its list, in JSON or YAML."""
    priority: float | None = None
    order: float | None = None
    """Its place among those of its priority."""

    def fault(self, cause: str) -> Unreadable:
        """An error that points at its file in a folder, or else at its line."""
        return UnreadableIn(self.file, cause, None if self.file else self.line)


@define
class Contents:
    """A file's tasks, its other parts, and the names of the fields that were not read."""

    items: list[Item] = field(factory=list)
    left_out: list[LeftOut] = field(factory=list)
    unread_fields: set[str] = field(factory=set)
    unit: str = "line"
    """What the `size` of its parts counts: `line`, `item` or `file`."""
