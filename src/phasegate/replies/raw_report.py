"""A report as it was written, in any form, and the outcome that it stands for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from phasegate.contract import fields
from phasegate.contract.error_report import ErrorReport, Severity
from phasegate.contract.exceptions import InvalidOutcome
from phasegate.contract.faults import Fault, rejection
from phasegate.contract.outcomes import CLASSES, OPTIONAL, Code, Outcome, outcome_from
from phasegate.contract.step import Step, briefing_of
from phasegate.replies import error_reply, spelling
from phasegate.replies.json_values import pairs_of

NO_REPORT = "The reply holds no report. End it with one JSON object that has a `code` and that code's fields."
DENIED = "The reply says SUCCESS, and also gives a status that is not one. Say plainly which is meant."


def two_codes(codes: Iterable[Code]) -> str:
    return f"The reply gives different codes ({' and '.join(sorted(codes))}). Send one report, with one code."


class RawReport:
    """Keys and values that may be a report. `problems` has what was wrong with the way it was written."""

    def __init__(self, pairs: Iterable[tuple[Any, Any]], problems: Sequence[str] = ()) -> None:
        self.entries = [(spelling.plain_name(key), key, value) for key, value in pairs]
        self.problems = problems
        self.names = {name for name, _, _ in self.entries}
        self.fields = {spelling.FIELDS[name][0] for name in self.names if name in spelling.FIELDS}
        self.stated = [(name, value) for name, _, value in self.entries if name in spelling.CODE_NAMES]
        read = [(name, value, spelling.code_in(value)) for name, value in self.stated]
        self.codes = {code for _, _, code in read if code}
        self.denies_success = any(not code and spelling.denies_success(value) for _, value, code in read)
        # A `status` cannot stand in for a `code` that is there and is wrong.
        self.wrong = [value for name, value, code in read if name in spelling.FIRM_CODE_NAMES and not code]
        self.is_whole = any(spelling.REQUIRED[code] <= self.fields for code in self.codes)

    @classmethod
    def of(cls, mapping: Mapping[Any, Any]) -> RawReport:
        """The raw report in a mapping, bare or under `result`."""
        pairs = list(pairs_of(mapping))
        if any(spelling.plain_name(key) in spelling.FIRM_CODE_NAMES for key, _ in pairs):
            return cls(pairs)
        opened: list[tuple[Any, Any]] = []
        for key, value in pairs:
            inner = value.to_dict() if isinstance(value, Outcome) else value
            wraps = isinstance(inner, Mapping) and spelling.plain_name(key) == "result"
            opened += pairs_of(inner) if wraps else [(key, value)]
        return cls(opened)

    @property
    def is_error_report(self) -> bool:
        firm = self.names & spelling.FIRM_CODE_NAMES
        return {"status", "errorcode"} <= self.names and not firm and not self.is_whole

    @property
    def is_report(self) -> bool:
        """Whether it is meant as a report, unlike `{"code": 404}` or an API's `{"status": "success"}`."""
        if self.is_error_report:
            return False
        own = sum(spelling.FIELDS[name][1] == 0 for name in self.names - set(OPTIONAL) if name in spelling.FIELDS)
        meant = any(
            (spelling.code_in(value) or spelling.denies_success(value))
            and (own or name in spelling.FIRM_CODE_NAMES or value.strip().upper() == value.strip() in CLASSES)
            for name, value in self.stated
        )
        return self.is_whole or own >= 3 or meant

    def errors(self, unrated: Severity | None = None) -> list[ErrorReport]:
        """Its well-formed error reports, and itself if it is one. `unrated` is its severity if it states none."""
        values = [value for name, _, value in self.entries if name == "errors"]
        if "errorcode" in self.names:
            values.append(error_reply.standing_alone(((key, value) for _, key, value in self.entries), unrated))
        return error_reply.well_formed(values)

    def read(self, step: Step | None) -> Outcome | Fault:
        """The outcome, or a fault. A rejection does not yet have the reply's text."""
        return error_reply.joined(self._content(step), self.errors())

    def _content(self, step: Step | None) -> Outcome | Fault:
        if self.is_error_report and not self.problems:
            return error_reply.read([(key, value) for _, key, value in self.entries], step)
        problems = list(self.problems)
        if len(self.codes) > 1:
            problems.append(two_codes(self.codes))
        elif self.codes == {Code.SUCCESS} and self.denies_success:
            problems.append(DENIED)
        data: dict[str, Any] = {}
        if self.wrong or len(self.codes) != 1:
            if self.wrong or not self.codes:
                given = [*self.wrong, *(value for _, value in self.stated), fields.ABSENT][0]
                problems.append(f"`code` {fields.one_of(Code)(given)}.")
            # The fields often show which code was meant, and then their faults can be named too.
            fitting = [code for code, names in spelling.REQUIRED.items() if len(names & self.fields) >= 3]
            code = CLASSES[fitting[0]].code if len(fitting) == 1 else None
        else:
            (code,) = self.codes
        if code:
            data = self._exact(code, problems)
            try:
                outcome = outcome_from(_with_target_respelled(data, step))
            except InvalidOutcome as error:
                problems += error.problems
            if step:
                required, return_to = briefing_of(step).requirements, data.get("return_to")
                problems += required.problems(code, return_to, data.get("tasks"))
                problems += required.omissions(code, return_to, data.get("data"))
        return rejection(problems) if problems else outcome

    def _exact(self, code: Code, problems: list[str]) -> dict[str, Any]:
        """The report with the contract's own names and types, as far as it has them."""
        wanted = spelling.REQUIRED[code] | set(OPTIONAL)
        data: dict[str, Any] = {}
        ranks: dict[str, int] = {}
        extra = {}
        code_names = {"code"} if "code" in self.names else spelling.CODE_NAMES
        by_rank = sorted(self.entries, key=lambda entry: spelling.FIELDS.get(entry[0], ("", 0))[1])
        for name, key, value in by_rank:
            field, rank = spelling.FIELDS.get(name, ("", 0))
            if field in wanted and ranks.setdefault(field, rank) == rank:
                value = _coerced(field, value)
                twice = f"`{field}` is given twice, with different values."
                if field in data and not _same(data[field], value) and twice not in problems:
                    problems.append(twice)
                data[field] = value
            elif not (name in code_names and spelling.code_in(value)):
                extra[key] = value
        evidence = [data.get("deliverables"), data.get("checks_passed")]
        if all(isinstance(items, list) and spelling.says_none(items, remarks=True) for items in evidence):
            data["deliverables"] = data["checks_passed"] = []
        return extra | data | {"code": code.value}


def _same(one: object, other: object) -> bool:
    try:
        return one == other
    except RecursionError:
        return False


def _coerced(field: str, value: Any) -> Any:
    """A value in its field's own type. One that cannot be is left as it is, for the contract to name."""
    rule = spelling.RULES.get(field)
    value = list(value) if isinstance(value, tuple) else value
    items = [value] if isinstance(value, str) and value.strip() else value
    all_text = isinstance(items, list) and all(isinstance(item, str) for item in items)
    if all_text and spelling.says_none(items) and (field in OPTIONAL or rule in (fields.texts, fields.some_texts)):
        return [] if field != "return_to" else None
    if field == "errors":
        return error_reply.respelled(value)
    if not (all_text and items and rule):
        return value
    if rule is fields.percentage:
        percent = spelling.percent_in(" ".join(items))
        return items[0] if percent is None else percent
    return "\n".join(items) if rule is fields.text else items


def _with_target_respelled(data: dict[str, Any], step: Step | None) -> dict[str, Any]:
    """Spell `return_to`, in place, as the machine does."""
    if step and isinstance(given := data.get("return_to"), str):
        targets = briefing_of(step).requirements.choices.get(data["code"], ())
        name = given.strip().strip("`*")
        alike = [target for target in targets if target.casefold() == name.casefold()]
        data["return_to"] = alike[0] if len(alike) == 1 else name if name in alike else given.strip()
    return data
