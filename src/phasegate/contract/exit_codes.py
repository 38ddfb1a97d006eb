"""The ADW (AI developer workflow) exit codes. A code's range says whether to retry."""

EXIT_SUCCESS = 0

EXIT_BLOCKER_MISSING_ENV = 1
EXIT_BLOCKER_MISSING_STATE = 2
EXIT_BLOCKER_MISSING_WORKTREE = 3
EXIT_BLOCKER_MISSING_SPEC = 4
EXIT_BLOCKER_INVALID_ARGS = 5
EXIT_BLOCKER_DEPENDENCY_UNMET = 6
EXIT_BLOCKER_RESOURCE_UNAVAILABLE = 7
EXIT_BLOCKER_AWAITING_PERSON = 8
EXIT_BLOCKER_BUDGET_SPENT = 9

EXIT_VALIDATION_BLOCKERS_DETECTED = 10
EXIT_VALIDATION_TESTS_FAILED = 11
EXIT_VALIDATION_LINT_FAILED = 12
EXIT_VALIDATION_TYPECHECK_FAILED = 13
EXIT_VALIDATION_SECURITY_ISSUE = 14
EXIT_VALIDATION_ESCALATED = 15

EXIT_EXEC_AGENT_FAILED = 20
EXIT_EXEC_TIMEOUT = 21
EXIT_EXEC_PARSE_ERROR = 22
EXIT_EXEC_UNEXPECTED_ERROR = 23

EXIT_RESOURCE_GIT_ERROR = 30
EXIT_RESOURCE_FILE_ERROR = 31
EXIT_RESOURCE_NETWORK_ERROR = 32
EXIT_RESOURCE_REPO_ERROR = 33

_PREFIXES = ("Blocker", "Validation Failure", "Execution Failure", "Resource Failure")

# Each named code's meaning and recovery hint.
_NAMED = {
    EXIT_BLOCKER_MISSING_ENV: (
        "A required program or environment variable is missing",
        "Install the program or set the variable, then try again.",
    ),
    EXIT_BLOCKER_MISSING_STATE: (
        "The workflow's saved state was not found",
        "Check the run's id and the store, or run the earlier phase first.",
    ),
    EXIT_BLOCKER_MISSING_WORKTREE: (
        "The working tree was not found",
        "Create the working tree, or correct the working directory.",
    ),
    EXIT_BLOCKER_MISSING_SPEC: (
        "A required specification was not found",
        "Write the missing file, or correct its path.",
    ),
    EXIT_BLOCKER_INVALID_ARGS: ("The arguments are invalid", "Correct the arguments; --help lists them."),
    EXIT_BLOCKER_DEPENDENCY_UNMET: (
        "Something that the work depends on is missing",
        "Provide what is missing, then resume.",
    ),
    EXIT_BLOCKER_RESOURCE_UNAVAILABLE: (
        "A required resource is unavailable",
        "Restore access to the resource, then try again.",
    ),
    EXIT_BLOCKER_AWAITING_PERSON: (
        "The run is waiting for a person",
        "Do the manual step and report it with --by.",
    ),
    EXIT_BLOCKER_BUDGET_SPENT: (
        "The cost limit has been reached",
        "Resume the run to allow the same amount again.",
    ),
    EXIT_VALIDATION_BLOCKERS_DETECTED: (
        "Review found blocking issues",
        "Put the blocking issues right, then try again.",
    ),
    EXIT_VALIDATION_TESTS_FAILED: ("Tests failed", "Mend the code or the failing tests."),
    EXIT_VALIDATION_LINT_FAILED: ("The linter found problems", "Put right what the linter reports."),
    EXIT_VALIDATION_TYPECHECK_FAILED: (
        "The type checker found errors",
        "Put right what the type checker reports.",
    ),
    EXIT_VALIDATION_SECURITY_ISSUE: (
        "A security issue was found",
        "Have the finding reviewed and fixed before going on.",
    ),
    EXIT_VALIDATION_ESCALATED: (
        "The run needs a person's decision",
        "Read why it stopped, then resume it with a note or cancel it.",
    ),
    EXIT_EXEC_AGENT_FAILED: ("The agent's program failed", "Read the attempt's log, then try again."),
    EXIT_EXEC_TIMEOUT: ("The operation ran out of time", "Try again with more time or a smaller task."),
    EXIT_EXEC_PARSE_ERROR: (
        "The reply held no valid report",
        "Send the report again with the named problems put right.",
    ),
    EXIT_EXEC_UNEXPECTED_ERROR: (
        "An unexpected error occurred",
        "Try again; if it recurs, report it with the error's text.",
    ),
    EXIT_RESOURCE_GIT_ERROR: (
        "A git operation failed",
        "Check the repository's state and any lock file, then try again.",
    ),
    EXIT_RESOURCE_FILE_ERROR: (
        "A file could not be read or written",
        "Check the free space and the permissions, then try again.",
    ),
    EXIT_RESOURCE_NETWORK_ERROR: (
        "A network request failed",
        "Check the connection and any rate limit, then try again.",
    ),
    EXIT_RESOURCE_REPO_ERROR: (
        "The repository is not in a usable state",
        "Repair the repository or the command that sets it up, then try again.",
    ),
}


def get_exit_code_description(code: int) -> str:
    """The range's prefix and the code's meaning."""
    if code == EXIT_SUCCESS:
        return "Success"
    if code not in _NAMED:
        return f"Unknown exit code: {code}"
    return f"{_PREFIXES[code // 10]}: {_NAMED[code][0]}"


def get_recovery_hint(code: int) -> str | None:
    """What to do about a named code. None for any other."""
    if code == EXIT_SUCCESS:
        return "Nothing is left to do."
    return _NAMED[code][1] if code in _NAMED else None


def is_blocker(code: int) -> bool:
    """1 to 9: something must be provided first."""
    return 1 <= code <= 9


def is_validation_failure(code: int) -> bool:
    """10 to 19: the work was done and found wanting."""
    return 10 <= code <= 19


def is_execution_failure(code: int) -> bool:
    """20 to 29: the attempt itself went wrong."""
    return 20 <= code <= 29


def is_resource_failure(code: int) -> bool:
    """30 to 39: git, a file or the network failed."""
    return 30 <= code <= 39


def is_retryable(code: int) -> bool:
    """Whether the same command may succeed if it is simply run again."""
    return is_execution_failure(code) or is_resource_failure(code)
