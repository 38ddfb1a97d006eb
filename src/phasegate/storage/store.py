"""The store as its users see it."""

import os
import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Self

from phasegate.contract.exceptions import InvalidArgument, RunNotFound
from phasegate.contract.extras import needs
from phasegate.storage.advice import storage_error
from phasegate.storage.backend import RunSummary
from phasegate.storage.filters import checked_filter
from phasegate.storage.postgres.url import SCHEMES, Url
from phasegate.storage.sql.backend import SqlBackend
from phasegate.storage.sqlite.backend import SqliteBackend
from phasegate.text.phrases import one_line

_URL = re.compile(r"""^[\s"']*[A-Za-z][\w+.:-]+:[/\\]|\w\w://|\w\w:/[^/]*@""")
"""A `Path` turns a URL's two slashes into one, and may have put a folder before it. One letter is a drive."""
_CONNECTION_STRING = re.compile(
    r"""(^|[\s;/?&"'])(password|pwd)\s*="""
    r"""|^[\s"']*(host|hostaddr|port|dbname|user|service|sslmode|server)\s*=([^/]*$|\s*/|.*[\s;]\w+\s*=)"""
    r"""|^[^/\\\s:]{2,}:[^/\s]*@""",
    re.IGNORECASE,
)
"""`host=db password=x`, or `app:x@db/app`. A folder named `user=5` is neither."""


def store_location(given: str | os.PathLike[str]) -> Path | Url:
    """Where a user said that a store is."""
    return Url.of(given) if isinstance(given, str) and given.startswith(SCHEMES) else _store_path(given)


def _store_path(given: str | os.PathLike[str]) -> Path:
    """The path that a user gave for a store. A URL may hold a password, so its refusal does not repeat it."""
    if not isinstance(given, str | os.PathLike) or "\0" in str(given) or os.fspath(given) in ("", ":memory:"):
        raise InvalidArgument("A store needs a file's path.", "For a run in memory, start it with no store.")
    path = os.path.expanduser(given)  # noqa: PTH111 (Path's raises for a bad user)
    # A store of format 1 can be at a path that reads as a URL, and still opens.
    if (_URL.search(path) or _CONNECTION_STRING.search(path)) and not os.access(path, os.F_OK):
        raise InvalidArgument(
            "This is a URL or a connection string, and not one that a store can have.",
            "Give a file's path, such as runs.db, or a string that begins with postgresql://, as in "
            "postgresql://USER:PASSWORD@HOST:PORT/DATABASE.",
        )
    try:
        # A store in a folder that is closed to us must not pass for a missing one.
        Path(path).exists()
    except OSError as error:
        raise storage_error(Path(path).absolute(), error) from error
    return Path(path)


class Store:
    """Runs in a SQLite file, or at a `postgresql://` URL. It is made if need be. Threads and processes can share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._backend: SqlBackend
        if isinstance(location := store_location(path), Url):
            with needs("postgres"):
                from phasegate.storage.postgres.backend import PostgresBackend
            self._backend = PostgresBackend(location)
        else:
            self._backend = SqliteBackend(Path(os.path.realpath(location)))
        self.path = self._backend.path
        """Its file, or None on PostgreSQL."""
        self._shown = str(self.path or location)

    def runs(
        self,
        state: str | None = None,
        *,
        machine: str | None = None,
        tags: Mapping[str, str] | None = None,
        waiting: bool | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> list[RunSummary]:
        """The runs that pass every filter, the oldest first. Child runs are reached through their parents.

        `waiting` is whether the run, or a child of it, waits for a person. For the next page, give the id of this
        one's last run as `after`.
        """
        return self._backend.find(checked_filter(state, machine, tags, waiting, after, limit))

    if TYPE_CHECKING:  # It must open each run, which is for a layer above, so the package's `__init__` adds it.

        def prune(self, older_than: timedelta) -> list[str]: ...

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Store({self._shown!r})"


def store_at(location: Path | Url) -> Store:
    return Store(location.whole if isinstance(location, Url) else location)


def existing_store_at(location: Path | Url) -> Store | None:
    """Looking makes no file."""
    return store_at(location) if isinstance(location, Url) or location.exists() else None


def backend_of(store: Store) -> SqlBackend:
    if not isinstance(store, Store):
        raise InvalidArgument(f"Expected a Store, not {type(store).__name__}.", "Open one with `Store(path)`.")
    return store._backend


def resolve_id(store: Store, name: str) -> str:
    """The id that a whole id, a unique prefix or `last` stands for. The last two stand for roots, as in `last/4/a`."""
    backend = backend_of(store)
    if not name or not name.isprintable() or backend.has(name):
        return name
    found = list(filter(None, [backend.newest()])) if name == "last" else backend.ids_from(name, 6)
    if len(found) > 1:
        raise RunNotFound(f"{one_line(name)!r} begins several ids: {', '.join(found)}.", "Give more of the id.")
    root, _, below = name.partition("/")
    return found[0] if found else f"{resolve_id(store, root)}/{below}" if below else name
