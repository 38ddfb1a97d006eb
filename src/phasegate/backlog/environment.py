"""The variables of a clone's commands, which keep what they install and build apart from the user's and each other's.

What a clone needs beside its files is made on first use in its `extras` folder, which is removed with it.
"""

import fcntl
import os
import re
import shlex
import shutil
import tempfile
from contextlib import suppress
from glob import glob
from itertools import count
from pathlib import Path

from phasegate.evidence.cargo import shared_build_folders
from phasegate.evidence.objects import write_whole

EXTRAS = "extras"

_DROPPED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""A run that a git hook starts inherits these, which would lead a command's git to the user's checkout."""


def own_environment(inherited: dict[str, str], top: Path, cwd: Path, extras: Path) -> dict[str, str]:
    env = {name: value for name, value in inherited.items() if name not in _DROPPED}
    env |= {name: _build_folder(top) for name in shared_build_folders(env, top, cwd)}
    env.pop("UV_PROJECT_ENVIRONMENT", None)  # Then uv uses the clone's `.venv`.
    env["UV_LINK_MODE"] = "copy"  # An edit to a linked file would reach uv's cache, and every environment made from it.
    env["PHASEGATE_SLOT"] = _slot(extras)
    prepend(env, "GIT_CEILING_DIRECTORIES", [top.parent])
    _use_own_python(env, top, cwd, extras)
    return env


def prepend(env: dict[str, str], name: str, folders: list[Path]) -> None:
    if folders:
        env[name] = os.pathsep.join(filter(None, [*map(str, folders), env.get(name)]))


def _build_folder(top: Path) -> str:
    """It is inside the clone, since an agent's sandbox may write nowhere else. The project may not ignore it."""
    with suppress(FileExistsError, FileNotFoundError):
        (top / "target").mkdir()
        (top / "target" / ".gitignore").write_text("*\n")
    return str(top / "target")


def _slot(extras: Path) -> str:
    """The least number that no other clone in the work folder has, whichever run or project it is for."""
    with suppress(FileNotFoundError):
        return (extras / "slot").read_text()
    extras.mkdir(parents=True, exist_ok=True)
    work_folder = extras.parents[3]
    descriptor = os.open(work_folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not (extras / "slot").exists():
            taken = set()
            for file in glob(f"*/*/{EXTRAS}/*/slot", root_dir=work_folder):  # noqa: PTH207 (it bears with removals)
                with suppress(OSError):
                    taken.add((work_folder / file).read_text())
            write_whole(extras / "slot", next(slot for slot in map(str, count(1)) if slot not in taken).encode())
        return (extras / "slot").read_text()
    finally:
        os.close(descriptor)


def _use_own_python(env: dict[str, str], top: Path, cwd: Path, extras: Path) -> None:
    """The clone's `.venv` comes first. Then a thin environment stands in front of the user's, if theirs is active."""
    if users := _active_environment(env):
        if not (thin := extras / "venv").exists():
            _make_thin(users, thin)
        path = env.get("PATH", "").split(os.pathsep)
        place = next((n for n, entry in enumerate(path) if Path(entry).resolve() == (users / "bin").resolve()), None)
        if place is not None:
            env["PATH"] = os.pathsep.join([*path[:place], str(thin / "bin"), *path[place:]])
        env["VIRTUAL_ENV"] = str(thin)
    candidates = (folder / ".venv" for folder in (cwd, *cwd.parents) if folder.is_relative_to(top))
    if own := next((venv for venv in candidates if (venv / "pyvenv.cfg").exists() and not venv.is_symlink()), None):
        env["VIRTUAL_ENV"] = str(own)
        prepend(env, "PATH", [own / "bin"])
    elif users and not (cwd / ".venv").is_symlink():
        prepend(env, "PATH", [cwd / ".venv" / "bin"])  # This command may be the one that makes it.


def divert_venv_link(link: Path, users: Path, extras: Path) -> None:
    """Point a `.venv` that `setup` has linked to the user's at a thin environment, so that no install changes theirs.

    A link that looks for the user's checkout by way of git's common folder finds the clone, and so leads to itself.
    """
    thin = extras / "linked-venv"
    if link.is_symlink() and (users / "pyvenv.cfg").exists():
        target = os.path.realpath(link.parent / os.path.normpath(link.readlink()))
        if target in (str(link), os.path.realpath(users)):
            extras.mkdir(parents=True, exist_ok=True)
            if not thin.exists():
                _make_thin(users, thin)
            link.unlink()
            link.symlink_to(thin)
        (thin / link.name).unlink(missing_ok=True)  # Run again, `ln -s` makes this, and then fails on it.


def _active_environment(env: dict[str, str]) -> Path | None:
    python = shutil.which("python3", path=env.get("PATH"))
    named = filter(None, (env.get("VIRTUAL_ENV"), python and Path(python).parent.parent, env.get("CONDA_PREFIX")))
    for folder in map(Path, named):
        if (folder / "bin/python").exists() and any((folder / sign).exists() for sign in ("pyvenv.cfg", "conda-meta")):
            return folder.absolute()
    return None


def _make_thin(users: Path, thin: Path) -> None:
    """A virtual environment that can import all that the user's has, and that takes whatever is installed."""
    with tempfile.TemporaryDirectory(dir=thin.parent) as scratch:
        draft = Path(scratch, "venv")
        (programs := draft / "bin").mkdir(parents=True)
        python, settings = (users / "bin/python").resolve(), users / "pyvenv.cfg"
        (draft / "pyvenv.cfg").write_bytes(
            settings.read_bytes() if settings.exists() else os.fsencode(f"home = {python.parent}\n")
        )
        for site in users.glob("lib/*/site-packages"):
            (own := draft / site.relative_to(users)).mkdir(parents=True)
            # Python reads these files in the order of their names, and what is installed here must come first.
            (own / "zz-users.pth").write_text(f"import site; site.addsitedir({str(site)!a})\n")
        for program in (users / "bin").iterdir():
            copy = programs / program.name
            if re.fullmatch(r"(python|pypy)[\d.]*t?", program.name):
                copy.symlink_to(python)
            elif script := _script_for(thin, program, users):
                copy.write_bytes(script)
                shutil.copymode(program, copy)
        with suppress(OSError):  # Another command of the same clone was first.
            draft.rename(thin)


def _script_for(thin: Path, program: Path, users: Path) -> bytes | None:
    """A script such as `pip` names the Python that runs it, so the thin environment needs a copy that names its own."""
    with suppress(OSError), program.open("rb") as file:
        if (first := file.readline(1_000)).startswith(b"#!") and b"python" in first:
            # The shell and Python can both read this, and it works with a path that is long or has a space.
            start = f"#!/bin/sh\n'''exec' {shlex.quote(f'{thin}/bin/python')} \"$0\" \"$@\"\n' '''\n"
            return os.fsencode(start) + file.read()
        is_wrapped = first == b"#!/bin/sh\n" and file.readline(1_000).startswith(b"'''exec'")
        if is_wrapped or program.name.startswith("activate"):
            return program.read_bytes().replace(os.fsencode(users), os.fsencode(thin))
    return None
