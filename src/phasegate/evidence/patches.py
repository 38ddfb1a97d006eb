"""The change between two trees, file by file, for a person to read."""

import os
import re
import tempfile
from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from attrs import evolve, frozen

from phasegate.evidence.git import joined, split
from phasegate.evidence.objects import Objects, numstat
from phasegate.evidence.patterns import LOCK_FILES, matches

_ATTRIBUTE = "linguist-generated"
_GENERATED = (*LOCK_FILES, "*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*_pb2_grpc.py", "*.pb.go")
_FATES = {"A": "new", "D": "removed", "R": "renamed"}


@frozen
class FilePatch:
    path: str
    old_path: str
    """The same as `path`, unless the file was renamed."""
    fate: str
    """`new`, `removed`, `renamed`, or empty."""
    counts: tuple[int, int] | None
    """The lines added and removed. None for a binary file."""
    is_generated: bool = False
    text: str | None = None
    """Its part of the patch, if that was asked for."""


def file_patches(
    objects: Objects, before: str, after: str, paths: Sequence[str] = (), *, with_text: bool
) -> list[FilePatch]:
    """One call to git gives a list of the files, their counts and their patches, each in the same order."""
    form = ("-z", "--raw", "--numstat", "--find-renames", *(["--patch"] if with_text else []))
    listing, _, patch = objects.diff(*form, before, after, "--", *paths).partition(b"\0\0")
    items, listed = deque(filter(None, os.fsdecode(listing).split("\0"))), []
    while items and items[0].startswith(":"):
        status, old_path = items.popleft().split()[-1][0], items.popleft()
        listed.append((items.popleft() if status == "R" else old_path, old_path, _FATES.get(status, "")))
    files = [FilePatch(*file, counts) for file, (_, counts) in zip(listed, numstat(items), strict=True)]
    if not with_text:
        return files
    # No line of a file can begin like this, since each has a sign or a space before it.
    parts = re.split(rb"(?m)^(?=diff --git )", patch)[1:]
    # A file that became a link has two parts with one heading.
    texts = (b"".join(same) for _, same in groupby(parts, lambda part: part.partition(b"\n")[0]))
    return [evolve(file, text=os.fsdecode(text)) for file, text in zip(files, texts, strict=True)]


def generated(objects: Objects, tree: str, paths: Sequence[str]) -> set[str]:
    """Those of the paths that a tool wrote, to go by the `.gitattributes` in `tree` or else by their names."""
    said = {}
    if _marks_any(objects, tree):
        with tempfile.TemporaryDirectory() as scratch:
            index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            objects.git("read-tree", tree, env=index)
            asked = ("check-attr", "--cached", "-z", "--stdin", _ATTRIBUTE)
            answers = split(objects.git(*asked, env=index, stdin=joined(paths)))
        said = {path: value for path, value in zip(paths, answers[2::3], strict=True) if value != "unspecified"}
    return {path for path in paths if (said[path] in ("set", "true") if path in said else matches(_GENERATED, path))}


@lru_cache(maxsize=32)
def _marks_any(objects: Objects, tree: str) -> bool:
    files = [path for path in objects.paths(tree) if path.rpartition("/")[2] == ".gitattributes"]
    return bool(files and objects.holders([_ATTRIBUTE], tree, files))
