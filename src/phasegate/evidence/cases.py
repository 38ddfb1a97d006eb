"""One line of a test report, whichever runner wrote it."""

from enum import Enum, auto

from attrs import frozen


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    """Skipped, or expected to fail."""
    UNLOADED = auto()
    """The case is no test. It stands for a file or a package that could not be loaded, or whose hook failed."""


@frozen
class Case:
    group: str
    """Its class or file. Empty if the tool names neither."""
    name: str
    ending: Ending
    message: str = ""

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name


class BadReport(ValueError):
    """There is no report that can be read. The message is a sentence that says why."""
