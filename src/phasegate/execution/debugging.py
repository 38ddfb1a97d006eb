"""What becomes of an exception in a user's own code: it is logged and placed, or in a test let through."""

import logging
import os
import site
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from attrs import evolve

from phasegate.contract.faults import Fault, PermanentError, TransientError, causes_of
from phasegate.contract.step import Step, source_of
from phasegate.execution.masking import Secrets, secrets_of

log = logging.getLogger("phasegate")

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"
_raising = ContextVar("raising", default=False)


@contextmanager
def raising_errors(wanted: bool) -> Iterator[None]:
    """The setting follows the work into its threads, its tasks and its child runs."""
    token = _raising.set(wanted)
    try:
        yield
    finally:
        _raising.reset(token)


def noticed(error: Exception, step: Step, who: str) -> str:
    """Log an exception that has been caught, and say where it was raised, in words to put after its message.

    The two that a handler raises on purpose, to say whether to try again, are no bugs: they are never let through.
    """
    is_meant = isinstance(error, TransientError | PermanentError)
    if _raising.get() and not is_meant:
        raise error
    level = logging.INFO if is_meant else logging.ERROR
    message = f"{who} raised in {step.state}, on attempt {step.attempt} of {step.id}."
    host = getattr(source_of(step), "host", None)  # A copy of a step has none.
    log_exception(level, message, error, host.secrets() if host else secrets_of(None))
    return "" if is_meant else _place(error)


def log_exception(level: int, message: str, error: BaseException, secrets: Secrets) -> None:
    """A traceback that holds a secret is logged as masked text, so that no log handler gets the exception itself."""
    if log.isEnabledFor(level):
        whole = f"{message}\n{''.join(traceback.format_exception(error)).rstrip()}"
        if (masked := secrets.text(whole)) == whole:
            log.log(level, "%s", message, exc_info=error)
        else:
            log.log(level, "%s", masked)


def placed(fault: Fault, error: Exception, step: Step) -> Fault:
    """The fault of a handler's exception, with where that was raised."""
    return evolve(fault, message=fault.message + noticed(error, step, "The handler"))


def _place(error: BaseException) -> str:
    """The last line of the user's own that it came through; or else the last that is not ours."""
    frames = (frame for cause in reversed(list(causes_of(error))) for frame in traceback.walk_tb(cause.__traceback__))
    lines = [(frame.f_code.co_filename, line) for frame, line in frames]
    libraries = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), "<attrs", "<frozen")
    others = [(file, line) for file, line in lines if not file.startswith(_PACKAGE)]
    own = [(file, line) for file, line in others if not file.startswith(libraries)]
    return next((f" (at {file}:{line})" for file, line in reversed(own or others)), "")
