"""What uv, Poetry and pip projects share: pytest, and finding the dependencies that the tests need."""

import re
from collections.abc import Mapping
from typing import Any

from phasegate.projects.project import REPORT, Folder, Project

PYPROJECT = "pyproject.toml"
FOR_TESTS = r"test(?:s|ing)?"

_TEST_FILES = ("pytest.ini", "conftest.py", "test_*.py", "*_test.py", "test*/test_*.py", "test*/*/test_*.py")
_NESTED_TEST_FILES = ("test*/*_test.py", "*/tests/test_*.py", "*/*/tests/test_*.py")


def has_tests(folder: Folder) -> bool:
    if folder.files(*_TEST_FILES) or any(folder.says(name, "pytest") for name in (PYPROJECT, "setup.cfg", "tox.ini")):
        return True
    return bool(folder.files(PYPROJECT, "setup.py", "requirements.txt") and folder.files(*_NESTED_TEST_FILES))


def with_pytest(pytest: str, setup: str, adding: tuple[str, ...], writes: tuple[str, ...] = ()) -> Project:
    reporting = f"{pytest} -q --continue-on-collection-errors --junitxml={REPORT}"
    return Project(f"{pytest} -q", setup, reporting, adding, writes)


def optional_sets(folder: Folder) -> dict[tuple[str, str], Any]:
    """The dependencies of each extra and each group in pyproject.toml, by its kind and name."""
    tables = {"group": ("dependency-groups",), "extra": ("project", "optional-dependencies")}
    return {
        (kind, name): listed
        for kind, keys in tables.items()
        for name, listed in (folder.value(PYPROJECT, *keys) or {}).items()
    }


def needed(sets: Mapping[tuple[str, str], Any], installed: object) -> list[tuple[str, str]]:
    """The sets that are named for tests. If neither they nor what is `installed` anyway has pytest, one that does too.

    Installing every set would be simpler, but sets can conflict, and some hold gigabytes.
    """
    named = [key for key in sets if re.fullmatch(FOR_TESTS, key[1])]
    if has_pytest([installed, *(sets[key] for key in named)]):
        return named
    return named + [key for key in sets if has_pytest(sets[key])][:1]


def has_pytest(dependencies: object) -> bool:
    """A plugin such as pytest-cov counts, since it brings pytest with it."""
    return "pytest" in str(dependencies)
