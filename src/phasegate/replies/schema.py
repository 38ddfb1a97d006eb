"""The JSON Schema of a reply.

Strict structured output wants every field required, no extra properties, and no `oneOf`, `const` or
bounds. So an optional field is one that may be null, and the bounds are told in descriptions.
"""

from collections.abc import Iterable
from typing import Any

from phasegate.contract import fields
from phasegate.contract.error_report import Severity, Status
from phasegate.contract.outcomes import CLASSES, Code
from phasegate.contract.step import Requirements

Schema = dict[str, Any]

_WHEN = {
    Code.SUCCESS: "The step is done and checked. Needs at least one deliverable or check.",
    Code.FAILURE: "The step was tried and cannot pass as things stand.",
    Code.PARTIAL: "Some of the step is done, and another turn would do more.",
    Code.TIMEOUT: "Time ran out. The checkpoint says where to pick up.",
    Code.MISSING: "The step needs something that only a person can provide.",
}


def build_schema(required: Requirements, *, resolves: bool) -> Schema:
    """The schema for one state. `resolves` says whether there is an open error to close."""
    return _object({"result": {"anyOf": [_outcome(code, required, resolves) for code in Code]}})


def _outcome(code: Code, required: Requirements, resolves: bool) -> Schema:
    properties = {"code": _enum([code])} | {name: _field(rule) for name, rule in CLASSES[code].required}
    if code is Code.SUCCESS and required.planned_tasks:
        properties["tasks"] = _optional(_texts(), f"The goal split into at most {required.planned_tasks} tasks.")
    if code is Code.SUCCESS and required.lists:
        lists = {key: _texts() | {"description": f"At most {most} items."} for key, most in required.lists.items()}
        properties["data"] = _object(lists)
    if (targets := required.choices.get(code)) and required.must_choose:
        properties["return_to"] = _enum(targets) | {"description": "The state to go to."}
    elif targets:
        properties["return_to"] = _optional(_enum(targets), f"The state to go to. Null means {targets[0]}.")
    properties["errors"] = _optional({"type": "array", "items": _error()}, "Problems found beside the result.")
    if resolves:
        properties["resolves"] = _optional(_texts(), "The codes of the open errors that are now fixed.")
    return _object(properties) | {"description": _WHEN[code]}


def _field(rule: fields.Rule) -> Schema:
    if rule is fields.text:
        return {"type": "string"}
    if rule is fields.percentage:
        return {"type": "number", "description": "From 0 to 100."}
    return _texts() | ({"description": "At least one item."} if rule is fields.some_texts else {})


def _error() -> Schema:
    tiers = "P1 stops the run, P2 must be fixed before the task ends, P3 is cosmetic."
    return _object(
        {
            "status": _enum(Status),
            "error_code": {"type": "string", "description": "In kebab-case, like slow-query."},
            "message": {"type": "string"},
            "recovery": _optional({"type": "string"}, "What to do about it."),
            "severity": _enum(Severity) | {"description": tiers},
            "files": _texts(),
        }
    )


def _object(properties: dict[str, Schema]) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _enum(values: Iterable[str]) -> Schema:
    return {"type": "string", "enum": [str(value) for value in values]}


def _texts() -> Schema:
    return {"type": "array", "items": {"type": "string"}}


def _optional(schema: Schema, description: str) -> Schema:
    return {"anyOf": [schema, {"type": "null"}], "description": description}
