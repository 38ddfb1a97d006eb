"""Read an agent's own message, as text or as data, once any program's events or SDK's response are taken off."""

from collections.abc import Mapping
from contextlib import suppress

from attrs import evolve

from phasegate.contract import sizes
from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.contract.events import Result
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import Outcome
from phasegate.contract.step import Step
from phasegate.replies.error_reply import well_formed
from phasegate.replies.json_values import whole_value
from phasegate.replies.raw_report import NO_REPORT, RawReport
from phasegate.replies.spelling import plain
from phasegate.text.json_data import dumps, freeze


def read_message(text: str, step: Step | None, *, cut: bool = False) -> Result:
    """`cut` says that the text may have lost its end, so a report with no closing mark does not count."""
    if text.count("\0") > len(text) / 4:  # Read as UTF-8, its letters would survive and its `≠` would not.
        return Result(rejection(["The reply is binary, or is UTF-16 with no byte-order mark. Send it as UTF-8."]))
    cleaned = plain(text)
    if isinstance(data := whole_value(cleaned), dict):
        return read_data(data, step, text)
    from phasegate.replies.prose import read_prose  # A bare JSON reply should not have to load it.

    return _result(read_prose(without_echo(cleaned, step), step, cut=cut), text)


def read_data(data: object, step: Step | None, text: str | None = None) -> Result:
    content = (
        RawReport.of(data).read(step) if isinstance(data, Mapping) else rejection([NO_REPORT], None, errors_of(data))
    )
    if text is None and data is not None and isinstance(content, Fault):
        with suppress(ValueError):
            text = dumps(freeze(data, depth=2 * sizes.DEPTH, size=sizes.OUTCOME_BYTES))
    return _result(content, text)


def errors_of(data: object) -> list[ErrorReport]:
    """The error reports in data that was not chosen as the report. It may be one report of any kind, or a list."""
    items = data if isinstance(data, list | tuple) else [data]
    reports = (item.to_dict() if isinstance(item, Outcome | ErrorReport) else item for item in items)
    return well_formed(RawReport.of(item).errors(Severity.P3) for item in reports if isinstance(item, Mapping))


def _result(content: Outcome | Fault, text: str | None) -> Result:
    """The result. A rejection keeps the reply's text, for the next prompt to show."""
    if isinstance(content, Fault) and content.problems and text and not text.isspace():
        content = evolve(content, reply=text)
    return Result(content)


def without_echo(text: str, step: Step | None) -> str:
    prompt = step.prompt.strip() if step else ""
    return text.replace(prompt, "\n") if prompt else text
