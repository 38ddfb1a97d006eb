"""What phasegate raises: the caller's own mistakes, and storage. A bad reply is data, not an exception."""

import re
from collections.abc import Iterable
from typing import Any, ClassVar

from phasegate.contract import exit_codes


class PhasegateError(Exception):
    """The base of every exception. `message` gives the cause and `recovery` the remedy."""

    exit_code: ClassVar[int] = exit_codes.EXIT_BLOCKER_INVALID_ARGS

    def __init__(self, message: str, recovery: str = "") -> None:
        super().__init__(f"{message} {recovery}" if recovery else message)
        self.message = message
        self.recovery = recovery

    @property
    def error_code(self) -> str:
        """The class's name in kebab-case, as error reports give it."""
        return re.sub(r"(?<!^)(?=[A-Z])", "-", type(self).__name__.lstrip("_")).lower()

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses take different arguments, so a copy is made without calling __init__.
        return type(self).__new__, (type(self), *self.args), vars(self)


class InvalidArgument(PhasegateError, ValueError):
    """A call that cannot be carried out as it was made."""


class InvalidOutcome(PhasegateError, ValueError):
    """A report that is not a valid outcome. `problems` names everything that is wrong with it."""

    exit_code = exit_codes.EXIT_EXEC_PARSE_ERROR

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__(" ".join(self.problems))


class MachineError(PhasegateError):
    """A machine that does not load. `problems` has every fault, each with its file and line."""

    def __init__(self, problems: Iterable[str]) -> None:
        self.problems = list(problems)
        super().__init__("\n".join(self.problems))


class MachineNotFound(MachineError):
    """A name that is neither a built-in machine nor a file."""

    exit_code = exit_codes.EXIT_BLOCKER_MISSING_SPEC


class RunExists(PhasegateError):
    """The store already has a run with this id."""


class RunNotFound(PhasegateError):
    """The store has no run with this id."""

    exit_code = exit_codes.EXIT_BLOCKER_MISSING_STATE


class RunStopped(PhasegateError):
    """The run has stopped, and takes no report."""


class RunBusy(PhasegateError):
    """Another driver has the run."""

    exit_code = exit_codes.EXIT_BLOCKER_RESOURCE_UNAVAILABLE


class StaleStep(PhasegateError):
    """The report is for an earlier step, or another writer got there first."""


class PersonRequired(PhasegateError):
    """Only a named person may do this."""


class ChecksRequired(PhasegateError):
    """The run was started with checks, and was opened without them."""


class WrongFolder(PhasegateError):
    """The run's working directory was moved, or the run was copied away from it."""

    exit_code = exit_codes.EXIT_BLOCKER_MISSING_WORKTREE


class StoreError(PhasegateError):
    """The store, or a snapshot, cannot be read or written."""

    exit_code = exit_codes.EXIT_RESOURCE_FILE_ERROR
