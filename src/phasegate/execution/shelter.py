"""Keep `.phasegate` safe from `git clean -x`, which deletes ignored folders but spares repositories."""

import os
from contextlib import suppress
from pathlib import Path

from phasegate.contract.exceptions import PhasegateError

_NAME = ".phasegate"
_POINTER = "gitdir: "


def shelter(folder: Path) -> None:
    """Make a `.phasegate` that phasegate created inside a checkout look like an empty repository.

    Such a repository makes `git add -A` fail unless `info/exclude` lists it. So its `.git` is a file that points into
    the git folder that has that list, and if the user deletes the one, the other goes too. A symbolic link would
    dangle in a copy of the project, where it breaks tools that walk the files, such as `node --test`.
    """
    if folder.name != _NAME or _is_sheltered(folder):
        return
    if not any((above / ".git").exists() for above in folder.parents):
        return
    from phasegate.evidence.git import Repository  # Most calls need no git code loaded.

    with suppress(OSError, PhasegateError):  # A run can do without this, as where the git folder is read-only.
        if (folder / ".gitignore").read_bytes().split() != [b"*"]:
            return  # The folder is the user's own.
        common = Repository.find(folder.parent).common_dir.resolve()
        (exclude := common / "info" / "exclude").parent.mkdir(exist_ok=True)
        with exclude.open("a+b") as file:
            file.seek(0)
            if (line := f"{_NAME}/".encode()) not in file.read().splitlines():
                file.write(b"\n" + line + b"\n")
        empty = common / "phasegate" / "empty"
        for name in ("objects", "refs"):  # With HEAD, these are all that git knows a repository by.
            (empty / name).mkdir(parents=True, exist_ok=True)
        (empty / "HEAD").write_text("ref: refs/heads/main\n")
        (folder / ".git").write_text(f"{_POINTER}{os.path.relpath(empty, folder.resolve())}\n")


def _is_sheltered(folder: Path) -> bool:
    with suppress(OSError):
        return (folder / (folder / ".git").read_text().removeprefix(_POINTER).strip() / "HEAD").exists()
    return (folder / ".git").is_dir()
