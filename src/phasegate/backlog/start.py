"""What a new run of a backlog needs of the user's repository."""

import re
from pathlib import Path

from attrs import evolve

from phasegate.backlog.branch import BranchError, branch_in_the_way, branch_name, commit_at
from phasegate.backlog.places import require_outside
from phasegate.contract.assignment import Assignment
from phasegate.contract.exceptions import InvalidArgument
from phasegate.definition.machine import Backlog
from phasegate.evidence.git import Repository, RepositoryNotFound, git, is_ignored


def with_branch(assignment: Assignment, backlog: Backlog, run_id: str, *, is_new: bool) -> tuple[Assignment, str]:
    """The assignment with the commit to start from, and the branch's name. What could not work is refused."""
    cwd = Path(assignment.cwd)
    _require_recent_git(cwd)
    repository = Repository.find(cwd)
    if (head := commit_at(repository, "HEAD")) is None:
        raise RepositoryNotFound(f"A backlog starts from HEAD, and {repository.top} has no commit.", "Make one.")
    require_outside(repository)
    for name in backlog.copy:
        if not (cwd / name).exists():
            raise InvalidArgument(f"The backlog's `copy` names {name}, and {cwd} has none.", "Make it, or take it out.")
        if not is_ignored(cwd, name):
            raise InvalidArgument(
                f"The backlog's `copy` names {name}, which git does not ignore, so it could end up in a commit.",
                "Add it to .gitignore. A file that is committed is in every clone already.",
            )
    if is_new:  # A used id is refused as such, and not for its branch.
        _require_free_branch(repository, branch_name(run_id))
    return evolve(assignment, base=head, subfolder=repository.prefix), branch_name(run_id)


def _require_recent_git(cwd: Path) -> None:
    """An older one has no `merge-tree --write-tree`, which would show only when paid work came to be merged."""
    version = git("version", cwd=cwd).decode(errors="replace").strip()
    if [int(number) for number in re.findall(r"\d+", version)[:2]] < [2, 38]:
        raise InvalidArgument(f"A backlog needs git 2.38 or later, and this is {version}.", "Install a later one.")


def _require_free_branch(repository: Repository, name: str) -> None:
    if other := branch_in_the_way(repository, name):
        remedy = "Rename that branch." if other == "phasegate" else "Give the run another id, or rename that branch."
        raise BranchError(f"The run's branch would be {name}, and there is a branch {other} already.", remedy)


def has_uncommitted_changes(cwd: str) -> bool:
    return bool(git("status", "--porcelain", "--untracked-files=normal", cwd=Path(cwd)))
