"""Let psycopg take the queries and the texts that SQLite takes."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import pq, sql
from psycopg.abc import Buffer
from psycopg.adapt import Loader

from phasegate.storage.postgres.schema import SCHEMA, TABLES

_TABLE = re.compile(rf"\b(FROM|JOIN|INTO|UPDATE)\s+({'|'.join(TABLES)})\b")
_ESCAPE = "\uffff"
"""PostgreSQL's text cannot hold a NUL, so that is stored as this and `0`. Unicode gives this character no meaning."""


def configure(connection: psycopg.Connection[Any]) -> None:
    connection.adapters.register_loader("text", _TextLoader)


def statement(connection: psycopg.Connection[Any], query: str, arguments: Sequence[Any] | dict[str, Any]) -> str:
    """The query with its arguments quoted into it, so that several can be sent as one text."""

    def quoted(value: object) -> str:
        if isinstance(value, str):
            text = value if isinstance(value, Json) else _escaped(value)
            return str(pq.Escaping(connection.pgconn).escape_literal(text.encode()), "utf-8")
        return f" {value}" if type(value) is int else sql.quote(value)

    if isinstance(arguments, dict):
        return _translated(query) % {name: quoted(value) for name, value in arguments.items()}
    return _translated(query) % tuple(map(quoted, arguments))


@lru_cache(maxsize=256)
def _translated(query: str) -> str:
    """Each table is named with its schema, since a pooler does not keep a `search_path` between transactions."""
    query = re.sub(r"(?<!:):([a-z]\w*)", r"%(\1)s", query.replace("%", "%%").replace("?", "%s"))
    return _TABLE.sub(rf"\1 {SCHEMA}.\2", query)


def json_row(columns: Iterable[str], row: Iterable[Any]) -> dict[str, Any]:
    """A row as `json_populate_record` reads it."""
    return {
        column: _escaped(value) if isinstance(value, str) else f"\\x{value.hex()}" if column == "hash" else value
        for column, value in zip(columns, row, strict=True)
        if value is not None
    }


class Json(str):
    """JSON whose texts are escaped already."""

    __slots__ = ()


def _escaped(text: str) -> str:
    return text.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0")


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
