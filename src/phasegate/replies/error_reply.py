"""Error reports in a reply: beside an outcome, or as the whole of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from attrs import evolve

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport, Severity, Status, sort_reports
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.faults import Fault, TransientError, rejection
from phasegate.contract.outcomes import Failure, Missing, Outcome
from phasegate.contract.step import Step
from phasegate.replies import spelling
from phasegate.replies.json_values import pairs_of
from phasegate.text.json_data import dumps
from phasegate.text.phrases import clip

KEYS = {name: name for name in ("status", "message", "recovery", "severity", "files", "origin")} | {
    "errorcode": "error_code",
    "file": "files",
}
_TRANSIENT = ("timeout", "rate-limit", "network-error")


def respelled(errors: Any) -> Any:
    """An `errors` value with the contract's own spelling. One report stands for a list of one."""
    items = [errors] if errors and isinstance(errors, Mapping | ErrorReport) else errors
    if not isinstance(items, list | tuple):
        return errors
    return [_exact(pairs_of(item)) if isinstance(item, Mapping) else item for item in items]


def well_formed(values: Iterable[Any]) -> list[ErrorReport]:
    """The well-formed reports in some `errors` values: as many as fit in one outcome, keeping the most severe."""
    reports = dict.fromkeys(report for value in values for report in sort_reports(respelled(value))[0])
    room = sizes.OUTCOME_BYTES
    for report in sorted(reports, key=lambda report: report.severity):
        if (size := len(dumps(report.to_dict()))) <= room:
            room -= size
        else:
            del reports[report]
    return list(reports)


def standing_alone(pairs: Iterable[tuple[Any, Any]], unrated: Severity | None) -> list[dict[str, Any]]:
    """An error report outside any `errors`, as such a list. `unrated` is its severity if it states none."""
    data = _exact(pairs)
    severity = data.get("severity") or unrated
    return [data | {"severity": severity}] if severity else []


def joined(content: Outcome | Fault, errors: Iterable[ErrorReport]) -> Outcome | Fault:
    """The outcome or fault, with those of `errors` added that it does not already have."""
    said = defaultdict(list)
    for report in content.errors:
        said[report.error_code, report.message].append(report)
    others = [
        report
        for report in well_formed([list(errors)])
        if not any(_covers(same, report) for same in said[report.error_code, report.message])
    ]
    if not others:
        return content
    everything = (*content.errors, *others)
    try:
        return evolve(content, errors=tuple(well_formed([everything])) if isinstance(content, Fault) else everything)
    except InvalidOutcome as error:
        return rejection(error.problems, None, well_formed([everything]))


def read(pairs: Iterable[tuple[Any, Any]], step: Step | None) -> Outcome | Fault:
    """The outcome or fault for a reply that is only an error report."""
    data = _exact(pairs)
    try:
        report = ErrorReport.from_dict(data)
        return _content(report, well_formed([report]) if data.get("severity") else [], step)
    except InvalidOutcome as error:
        return rejection(f"In the error report, {p[0].lower()}{p[1:]}" for p in error.problems)


def work_of(step: Step | None) -> str:
    """What the step was for, to fill a field that the reply has no word on."""
    if step is None:
        return "The step"
    aim = clip((step.task or step.goal).strip(), 500)
    return f"The {step.state} step: {aim}" if aim else f"The {step.state} step"


def _covers(known: ErrorReport, again: ErrorReport) -> bool:
    """Whether a repeat of an error is no more severe, and names no new file."""
    return known.severity <= again.severity and set(again.files) <= set(known.files)


def _content(report: ErrorReport, errors: list[ErrorReport], step: Step | None) -> Outcome | Fault:
    if report.status in (Status.SUCCESS, Status.PARTIAL):
        problem = (
            f"An error report with status `{report.status}` is no outcome: a claim of progress needs its "
            f"evidence. Send a {report.status.upper()} report with its four fields, and put this in `errors`."
        )
        return rejection([problem], None, errors)
    named = f"{report.error_code}: {report.message}"
    if report.error_code in _TRANSIENT and report.severity != Severity.P1:  # A P1 asks for a person, not a retry.
        return Fault(named, TransientError.exit_code, errors=tuple(errors))
    if report.status == Status.FAILED:
        remedy = report.recovery or "Find the cause and put it right."
        return Failure(report.message, (work_of(step),), (named,), remedy, errors=errors)
    searched = report.files or ("The report does not say where it looked.",)
    ways = (report.recovery,) if report.recovery else ()
    return Missing((report.message,), searched, work_of(step), ways, errors=errors)


def _exact(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in pairs:
        if name := KEYS.get(spelling.plain_name(key)):
            if isinstance(value, str) and name in ("status", "severity"):
                value = value.strip().lower() if name == "status" else value.strip().upper()
            elif isinstance(value, str) and name == "files":
                value = [] if not value.strip() or spelling.says_none([value]) else [value]
            # Two different values make a list, which no rule accepts where one word is wanted.
            differs = isinstance(value, str) and data.get(name, value) != value
            data[name] = [data[name], value] if differs else value
    return data
