"""Python projects that Poetry manages."""

import re
import shlex
from typing import Any

from phasegate.projects.project import Folder, Project
from phasegate.projects.python import PYPROJECT, has_pytest, has_tests, needed, optional_sets, with_pytest

# Left to itself, Poetry installs into an active environment, or leaves one in its cache for every clone.
_OWN_VENV = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true"


def find(folder: Folder) -> Project | None:
    poetry = folder.value(PYPROJECT, "tool", "poetry") or {}
    if not ((poetry or folder.files("poetry.lock")) and has_tests(folder)):
        return None
    tables = {"group": "group", "extra": "extras"}
    sets = {(kind, name): listed for kind, key in tables.items() for name, listed in poetry.get(key, {}).items()}
    sets |= optional_sets(folder)
    required = {
        name: listed for name, listed in poetry.get("dependencies", {}).items() if "optional" not in str(listed)
    }
    installed = [required, poetry.get("dev-dependencies"), folder.value(PYPROJECT, "project", "dependencies")]
    chosen = needed(sets, installed)
    options = [word for kind, name in chosen for word in ("--with" if kind == "group" else "--extras", name)]
    setup = f"{_OWN_VENV} {shlex.join(['poetry', 'install', *options])}"
    if not _has_package(folder, poetry):
        setup += " --no-root"
    if not has_pytest([installed, *(sets[key] for key in chosen)]):
        setup += " && .venv/bin/python -m pip install -q pytest"
    return with_pytest("poetry run pytest", setup, ("poetry add", "poetry lock"), ('"$(poetry config cache-dir)"',))


def _has_package(folder: Folder, poetry: dict[str, Any]) -> bool:
    """Poetry fails to install an application that has no package of the project's name."""
    name = re.sub(r"\W+", "_", folder.value(PYPROJECT, "project", "name") or poetry.get("name", "")).lower()
    return bool("packages" in poetry or (name and folder.files(name, f"{name}.py", f"src/{name}", f"src/{name}.py")))
