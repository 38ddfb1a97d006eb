"""Made-up `data` for a bare SUCCESS in a script, in the shape that its state asks for."""

import math
from collections.abc import Mapping
from typing import Any

from phasegate.analysis.tree import levels, most_needed
from phasegate.contract.step import Requirements
from phasegate.definition.derived import INPUTS
from phasegate.definition.machine import Machine
from phasegate.replies.schema import written_out

_ITEM = "An item"
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00Z",
    "duration": "PT1S",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "decimal": "1",
    "email": "name@example.com",
    "uri": "https://example.com/",
}


def data_for(required: Requirements) -> dict[str, Any]:
    """The required fields, with one item in each list."""
    data: dict[str, Any] = {key: [_ITEM] for key in required.lists}
    for whole in written_out(required):
        listed = [key for key in required.lists if key in whole.get("properties", ())]
        data |= _value(whole | {"required": [*whole.get("required", ()), *listed]})
    return data


def inputs_for(machine: Machine) -> dict[str, list[str]]:
    """A list for each input that an `each` of the tree takes, with as many items as must complete."""
    takers = [(how.each, level) for _, level in levels(machine) for how in level.delegations.values() if how.each]
    lengths: dict[str, int] = {}
    for (source, key), level in takers:
        if source == INPUTS:
            lengths[key] = min(lengths.get(key, most_needed(machine)), level.limits.items)
    return {key: [_ITEM] * length for key, length in lengths.items()}


def _value(schema: object) -> Any:
    """Text cannot be made up to fit a `pattern`, so such a schema should give `examples`."""
    if not isinstance(schema, Mapping):
        return _ITEM
    if given := schema.get("examples") or schema.get("enum") or ("const" in schema and [schema["const"]]):
        return given[0]
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return None if {"type": "null"} in options else _value(options[0])
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind if isinstance(kind, str) else kind[0]:
        case "object":
            return {name: _value(schema.get("properties", {}).get(name)) for name in schema.get("required", ())}
        case "array":
            return list(map(_value, schema.get("prefixItems", ()))) or _items(schema)
        case "integer" | "number":
            return _number(schema)
        case "string":
            text = _ITEM.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]
            return _FORMATS.get(schema.get("format", ""), text)
        case other:
            return True if other == "boolean" else None


def _items(schema: Mapping[str, Any]) -> list[Any]:
    item = schema.get("items", {})
    is_recursive = isinstance(item, Mapping) and item.keys() == {"description"}
    count = max(schema.get("minItems", 0), 0 if is_recursive else min(schema.get("maxItems", 1), 1))
    return [_value(item)] * count


def _number(schema: Mapping[str, Any]) -> float:
    above, below = schema.get("exclusiveMinimum", -math.inf), schema.get("exclusiveMaximum", math.inf)
    low, high = schema.get("minimum", above), schema.get("maximum", below)
    tries = (schema.get("multipleOf", 1), low, low + 1, high, high - 1, (low + high) / 2)
    return next((number for number in tries if low <= number <= high and above < number < below), 1)
