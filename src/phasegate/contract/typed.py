"""A program's own types as an outcome's `data`: their JSON, their schema, and the way back.

msgspec knows dataclasses, attrs classes, TypedDicts, dates and the like. Pydantic knows its own models, and is imported
only for a class that was made with it.
"""

import json
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, TypeVar, get_origin

import attrs
import msgspec
from msgspec import inspect as kinds

from phasegate.text.json_data import dumps
from phasegate.text.phrases import one_line

T = TypeVar("T")

_TIMES = {kinds.DateTimeType: "date-time", kinds.TimeType: "time"}


def json_of(value: object) -> Any:
    """An object as JSON data. Raises ValueError if it has no such form."""
    try:
        if _is_pydantic(type(value)):
            return _adapter(type(value)).dump_python(value, mode="json", by_alias=True, round_trip=True)
        return msgspec.to_builtins(value, str_keys=True, order="deterministic", enc_hook=_of_another)
    except RecursionError:
        raise ValueError(f"holds a {type(value).__name__} that holds itself") from None
    except TypeError as error:
        raise ValueError(f"holds {error}") from None


def _of_another(value: object) -> Any:
    """The data of a value whose type msgspec does not know."""
    if isinstance(value, PurePath):
        return str(value)
    if not _is_pydantic(type(value)):
        raise TypeError(f"a {type(value).__name__}, which is not JSON data")
    return json_of(value)


def as_type(data: object, cls: type[T]) -> T:
    """JSON data as an instance of the type. Raises ValueError, which names the field that does not fit."""
    try:
        if _is_pydantic(cls):
            made: T = _adapter(cls).validate_json(dumps(data))
            return made
        return msgspec.json.decode(dumps(data), type=cls, dec_hook=_to_another)
    except (TypeError, NameError, msgspec.MsgspecError) as error:
        raise ValueError(str(error)) from error


def _to_another(cls: type, data: Any) -> Any:
    if issubclass(cls, PurePath):
        return cls(data)
    if not _is_pydantic(cls):
        raise TypeError(f"a {cls.__name__} cannot be made from JSON data")
    return as_type(data, cls)


def schema_of(cls: Any) -> dict[str, Any]:
    """The JSON Schema of a type. Raises ValueError if it has none."""
    nested: dict[str, Any] = {}

    def of_another(model: type) -> dict[str, Any]:
        if issubclass(model, PurePath):
            return {"type": "string"}
        if not _is_pydantic(model):
            raise TypeError(f"a {model.__name__} is not JSON data")
        own: dict[str, Any] = _adapter(model).json_schema(ref_template=f"#/$defs/{len(nested)}.{{model}}")
        nested.update({f"{len(nested)}.{name}": part for name, part in own.pop("$defs", {}).items()})
        return own

    try:
        if _is_pydantic(cls):
            return dict(_adapter(cls).json_schema())
        schema = msgspec.json.schema(cls, schema_hook=of_another)
        _mend(kinds.type_info(cls), schema, dict(schema.get("$defs", {})))
    except Exception as error:  # Annotations are evaluated here, and can raise anything.
        raise ValueError(one_line(str(error), 300)) from error
    if nested:
        schema["$defs"] = schema.get("$defs", {}) | nested
    return dict(json.loads(dumps(schema)))


def _mend(kind: kinds.Type, schema: dict[str, Any], unseen: dict[str, Any]) -> None:
    """Put right what msgspec's schema would mislead about.

    It describes a time as any text, sorts a TypedDict's fields, which a model fills in their order, and asks for
    private fields that it never writes.
    """
    if "$ref" in schema:
        schema = unseen.pop(schema["$ref"].rpartition("/")[2], {})
    if type(kind) in _TIMES:
        schema["format"] = _TIMES[type(kind)]
    if isinstance(kind, kinds.TypedDictType) and "properties" in schema:
        written = (get_origin(kind.cls) or kind.cls).__annotations__
        schema["properties"] = {name: schema["properties"][name] for name in written}
    if isinstance(kind, kinds.DataclassType) and attrs.has(kind.cls):
        for name in schema.get("required", ()):
            if name.startswith("_"):
                raise TypeError(f"its field `{name}` is private, and so would be left out of the JSON")
    for part, its_schema in _parts(kind, schema):
        _mend(part, its_schema, unseen)


def _parts(kind: kinds.Type, schema: dict[str, Any]) -> Iterator[tuple[kinds.Type, dict[str, Any]]]:
    if isinstance(kind, kinds.Metadata):
        yield kind.type, schema
    elif isinstance(kind, kinds.DataclassType | kinds.TypedDictType) and "properties" in schema:
        yield from ((field.type, schema["properties"][field.encode_name]) for field in kind.fields)
    elif isinstance(kind, kinds.CollectionType) and "items" in schema:
        yield kind.item_type, schema["items"]
    elif isinstance(kind, kinds.DictType) and "additionalProperties" in schema:
        yield kind.value_type, schema["additionalProperties"]
    elif isinstance(kind, kinds.UnionType):
        options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
        yield from zip((part for part in kind.types if not isinstance(part, kinds.NoneType)), options, strict=False)


def _is_pydantic(cls: object) -> bool:
    return hasattr(cls, "__pydantic_validator__")


def _adapter(cls: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(cls)
