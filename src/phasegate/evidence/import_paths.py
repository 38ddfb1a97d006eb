"""The folders of a checkout that Python may import from wherever it runs, as after `pip install -e .`."""

import ast
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from phasegate.evidence.git import Repository

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def import_paths(repository: Repository) -> list[Path]:
    """Each is given from the repository's root. There are none in a project that is not Python's."""
    top = repository.top
    folders = [top / folder for folder in (Path(repository.prefix), *Path(repository.prefix).parents)]
    found = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if Path(entry).is_absolute()]
    for environment in _environments(folders):
        for site in environment.glob("lib/python*/site-packages"):
            found += _editable(site)
    # A command may use an environment that cannot be found from here, so the usual layouts count too.
    for folder in folders:
        if any((folder / name).is_file() for name in _PROJECT_FILES):
            found.append(folder / "src" if (folder / "src").is_dir() else folder)
    return list(dict.fromkeys(filter(None, (repository.way_to(path.resolve()) for path in found))))


def _environments(folders: list[Path]) -> list[Path]:
    named = filter(None, (sys.prefix, os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")))
    programs = filter(None, map(shutil.which, ("python", "python3", "pytest")))
    beside = (folder / name for folder in folders for name in (".venv", "venv"))
    return list(dict.fromkeys([*map(Path, named), *(Path(path).parent.parent for path in programs), *beside]))


def _editable(site: Path) -> Iterator[Path]:
    for file in site.glob("*.pth"):
        with suppress(OSError, ValueError):
            yield from (Path(line) for line in file.read_text().splitlines() if line.startswith("/"))
    # Setuptools maps each package to its folder, where a plain path would expose too much.
    for file in site.glob("__editable__*_finder.py"):
        with suppress(OSError, ValueError, SyntaxError):
            if mapping := re.search(r"^MAPPING\b.*?= (\{.*\})$", file.read_text(), re.MULTILINE):
                yield from (Path(place).parent for place in ast.literal_eval(mapping[1]).values())
