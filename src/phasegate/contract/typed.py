"""A program's own types as an outcome's `data`: their JSON, their schema, and the way back.

msgspec knows dataclasses, attrs classes, TypedDicts, dates and the like. Pydantic knows its own models, and is imported
only for a class that was made with it.
"""

import dataclasses
import json
import traceback
from collections import deque
from collections.abc import Iterator, Mapping, Set
from functools import lru_cache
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
    """An object as JSON data. Raises ValueError if it has no such form, or would be read back from it changed."""
    data = _written(value)
    try:
        back = as_type(data, type(value)) if _fields_of(value) and _is_safe_to_read(data, type(value)) else value
    except Exception:  # Nothing is read back wrong, then. A state that names the class rejects the report.
        return data
    if place := next(_changes(value, back, type(value).__name__), None):
        raise ValueError(
            f"holds `{one_line(place)}`, which would be read back from JSON with another value. "
            "Let the class write that field as it reads it, or give the data as a dict"
        )
    return data


def _is_safe_to_read(data: object, cls: Any) -> bool:
    """msgspec matches a field's pattern with `re`, which may never finish on a text that does not fit."""
    if (schema := _schema_with_patterns(cls)) is None:
        return True
    from phasegate.contract.schema_keywords import errors_in

    return next(errors_in(json.loads(dumps(data)), schema), None) is None


@lru_cache(maxsize=256)
def _schema_with_patterns(cls: Any) -> dict[str, Any] | None:
    try:
        schema = schema_of(cls)
    except ValueError:
        return None
    return schema if '"pattern":' in dumps(schema) else None


def _fields_of(value: object) -> list[str]:
    """The fields that make up an object's value. A date, a path or the like has none."""
    cls = type(value)
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls) if field.eq and not field.name.startswith("_")]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.compare]
    return list(getattr(cls, "model_fields", None) or getattr(cls, "__struct_fields__", ()))


def _changes(given: Any, back: Any, place: str) -> Iterator[str]:
    """Where an object differs from what was read back. A field typed `Any` may come back in its JSON form."""
    if _fields_of(given) and isinstance(given, type(back)):
        for name in _fields_of(given):
            yield from _changes(getattr(given, name, None), getattr(back, name, None), f"{place}.{name}")
    elif isinstance(given, dict) and isinstance(back, dict) and len(given) == len(back):
        for key in filter(back.__contains__, given):
            yield from _changes(given[key], back[key], f"{place}.{key}")
    elif isinstance(given, list | tuple) and isinstance(back, list | tuple) and len(given) == len(back):
        for index, pair in enumerate(zip(given, back, strict=True)):
            yield from _changes(*pair, f"{place}[{index}]")
    elif (type(given) is type(back) or given is None or back is None or _fields_of(back)) and given != back:
        yield place


def _written(value: object) -> Any:
    try:
        if _is_pydantic(type(value)):
            dump = _adapter(type(value)).dump_python(value, mode="json", by_alias=True, round_trip=True)
            return _as_read(value, dump)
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
    return _written(value)


def as_type(data: object, cls: type[T]) -> T:
    """JSON data as an instance of the type. Raises ValueError, which names the field that does not fit."""
    try:
        if _is_pydantic(cls):
            made: T = _adapter(cls).validate_json(dumps(data))
            return made
        return msgspec.json.decode(dumps(data), type=cls, dec_hook=_to_another)
    except (TypeError, NameError, msgspec.MsgspecError) as error:
        raise ValueError(str(error)) from error


def refusals(data: object, cls: Any) -> list[str]:
    """A sentence for each thing that the class's own validators refuse in the data."""
    try:
        made = as_type(data, cls)
        if not _is_pydantic(cls):
            _validate_pydantic_dataclasses(made)
    except Exception as error:  # A validator can raise anything.
        found: Any = error
        if not (_is_pydantic(cls) and type(error).__module__.startswith("pydantic_core") and hasattr(error, "errors")):
            return [f"`data` is not valid: {one_line(_complaint(error), 500).rstrip('.')}."]
        places = ((".".join(map(str, ("data", *part["loc"]))), part["msg"]) for part in found.errors())
        return [f"`{one_line(place)}` is not valid: {one_line(why, 500).rstrip('.')}." for place, why in places]
    return []


def _complaint(error: Exception) -> str:
    """A validator refuses with a ValueError. Anything else may be its own bug, so a person needs its place."""
    if isinstance(error, ValueError | AssertionError):
        return str(error) or type(error).__name__
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"its validator raised {error!r} at {place.filename}:{place.lineno}"


def _validate_pydantic_dataclasses(value: Any) -> None:
    """For Pydantic's dataclasses, which msgspec would build like any other, without their validators."""
    if not _is_pydantic(type(value)):
        parts = value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple | Set) else ()
        for part in (*parts, *(getattr(value, name) for name in _fields_of(value))):
            _validate_pydantic_dataclasses(part)
    elif dataclasses.is_dataclass(value):
        as_type(_written(value), type(value))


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
        _refuse_unreadable(_adapter(model).core_schema)
        own: dict[str, Any] = _adapter(model).json_schema(ref_template=f"#/$defs/{len(nested)}.{{model}}")
        nested.update({f"{len(nested)}.{name}": part for name, part in own.pop("$defs", {}).items()})
        return own

    try:
        if _is_pydantic(cls):
            _refuse_unreadable(_adapter(cls).core_schema)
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
        for field in attrs.fields(kind.cls):
            if field.name.startswith("_") and ((field.init and field.eq) or field.name in schema.get("required", ())):
                raise TypeError(f"its field `{field.name}` is private, and so would be left out of the JSON")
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


def _as_read(value: Any, dump: Any) -> Any:
    """A value's dump by alias, with each model's fields renamed to what that model reads."""
    cls = type(value)
    if getattr(cls, "__pydantic_root_model__", False):
        return _as_read(value.root, dump)
    if isinstance(value, list | tuple | set | frozenset | deque) and isinstance(dump, list) and len(value) == len(dump):
        return list(map(_as_read, value, dump))
    if not isinstance(dump, dict):
        return dump
    if isinstance(value, Mapping) and len(value) == len(dump):
        return {key: _as_read(part, dump[key]) for key, part in zip(dump, value.values(), strict=True)}
    fields = getattr(cls, "model_fields", None) or getattr(cls, "__pydantic_fields__", {})
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    names = {field.serialization_alias or name: name for name, field in fields.items()}
    renamed = {}
    for key, part in dump.items():
        name: str = names.get(key) or key
        alias = _plain_alias(fields[name].validation_alias) if key in names else None
        read = alias if alias and config.get("validate_by_alias", True) else name
        renamed[read] = _as_read(getattr(value, name, None), part)
    return renamed


def _plain_alias(alias: Any) -> str | None:
    """The first choice of a validation alias that is one key, and not a path into the data."""
    alias = alias.convert_to_aliases() if hasattr(alias, "convert_to_aliases") else alias
    if not isinstance(alias, list):
        return alias if isinstance(alias, str) else None
    paths = alias if isinstance(alias[0], list) else [alias]
    return next((path[0] for path in paths if len(path) == 1), None)


def _refuse_unreadable(part: Any, config: Mapping[str, Any] | None = None) -> None:
    """Raise TypeError if a core schema has a field that is not read from where its JSON Schema puts it."""
    if isinstance(part, list | tuple):
        for item in part:
            _refuse_unreadable(item, config)
    elif isinstance(part, dict):
        kind = part.get("type")
        config = (part.get("config") if kind in ("model", "dataclass", "typed-dict") else None) or config or {}
        is_record = kind in ("model-fields", "dataclass-args", "typed-dict")
        if is_record and not (config.get("validate_by_name") or config.get("populate_by_name")):
            fields = part["fields"]
            for name, field in fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields):
                if field.get("validation_alias") and not _plain_alias(field["validation_alias"]):
                    raise TypeError(f"its field `{name}` is read only through an AliasPath, and not by its name")
        _refuse_unreadable([item for key, item in part.items() if key != "default" or kind != "default"], config)
