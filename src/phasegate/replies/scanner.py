"""One pass over a text, to separate what the agent says from its thinking, its quotations and its fences.

JSON is taken whole where it starts, so a tag or a `>` inside one of its strings means nothing.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from attrs import Factory, define

from phasegate.contract import sizes
from phasegate.replies import json_values, spelling
from phasegate.replies.raw_report import RawReport

LITERAL = "\0"
"""Starts each line of a fence in `ScannedText.prose`, so that it is never taken for a label."""

_TAGS = "think|thinking|thought|thoughts|reasoning|scratchpad|tool_result|tool_response|function_results"
_TAG = rf"(?<!`)<(?P<closes>/)?(?P<tag>(?i:(?:\w{{1,12}}:)?(?:{_TAGS})))(?:\s[^<>\n]{{0,200}})?(?<!/)>"
_KEY = r"""(?:"[^"\n]{0,200}+"|'[^'\n]{1,40}+'|\w{1,40}+)"""
_MARK = re.compile(
    r"^[ \t]*+(?:(?P<quote>(?:[-*+] )?>.*\n?)|(?P<fence>`{3,}+|~{3,}+)[^`{\n]*+$)"
    rf"|{_TAG}"
    rf"""|(?P<json>(?:\[\s*+)?\{{\s*+(?:{_KEY}\s*+:|(?:"[^"\n]{{0,200}}+"?\s*+)?\Z|/[/*]))""",
    re.MULTILINE,
)
_ANY_TAG = re.compile(_TAG)
_CLOSING_FENCE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t]*+$", re.MULTILINE)
_MEMBER = re.compile(r"""["']\s*:\s*\[?\s*\Z""")
_REPORT_KEY = re.compile(
    rf"""(?i:code)["']?\s{{0,9}}:\s{{0,9}}["']?(?i:{spelling.ANY_CODE}|fail)"""
    rf"""|(?i:status|outcome|result)["']?\s{{0,9}}:\s{{0,9}}["']?(?:{spelling.ANY_CODE})"""
    r"""|["'](?:deliverables|checks_passed|attempted|blocking_issues|remediation|timed_out_at|needed_for)["']"""
)
_ERRORS = re.compile(r'"errors"\s*:\s*\[')
_NEXT_OBJECT = re.compile(r"[\s,]*+(?=\{)")
_LOOK_AHEAD = 120
# One letter is a word, since some scripts have no spaces. Those of a tag, or of a fence's language, do not count.
_HAS_WORD = re.compile(r"(?:<[^<>\n]{1,200}+>|```json|[\W\d_])*+.")
_IN_A_SENTENCE = "The report stands in the middle of a sentence, so it does not count. Give it a line of its own."


class Fence(NamedTuple):
    body: str
    closed: bool


@define
class ScannedText:
    prose: str = ""
    """The agent's own lines, without the reports that they hold as JSON."""
    found: list[tuple[int, RawReport | Fence]] = Factory(list)
    """The JSON objects and the fences, each with its place in `prose`."""
    mentions: set[RawReport] = Factory(set)
    """Those of the JSON objects that carry on a sentence, or have words on both sides of them on their line."""
    in_thought: bool = False
    """Whether the text ends inside a thinking tag."""


@define
class _Line:
    """What the scan has passed on the line that it is in."""

    mentions: set[RawReport]
    has_words: bool = False
    is_mid_sentence: bool = False
    after_words: list[RawReport] = Factory(list)

    def pass_prose(self, prose: str) -> None:
        first_end, last_start = prose.find("\n"), prose.rfind("\n") + 1
        if self.after_words and _HAS_WORD.match(prose, 0, first_end if last_start else len(prose)):
            self._mention()
        if last_start:
            self.has_words, self.after_words = False, []
        self.has_words = self.has_words or bool(_HAS_WORD.match(prose, last_start))
        last = prose[last_start:].removesuffix("```json ").rstrip(" \t`*_")[-1:]
        self.is_mid_sentence = last == "," or (last.isalpha() and not last.isupper())

    def pass_json(self, raw_reports: list[RawReport]) -> None:
        if self.has_words:
            self.after_words += (raw for raw in raw_reports if not raw.problems)
        if self.is_mid_sentence:  # "I will send {...}", unlike "Report: {...}" or "INFO {...}".
            self._mention()

    def _mention(self) -> None:
        for raw in self.after_words:
            raw.problems = [_IN_A_SENTENCE]
        self.mentions.update(self.after_words)
        self.after_words = []


def split(text: str) -> ScannedText:
    scanned = ScannedText()
    parts: list[str] = []
    position = length = 0
    line = _Line(scanned.mentions)
    while mark := _MARK.search(text, position):
        before, kept = text[position : mark.start()], ""
        here, position = length + len(before), mark.end()
        line.pass_prose(before)
        if mark["closes"]:
            # Some models print only the end of their thinking.
            scanned.found.clear()
            parts, before, here, line = [], "", 0, _Line(scanned.mentions)
        elif mark["tag"]:
            position, scanned.in_thought = _end_of_tag(text, position, mark["tag"])
        elif mark["fence"]:
            fence, position = _fence(text, position + 1, mark["fence"])
            scanned.found.append((here, fence))
            kept = LITERAL + fence.body.replace("\n", "\n" + LITERAL)
        elif mark["json"]:
            raw_reports, position = _json(text, mark.start(), inside=bool(_MEMBER.search(before[-20:])))
            scanned.found += [(here, raw) for raw in raw_reports]
            line.pass_json(raw_reports)
            is_vast = position - mark.start() > sizes.OUTCOME_BYTES  # If it is broken too, no label needs it.
            is_report = any(raw.is_report or (is_vast and raw.problems) for raw in raw_reports)
            kept = "\n---\n" if is_report else text[mark.start() : position].replace("\n", " ")
        parts += (before, kept)
        length = here + len(kept)
    line.pass_prose(rest := text[position:])
    scanned.prose = "".join([*parts, rest])
    return scanned


def _end_of_tag(text: str, start: int, name: str) -> tuple[int, bool]:
    """Where a tag's content ends, and whether it is left open."""
    depth = 1
    for tag in _ANY_TAG.finditer(text, start):
        if tag["tag"].lower() == name.lower():
            depth += -1 if tag["closes"] else 1
            if not depth:
                return tag.end(), False
    return len(text), True


def _fence(text: str, start: int, opening: str) -> tuple[Fence, int]:
    for closing in _CLOSING_FENCE.finditer(text, start):
        if closing[1].startswith(opening):
            return Fence(text[start : closing.start()].removesuffix("\n"), closed=True), closing.end()
    return Fence(text[start:], closed=False), len(text)


def _json(text: str, start: int, *, inside: bool) -> tuple[list[RawReport], int]:
    """The raw reports in the JSON at `start`, and where to go on. `inside` says that it follows a key."""
    value, end, error = json_values.value_at(text, start)
    if error is None:
        items = value if isinstance(value, list) else [value]
        objects = (RawReport.of(item) for item in items if isinstance(item, dict) and item)
        # Of anything else, such as `{"errors": [...]}`, only the errors are kept.
        raw_reports = [
            raw if raw.is_report or raw.is_error_report else RawReport([("errors", raw.errors())])
            for raw in objects
            if raw.is_report or raw.is_error_report or raw.errors()
        ]
        if not (inside and any(raw.is_report for raw in raw_reports)):
            return raw_reports, end
        error = "it stands inside another object"
    elif error == json_values.TOO_DEEP:
        error = f"it is nested deeper than the limit of {sizes.DEPTH} levels"
    elif error not in (json_values.CUT_OFF, json_values.TOO_MANY):
        # What comes just after the fault can show that this was a report, up to the next object.
        ahead = text[end : end + _LOOK_AHEAD].partition("{")[0]
        if not _REPORT_KEY.search(text, start, end + len(ahead)):
            errors = list(_whole_errors(text[start:end]))
            return [RawReport([("errors", errors)])] if errors else [], end
    problem = f"The report is not one whole, valid JSON object: {error}. Send all of it again."
    return [RawReport([("errors", list(_whole_errors(text[start:end])))], [problem])], end


def _whole_errors(broken: str) -> Iterator[Any]:
    """The items of `errors` that were written out before the JSON broke."""
    position = key.end() if (key := _ERRORS.search(broken)) else len(broken)
    while gap := _NEXT_OBJECT.match(broken, position):
        value, position, error = json_values.value_at(broken, gap.end())
        if error:
            return
        yield value
