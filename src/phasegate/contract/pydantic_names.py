"""Pydantic may write a field under one name and read it under another. `data` has the names that it reads.

Those are the names in the class's JSON Schema, and so the ones that an agent is asked for.
"""

from collections import deque
from collections.abc import Mapping
from typing import Any


def as_read(value: Any, dump: Any) -> Any:
    """A value's dump by alias, with each model's fields renamed to what that model reads."""
    cls = type(value)
    if getattr(cls, "__pydantic_root_model__", False):
        return as_read(value.root, dump)
    if isinstance(value, list | tuple | set | frozenset | deque) and isinstance(dump, list) and len(value) == len(dump):
        return list(map(as_read, value, dump))
    if not isinstance(dump, dict):
        return dump
    if isinstance(value, Mapping) and len(value) == len(dump):
        return {key: as_read(part, dump[key]) for key, part in zip(dump, value.values(), strict=True)}
    fields = getattr(cls, "model_fields", None) or getattr(cls, "__pydantic_fields__", {})
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", {})
    names = {field.serialization_alias or name: name for name, field in fields.items()}
    renamed = {}
    for key, part in dump.items():
        name: str = names.get(key) or key
        alias = _plain_alias(fields[name].validation_alias) if key in names else None
        read = alias if alias and config.get("validate_by_alias", True) else name
        renamed[read] = as_read(getattr(value, name, None), part)
    return renamed


def _plain_alias(alias: Any) -> str | None:
    """The first choice of a validation alias that is one key, and not a path into the data."""
    alias = alias.convert_to_aliases() if hasattr(alias, "convert_to_aliases") else alias
    if not isinstance(alias, list):
        return alias if isinstance(alias, str) else None
    paths = alias if isinstance(alias[0], list) else [alias]
    return next((path[0] for path in paths if len(path) == 1), None)


def refuse_unreadable(part: Any, config: Mapping[str, Any] | None = None) -> None:
    """Raise TypeError if a core schema has a field that is not read from where its JSON Schema puts it."""
    if isinstance(part, list | tuple):
        for item in part:
            refuse_unreadable(item, config)
    elif isinstance(part, dict):
        kind = part.get("type")
        config = (part.get("config") if kind in ("model", "dataclass", "typed-dict") else None) or config or {}
        is_record = kind in ("model-fields", "dataclass-args", "typed-dict")
        if is_record and not (config.get("validate_by_name") or config.get("populate_by_name")):
            fields = part["fields"]
            for name, field in fields.items() if isinstance(fields, dict) else ((f["name"], f) for f in fields):
                if field.get("validation_alias") and not _plain_alias(field["validation_alias"]):
                    raise TypeError(f"its field `{name}` is read only through an AliasPath, and not by its name")
        refuse_unreadable([item for key, item in part.items() if key != "default" or kind != "default"], config)
