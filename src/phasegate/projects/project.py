"""What is found out about a project, and the folder that it is read from."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from phasegate.evidence.git import is_ignored

REPORT = '"$PHASEGATE_JUNIT"'


@frozen
class Project:
    """Each command is for a shell, in the project's folder."""

    tests: str
    setup: str | None = None
    """Makes a fresh clone ready for `tests`."""
    reporting: str | None = None
    """A form of `tests` that writes a report of each test to `REPORT`."""
    adding: tuple[str, ...] = ()
    """The commands that add a dependency, the usual one first."""
    writes: tuple[str, ...] = ()
    """Shell words for the other folders that these commands write, such as caches. A sandbox must allow them."""


@frozen
class Folder:
    path: Path
    top: Path
    """The root of the repository, above which nothing is looked for."""
    for_clones: bool = False
    """Whether the commands will run in fresh clones, which have nothing that git ignores."""

    def text(self, name: str) -> str:
        with suppress(OSError):
            return (self.path / name).read_text("utf-8-sig", errors="replace")
        return ""

    def says(self, name: str, pattern: str) -> bool:
        return re.search(pattern, self.text(name), re.MULTILINE) is not None

    def files(self, *patterns: str) -> list[str]:
        return sorted(file.relative_to(self.path).as_posix() for each in patterns for file in self.path.glob(each))

    def keeps(self, name: str) -> bool:
        """Whether the file will be there when the commands run. Many libraries have git ignore their lock file."""
        return (self.path / name).exists() and not (self.for_clones and is_ignored(self.path, name))

    def value(self, name: str, *keys: str, parse: Callable[[str], Any] = tomllib.loads) -> Any:
        """What a manifest has under these keys. One that cannot be read has nothing: its own tool will say why."""
        with suppress(ValueError, LookupError, TypeError):
            found = parse(self.text(name))
            for key in keys:
                found = found[key]
            return found
        return None

    def upwards(self) -> Iterator[Folder]:
        """This folder, and each above it in the repository."""
        paths = (self.path, *self.path.parents)
        return (evolve(self, path=path) for path in paths if path.is_relative_to(self.top))

    def workspace(self, members: Callable[[Folder], list[str]]) -> Folder:
        """The root of the workspace that lists this folder among its `members`, or else this folder."""
        for root in self.upwards():
            if any(fnmatch(root.way_to(self), os.path.normpath(pattern)) for pattern in members(root)):
                return root
        return self

    def way_to(self, other: Folder) -> str:
        return os.path.relpath(other.path, self.path)

    def outside(self, root: Folder) -> tuple[str, ...]:
        """A workspace's root, for `Project.writes`: it holds its members' lock file and installed packages."""
        return () if root == self else (self.way_to(root),)
