"""A backlog's branch, and the engine's own record of where its tip is.

A move is written down before it is made, so whoever next takes the branch finishes one that a crash cut off.
"""

import hashlib
import json
import re
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from attrs import asdict, evolve, frozen

from phasegate.contract import exit_codes
from phasegate.contract.exceptions import PhasegateError
from phasegate.evidence.git import Repository, git, run_git, split
from phasegate.evidence.objects import write_whole
from phasegate.evidence.waiting import locked

_LOCK_PATIENCE_MS = 2_000


class BranchError(PhasegateError):
    """The branch cannot be made, or is not the engine's to move."""

    exit_code = exit_codes.EXIT_BLOCKER_RESOURCE_UNAVAILABLE


def fit_for_git(name: str) -> str:
    """Any name as one part of a ref's or a folder's. One that had to change ends in a digest, so no two meet."""
    fit = re.sub(r"[^A-Za-z0-9_.-]+|\.{2,}|\.lock$", "-", name)[:60].strip(".-")
    fit = re.sub(r"\.lock$", "", fit)
    return name if fit == name else with_digest(fit, name)


def with_digest(fit: str, name: str) -> str:
    return f"{fit}-{hashlib.sha256(name.encode()).hexdigest()[:6]}".lstrip("-")


def branch_name(run_id: str) -> str:
    return f"phasegate/{fit_for_git(run_id)}"


def commit_at(repository: Repository, ref: str) -> str | None:
    ended = run_git("rev-parse", "-q", "--verify", f"{ref}^{{commit}}", cwd=repository.top)
    return ended.stdout.decode().strip() or None


def branch_in_the_way(repository: Repository, name: str) -> str | None:
    """A branch that keeps one of this name from being made. Git cannot have both `a` and `a/b`."""
    listed = git("for-each-ref", "--format=%(refname:strip=2)", "refs/heads", cwd=repository.top)
    spelled = str.casefold if repository.ignores_case else str
    for other in listed.decode(errors="replace").splitlines():
        ours, theirs = spelled(f"{name}/"), spelled(f"{other}/")
        if ours.startswith(theirs) or theirs.startswith(ours):
            return other
    return None


@frozen
class _Record:
    tip: str
    is_made: bool = False
    """Whether the branch has been created."""
    moving_to: str | None = None
    mover: str = ""
    """The id of the landing that is moving it."""


@frozen
class Branch:
    """Only one thread or process at a time may change it. The caller holds `lock` for that."""

    repository: Repository
    name: str
    base: str
    """The commit that it starts from."""
    folder: Path
    """Where the record is kept."""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.name}"

    def lock(self) -> AbstractContextManager[None]:
        """It is never held while a command or a filter runs, so a cancel can wait for it."""
        return locked(self.folder / "locks" / "branch")

    def tip(self) -> str:
        """The last commit that is known to be on the branch. Reading it needs no lock."""
        return self._read().tip

    def recover(self) -> str:
        """Create the branch, or finish a move that was cut off, if either is due. Gives the recorded tip."""
        record = self._read()
        if not record.is_made:
            if commit_at(self.repository, self.ref) is None:
                self._update("", record.tip)
            self._write(_Record(record.tip, True))
        self.finish_move()
        return self.tip()

    def finish_move(self) -> None:
        """Finish a move that was cut off, if there is one."""
        if (record := self._read()).moving_to:
            self._finish(record)

    def foreign_head(self) -> str | None:
        """The commit that someone else has moved the branch to. A deleted branch is made again."""
        tip, found = self.tip(), commit_at(self.repository, self.ref)
        if found is None:
            self._update("", tip)
        return None if found in (None, tip) else found

    def moved_error(self, found: str) -> BranchError:
        return BranchError(
            f"The branch {self.name} is at {found[:10]}, and the engine left it at {self.tip()[:10]}.",
            "Move it back, or leave it: a resume adopts the new tip, if `verify` passes there.",
        )

    def move(self, commit: str, landing_id: str) -> None:
        """Move the branch from the recorded tip. `landed_commit` then gives the commit, even after a crash."""
        if found := self.foreign_head():
            raise self.moved_error(found)
        self._require_not_checked_out()
        self._write(record := evolve(self._read(), moving_to=commit, mover=landing_id))
        self._update(record.tip, commit)
        self._record_landed(landing_id, commit)

    def adopt(self, commit: str) -> None:
        self._write(_Record(commit, True))

    def landed_commit(self, landing_id: str) -> str | None:
        with suppress(FileNotFoundError):
            return self._receipt(landing_id).read_text()
        return None

    def _finish(self, record: _Record) -> None:
        commit = record.moving_to
        assert commit
        if commit_at(self.repository, self.ref) == record.tip:
            self._require_not_checked_out()
            self._update(record.tip, commit)
        elif run_git("merge-base", "--is-ancestor", commit, self.ref, cwd=self.repository.top).returncode:
            self._write(_Record(record.tip, True))
            return
        self._record_landed(record.mover, commit)

    def _record_landed(self, landing_id: str, commit: str) -> None:
        write_whole(self._receipt(landing_id), commit.encode())
        self._write(_Record(commit, True))

    def _require_not_checked_out(self) -> None:
        """Moving it then would change what that checkout's HEAD means."""
        listed, place = git("worktree", "list", "--porcelain", "-z", cwd=self.repository.top), ""
        for line in split(listed):
            place = line.removeprefix("worktree ") if line.startswith("worktree ") else place
            if line == f"branch {self.ref}":
                raise BranchError(
                    f"The branch {self.name} is checked out in {place}, so the engine cannot move it.",
                    "Switch to another branch there, or look at this one with `git switch --detach`.",
                )

    def _update(self, old: str, new: str) -> None:
        updating = ("-c", f"core.filesRefLockTimeout={_LOCK_PATIENCE_MS}", "update-ref", self.ref, new, old)
        ended = run_git(*updating, cwd=self.repository.top)
        if b".lock': File exists" in ended.stderr:
            # Git holds it for an instant, so one that outlasts the wait was left by a move that was killed.
            (self.repository.common_dir / f"{self.ref}.lock").unlink(missing_ok=True)
        if ended.returncode and commit_at(self.repository, self.ref) != new:
            git(*updating, cwd=self.repository.top)

    def _receipt(self, landing_id: str) -> Path:
        return self.folder / "landed" / fit_for_git(landing_id)

    def _read(self) -> _Record:
        with suppress(FileNotFoundError):
            return _Record(**json.loads((self.folder / "branch.json").read_text()))
        return _Record(self.base)

    def _write(self, record: _Record) -> None:
        (self.folder / "landed").mkdir(parents=True, exist_ok=True)
        write_whole(self.folder / "branch.json", json.dumps(asdict(record)).encode())
