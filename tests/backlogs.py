"""What the backlog's tests, kills and benchmarks share."""

import os
from pathlib import Path

from repositories import git

NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
"""With these, git has no identity and none of the settings of whoever runs the tests."""


def subjects(folder, branch="phasegate/night"):
    """The first line of each commit that the branch adds, the oldest first."""
    return git(folder, "log", "--reverse", "--format=%s", f"main..{branch}").splitlines()


def worktrees(folder):
    """The names of the worktrees beside the checkout itself."""
    lines = git(folder, "worktree", "list", "--porcelain").splitlines()
    return sorted(Path(line).name for line in lines[1:] if line.startswith("worktree "))
