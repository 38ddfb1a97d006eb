"""Reports written as `Label: value` lines, or as Markdown headings with bullets."""

import re
from collections.abc import Iterator
from typing import Any

from attrs import Factory, define

from phasegate.contract.error_report import Status
from phasegate.contract.outcomes import Code
from phasegate.replies import error_reply, spelling
from phasegate.replies.label_values import BULLET, UNCLOSED, bare, value_of
from phasegate.replies.raw_report import RawReport
from phasegate.replies.scanner import LITERAL

_LINE = re.compile(
    rf"^(?P<indent>[ \t]*+)(?P<bullet>{BULLET})?(?P<hashes>#{{1,6}}+[ \t]++)?(?:\d{{1,2}}[.)] )?"
    rf"(?:(?P<label>[^\n\0:\uff1a{{|]{{2,60}}+)(?:[:\uff1a](?P<value>.*)|$)|(?=[^\w\n\0|]{{0,9}}(?:{spelling.ANY_CODE})).*)",
    re.MULTILINE,
)
# In a heading or in bold, a dash may stand for the colon: "### Result - success".
_DASHED = re.compile(
    r"^([ \t]*+(?:#|\*\*)[^\n:]{0,40}?(?i:code|status|result|outcome|verdict)[*_` ]{0,4}+)(?:[\u2013\u2014]|-(?=[ -]))",
    re.MULTILINE,
)
_CODE_FIRST = re.compile(rf"[^\w\n]{{0,9}}(?:{spelling.ANY_CODE})[*_`]*+(?![ \t]*+[\w=])")
# "On reflection, the return code is FAILURE."
_AFTERTHOUGHT = re.compile(
    r"(?i:code|status|outcome|result|verdict|answer|correction)[*_` ]{0,4}+(?:[-:=|>\u2013\u2014]|is\b)"
    r"[^\w\n]{0,8}+(?:FAILURE|FAILED|PARTIAL|TIMEOUT|MISSING)[*_. ]{0,4}+(?:$|[-(|<\u2013\u2014])"
)
_PAST = re.compile(r"(?i)\b(?:previous|prior|old|earlier|last|original|initial|before|was|expected)\b")
_LATER = r"\b(?:when|once|if|after|later|eventually|tomorrow|next time)\b"
_PROMISE = (
    r"\b(?:(?:I|we)(?: will| would|\Wll|\Wd|(?: am| are|\Wm|\Wre) going to| plan to| hope to) (?:then )?"
    r"(?:reply|respond|report|answer|return|send)|my (?:\w{1,12} )?(?:report|reply|answer) (?:will|would))\b"
)
# "When the tests pass, I would reply with:", "I will send this later:", or "I cannot report that yet."
_WISH = re.compile(
    rf"(?i)(?:{_LATER}[^.]{{0,120}}{_PROMISE}|{_PROMISE}[^.]{{0,40}}{_LATER})[^.]{{0,40}}:\W{{0,4}}$"
    r"|\b(?:I|we) (?:cannot|can\Wt|will not|won\Wt) (?:\w{1,12} )?(?:report|claim) "
    r"(?:success\b|(?:that|this|it)(?: yet)?(?:[.!]|$))"
)
# "Review result: SUCCESS". As a heading it may be the result of anything, as in "## Audit verdict: FAILURE".
_VERDICT = re.compile(r"(?:(?P<own>review|task|step)|[a-z]{2,20})(?:result|verdict|outcome|status)")
_UNINDENTED = re.compile(rf"^([^{LITERAL} \t\n].{{8,}})", re.MULTILINE)
_YAML_KEY = re.compile(r"(?!result$|report$)[a-z_]+")
_CODE = "code"

_Field = tuple[str, Any]


@define
class _Label:
    name: str
    """Its plain name; `code` for any name of the code; empty for a label that only ends the one before."""
    text: str
    value: str
    start: int
    end: int
    indent: int
    bulleted: bool
    level: int
    """A heading's level, or 0."""

    @property
    def holds_data(self) -> bool:
        """Whether what is nested under it is data, where a `status` is not the report's."""
        unknown_key = not self.name and not self.value and bool(_YAML_KEY.fullmatch(self.text))
        return unknown_key or self.name in ("data", "errors") or self.value[:1] in ("|", ">")


@define
class Labelled:
    raw_reports: list[tuple[int, RawReport]] = Factory(list)
    """A raw report for each line that states a code, with its place."""
    asides: list[str] = Factory(list)
    """What the other status lines say. They can contradict a report, and never make one."""
    errors: list[RawReport] = Factory(list)
    """Each error report that stands outside an `errors` field."""


def read_labels(prose: str) -> Labelled:
    found, prose = Labelled(), _DASHED.sub(r"\1:", prose)
    labels = list(_labels(prose, found.asides))
    ends = [label.start for label in labels[1:]] + [len(prose)]
    runs: list[list[_Field]] = [[]]
    codes: list[_Label] = []
    statuses: list[_Field] = []
    every: list[_Field] = []
    for label, end in zip(labels, ends, strict=False):
        body = prose[label.end : end]
        if label.name == _CODE:
            label.value = label.value or body.lstrip()[:400].partition("\n")[0]
            every.append((spelling.plain_name(label.text), bare(label.value)))
            if spelling.code_in(label.value):
                codes.append(label)
                runs.append([])
            elif label.value:
                statuses.append((label.text, bare(label.value)))
                found.asides.append(label.value)
        elif label.name:
            value = value_of(label.name, label.value, body)
            # An empty field at the very end is where the text was cut.
            if value or label.value or end < len(prose):
                runs[-1].append((label.name, value))
                every.append(runs[-1][-1])
    for label, before, after in zip(codes, runs, runs[1:], strict=False):
        found.raw_reports.append((label.start, _around(label.value, before, after)))
    if not codes and (statuses or runs[0]):
        found.raw_reports.append((0, _without_code(statuses, runs[0])))
    found.errors += _error_reports(every)
    return found


def _error_reports(fields: list[_Field]) -> Iterator[RawReport]:
    """The error reports among some fields. A label that comes again starts the next."""
    reports: list[dict[str, Any]] = [{}]
    for name, value in fields:
        if name in error_reply.KEYS:
            if name in reports[-1]:
                reports.append({})
            reports[-1][name] = value
    return (_without_code([], list(report.items())) for report in reports if "errorcode" in report)


def retracts_success(prose: str) -> bool:
    """Whether a sentence ends by giving a code other than SUCCESS, or says that the report is only a wish."""
    return any(
        ((said := _AFTERTHOUGHT.search(line)) and not _PAST.search(line[: said.start()][-40:]))
        or _WISH.search(line[-400:])
        for (line,) in map(re.Match.groups, _UNINDENTED.finditer(prose))
    )


def _labels(prose: str, asides: list[str]) -> Iterator[_Label]:
    """The lines that open a field, state a code, or end a field."""
    above: _Label | None = None
    for line in _LINE.finditer(prose):
        label = _label(line)
        if above and _is_nested(label, above):
            if label.name != _CODE or above.holds_data:
                continue
            firm = spelling.plain_name(label.text) in spelling.FIRM_CODE_NAMES
            if not firm or label.indent > above.indent:
                # A bullet may tell of one check, as in "- Result: failed, then fixed".
                if firm or not label.bulleted or re.search(spelling.ANY_CODE, label.value):
                    asides.append(label.value)
                continue
        if label.text.strip("*_` ") == Code.MISSING and not spelling.says_none([label.value]):
            asides.append(Code.MISSING)  # It is a field's name too.
        if label.name or label.level or label.holds_data:
            above = label if label.name != _CODE and (label.name or label.holds_data) else None
            yield label
        elif above and (above.holds_data or line[0] == "---"):
            above = None


def _label(line: re.Match[str]) -> _Label:
    text, level = re.sub(r"\(.*\)", "", line["label"] or ""), len((line["hashes"] or "").strip())
    name, value = spelling.plain_name(text), _undecorated(text, (line["value"] or "").strip())
    bulleted, no_colon = bool(line["bullet"]), line["value"] is None
    whole = line[0][line.end("hashes" if level else "indent") - line.start() :]
    underlined = line.string.startswith(("\n--", "\n=="), line.end())
    is_label = level or underlined or not no_colon or text.rstrip().endswith(("**", "__"))
    if name in spelling.CODE_NAMES or (not bulleted and _is_verdict(text, value, level)):
        name = _CODE
    elif not bulleted and _CODE_FIRST.match(whole) and (name != "missing" or (no_colon and not level)):
        name, text, value = _CODE, "status", whole
    elif not (is_label and (name in spelling.FIELDS or name in error_reply.KEYS)):
        name, text = "", "" if no_colon else text
    return _Label(name, text, value, line.start(), line.end(), len(line["indent"]), bulleted, level)


def _is_verdict(label: str, value: str, level: int) -> bool:
    named = _VERDICT.fullmatch(spelling.plain_name(label))
    return bool(named and (named["own"] or (level and not _PAST.search(label))) and spelling.code_in(value))


def _undecorated(label: str, value: str) -> str:
    """A value without the bold that its label opened, which closes after the colon or ends the line."""
    marks = re.match(r"[*_`]*", label[max(label.find("**"), 0) :])
    closing = marks[0][::-1] if marks else ""
    if label.rstrip().endswith(closing):
        return value
    return (value.removeprefix(closing) if value.startswith(closing) else value.removesuffix(closing)).strip()


def _is_nested(label: _Label, above: _Label) -> bool:
    """Whether a line is part of the field above, however much it looks like a label."""
    if label.level:
        return label.indent > above.indent + 1 or (not label.name and 0 < above.level < label.level)
    if label.indent > above.indent + (not above.holds_data and not label.bulleted):
        return True
    if above.name == "errors" and not above.value and spelling.plain_name(label.text) in error_reply.KEYS:
        return label.bulleted or label.name != _CODE or label.value.strip("*` ") in tuple(Status)
    # Under a heading such as "Summary", a report's own labels are often bullets.
    opens_report = above.level and above.name == "summary" and label.name
    return label.bulleted and not above.bulleted and not opens_report


def _around(code: str, before: list[_Field], after: list[_Field]) -> RawReport:
    """The report of a code line: the fields after it, and those before it if they are needed."""
    errors = [(name, value) for name, value in before if name == "errors" and error_reply.well_formed([value])]
    raw = _raw_report([(_CODE, code), *errors, *after])
    return raw if raw.is_whole else _raw_report([(_CODE, code), *before, *after])


def _without_code(statuses: list[_Field], run: list[_Field]) -> RawReport:
    """A report with no clear code, or an error report, whose fields are nearly all one text."""
    texts = error_reply.KEYS.keys() - {"files", "file"}
    joined = [
        (name, "\n".join(map(str, value)) if name in texts and isinstance(value, list) else value)
        for name, value in run
    ]
    return _raw_report([*statuses[-1:], *joined])


def _raw_report(pairs: list[_Field]) -> RawReport:
    """A label that comes again adds to a list, and replaces a text."""
    merged: dict[str, Any] = {}
    problems = []
    for name, value in pairs:
        if value is UNCLOSED:
            problems = ["A field is cut off: it opens a bracket or a quotation and never closes it."]
        elif name in spelling.LISTS and isinstance(value, list) and isinstance(merged.get(name), list):
            merged[name] += [] if spelling.says_none(value) else value
        else:
            merged[name] = list(value) if isinstance(value, list) else value
    filled = {spelling.FIELDS[name][0] for name, value in merged.items() if value and name in spelling.FIELDS}
    kept = (
        (name, value) for name, value in merged.items() if value or spelling.FIELDS.get(name, ("",))[0] not in filled
    )
    return RawReport(kept, problems)
