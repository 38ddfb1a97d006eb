"""What the commits of a branch changed. Each task asks about all that landed before it, so a commit is read once."""

from collections.abc import Iterator, Set
from functools import lru_cache
from typing import NamedTuple

from phasegate.evidence.git import split
from phasegate.evidence.objects import Change, Objects

_LOG = ("log", "--no-follow", "--first-parent", "--reverse", "--no-show-signature", "--format=T%H %P%x09%s")
_FILES = ("--raw", "--no-abbrev", "--no-renames", "-z")


class _Commit(NamedTuple):
    parent: str
    """The first, if it has any."""
    title: str
    changes: dict[str, Change]


def changes_to(paths: Set[str], objects: Objects, first: str, last: str) -> Iterator[tuple[str, Change]]:
    """Each change to these paths after `first` and up to `last`, the latest first, with its commit's title."""
    known, at = _known_after(objects, first), last
    while at and at != first:
        if at not in known and (latest := list(known)[-1:]):
            known |= _read(objects, "--ignore-missing", f"{first}..{at}", "--not", *latest)
        if at not in known:  # None was known, or a person has merged or rewritten the branch.
            known |= _read(objects, f"{first}..{at}")
        if at not in known:
            return
        at, title, changes = known[at]
        yield from ((title, changes[path]) for path in sorted(changes.keys() & paths))


@lru_cache(maxsize=8)
def _known_after(_objects: Objects, _first: str) -> dict[str, _Commit]:
    """The commits that were read so far, by their ids."""
    return {}


def _read(objects: Objects, *which: str) -> dict[str, _Commit]:
    commits, changes = {}, dict[str, Change]()
    for item in (items := iter(split(objects.git(*_LOG, *_FILES, *which, "--")))):
        if item.startswith("T"):
            ids, _, title = item[1:].partition("\t")
            commit, parent, *_ = ids.split(" ")
            commits[commit] = _Commit(parent, title, changes := {})
        else:
            path = next(items)
            changes[path] = Change.of(item, path)
    return commits
