"""A user's JSON Schema in the form that strict structured output accepts.

Every field is asked for, and no other. Bounds move into the descriptions, and the reader still holds the reply to them.
"""

from collections.abc import Mapping
from typing import Any

from phasegate.text.json_data import dumps

Schema = dict[str, Any]

_UNSAID = ("title", "required", "discriminator", "$anchor", "$comment")
_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


def strict(schema: object) -> Schema:
    """`schema` has no references. A part with no strict form, such as an object with any keys, stays open."""
    if not isinstance(schema, Mapping):
        return {}
    rest = {key: value for key, value in schema.items() if key not in _UNSAID}
    made = {key: rest.pop(key) for key in ("type", "enum") if key in rest}
    if "const" in rest:
        made["enum"] = [rest.pop("const")]
    if len(types := {type(value) for value in made.get("enum", ())}) == 1 and types <= _TYPES.keys():
        made.setdefault("type", _TYPES[types.pop()])
    if properties := rest.pop("properties", None):
        rest.pop("additionalProperties", None)
        made = closed({name: strict(part) for name, part in properties.items()}) | made
    elif options := rest.pop("anyOf", None) or rest.pop("oneOf", None):
        made["anyOf"] = list(map(strict, options))
    elif "additionalProperties" in rest:
        values = rest.pop("additionalProperties")
        made |= closed({}) | {"additionalProperties": values and (strict(values) or True)} | made
    if "items" in rest and "prefixItems" not in rest:
        made["items"] = strict(rest.pop("items"))
    said = [rest.pop("description", ""), f"It must meet {dumps(rest)}." if rest.keys() - {"default"} else ""]
    if rest.keys() == {"default"}:
        said.append(f"The default is {dumps(rest['default'])}.")
    return made | ({"description": " ".join(filter(None, said))} if any(said) else {})


def closed(properties: dict[str, Schema]) -> Schema:
    """An object with just these fields."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def is_strict(schema: Schema) -> bool:
    """Whether no part was left open."""
    if "anyOf" in schema:
        return all(map(is_strict, schema["anyOf"]))
    types = [given] if isinstance(given := schema.get("type", []), str) else given
    if "object" in types:
        return schema.get("additionalProperties") is False and all(map(is_strict, schema["properties"].values()))
    return is_strict(schema.get("items", {})) if "array" in types else bool(types)
