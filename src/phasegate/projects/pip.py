"""Python projects in a plain virtual environment."""

import re
import shlex

from phasegate.projects.project import Folder, Project
from phasegate.projects.python import FOR_TESTS, PYPROJECT, has_tests, needed, optional_sets, with_pytest

_REQUIREMENTS = ("*requirements*.txt", "requirements/*.txt", "test*/requirements*.txt")
_BASIC = ("requirements.txt", "requirements/base.txt")
# Before Python 3.13, nothing tells git to ignore a new environment.
_NEW_VENV = "python3 -m venv .venv && echo '*' > .venv/.gitignore"


def find(folder: Folder) -> Project | None:
    return find_undeclared(folder) if folder.files(PYPROJECT, "setup.py", *_REQUIREMENTS) else None


def find_undeclared(folder: Folder) -> Project | None:
    """The project, even if it has tests and nothing else."""
    if not has_tests(folder):
        return None
    setup = " && ".join([_NEW_VENV, *(f".venv/bin/pip install -q {shlex.join(each)}" for each in _installs(folder))])
    if folder.for_clones:
        # With `-m`, an application that is not installed can be imported from its folder.
        return with_pytest(".venv/bin/python -m pytest", setup, (".venv/bin/pip install",))
    tools = next((tools for tools in (".venv/bin/", "venv/bin/") if folder.files(f"{tools}pytest")), "")
    return with_pytest(f"{tools}pytest", setup, (f"{tools}pip install",))


def _installs(folder: Folder) -> list[list[str]]:
    """The arguments of each call to pip. Files have a call of their own, since one with hashes allows nothing else."""
    basic = [name for name in _BASIC if folder.keeps(name)]
    sets = optional_sets(folder) | {("file", name): folder.text(name) for name in folder.files(*_REQUIREMENTS)}
    for_tests = [name for kind, name in sets if kind == "file" and re.search(rf"(?<![a-z]){FOR_TESTS}[-_./]", name)]
    installed = [folder.value(PYPROJECT, "project", "dependencies"), *map(folder.text, basic + for_tests[:1])]
    chosen = needed(sets, installed)
    files, groups, extras = ([name for kind, name in chosen if kind == each] for each in ("file", "group", "extra"))
    files = [name for name in basic + for_tests[:1] + files if folder.keeps(name)]
    extras = sorted({*extras, *_setuptools_extras(folder)})
    package = ["-e", f".[{','.join(extras)}]" if extras else "."] if extras or _is_package(folder) else []
    calls = [
        ["pip>=25.1"] if groups else [],  # The first to have --group.
        [word for name in files for word in ("-r", name)],
        [*package, *(word for name in groups for word in ("--group", name)), "pytest"],
    ]
    return list(filter(None, calls))


def _is_package(folder: Folder) -> bool:
    declared = folder.value(PYPROJECT, "build-system") or folder.value(PYPROJECT, "project", "dependencies")
    return bool(declared or folder.files("setup.py") or (folder.value(PYPROJECT, "project") and folder.files("src")))


def _setuptools_extras(folder: Folder) -> list[str]:
    """The test extras in setup.py or setup.cfg, or else `dev`. A wrong guess is harmless: pip only warns of it."""
    text = "".join(folder.text(name).partition("extras_require")[2] for name in ("setup.py", "setup.cfg"))
    found = (re.findall(rf"""(?:^|["'])({name})["'\]]*\s*[:=]""", text, re.MULTILINE) for name in (FOR_TESTS, "dev"))
    return next(filter(None, found), [])
