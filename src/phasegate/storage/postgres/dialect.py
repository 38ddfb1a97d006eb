"""Let psycopg take the queries and the texts that SQLite takes."""

import re
from functools import lru_cache
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Dumper, Loader

from phasegate.storage.postgres.schema import SCHEMA, TABLES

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


class _TextDumper(Dumper):
    def dump(self, obj: str) -> bytes:
        return obj.replace(_ESCAPE, f"{_ESCAPE}1").replace("\0", f"{_ESCAPE}0").encode()


class _TextLoader(Loader):
    def load(self, data: Buffer) -> str:
        return str(data, "utf-8").replace(f"{_ESCAPE}0", "\0").replace(f"{_ESCAPE}1", _ESCAPE)
