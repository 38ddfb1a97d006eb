r"""The keywords of JSON Schema for which jsonschema's own code could hold a driver up without end.

It matches patterns with `re`, which cannot be interrupted and does not know `\p{L}`, and it compares every pair of
items for `uniqueItems`. Here patterns are matched by `regex`, within a time limit, and items are hashed.
"""

import time
from collections.abc import Hashable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import regex
from attrs import define
from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from referencing import Registry
from referencing.jsonschema import DRAFT202012

Schema = Mapping[str, Any]
Errors = Iterator[ValidationError]

MATCHING_SECONDS = 1.0
"""The processor time that all the patterns together may take over one report."""

PATTERN_FORMAT = FormatChecker(formats=())
"""Checks the patterns of a schema itself."""
PATTERN_FORMAT.checks("regex", raises=regex.error)(lambda text: not isinstance(text, str) or bool(regex.compile(text)))


class SlowPattern(Exception):
    """The time for matching ran out. The text is the pattern."""


@define
class _Judging:
    root: Schema
    seconds_left: float


_judging: ContextVar[_Judging] = ContextVar("judging")
"""jsonschema hands a keyword's function nothing of ours, so this holds what the functions share."""


def errors_in(data: object, schema: Schema, formats: FormatChecker | None = None) -> Errors:
    """What the data breaks of a schema that has no `$schema`, which would bring back the library's own keywords."""
    _judging.set(_Judging(schema, MATCHING_SECONDS))
    # With a registry of its own, the validator fetches nothing.
    yield from _Validator(schema, registry=Registry(), format_checker=formats).iter_errors(data)


def _matches(pattern: str, text: str) -> bool:
    judging, compiled, began = _judging.get(), regex.compile(pattern), time.thread_time()
    try:
        return bool(compiled.search(text, timeout=max(judging.seconds_left, 0)))
    except TimeoutError:
        raise SlowPattern(pattern) from None
    finally:
        judging.seconds_left -= time.thread_time() - began


def _pattern(_validator: Any, pattern: str, value: object, _schema: Schema) -> Errors:
    if isinstance(value, str) and not _matches(pattern, value):
        yield ValidationError("It does not match the pattern")


def _pattern_properties(validator: Any, patterns: Schema, value: object, _schema: Schema) -> Errors:
    for key, part in value.items() if isinstance(value, dict) else ():
        for pattern, wanted in patterns.items():
            if _matches(pattern, key):
                yield from validator.descend(part, wanted, path=key, schema_path=pattern)


def _additional_properties(validator: Any, wanted: Any, value: object, schema: Schema) -> Errors:
    if isinstance(value, dict):
        yield from _each_field(validator, wanted, _unnamed(value, schema), {})


def _unevaluated_properties(validator: Any, wanted: Any, value: object, schema: Schema) -> Errors:
    if isinstance(value, dict):
        others = {word: part for word, part in schema.items() if word != "unevaluatedProperties"}
        yield from _each_field(validator, wanted, _unevaluated(validator, value, others), {})


def _unnamed(fields: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The fields that neither `properties` nor `patternProperties` speaks of."""
    names, patterns = schema.get("properties", ()), schema.get("patternProperties", ())
    return {key: fields[key] for key in fields if key not in names and not any(_matches(p, key) for p in patterns)}


def _unevaluated(validator: Any, value: dict[str, Any], schema: Schema | bool) -> dict[str, Any]:
    """The fields that neither a schema nor any that it applies to the same value speaks of."""
    if isinstance(schema, bool):
        return value
    if "additionalProperties" in schema or "unevaluatedProperties" in schema:
        return {}

    def holds(part: Any) -> bool:
        return next(validator.descend(value, part), None) is None

    applied = [part for word in ("allOf", "anyOf", "oneOf") for part in schema.get(word, ()) if holds(part)]
    applied += (part for key, part in schema.get("dependentSchemas", {}).items() if key in value)
    if "if" in schema:
        applied += (schema.get(word, True) for word in (("if", "then") if holds(schema["if"]) else ("else",)))
    if "$ref" in schema:
        resolver = Registry().resolver_with_root(DRAFT202012.create_resource(_judging.get().root))
        applied.append(resolver.lookup(schema["$ref"]).contents)
    left = [_unevaluated(validator, value, part) for part in applied]
    return {key: part for key, part in _unnamed(value, schema).items() if all(key in fields for fields in left)}


def _unique_items(_validator: Any, wanted: bool, value: object, _schema: Schema) -> Errors:
    if wanted and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("It has an item twice")


def _hashable(value: Any) -> Hashable:
    """Equal where JSON Schema takes values as equal: 1 is 1.0, but is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(part)) for key, part in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


_each_field: Any = Draft202012Validator.VALIDATORS["additionalProperties"]
"""Beside an empty schema every field is additional, so this holds each to the schema that is wanted."""
_Validator = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator,
    {
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "unevaluatedProperties": _unevaluated_properties,
        "uniqueItems": _unique_items,
    },
)
