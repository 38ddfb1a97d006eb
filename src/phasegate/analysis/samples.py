"""Made-up outcomes and objections, for searches and tests that care about only some of the fields."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from phasegate.contract.concerns import Concern
from phasegate.contract.error_report import ErrorReport
from phasegate.contract.events import Result
from phasegate.contract.outcomes import Code, Data, Failure, Missing, Outcome, Partial, Success, Timeout
from phasegate.contract.scans import Findings, Scan

PERCENT = 50

_Texts = list[str] | tuple[str, ...]


class _Optional(TypedDict, total=False):
    errors: Sequence[ErrorReport | Mapping[str, Any]] | None
    resolves: _Texts | None
    return_to: str | None
    data: Data | None
    extra: Mapping[str, Any]


class _Success(_Optional, total=False):
    summary: str
    deliverables: _Texts
    checks_passed: _Texts
    observations: _Texts
    tasks: _Texts | None


class _Failure(_Optional, total=False):
    reason: str
    attempted: _Texts
    blocking_issues: _Texts
    remediation: str


class _Partial(_Optional, total=False):
    completed: _Texts
    remaining: _Texts
    percent: float
    reason: str


class _Timeout(_Optional, total=False):
    last_operation: str
    timed_out_at: str
    remaining: _Texts
    checkpoint: str


class _Missing(_Optional, total=False):
    missing: _Texts
    searched: _Texts
    needed_for: str
    alternatives: _Texts


def success(**fields: Unpack[_Success]) -> Success:
    """A SUCCESS. Any field can be given."""
    usual = {"summary": "The step is done.", "deliverables": (), "checks_passed": ["A check"], "observations": ()}
    return Success(**usual | fields)  # type: ignore[arg-type]


def failure(**fields: Unpack[_Failure]) -> Failure:
    """A FAILURE. Any field can be given."""
    usual = {
        "reason": "The step failed.",
        "attempted": ["The obvious way"],
        "blocking_issues": ["A blocking issue"],
        "remediation": "Try another way.",
    }
    return Failure(**usual | fields)  # type: ignore[arg-type]


def partial(**fields: Unpack[_Partial]) -> Partial:
    """A PARTIAL. Any field can be given. Two in a row are a stall, unless the second has a higher `percent`."""
    usual = {"completed": ["One part"], "remaining": ["The rest"], "percent": PERCENT, "reason": "There is more to do."}
    return Partial(**usual | fields)  # type: ignore[arg-type]


def timeout(**fields: Unpack[_Timeout]) -> Timeout:
    """A TIMEOUT. Any field can be given."""
    usual = {
        "last_operation": "A slow operation",
        "timed_out_at": "The time limit",
        "remaining": ["The rest"],
        "checkpoint": "One part is done.",
    }
    return Timeout(**usual | fields)  # type: ignore[arg-type]


def missing(**fields: Unpack[_Missing]) -> Missing:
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

# With no repository, every git tree is the empty text.
BROKEN_SEAL = Scan("", findings=Findings(unsealed=("a file",)))
OBJECTIONS: dict[str, tuple[tuple[str, ...], Scan | None]] = {
    "must_change": ((), Scan("")),
    "read_only": ((), BROKEN_SEAL),
    "protect": ((), Scan("", findings=Findings(violations={"a protected file": "(the change)"}))),
    "keep_tests": (("A test ran before this task, and no longer does.",), None),
}
"""For each key that judges the work, the objections and the scan of a result that it overrules."""


def overruled_by(key: str, claim: Success) -> Result:
    """A claim that one of the keys objects to."""
    objections, scan = OBJECTIONS[key]
    return Result(claim, objections=objections, scan=scan)


def objecting_key(result: Result) -> str | None:
    """The key that `overruled_by` made this result for, if any."""
    return next((key for key, sample in OBJECTIONS.items() if sample == (result.objections, result.scan)), None)


def raising(name: str, claim: Success) -> Result:
    """A claim about which a judge raises a concern."""
    return Result(claim, scan=Scan("", findings=Findings(concerns=(Concern(name, ("(the evidence)",)),))))
