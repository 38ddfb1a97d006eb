"""A fault is an attempt that gave no usable outcome. Its type says whether to try again, never its words."""

import errno
from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from phasegate.contract import client_errors, exit_codes
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.exceptions import InvalidOutcome, PhasegateError
from phasegate.text.phrases import clip

RATE_LIMIT_WAIT = 60.0
"""The seconds that a 429 asks for when it names no time."""

_MOST_PROBLEMS = 50


class TransientError(PhasegateError):
    """A handler raises this when another attempt may work. `retry_after` asks for a wait, in seconds."""

    exit_code = exit_codes.EXIT_RESOURCE_NETWORK_ERROR

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class PermanentError(PhasegateError):
    """A handler raises this when another attempt cannot work."""

    exit_code = exit_codes.EXIT_BLOCKER_RESOURCE_UNAVAILABLE

    def __init__(self, message: str) -> None:
        super().__init__(message)


_PERMANENT = (PermanentError, FileNotFoundError, NotADirectoryError, PermissionError)


@frozen
class Fault:
    message: str
    exit_code: int
    retry_after: float | None = None
    """The wait that it asks for, in seconds."""
    retry_at: float | None = None
    """The time that it asks to wait for, in seconds since the epoch."""
    problems: tuple[str, ...] = ()
    """Why a report was rejected. Only a rejection has them."""
    reply: str | None = None
    """The rejected report, to show when asking again."""
    errors: tuple[ErrorReport, ...] = ()
    """The well-formed error reports in the reply."""

    @property
    def permanent(self) -> bool:
        return not exit_codes.is_retryable(self.exit_code)

    def asked_wait(self, now: float) -> float:
        """The seconds from now that it asks for; 0 if it asks for none."""
        return max(self.retry_after or 0.0, (self.retry_at or now) - now, 0.0)

    def as_exception(self, now: float) -> PhasegateError:
        error: PhasegateError
        if self.problems:
            error = InvalidOutcome(self.problems)
        else:
            error = PermanentError(self.message) if self.permanent else _Carried(self, now)
        # A handler may let it escape, and `classify` then gives the reply's errors back.
        vars(error)["_errors"] = self.errors
        return error


class _Carried(TransientError):
    """A transient fault as an exception, which keeps its own exit code if it is classified again."""

    def __init__(self, fault: Fault, now: float) -> None:
        super().__init__(fault.message, retry_after=fault.asked_wait(now) or None)
        vars(self)["exit_code"] = fault.exit_code


def rejection(problems: Iterable[str], reply: str | None = None, errors: Iterable[ErrorReport] = ()) -> Fault:
    """The fault of a report that is not a valid outcome."""
    named = list(problems)
    if len(named) > _MOST_PROBLEMS:
        named[_MOST_PROBLEMS:] = [f"There are {len(named) - _MOST_PROBLEMS} more problems."]
    return Fault(
        f"The report was rejected. {' '.join(named)}",
        exit_codes.EXIT_EXEC_PARSE_ERROR,
        problems=tuple(named),
        reply=reply or None,
        errors=tuple(errors),
    )


def permanent_fault(message: str) -> Fault:
    """The fault of an attempt that another cannot put right."""
    return Fault(message, PermanentError.exit_code)


def http_fault(status: int, message: str, *, retry_after: float | None = None, retry_at: float | None = None) -> Fault:
    """The fault of an HTTP error status."""
    if 400 <= status < 500 and status not in (408, 409, 429):
        return permanent_fault(message)
    if status == 429 and retry_after is None and retry_at is None:
        retry_after = RATE_LIMIT_WAIT
    return Fault(message, TransientError.exit_code, retry_after, retry_at)


def classify(error: BaseException) -> Fault:
    """The fault that an exception stands for. The outermost of its causes that says anything decides."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    message, causes = describe(error), list(causes_of(error))
    ours = (cause for cause in causes if isinstance(cause, PhasegateError))
    errors = tuple(report for cause in ours for report in vars(cause).get("_errors", ()))
    for cause in causes:
        if fault := _stated_fault(cause, message):
            return evolve(fault, errors=errors)
    if any(isinstance(cause, OSError) for cause in causes):
        return Fault(message, exit_codes.EXIT_RESOURCE_FILE_ERROR)
    return Fault(message, exit_codes.EXIT_EXEC_UNEXPECTED_ERROR)


def causes_of(error: object) -> Iterator[BaseException]:
    """An exception and those that it wraps. One that was only being handled when it was raised is no cause."""
    seen = set()
    while isinstance(error, BaseException) and id(error) not in seen:
        seen.add(id(error))
        yield error
        if isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        else:
            error = vars(error).get("reason") if error.__cause__ is None else error.__cause__  # urllib has `reason`.


def _stated_fault(error: BaseException, message: str) -> Fault | None:
    if isinstance(error, InvalidOutcome):
        return rejection(error.problems or ["It is not a valid outcome."])
    if isinstance(error, TransientError):
        return Fault(message, error.exit_code, client_errors.seconds(error.retry_after))
    is_read_only = isinstance(error, OSError) and error.errno == errno.EROFS
    if isinstance(error, _PERMANENT) or is_read_only or client_errors.is_final(error):
        return permanent_fault(message)
    if status := client_errors.status_of(error):
        return http_fault(status, message, **client_errors.asked_time(error))
    return Fault(message, TransientError.exit_code) if client_errors.is_lost_connection(error) else None


def describe(error: BaseException) -> str:
    """An exception's type and text."""
    try:
        text = str(error).strip()
    except Exception:
        text = ""
    if text and isinstance(error, TransientError | PermanentError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def shortened(fault: Fault) -> Fault:
    """The fault at a size fit for the trail. Secrets are masked first, so that no cut splits one."""
    return Fault(
        clip(fault.message, 2_000),
        fault.exit_code,
        fault.retry_after,
        fault.retry_at,
        tuple(clip(problem, 1_000) for problem in fault.problems),
        fault.reply and clip(fault.reply, 6_000),
        fault.errors,
    )
