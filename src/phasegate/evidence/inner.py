"""List the files of an *inner* repository: a submodule, or any other that lies within the one that is watched.

Git stops at its folder, until an index holds a file from there. From then on it is an ordinary folder to that index.
"""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from phasegate.evidence.git import git, run_git, split


def is_repository(folder: Path) -> bool:
    """Git takes a folder whose `.git` is damaged for an ordinary one, and so does this."""
    if folder.is_symlink() or not os.path.lexists(folder / ".git"):
        return False
    return run_git("rev-parse", "--resolve-git-dir", ".git", cwd=folder).returncode == 0


def ignored(folder: Path) -> list[str]:
    """The ignored files and folders in this one, from the root of its repository."""
    listed = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--ignored=matching", "-uall", ".")
    return [row[3:].rstrip("/") for row in split(git("status", *listed, cwd=folder)) if row.startswith("!!")]


def inner_files(top: Path, folders: Iterable[str], *options: str) -> Iterator[tuple[str, bool]]:
    """Each path from `top` in these repositories and in theirs, and whether it is ignored there.

    `options` say which files `git ls-files` is to list beside the tracked ones.
    """
    for folder in folders:
        if is_repository(top / folder):
            yield from ((f"{folder}/{name}", True) for name in ignored(top / folder))
            for name in split(git("ls-files", "-z", "--cached", *options, cwd=top / folder)):
                file = top / (path := f"{folder}/{name.rstrip('/')}")
                if file.is_dir() and not file.is_symlink():
                    yield from inner_files(top, [path], *options)
                elif file.parent.resolve() == file.parent:  # A link may have taken the place of a tracked folder.
                    yield path, False
