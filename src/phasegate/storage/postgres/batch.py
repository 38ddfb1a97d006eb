"""Send statements to the server together, since a round trip costs more than most of them do."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import psycopg

from phasegate.storage.postgres.dialect import statement


class Batch:
    """A connection on which statements wait until a result is asked for. That is of the last one with a result.

    The server still runs them one by one, and stops at an error.
    """

    is_committed = False

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self.connection, self._cursor = connection, connection.cursor()
        self._unsent: list[str] = []

    def execute(self, query: str, arguments: Any = (), /) -> Self:
        self._unsent.append(statement(self.connection, query, arguments))
        return self

    def executemany(self, query: str, rows: Iterable[Any], /) -> None:
        for arguments in rows:
            self.execute(query, arguments)

    def _send(self) -> None:
        if self._unsent:
            statements, self._unsent = self._unsent, []
            self._cursor.execute(";\n".join(statements))

    def fetchall(self) -> list[Any]:
        self._send()
        cursor = self._cursor
        rows = [] if cursor.rownumber is None else cursor.fetchall()
        while cursor.nextset():
            rows = rows if cursor.rownumber is None else cursor.fetchall()
        return rows

    def fetchone(self) -> Any:
        return next(iter(self), None)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.fetchall())

    def commit(self) -> Self:
        self.execute("COMMIT")._send()
        self.is_committed = True
        return self
