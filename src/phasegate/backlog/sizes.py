"""How much each commit of a backlog's branch changes."""

import os

from phasegate.evidence.git import Repository, git
from phasegate.evidence.objects import numstat


def line_counts(repository: Repository, base: str, tip: str) -> dict[str, list[tuple[int, int]]]:
    """For each commit, the lines added to and removed from each of its files. A binary file has none."""
    options = ("--numstat", "-z", "--find-renames", "--no-relative", "--no-show-signature", "--format=%x00%H")
    printed = os.fsdecode(git("log", *options, f"{base}..{tip}", "--", cwd=repository.top))
    commits = (part.strip("\0").split("\0") for part in printed.split("\0\0") if part)
    return {commit: [counts or (0, 0) for _, counts in numstat(rows)] for commit, *rows in commits}
