"""Real git repositories for the tests."""

import hashlib
import os
import subprocess
from pathlib import Path

_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_OPTIONAL_LOCKS": "0"}


def git(folder, *arguments, stdin=None, check=True):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "gc.auto=0", *arguments]
    ended = subprocess.run(command, cwd=folder, env=os.environ | _ISOLATED, input=stdin, capture_output=True)
    assert not (check and ended.returncode), ended.stderr
    return os.fsdecode(ended.stdout).strip()


def write(folder, files):
    """Write each file, or remove it if its text is None."""
    for name, text in files.items():
        path = Path(folder, name)
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", "Work")


def repository(folder, files):
    """A new repository with one commit of these files."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "-q", "-b", "main", "--template=")
    write(folder, files)
    commit(folder)
    return folder


def contents(folder):
    """A digest of every file under a folder."""
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*") if path.is_file()}
