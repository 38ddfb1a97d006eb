"""Valid outcomes, for searches and tests that care about only some of the fields."""

from collections.abc import Callable
from typing import Any

from phasegate.contract.outcomes import Code, Failure, Missing, Outcome, Partial, Success, Timeout

PERCENT = 50


def success(**fields: Any) -> Success:
    """A SUCCESS. Any field can be given."""
    usual = {"summary": "The step is done.", "deliverables": (), "checks_passed": ["A check"], "observations": ()}
    return Success(**usual | fields)  # type: ignore[arg-type]


def failure(**fields: Any) -> Failure:
    """A FAILURE. Any field can be given."""
    usual = {
        "reason": "The step failed.",
        "attempted": ["The obvious way"],
        "blocking_issues": ["A blocking issue"],
        "remediation": "Try another way.",
    }
    return Failure(**usual | fields)  # type: ignore[arg-type]


def partial(**fields: Any) -> Partial:
    """A PARTIAL. Any field can be given. Two in a row are a stall, unless the second has a higher `percent`."""
    usual = {"completed": ["One part"], "remaining": ["The rest"], "percent": PERCENT, "reason": "There is more to do."}
    return Partial(**usual | fields)  # type: ignore[arg-type]


def timeout(**fields: Any) -> Timeout:
    """A TIMEOUT. Any field can be given."""
    usual = {
        "last_operation": "A slow operation",
        "timed_out_at": "The time limit",
        "remaining": ["The rest"],
        "checkpoint": "One part is done.",
    }
    return Timeout(**usual | fields)  # type: ignore[arg-type]


def missing(**fields: Any) -> Missing:
    """A MISSING. Any field can be given."""
    usual = {"missing": ["A requirement"], "searched": ["The usual places"], "needed_for": "The step"}
    return Missing(**usual | {"alternatives": ()} | fields)  # type: ignore[arg-type]


BUILDERS: dict[str, Callable[..., Outcome]] = {
    Code.SUCCESS: success,
    Code.FAILURE: failure,
    Code.PARTIAL: partial,
    Code.TIMEOUT: timeout,
    Code.MISSING: missing,
}
