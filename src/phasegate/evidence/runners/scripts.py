"""The names of JavaScript test files."""

import re
from functools import lru_cache
from pathlib import Path


def is_script(name: str) -> bool:
    return re.fullmatch(r".*\.[cm]?[jt]sx?", name) is not None


@lru_cache(maxsize=1024)
def within_package(file: str) -> str:
    """A file's path from its package, since its absolute path is another in each clone."""
    path = Path(file)
    package = next((top for top in path.parents if path.is_absolute() and (top / "package.json").exists()), None)
    return path.relative_to(package).as_posix() if package else file
