"""The JSON Schema of a reply.

Strict structured output wants every field required, no extra properties, and no `oneOf`, `const` or
bounds. So the bounds are told in descriptions, and an optional field is one that may be empty. Only `return_to` may be
null: Anthropic allows 16 unions in a request, and the rest are left for the state's `data`.
"""

from collections.abc import Iterable, Sequence

from phasegate.contract import fields
from phasegate.contract.error_report import Severity, Status
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.step import Requirements
from phasegate.replies.strict import Schema, closed, strict

_WHEN = {
    Code.SUCCESS: "The step is done and checked. Needs at least one deliverable or check.",
    Code.FAILURE: "The step was tried and cannot pass as things stand.",
    Code.PARTIAL: "Some of the step is done, and another turn would do more.",
    Code.TIMEOUT: "Time ran out. The checkpoint says where to pick up.",
    Code.MISSING: "The step needs something that only a person can provide.",
}


def build_schema(required: Requirements, *, resolves: bool, concerns: Sequence[str] = ()) -> Schema:
    """The schema for one step. `resolves` says whether an error is open, and `concerns` are those to accept."""
    return closed({"result": {"anyOf": [_outcome(code, required, resolves, concerns) for code in Code]}})


def _outcome(code: Code, required: Requirements, resolves: bool, concerns: Sequence[str]) -> Schema:
    properties = {"code": _enum([code])} | {name: _field(rule) for name, rule in CLASSES[code].required}
    if code is Code.SUCCESS and required.planned_tasks:
        properties["tasks"] = _texts(f"The goal split into at most {required.planned_tasks} tasks. May be empty.")
        if required.linked_tasks:
            properties["tasks"]["items"] = _linked_task()
    if code is Code.SUCCESS and (required.lists or required.data):
        properties["data"] = _data(required)
    if code is Code.SUCCESS and concerns:
        answer = closed({"concern": _enum(dict.fromkeys(concerns)), "why": {"type": "string"}})
        properties["accepts"] = {"type": "array", "items": answer, "description": "Why each concern is no fault."}
    if (targets := required.choices.get(code)) and code in required.must_choose:
        properties["return_to"] = _enum(targets) | {"description": "The state to go to."}
    elif targets:
        description = f"The state to go to. Null means {targets[0]}."
        properties["return_to"] = {"anyOf": [_enum(targets), {"type": "null"}], "description": description}
    properties["errors"] = {"type": "array", "items": _error(), "description": "Other problems found. May be empty."}
    if resolves:
        properties["resolves"] = _texts("The codes of the open errors that are now fixed. May be empty.")
    return closed(properties) | {"description": _WHEN[code]}


def _data(required: Requirements) -> Schema:
    """One object with the fields of each of the state's schemas, and with its lists."""
    parts = list(map(strict, written_out(required)))
    if len(parts) == 1 and not required.lists:
        return parts[0]
    properties = {name: field for part in reversed(parts) for name, field in part.get("properties", {}).items()}
    for key, most in required.lists.items():
        given = properties.get(key, _texts())
        properties[key] = given | {"description": f"{given.get('description', '')} At most {most} items.".lstrip()}
    return closed(properties)


def written_out(required: Requirements) -> list[Schema]:
    """The state's schemas for `data`, with no reference left in them."""
    if not required.data:
        return []
    from phasegate.contract.data_schema import inlined

    return list(map(inlined, required.data))


def _field(rule: fields.Rule) -> Schema:
    if rule is fields.text:
        return {"type": "string"}
    if rule is fields.percentage:
        return {"type": "number", "description": "From 0 to 100."}
    return _texts("At least one item." if rule is fields.some_texts else "")


def _linked_task() -> Schema:
    needs = _texts("The ids of the tasks that must be done first. May be empty.")
    return closed({"text": {"type": "string"}, "id": {"type": "string"}, "needs": needs})


def _error() -> Schema:
    tiers = "P1 stops the run, P2 must be fixed before the task ends, P3 is cosmetic."
    return closed(
        {
            "status": _enum(Status),
            "error_code": {"type": "string", "description": "In kebab-case, like slow-query."},
            "message": {"type": "string"},
            "recovery": {"type": "string", "description": "What to do about it. May be empty."},
            "severity": _enum(Severity) | {"description": tiers},
            "files": _texts(),
        }
    )


def _enum(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": [str(value) for value in values]}


def _texts(description: str = "") -> Schema:
    return {"type": "array", "items": {"type": "string"}} | ({"description": description} if description else {})
