"""Run the `git` program, so that neither the caller's environment nor the user's settings change what it does."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from subprocess import PIPE

from attrs import frozen

from phasegate.contract import exit_codes
from phasegate.contract.exceptions import PhasegateError
from phasegate.evidence.patterns import composed
from phasegate.evidence.waiting import raise_if_ended
from phasegate.system import groups
from phasegate.system.changes import POLL
from phasegate.system.child import Child
from phasegate.text.phrases import one_line

TIME_LIMIT = 600.0

SUBMODULE = "160000"
"""The mode that a submodule has in a tree or an index."""

_SETTINGS = (
    # Nothing else is started, signed or tidied.
    "gc.auto=0",
    "maintenance.auto=0",
    "commit.gpgsign=false",
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.safecrlf=false",
    # A patch or a complaint names `größe.md` as it is, and not in octal.
    "core.quotePath=false",
    # An index is one whole file, and every file's own status is compared with it.
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
)

_RUN_HOOKS = {
    "add",
    "checkout",
    "diff",
    "read-tree",
    "reset",
    "symbolic-ref",
    "update-index",
    "update-ref",
    "write-tree",
}
"""Of the commands that phasegate runs, those that write an index or a ref."""

_KEPT_VARIABLES = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_EXEC_PATH", "GIT_CEILING_", "GIT_LFS_")
"""Git's other variables, such as those that a hook inherits, would point it at the user's own index."""


class GitError(PhasegateError):
    """Git failed, so nothing is known about the files."""

    exit_code = exit_codes.EXIT_RESOURCE_GIT_ERROR


class RepositoryNotFound(PhasegateError):
    """The working directory is in no git repository, or is ignored by it."""

    exit_code = exit_codes.EXIT_BLOCKER_MISSING_WORKTREE


def run_git(
    *arguments: str, cwd: Path, env: Mapping[str, str] | None = None, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    """Run git to its end, whatever its status. Paths among the arguments are never read as patterns."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(_KEPT_VARIABLES)}
    fixed = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
    settings: tuple[str, ...] = _SETTINGS
    if not _RUN_HOOKS.isdisjoint(arguments):
        git_dir = (env or {}).get("GIT_DIR")
        settings += _hooks_off(cwd / git_dir if git_dir else cwd, git_dir)
    program = _program(inherited.get("PATH"))
    command = [program, *(word for setting in settings for word in ("-c", setting)), *arguments]
    try:
        return _run(command, cwd, {**inherited, **fixed, **(env or {})}, stdin)
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = error if isinstance(error, OSError) else "it did not finish in time"
        raise GitError(f"Git could not be run in {cwd}: {cause}.", "Check that git and that folder exist.") from error


@lru_cache(maxsize=8)
def _program(path: str | None) -> str:
    """Git is looked for once, as a shell does. A long PATH can add a third to the time of each short command."""
    found = shutil.which("git", path=path)
    return found if found and Path(found).is_absolute() else "git"


@lru_cache(maxsize=64)
def _hooks_off(cwd: Path, git_dir: str | None) -> tuple[str, ...]:
    """A newer git also runs the hooks that its settings name, whatever `core.hooksPath` says."""
    asked = ("config", "-z", "--name-only", "--get-regexp", r"^hook\..*\.command$")
    keys = split(run_git(*asked, cwd=cwd, env={"GIT_DIR": git_dir} if git_dir else None).stdout)
    return tuple(f"{key.removesuffix('command')}enabled=false" for key in keys)


def _run(command: list[str], cwd: Path, env: dict[str, str], stdin: bytes) -> subprocess.CompletedProcess[bytes]:
    """Git has a process group of its own, so its filters end with it. It gets TERM first, to remove its locks."""
    mark, child, ended, deadline = os.urandom(8).hex(), None, None, time.monotonic() + TIME_LIMIT
    env[groups.MARKS] = f"{env.get(groups.MARKS, '')} {mark}".strip()
    # Input comes from a file, since `communicate` does not go on writing after a timeout.
    with tempfile.TemporaryFile() if stdin else Path(os.devnull).open("r+b") as source, ExitStack() as stack:
        source.write(stdin)
        source.seek(0)
        try:
            with groups.starting():
                groups.running[mark] = None
                child = Child(command, cwd=cwd, env=env, stdin=source, stdout=PIPE, stderr=PIPE, start_new_session=True)
                groups.running[mark] = stack.enter_context(child).pid
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    printed = child.communicate(timeout=POLL)
                    return (ended := subprocess.CompletedProcess(command, child.returncode, *printed))
                raise_if_ended()
            raise subprocess.TimeoutExpired(command, TIME_LIMIT)
        finally:
            if not ended:
                groups.end(child.pid if child else None, mark, time.sleep, lambda: child and child.poll())
            groups.running.pop(mark, None)


def git(*arguments: str, cwd: Path, env: Mapping[str, str] | None = None, stdin: bytes = b"") -> bytes:
    """What git prints. Raises `GitError` unless it succeeds."""
    ended = run_git(*arguments, cwd=cwd, env=env, stdin=stdin)
    if ended.returncode:
        verb = next(word for word in arguments if not word.startswith("-") and "=" not in word)
        raise GitError(f"`git {verb}` exited {ended.returncode} in {cwd}: {_complaint(ended)}")
    return ended.stdout


def split(output: bytes) -> list[str]:
    """The items that git prints with `-z`."""
    return os.fsdecode(output).split("\0")[:-1]


def joined(items: Iterable[str]) -> bytes:
    """Items as git reads them with `-z`."""
    return os.fsencode("".join(f"{item}\0" for item in items))


def _complaint(ended: subprocess.CompletedProcess[bytes]) -> str:
    return one_line(ended.stderr.decode(errors="replace"), 500).rstrip(".") + "."


@frozen
class Repository:
    """Where a folder stands in its repository."""

    top: Path
    """The root of its worktree."""
    prefix: str
    """The way from there to the folder, such as `services/api/`. Empty at the root."""
    git_dir: Path
    """Holds the worktree's own index and HEAD."""
    common_dir: Path
    """Holds what all worktrees share: objects, branches and settings."""

    @property
    def ignores_case(self) -> bool:
        """Whether names that differ only in case are one file here, as they usually are on macOS."""
        return _ignores_case(self.common_dir)

    def way_to(self, path: Path) -> Path | None:
        """The way from the root to a path, however either spells its accents. None if the path is elsewhere."""
        if not Path(composed(str(path))).is_relative_to(composed(str(self.top))):
            return None
        return Path(*path.parts[len(self.top.parts) :])

    @classmethod
    def find(cls, folder: Path) -> Repository:
        """Raises `RepositoryNotFound` if git would see no file in the folder."""
        questions = ("--show-toplevel", "--show-prefix", "--git-dir", "--git-common-dir")
        ended = run_git("rev-parse", "--path-format=absolute", *questions, cwd=folder)
        answers = os.fsdecode(ended.stdout).split("\n")[:-1]
        if ended.returncode or len(answers) != len(questions):
            raise RepositoryNotFound(
                f"This machine watches the files, and git finds no repository at {folder}: {_complaint(ended)}",
                "Run `git init` there, or start the run in a repository. It needs git 2.31 or later.",
            )
        top, prefix, git_dir, common_dir = answers
        # Without `--no-index`, one tracked file would hide that every new file there is ignored.
        if prefix and is_ignored(Path(top), prefix.rstrip("/"), "--no-index"):
            raise RepositoryNotFound(
                f"This machine watches the files, and the repository at {top} ignores {prefix}.",
                "Run `git init` in that folder, or start the run in one that is not ignored.",
            )
        return cls(Path(top), prefix, Path(git_dir), Path(common_dir))


def is_ignored(folder: Path, name: str, *options: str) -> bool:
    asked = ("check-ignore", "-q", *options, f"./{name}")
    return run_git(*asked, cwd=folder, env={"GIT_LITERAL_PATHSPECS": "0"}).returncode == 0


@lru_cache(maxsize=32)
def _ignores_case(common_dir: Path) -> bool:
    asked = run_git("config", "--type=bool", "core.ignoreCase", cwd=common_dir, env={"GIT_DIR": str(common_dir)})
    return asked.stdout == b"true\n"
