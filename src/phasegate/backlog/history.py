"""Tell from git's history which tasks have landed on earlier nights.

A task's commit names it in a trailer (message.py), which a merge, a rebase and a squash all keep. A revert undoes
whatever the commit that it names did, so reverting a squash takes out all its tasks, and reverting that undoes it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from attrs import frozen

from phasegate.backlog.branch import branch_name, commit_at
from phasegate.backlog.message import TASK_TRAILER, hashes_in
from phasegate.backlog.ticking import markdown_in
from phasegate.contract.tasks import Origin, TaskSpec
from phasegate.evidence.git import Repository, RepositoryNotFound, git, run_git
from phasegate.evidence.objects import Objects
from phasegate.tasks.boxes import closed_tasks

_REVERTS = "This reverts commit"
_REVERTED = re.compile(rf"(?m)^\s*{_REVERTS} ([0-9a-f]{{7,64}})(?:,\s+reversing\s+changes made to ([0-9a-f]{{7,64}}))?")

_RUN = re.compile(r"(?m)^[ \t]*Phasegate-Run: (.+?)\s*$")

_Landings = dict[str, str | None]
"""By a task's hash, the commit that last brought it in, or None if it was then reverted."""


@frozen
class Earlier:
    """What earlier nights did of some tasks, by the tasks' ids."""

    landed: dict[str, str]
    """The commit in HEAD's history."""
    unmerged: dict[str, str]
    """The branch, for a task that has landed only on one that is not merged."""
    taken_from: frozenset[str] = frozenset()
    """Those of these branches from which HEAD has taken other tasks, reverted or not. A merge may be wrong."""


def earlier_nights(cwd: Path, tasks: Sequence[TaskSpec]) -> Earlier:
    """Only a task from a tasks file can be known again."""
    try:
        repository = Repository.find(cwd)
    except RepositoryNotFound:
        return Earlier({}, {})
    if commit_at(repository, "HEAD") is None:
        return Earlier({}, {})
    history, origins = _History(repository), {task.id: task.origin for task in tasks if task.origin}
    merged = history.landings("HEAD")
    landed = {
        name: commit
        for name, origin in origins.items()
        if (commit := merged.get(origin.hash)) and not history.was_ticked_since(commit, origin)
    }
    taken_from = frozenset(branch_name(run) for task in merged for run in history.runs[task])
    asked = ("for-each-ref", "--no-merged=HEAD", "--sort=committerdate", "--format=%(refname)", "refs/heads/phasegate")
    elsewhere = {
        task: ref.removeprefix("refs/heads/")
        for ref in git(*asked, cwd=repository.top).decode(errors="replace").split()
        for task, commit in history.landings(f"HEAD..{ref}").items()
        if commit and task not in merged
    }
    unmerged = {name: elsewhere[at.hash] for name, at in origins.items() if at.hash in elsewhere}
    return Earlier(landed, unmerged, taken_from.intersection(unmerged.values()))


def reverted(cwd: Path, tasks: Sequence[TaskSpec]) -> list[TaskSpec]:
    """Those that once landed in HEAD's history, and were then taken out."""
    try:
        merged = _History(Repository.find(cwd)).landings("HEAD")
    except RepositoryNotFound:
        return []
    return [task for task in tasks if task.origin and merged.get(task.origin.hash, "") is None]


def in_head(repository: Repository, run_id: str, base: str, head: str = "HEAD") -> dict[str, bool]:
    """By hash, the tasks that came to `head` from this run, in whatever way. One that was then reverted is False."""
    history = _History(repository)
    merged = history.landings(f"{base}..{head}")
    return {task: bool(commit) for task, commit in merged.items() if run_id in history.runs[task]}


class _History:
    def __init__(self, repository: Repository) -> None:
        self._top, self._objects = repository.top, Objects(repository.common_dir / "objects", repository.common_dir)
        self._closed_in = cache(self._read_closed)
        self.runs: defaultdict[str, set[str]] = defaultdict(set)
        """By a task's hash, the runs that have landed it in the commits that were read so far."""

    def landings(self, commits: str, *, is_reverted: bool = False) -> _Landings:
        """What a range of commits does. One that git no longer has does nothing."""
        wanted = ("-F", f"--grep={TASK_TRAILER}", f"--grep={_REVERTS}", "--topo-order", "--reverse", "--ignore-missing")
        asked = ("rev-list", *wanted, "--no-commit-header", "--format=%H %B%x00", commits, "--")
        found: _Landings = {}
        for row in run_git(*asked, cwd=self._top).stdout.decode(errors="replace").split("\0")[:-1]:
            commit, _, message = row.lstrip().partition(" ")
            for task in hashes_in(message):
                found[task] = commit
                self.runs[task].update(_RUN.findall(message))
            # A long history has many reverts from before its first night, and each would cost a call to git.
            for target, mainline in _REVERTED.findall(message) if found or is_reverted else ():
                undone = self.landings(f"{mainline}..{target}" if mainline else f"{target}^!", is_reverted=True)
                found |= {task: None if had_landed else commit for task, had_landed in undone.items()}
        return found

    def was_ticked_since(self, commit: str, task: Origin) -> bool:
        """If so, and the task is open now, then someone wants it done again."""
        if task.file.startswith("/"):
            return False
        asked = ("rev-list", "--full-history", "HEAD", "--not", f"{commit}^@", "--", task.file)
        versions = git(*asked, cwd=self._top).decode().split()
        return any(task in self._closed_in(version, task.file) for version in versions)

    def _read_closed(self, commit: str, path: str) -> set[Origin]:
        found = markdown_in(self._objects, commit, path)
        return closed_tasks(path, found[1]) if found else set()


def moved_branch(repository: Repository, tip: str) -> str | None:
    """The name of the user's branch, or `HEAD`, if both it and a run's branch have commits that the other lacks."""
    counts = git("rev-list", "--left-right", "--count", f"HEAD...{tip}", "--", cwd=repository.top).split()
    name = git("rev-parse", "--abbrev-ref", "HEAD", "--", cwd=repository.top).decode(errors="replace").split()[0]
    return None if b"0" in counts else name
