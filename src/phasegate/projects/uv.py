"""Python projects that uv manages."""

import shlex

from phasegate.projects.project import Folder, Project
from phasegate.projects.python import PYPROJECT, has_pytest, has_tests, needed, optional_sets, with_pytest


def find(folder: Folder) -> Project | None:
    root = folder.workspace(_members)
    uses_uv = root.files("uv.lock") or (root.value(PYPROJECT, "tool", "uv") and not root.files("poetry.lock"))
    if not (uses_uv and has_tests(folder)):
        return None
    sets = optional_sets(root) | optional_sets(folder)
    installed = [_by_default(root), _by_default(folder)]
    chosen = needed(sets, installed)
    # A member's test tools are often declared at the root, which uv installs only with all the packages.
    options = ["--all-packages"] if _members(root) else []
    options += [word for kind, name in chosen for word in (f"--{kind}", name)]
    undeclared = [] if has_pytest([installed, *(sets[key] for key in chosen)]) else ["--with", "pytest"]
    return with_pytest(
        shlex.join(["uv", "run", *options, *undeclared, "pytest"]),
        shlex.join(["uv", "sync", *options]),
        ("uv add", "uv sync"),
        ('"$(uv cache dir)"', *folder.outside(root)),
    )


def _members(folder: Folder) -> list[str]:
    return folder.value(PYPROJECT, "tool", "uv", "workspace", "members") or []


def _by_default(folder: Folder) -> list[object]:
    groups = folder.value(PYPROJECT, "tool", "uv", "default-groups") or ["dev"]
    tables = [("project", "dependencies"), ("tool", "uv", "dev-dependencies")]
    return [folder.value(PYPROJECT, *keys) for keys in (*tables, *(("dependency-groups", name) for name in groups))]
