"""Let psycopg take the queries and the texts that SQLite takes."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader

from phasegate.storage.postgres.schema import SCHEMA, TABLES
from phasegate.text.json_data import dumps

_TABLE = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE)\s+({'|'.join(TABLES)})\b")
_ESCAPE = "\uffff"
"""PostgreSQL's text cannot hold a NUL, so that is stored as this and `0`. Unicode gives this character no meaning."""


def configure(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_dumper(str, _TextDumper)
    connection.adapters.register_loader("text", _TextLoader)


@lru_cache(maxsize=256)
def translated(query: str) -> str:
    """Each table is named with its schema, since a pooler does not keep a `search_path` between transactions."""
    query = re.sub(r"(?<!:):([a-z]\w*)", r"%(\1)s", query.replace("%", "%%").replace("?", "%s"))
    return _TABLE.sub(rf"\1 {SCHEMA}.\2", query)


def json_row(columns: Sequence[str], row: Sequence[Any]) -> str:
    """A row as `json_populate_record` reads it."""
    values = (_escaped(v) if isinstance(v, str) else f"\\x{v.hex()}" if isinstance(v, bytes) else v for v in row)
    return dumps({column: value for column, value in zip(columns, values, strict=True) if value is not None})


class Json(str):
    """JSON whose texts are escaped already."""

    __slots__ = ()


def _escaped(text: str) -> str:
    return text.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return (obj if isinstance(obj, Json) else _escaped(obj)).encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
