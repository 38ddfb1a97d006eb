"""One line of a test report, whichever runner wrote it."""

from collections.abc import Sequence
from enum import Enum, auto

from attrs import field, frozen

from phasegate.text.phrases import clip

_MOST_TESTS = 20


class Ending(Enum):
    PASSED = auto()
    FAILED = auto()
    SKIPPED = auto()
    """Skipped, or expected to fail."""
    UNLOADED = auto()
    """The case is no test. It stands for a file or a package that could not be loaded, or whose hook failed."""


OMITS_FILES = (
    "jest-junit leaves out a file that cannot load, so its report cannot explain a red command. "
    'Have Jest write the report itself, with `--json --outputFile="$PHASEGATE_JUNIT"`.'
)


@frozen
class Case:
    group: str
    """Its class or file. Empty if the tool names neither."""
    name: str
    ending: Ending
    message: str = ""
    omits_files: bool = False
    """Whether its report leaves out any file that could not be loaded, and so cannot explain a red exit status."""
    lines: str = field(default="", eq=False, kw_only=True)
    """The message with its line breaks, such as an assertion's diff. Empty if the runner's reader keeps none."""

    @property
    def id(self) -> str:
        return f"{self.group}::{self.name}" if self.group else self.name

    @property
    def is_red(self) -> bool:
        """Whether it failed, or could not be loaded."""
        return self.ending in (Ending.FAILED, Ending.UNLOADED)


class BadReport(ValueError):
    """There is no report that can be read. The message is a sentence that says why."""


def failing(cases: Sequence[Case]) -> str:
    """What an agent is told of a report's failures. Empty if there are none."""
    failed = [f"{case.id}: {case.message}" for case in cases if case.is_red]
    return f"These tests failed:\n{listed(failed)}" if failed else ""


def listed(lines: Sequence[str]) -> str:
    """The first few of these lines, each about a test, and how many more there are."""
    more = [f"There are {len(lines) - _MOST_TESTS:,} more."] if len(lines) > _MOST_TESTS else []
    return "\n".join([*(clip(line, 500) for line in lines[:_MOST_TESTS]), *more])
