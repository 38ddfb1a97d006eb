"""Patterns for paths, written as in `.gitignore`."""

import unicodedata
from functools import lru_cache

from pathspec import GitIgnoreSpec

CACHES = (
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".venv",
    ".coverage", ".coverage.*", "htmlcov", "*.egg-info", ".ipynb_checkpoints",
    "node_modules", ".eslintcache", ".nyc_output", ".turbo", ".parcel-cache", "*.tsbuildinfo",
    ".gradle", ".DS_Store", ".phasegate",
)  # fmt: skip
"""What tools leave behind, which is never part of the work."""

TEST_FILES = (
    "test_*", "*_test.*", "*_spec.*", "*.test.*", "*.spec.*", "*Test.*", "*Tests.*", "conftest.py",
    "test/", "tests/", "__tests__/",
)  # fmt: skip
"""Where tests are usually kept."""

LOCK_FILES = ("*.lock", "*.lockb", "*.lockfile", "*-lock.json", "*-lock.yaml", "npm-shrinkwrap.json", "go.sum")
"""A tool writes these anew, so nobody reads their changes, and either side of a conflict may be right."""

_NOT_SOURCE = (".txt", ".in", ".md", ".rst", ".cfg", ".ini", ".toml", ".json", ".yml", ".yaml", ".xml", ".lock", ".csv")


def is_source(path: str) -> bool:
    """False for documents, settings and data, which hold no test whatever they are called."""
    return not path.endswith(_NOT_SOURCE)


def composed(path: str) -> str:
    """The path with each accent and its letter as one character. On macOS, git and the disk may differ in that."""
    return unicodedata.normalize("NFC", path)


def matches(patterns: tuple[str, ...], path: str) -> bool:
    return _compiled(patterns).match_file(composed(path))


@lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(map(composed, patterns))
