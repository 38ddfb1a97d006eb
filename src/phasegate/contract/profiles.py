"""How a command's exit status is read. Tools differ, so a state names the profile to read it by."""

from collections.abc import Mapping

from phasegate.contract import exit_codes as codes
from phasegate.contract.outcomes import Code

RETRY = "retry"
"""What a profile gives, in place of a code, for a status that is a transient fault."""

CLOSED_PIPE = 141
"""A shell's status for a command that wrote to a pipe whose reader had gone. Another try would end the same way."""

Reading = tuple[str, int | None]
"""A code or `retry`, and the exit code that the status is read as."""

Profile = str | Mapping[int, str]

NAMED: dict[str, dict[int, Reading]] = {
    "plain": {},
    "adw": {
        **{status: (Code.MISSING, status) for status in range(40) if codes.is_blocker(status)},
        **{status: (Code.FAILURE, status) for status in range(40) if codes.is_validation_failure(status)},
        **{status: (RETRY, status) for status in range(40) if codes.is_retryable(status)},
        codes.EXIT_EXEC_TIMEOUT: (Code.TIMEOUT, codes.EXIT_EXEC_TIMEOUT),
    },
    "pytest": {
        # Broken code gives 2 if a test imports it, 3 if a plugin does, and 4 if conftest.py does. 6 is for warnings.
        **dict.fromkeys((1, 2, 3, 4, 6), (Code.FAILURE, codes.EXIT_VALIDATION_TESTS_FAILED)),
        5: (Code.MISSING, codes.EXIT_BLOCKER_MISSING_SPEC),
    },
}

MAPPED: dict[str, int | None] = {
    Code.SUCCESS: None,
    Code.FAILURE: codes.EXIT_VALIDATION_BLOCKERS_DETECTED,
    Code.TIMEOUT: None,
    Code.MISSING: codes.EXIT_BLOCKER_DEPENDENCY_UNMET,
    RETRY: codes.EXIT_EXEC_AGENT_FAILED,
}
"""What a state's own mapping may give for a status."""


def read_status(status: int, profile: Profile = "plain") -> Reading:
    """What an exit status means. A negative one is death by that signal."""
    if isinstance(profile, str):
        if status in NAMED[profile]:
            return NAMED[profile][status]
    elif status in profile:
        return profile[status], MAPPED[profile[status]]
    if status in (126, 127):
        return Code.MISSING, codes.EXIT_BLOCKER_MISSING_ENV
    if status < 0 or (130 <= status <= 159 and status != CLOSED_PIPE):  # 129 is also git's for bad usage.
        return RETRY, MAPPED[RETRY]
    code = {0: Code.SUCCESS, 124: Code.TIMEOUT}.get(status, Code.FAILURE)
    return code, MAPPED[code]
