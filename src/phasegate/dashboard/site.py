"""What one dashboard shows, and for whom it acts."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import define, field

from phasegate.contract.exceptions import RunNotFound
from phasegate.runtime.run import Run
from phasegate.runtime.view import Watchlist, only_to_look_at
from phasegate.storage.postgres.url import Url
from phasegate.storage.store import Store, existing_store_at
from phasegate.views.advice import Commands


def _absolute(path: Path | Url) -> Path | Url:
    return path.absolute() if isinstance(path, Path) else path


@define
class Site:
    path: Path | Url = field(converter=_absolute)
    """The store's file or URL. The dashboard may be opened before the first run has made it."""
    person: str
    where: tuple[str, ...] = ()
    """The options with which a command finds the store."""
    checking: set[str] = field(init=False, factory=set)
    """The ids of the steps for which an approval from this dashboard is being checked."""
    _folder: Path = field(init=False, factory=Path.cwd)
    _store: Store | None = field(init=False, default=None)
    _watchlist: Watchlist | None = field(init=False, default=None)
    _drawing: threading.Lock = field(init=False, factory=threading.Lock)
    _opening: threading.Lock = field(init=False, factory=threading.Lock)

    @property
    def store(self) -> Store | None:
        with self._opening:
            self._store = self._store or existing_store_at(self.path)
            return self._store

    def open(self, run_id: str) -> Run:
        """The caller's own copy of a run."""
        return only_to_look_at(Run.open(self._existing_store(), run_id))

    @contextmanager
    def drawing(self) -> Iterator[tuple[Store, Watchlist]]:
        """Pages are drawn one at a time: they share the runs that are open, and Graphviz takes no two threads."""
        with self._drawing:
            store = self._existing_store()
            self._watchlist = self._watchlist or Watchlist(store)
            yield store, self._watchlist

    def _existing_store(self) -> Store:
        if (store := self.store) is None:
            raise RunNotFound(f"There is no store at {self.path}.", "Start a run.")
        return store

    def commands(self, run: Run) -> Commands:
        return Commands(run.id, self.where)

    def command(self, *words: str) -> str:
        """A command for the folder in which the dashboard was started."""
        return f"{shlex.join(['cd', str(self._folder)])} && {shlex.join(['phasegate', *words, *self.where])}"

    @property
    def project(self) -> str:
        """A name for the store that tells two dashboards apart."""
        if isinstance(self.path, Url):
            return self.path.shown.partition("://")[2].partition("?")[0]
        folder = self.path.parent
        return folder.parent.name if folder.name == ".phasegate" else f"{folder.name}/{self.path.name}"

    def close(self) -> None:
        if self._store:
            self._store.close()
