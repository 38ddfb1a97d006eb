"""Keep a backlog's store safe from the user's `git clean`."""

from contextlib import suppress
from pathlib import Path

from phasegate.evidence.git import GitError, Repository, git
from phasegate.storage.folder import make_private_folder

_STORE_FOLDER = ".phasegate"


def shelter_store(store: Path, cwd: Path) -> None:
    """Keep `git clean -fdx` from a store in its usual folder, by making that an empty repository, which git spares."""
    folder, repository = store.parent, Repository.find(cwd)
    if folder.name != _STORE_FOLDER or not repository.way_to(folder) or (folder / ".git").exists():
        return
    with suppress(OSError, GitError):  # A run can do without this, as where the git folder cannot be written to.
        # The line comes first: without it, an empty repository makes the user's `git add -A` fail.
        (exclude := repository.common_dir / "info" / "exclude").parent.mkdir(exist_ok=True)
        with exclude.open("a+b") as file:
            file.seek(0)
            if (line := f"{_STORE_FOLDER}/".encode()) not in file.read().splitlines():
                file.write(b"\n" + line + b"\n")
        make_private_folder(folder)
        git("init", "-q", "--template=", cwd=folder)
