"""A repository's pre-commit hook. A backlog's commits run no hooks, so its checks count only if `verify` has them."""

import os
import shlex
from pathlib import Path

from phasegate.evidence.git import run_git
from phasegate.projects.project import Folder


def pre_commit_command(folder: Folder) -> str | None:
    """A command that does the hook's checks in a fresh clone, or None if no hook is installed."""
    top = Folder(folder.top, folder.top)
    # This follows `core.hooksPath`. phasegate's own calls to git set that, so it is asked for by its scope.
    listed = run_git("config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath", cwd=top.path).stdout
    fields = os.fsdecode(listed).split("\0")
    paths = [path for scope, path in zip(fields[::2], fields[1::2], strict=False) if scope != "command"]
    common = os.fsdecode(run_git("rev-parse", "--git-common-dir", cwd=top.path).stdout).removesuffix("\n")
    hook = top.path / (paths[-1] if paths else Path(common, "hooks")) / "pre-commit"
    if not os.access(hook, os.X_OK):
        return None
    if top.says(str(hook), r"pre-commit\.com"):
        return "pre-commit run --all-files"
    if top.says(str(hook), "lefthook"):
        return "lefthook run pre-commit --all-files"
    if ".husky" in hook.parts:
        if not top.files(".husky/pre-commit"):  # Husky installs a stub for every hook that git has.
            return None
        command = 'PATH="$PWD/node_modules/.bin:$PATH" sh -e .husky/pre-commit'
    elif paths and hook.is_relative_to(top.path) and ".git" not in hook.parts:
        command = shlex.quote(f"./{hook.relative_to(top.path)}")
    else:
        command = shlex.quote(str(hook))
    return command if folder.path == top.path else f"cd {folder.way_to(top)} && {command}"
