"""What an agent's words stand for: a code, a field's name, an empty list, a percentage.

Patterns are kept as text, so that a reply pays to compile only those that it needs.
"""

import re
from collections.abc import Sequence

from phasegate.contract import fields
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.text.phrases import without_escapes

FIRM_CODE_NAMES = frozenset(("code", "returncode", "outcomecode"))
CODE_NAMES = FIRM_CODE_NAMES | {
    f"{prefix}{name}"
    for prefix in ("", "final", "overall")
    for name in ("status", "outcome", "result", "verdict", "statuscode", "resultcode", "returncode", "code")
}

# Each field's other names, the likeliest first.
_ALIASES = {
    "summary": "worksummary whatwasdone description",
    "deliverables": "deliverable delivered artifacts artefacts fileschanged changedfiles filesmodified",
    "checks_passed": "checkpassed validation validations validationpassed validationresults "
    "validationchecks checks verification verified testspassed",
    "observations": "observation notes note remarks",
    "reason": "failurereason error errormessage cause rootcause why",
    "attempted": "attempts attempt tried whatwasattempted whatwastried whatitried attemptedactions",
    "blocking_issues": "blockingissue blockers blocker blockedby issues",
    "remediation": "suggestion suggestions suggestedfix suggestedremediation recommendation "
    "recommendations recovery fix nextsteps",
    "completed": "completeditems completedwork workcompleted done",
    "remaining": "remainingitems remainingwork workremaining todo stilltodo pending",
    "percent": "percentage percentcomplete percentdone completionpercentage completion progress",
    "last_operation": "lastsuccess lastsuccessfuloperation lastcompleted laststep lastaction",
    "timed_out_at": "timeoutat timedout timeouttime stoppedat",
    "checkpoint": "resumefrom resumeat resumepoint",
    "missing": "missingitems missingitem whatismissing",
    "searched": "searchedin locationssearched searchedlocations wheresearched lookedin",
    "needed_for": "requiredfor whyneeded neededby",
    "alternatives": "alternative workarounds workaround options",
    "errors": "",
    "resolves": "",
    "return_to": "",
    "data": "",
    "tasks": "",
}
FIELDS = {
    name: (field, rank)
    for field, aliases in _ALIASES.items()
    for rank, name in enumerate([field.replace("_", ""), *aliases.split()])
}
"""For each name, its field and how far it is from the field's own name."""

REQUIRED = {code: frozenset(name for name, _ in cls.required) for code, cls in CLASSES.items()}
RULES = {name: rule for cls in CLASSES.values() for name, rule in cls.required} | {
    "resolves": fields.texts,
    "tasks": fields.texts,
    "return_to": fields.text,
}
LISTS = {"errors"} | {
    name for name, (field, _) in FIELDS.items() if RULES.get(field) in (fields.texts, fields.some_texts)
}
"""The names of the fields that are lists."""

ANY_CODE = "|".join(Code)

_MOST = 400
# Decoration does not include what negates: a strike-through, `!`, `?` or an empty tick box.
_CODE = rf"(?is)(?:(?!\[ \])(?:[^\w~!?¬≠]|_|\u2139))*((?a:{ANY_CODE}))(?![^\W_]|[-_./\\][^\W_])(.*)"
_ALTERNATIVES = rf"(?i)[\W_]*(?:or\b|(?:and\W+)?(?:{ANY_CODE})(?:[\W_]*$|\s*[,|/]|\s+or\b))|[\s*_`]*[?~]"
_RUNS_ON = r"[\s*_`\"']*(\w+)"
_HEDGE = (
    r"(?i)[\W_]*(?:not|never|false|if|unless|maybe|pending|almost|partial\w*|partly|failed|unverified)\b"
    r"|[\W_]*no[\W_]*$"
)
_DISSENT = (
    r"(?i:^[\W_]*(?:(?:fail(?:s|ing|ure)?|error|timeout|missing)(?![ \t]*\w)"
    r"|(?:failed|blocked|incomplete|unsuccessful|partial(?:ly)?|timed.out|aborted)\b)"
    r"|\b(?:not|no|never)\W+(?:(?:a|an|yet|fully)\W+)?(?:success|done|complete|finished)"
    r"|^[\W_]*success\b.*(?:\?|~~|\b(?:not|cannot|false|no$|or|partial\w*|failed|failure)\b))"
    r"|\b(?:FAILURE|PARTIAL|TIMEOUT|MISSING)\b"
)
_NONE_WORDS = (
    "none|n/a|nothing|null|nil|not applicable|无|無|没有|沒有|暂无|なし|無し|特になし|없음|нет|ничего|"
    "keine|nichts|geen|aucun|aucune|rien|néant|ninguno|ninguna|nada|nenhum|nenhuma|nessuno|nessuna|niente"
)
_NONE = rf"(?i)[ \t\n(\[*_`]{{0,8}}(?:{_NONE_WORDS})"
_ONLY_NONE = _NONE + r"(?: (?:found|noted|encountered|needed|known|run|yet|to (?:report|note)))?[\s.\u3002!)\]*_`]*$"
_NONE_WITH_REMARK = _NONE + r"[*_`]*(?:[.,;:]\s|\s+[-(\u2013\u2014]|[\u2013\u2014])"
NONE_STARTS = frozenset(" \t\n([*_`").union(*(word[0] + word[0].upper() for word in _NONE_WORDS.split("|")))
"""Text that says `none` begins with one of these."""

_NUMBER = r"(?<![\d.,])-?\d{1,9}(?:[.,]\d{1,9})?"


def plain_name(key: object) -> str:
    """A key or label without its case, spacing and decoration: `**Checks passed**` is `checkspassed`."""
    return re.sub(r"[\W_]+", "", key.lower()) if isinstance(key, str) and len(key) < 100 else ""


def code_in(value: object) -> Code | None:
    """The one code that a value clearly states. It may be decorated, and a remark may follow it."""
    if not isinstance(value, str):
        return None
    if value in CLASSES:
        return CLASSES[value].code
    if not (match := re.match(_CODE, without_escapes(value[:_MOST]))):
        return None
    word, remark = match.groups()
    code = Code(word.upper())
    if set(re.findall(rf"\b(?:{ANY_CODE})\b", remark)) - {code} or re.match(_ALTERNATIVES, remark):
        return None
    # With no punctuation between, the word begins a sentence: "Success was not possible".
    if runs_on := re.match(_RUNS_ON, remark.lstrip("_")):
        harmless = code is not Code.SUCCESS or runs_on[1].lower() in ("with", "after", "all")
        if not (word.isupper() and harmless):
            return None
    return None if code is Code.SUCCESS and re.match(_HEDGE, remark) else code


def denies_success(value: object) -> bool:
    """Whether a status that is no clear code still speaks against a SUCCESS: `failed`, `not a success`."""
    return isinstance(value, str) and bool(re.search(_DISSENT, value[:_MOST].strip()))


def says_none(items: Sequence[object], *, remarks: bool = False) -> bool:
    """Whether every item only says that there is nothing; with `remarks`, perhaps adding why."""
    return all(
        isinstance(item, str) and (re.match(_ONLY_NONE, item) or (remarks and re.match(_NONE_WITH_REMARK, item)))
        for item in items
    )


def percent_in(text: str) -> float | None:
    """The percentage in `75`, `75%`, `3/4` or `3 of 4 parts (75%)`. None unless there is just one."""
    if len(text) > _MOST:
        return None
    stated = re.findall(rf"({_NUMBER}) ?(?:%|per ?cent)", text) or re.findall(rf"^\s*({_NUMBER})\s*$", text)
    values = {float(number.replace(",", ".")) for number in stated} or {
        round(100 * int(part) / int(whole), 2)
        for part, whole in re.findall(r"(?<![\d./-])(\d{1,9}) ?(?:/|of|out of) ?(\d{1,9})(?![\d/])", text)
        if int(whole)
    }
    if len(values) != 1:
        return None
    value = values.pop()
    return int(value) if value.is_integer() else value


def plain(text: str) -> str:
    """The text with no colour codes or byte-order mark, and with one kind of line end."""
    text = without_escapes(text).removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
