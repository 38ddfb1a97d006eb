"""The JSON Schema that a state gives for its `data`: whether it is sound, and what a report's data breaks of it."""

from collections.abc import Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from graphlib import CycleError, TopologicalSorter
from itertools import islice
from typing import Any, cast
from uuid import UUID

from jsonschema import Draft202012Validator, FormatChecker, SchemaError, ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from phasegate.contract.fields import kind_of
from phasegate.contract.schema_keywords import PATTERN_FORMAT, Schema, SlowPattern, errors_in
from phasegate.contract.typed import as_type
from phasegate.text.json_data import dumps, thaw
from phasegate.text.phrases import one_line, suggestion

_MOST_PARTS = 10_000
_MOST_MISMATCHES = 100
_KEYWORDS = Draft202012Validator.VALIDATORS.keys()
_DROPPED = ("$ref", "$defs", "definitions", "$schema", "$id")
_IN_PLACE = ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas")
"""The keywords whose schemas judge the same value, and not a part of it."""
_KINDS = {"string": "text", "integer": "a whole number", "number": "a number", "boolean": "true or false"}
_KINDS |= {"array": "a list", "object": "an object", "null": "null"}


def _reads_as(cls: type, value: object) -> bool:
    return not isinstance(value, str) or as_type(value, cls) is not None


# Only these are checked, whatever else is installed, so that a report is judged alike on every host.
_FORMATS = FormatChecker(formats=())
for _name, _cls in {"date": date, "date-time": datetime, "time": time, "uuid": UUID, "decimal": Decimal}.items():
    _FORMATS.checks(_name, raises=ValueError)(partial(_reads_as, _cls))


def flaw_in(schema: Schema) -> str | None:
    """Why a schema cannot describe an outcome's `data`, if it cannot."""
    try:
        Draft202012Validator.check_schema(schema, format_checker=PATTERN_FORMAT)
        for part in _subschemas(schema):
            if flaw := _flaw_in_part(part, is_root=part is schema):
                return flaw
        _refuse_circles(schema)
        whole = inlined(schema)
    except SchemaError as error:
        return f"it is not a valid JSON Schema at `{_path(error, 'data')}`: {one_line(error.message)}."
    except Unresolvable as error:
        return f"the reference {one_line(error.ref)!r} leads nowhere. Point it at an entry of `$defs`."
    except (CycleError, RecursionError):
        return "its references lead round in a circle. Let one lead to a schema."
    except ValueError as error:
        return str(error)
    if not _is_of_objects(whole):
        return "an outcome's `data` is an object. Write `type: object`, and list its fields under `properties`."
    return None


def _subschemas(schema: Any) -> Iterator[Schema]:
    if isinstance(schema, Mapping):
        yield schema
        for part in DRAFT202012.subresources_of(schema):
            yield from _subschemas(part)


def _flaw_in_part(part: Schema, *, is_root: bool) -> str | None:
    if not part.get("$ref", "#").startswith("#"):
        return f"the reference {one_line(part['$ref'])!r} is remote. Copy that schema under `$defs`, and refer to it."
    if "$dynamicRef" in part or ("$id" in part and not is_root):
        return "it has a `$dynamicRef` or an inner `$id`. Use `$ref` with an entry of `$defs`."
    for key in part:
        meant = next((word for word in _KEYWORDS if sorted(word.lower()) == sorted(key.lower().replace("_", ""))), key)
        if meant != key:  # JSON Schema ignores a word that it does not know, so a slip would switch a check off.
            return f"{key!r} is not a keyword of JSON Schema. {suggestion(key, [meant])}"
    return None


def _refuse_circles(schema: Schema) -> None:
    """Look for a loop of references, which the validator would follow until the stack is full, and may then panic."""
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    leads_to: dict[int, list[int]] = {}
    for part in _subschemas(schema):
        others = list(DRAFT202012.subresources_of({key: part[key] for key in _IN_PLACE if key in part}))
        if "$ref" in part:
            others.append(resolver.lookup(part["$ref"]).contents)
        leads_to[id(part)] = list(map(id, others))
    TopologicalSorter(leads_to).prepare()


def _is_of_objects(schema: Any) -> bool:
    if not isinstance(schema, Mapping):
        return False
    if "type" in schema:
        return bool(schema["type"] == "object")
    options = [option for word in ("anyOf", "oneOf", "allOf") for option in schema.get(word, ())]
    return "properties" in schema or any(map(_is_of_objects, options))


def inlined(schema: Schema) -> dict[str, Any]:
    """The schema with each reference replaced by what it names. One to a schema that encloses it is told in words."""
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    left = _MOST_PARTS

    def opened(part: Any, within: tuple[str, ...]) -> Any:
        nonlocal left
        if (left := left - 1) < 0:
            raise ValueError(f"with its references written out, it has more than {_MOST_PARTS:,} parts. Use fewer.")
        if not isinstance(part, Mapping):
            return part
        own = {key: value for key, value in part.items() if key not in _DROPPED}
        inner = list(DRAFT202012.subresources_of(own))

        def copy(value: Any) -> Any:
            if any(value is subschema for subschema in inner):
                return opened(value, within)
            if isinstance(value, Mapping):
                return {key: copy(item) for key, item in value.items()}
            return list(map(copy, value)) if isinstance(value, list) else value

        if (reference := part.get("$ref")) is None:
            return copy(own)
        if reference in within:
            name = reference.rpartition("/")[2].strip("#") or "whole"
            return {"description": f"The same shape as the {name} that this is in."} | copy(own)
        named = opened(resolver.lookup(reference).contents, (*within, reference))
        return (named if isinstance(named, dict) else {}) | copy(own)

    return dict(opened(schema, ("#",)))


def mismatches(schema: Schema, data: Mapping[str, Any]) -> list[str]:
    """A sentence for each field of the data that does not meet the schema."""
    schema = thaw(schema)
    for part in _subschemas(schema):
        cast(dict[str, Any], part).pop("$schema", None)
    try:
        errors = islice(errors_in(thaw(data), schema, _FORMATS), _MOST_MISMATCHES)
        return list(dict.fromkeys(sentence for error in errors for sentence in _sentences(error)))
    except RecursionError:
        return ["`data` is nested too deeply to be checked against its schema."]
    except SlowPattern as slow:
        pattern = one_line(dumps({"pattern": str(slow)}), 500)
        return [f"A text in `data` took too long to check against {pattern}. Make it fit plainly, or shorten it."]


def _sentences(error: ValidationError) -> Iterator[str]:
    """The library's own messages quote the whole value, and leave out where it is."""
    place, word = _path(error, "data"), str(error.validator)
    wanted: Any = error.validator_value
    value: Any = error.instance
    if word == "required":
        yield from (f"`{place}.{name}` is missing." for name in wanted if name not in value)
    elif word == "additionalProperties":
        yield f"`{place}` has a field too many. {one_line(error.message)}."
        if patterns := cast(Schema, error.schema).get("patternProperties"):
            yield f"A name in `{place}` may also match {one_line(' or '.join(map(dumps, patterns)), 500)}."
    elif word == "type":
        names = [wanted] if isinstance(wanted, str) else wanted
        yield f"`{place}` must be {' or '.join(_KINDS[name] for name in names)}, not {kind_of(value)}."
    elif word in ("enum", "const"):
        choices = ", ".join(map(dumps, wanted if word == "enum" else [wanted]))
        yield f"`{place}` must be one of {one_line(choices, 500)}."
    elif nearest := _nearest_option(error):
        yield from (sentence for part in nearest for sentence in _sentences(part))
    else:
        yield f"`{place}` does not meet {one_line(dumps({word: wanted}), 500)}."


def _nearest_option(error: ValidationError) -> list[ValidationError]:
    """What is wrong with a value, judged by the option of a union that it comes nearest to."""
    options: dict[object, list[ValidationError]] = {}
    for part in error.context:
        options.setdefault(part.relative_schema_path[0], []).append(part)

    def distance(errors: list[ValidationError]) -> tuple[bool, int]:
        return any(part.validator == "type" and not part.relative_path for part in errors), len(errors)

    return min(options.values(), key=distance, default=[])


def _path(error: ValidationError | SchemaError, root: str) -> str:
    return one_line(root + "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in error.absolute_path))
