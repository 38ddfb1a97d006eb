"""What the shared queries need of a database. They mark their arguments with `?` or `:name`."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any, Protocol


class Connection(Protocol):
    def execute(self, query: str, arguments: Any = ..., /) -> Any: ...

    def executemany(self, query: str, rows: Any, /) -> Any: ...


class Database(ABC):
    where: str
    """Its name in a message."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """One transaction."""

    @abstractmethod
    def reading(self) -> AbstractContextManager[object]:
        """No writer comes between the queries that this thread makes meanwhile."""

    @abstractmethod
    def rows(self, query: str, *arguments: object, **named: object) -> list[Any]: ...

    @abstractmethod
    def close(self) -> None: ...

    def value(self, query: str, *arguments: object) -> Any:
        """The first column of the first row, or None."""
        return next((row[0] for row in self.rows(query, *arguments)), None)
