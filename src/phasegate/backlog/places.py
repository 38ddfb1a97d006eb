"""Where a run's clones are kept: outside the checkout, so that no tool finds the user's files by searching upwards."""

import os
import re
from contextlib import suppress
from itertools import count
from pathlib import Path

from phasegate.backlog.branch import BranchError, with_digest
from phasegate.backlog.repository import delete
from phasegate.evidence.git import Repository
from phasegate.evidence.objects import write_whole
from phasegate.evidence.patterns import composed
from phasegate.evidence.waiting import locked

_RECORD = "clones"
"""In the run's folder. It names the run's home, so that a shell with another `PHASEGATE_WORK` finds the same one."""


def work_folder() -> Path:
    """It is not hidden, since some tools, such as Express, refuse any path with a dot-folder in it."""
    return Path(os.environ.get("PHASEGATE_WORK") or "~/phasegate-work").expanduser().resolve()


def require_outside(repository: Repository) -> None:
    if repository.way_to(work_folder()):
        raise BranchError(
            f"A backlog's clones would be kept in {work_folder()}, which is inside the checkout {repository.top}.",
            "Set PHASEGATE_WORK to a folder outside it.",
        )


def home_of(run_folder: Path, cwd: str) -> Path:
    """The folder that holds a run's clones, or is likely to. `cwd` is where the run was started."""
    with suppress(FileNotFoundError):
        return Path(os.fsdecode((run_folder / _RECORD).read_bytes()))
    project = with_digest(re.sub(r"[^\w-]+", "-", Path(cwd).name, flags=re.ASCII)[:60], ascii(str(run_folder.parent)))
    return work_folder() / project / run_folder.name


def has_home(run_folder: Path) -> bool:
    return (run_folder / _RECORD).exists()


def make_home(run_folder: Path, cwd: str, repository: Repository) -> None:
    """Reserve the run's home. One that is there already was left by a store that is gone, and may hold work."""
    if has_home(run_folder):
        return
    require_outside(repository)
    try:
        with locked(run_folder / "locks" / "home"):
            if not has_home(run_folder):
                plain = home_of(run_folder, cwd)
                names = (plain.with_name(f"{plain.name}-{number}") if number > 1 else plain for number in count(1))
                home = next(name for name in names if not name.exists())
                home.mkdir(mode=0o700, parents=True)  # It will hold `copy` files and git-crypt's keys.
                write_whole(run_folder / _RECORD, os.fsencode(home))
    except OSError as error:
        remedy = "Set PHASEGATE_WORK to a folder that you can write to."
        raise BranchError(f"A folder for the backlog's clones could not be made: {error}.", remedy) from error


def remove_home(run_folder: Path, cwd: str) -> None:
    """Remove a run's home, which must hold no clone any more, and its project's folder if that is then empty."""
    if has_home(run_folder):
        delete(home := home_of(run_folder, cwd))
        (run_folder / _RECORD).unlink(missing_ok=True)
        with suppress(OSError):
            home.parent.rmdir()


def forget_worktree(repository: Repository, top: Path) -> None:
    """Delete git's record of a worktree that an earlier release made. A prune would also take the user's own."""
    own = composed(str(top.resolve() / ".git"))
    for record in (repository.common_dir / "worktrees").glob("*/gitdir"):
        with suppress(OSError):
            if composed(os.path.normpath(record.parent / os.fsdecode(record.read_bytes()).rstrip("\n"))) == own:
                delete(record.parent)
