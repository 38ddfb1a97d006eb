"""Find every report in a text, and choose the one that counts."""

import re
from collections.abc import Container

from attrs import Factory, define

from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import Code, Outcome
from phasegate.contract.step import Step
from phasegate.replies import error_reply, spelling
from phasegate.replies.labels import read_labels, retracts_success
from phasegate.replies.raw_report import DENIED, NO_REPORT, RawReport, two_codes
from phasegate.replies.scanner import LITERAL, Fence, split
from phasegate.replies.yaml_form import yaml_report

_WORTH_READING = re.compile(rf"(?i){spelling.ANY_CODE}|code|status|result|outcome|verdict|errors|\{{")
_ERROR_CODE = re.compile(r"(?i)error[\W_]{0,3}code")
_FENCE_DEPTH = 3
_OPEN_THOUGHT = "The reply ends inside a thinking tag. Close it, and put the report after it."
_CUT = "The reply ends inside a code fence, or its program broke off, so its report may be cut off. Send it as JSON."


@define
class _Reports:
    """All that a text says which is, or may contradict, a report."""

    raw_reports: list[RawReport] = Factory(list)
    """The agent's own reports, whole or not, in order."""
    examples: list[RawReport] = Factory(list)
    """Reports that were only quoted or mentioned. They never count, but can explain a rejection."""
    asides: list[RawReport] = Factory(list)
    """Error reports in labels, which may stand beside any other report."""
    codes: set[Code] = Factory(set)
    denied: bool = False
    """Whether something that is no clear code speaks against a SUCCESS."""
    problems: list[str] = Factory(list)

    @property
    def whole(self) -> list[RawReport]:
        return [raw for raw in self.raw_reports if raw.is_whole]

    def errors(self, chosen: RawReport | None = None, resolved: Container[str] = ()) -> list[ErrorReport]:
        """Every error that was reported. A displaced one that states no severity is a P3, so that it is listed."""
        own = [report for raw in self.raw_reports for report in raw.errors(None if raw is chosen else Severity.P3)]
        unrated = Severity.P3 if len(self.asides) > 1 or self.whole else None
        own += (report for raw in self.asides for report in raw.errors(unrated))
        # A fence may only quote the error that the report resolves.
        fenced = (report for raw in self.examples for report in raw.errors())
        return own + [report for report in fenced if report.error_code not in resolved]

    def add(self, raw: RawReport) -> None:
        self.raw_reports.append(raw)
        self.problems += raw.problems
        if not raw.is_error_report:
            self.codes |= raw.codes
            self.denied |= raw.denies_success

    def add_mention(self, raw: RawReport) -> None:
        """A report inside a sentence never counts. After a real one it may be a correction, and can contradict that."""
        self.examples.append(raw)
        if self.codes:
            self.denied |= raw.denies_success or bool(raw.codes - {Code.SUCCESS})

    def add_fence(self, fence: Fence, depth: int) -> None:
        inner = _find(fence.body, depth + 1, cut=not fence.closed)
        if inner.whole or not fence.closed:
            self.raw_reports += inner.raw_reports
            self.examples += inner.examples
            self.asides += inner.asides
            self.codes |= inner.codes
            self.denied |= inner.denied
            self.problems += inner.problems
            return
        self.examples += inner.examples + inner.asides + inner.raw_reports
        # Broken JSON after a report may be its correction. Broken JSON before one may be a quotation.
        if self.raw_reports and fence.body.lstrip().startswith("{") and re.search(spelling.ANY_CODE, fence.body):
            self.problems += inner.problems


def read_prose(text: str, step: Step | None, *, cut: bool = False) -> Outcome | Fault:
    """The outcome or the fault in a text. A rejection does not yet have the reply's text."""
    found = _find(text, cut=cut)
    reports = [raw for raw in found.raw_reports if not raw.is_error_report]
    alone = [raw for raw in found.raw_reports if raw.is_error_report]
    chosen = _choose(found, reports, alone)
    problems = found.problems
    if not found.whole and found.examples:
        problems += found.examples[-1].problems
    if len(found.codes) > 1:
        problems.append(two_codes(found.codes))
    elif found.codes == {Code.SUCCESS} and (found.denied or (chosen and _unclaimed(alone, chosen))):
        problems.append(DENIED)
    content = chosen.read(step) if chosen else rejection([] if problems else [NO_REPORT])
    if problems:
        problems += content.problems if isinstance(content, Fault) else ()
        content = rejection(dict.fromkeys(problems), None, content.errors)
    return error_reply.joined(content, found.errors(chosen, getattr(content, "resolves", ())))


def errors_in(text: str) -> list[ErrorReport]:
    """The error reports in a text other than the final reply, such as an earlier message."""
    return _find(text).errors() if _ERROR_CODE.search(text) else []


def speaks_against_success(text: str) -> bool:
    """Whether a text gives any other code or status, or a broken report that may hide one."""
    found = _find(text)
    mentioned = (code for raw in found.examples if raw.is_whole for code in raw.codes)
    return found.denied or bool(found.problems or {*found.codes, *mentioned} - {Code.SUCCESS})


def _choose(found: _Reports, reports: list[RawReport], alone: list[RawReport]) -> RawReport | None:
    """The last whole report. Failing that, the raw report whose faults are most worth naming."""
    if whole := found.whole:
        return whole[-1]
    coded = [raw for raw in reports if raw.codes]
    errors = alone or [raw for raw in found.examples if raw.is_error_report]
    if errors and not coded:
        return errors[-1]
    attempts = [raw for raw in found.examples + reports if raw.stated or len(raw.fields) >= 3]
    return max(reversed(attempts), key=lambda raw: len(raw.fields) + len(raw.codes), default=None)


def _unclaimed(alone: list[RawReport], chosen: RawReport) -> bool:
    """Whether an error report stands by itself, and not among the outcome's `errors`."""
    claimed = {report.error_code for report in chosen.errors()}
    return any(
        raw.denies_success and name == "errorcode" and not (isinstance(value, str) and value in claimed)
        for raw in alone
        for name, _, value in raw.entries
    )


def _find(text: str, depth: int = 0, *, cut: bool = False) -> _Reports:
    """`cut` says that the text may have lost its end, which only JSON would show."""
    found, text = _Reports(), text.replace(LITERAL, "")
    if depth > _FENCE_DEPTH or (depth and not _WORTH_READING.search(text)):
        return found
    if not cut and (raw := yaml_report(text)):
        found.add(raw)
        return found
    scanned = split(text)
    labelled = read_labels(scanned.prose)
    for _, item in sorted([*scanned.found, *labelled.raw_reports], key=lambda placed: placed[0]):
        if isinstance(item, Fence):
            found.add_fence(item, depth)
        elif item in scanned.mentions:
            found.add_mention(item)
        else:
            found.add(item)
    found.asides += labelled.errors
    found.codes.update(filter(None, map(spelling.code_in, labelled.asides)))
    unclear = (aside for aside in labelled.asides if not spelling.code_in(aside))
    found.denied |= any(map(spelling.denies_success, unclear)) or retracts_success(scanned.prose)
    # Beside a whole report in JSON, a label that only repeats the code has nothing to lose.
    if cut and any(
        raw.is_whole or raw.is_error_report or (raw.codes and not found.whole) for _, raw in labelled.raw_reports
    ):
        found.problems.append(_CUT)
    if scanned.in_thought:
        found.problems.append(_OPEN_THOUGHT)
    return found
