"""Read the settings in a backlog's `copy` files, so that the secrets among them are masked like the environment's."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_LARGEST = 2**20
_SETTING = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]+)["']?[ \t]*(?:=|:(?!//))[ \t]*"""
    r"""(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>[^']*)'|(?P<bare>[^\s{\[].*?)(?=[ \t]+\#|$))""",
    re.MULTILINE,
)
"""A name and its value, as `.env`, INI, TOML, YAML and JSON files write them."""
_SETTINGS_FILE = re.compile(r"^\.env|\.(env|pem|key)$|^\.\w+rc$|secret|credential", re.IGNORECASE)
"""The files that are read in a copied folder, which may as well be full of code or data."""


def settings_in(path: Path) -> Iterator[dict[str, str]]:
    """Each setting of a file, or of the settings files in a folder. A private key goes by its file's name."""
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    for file in (path, *(file for file in inside if _SETTINGS_FILE.search(file.name))):
        with suppress(OSError):
            if file.is_file() and file.stat().st_size <= _LARGEST:
                text = file.read_text(encoding="utf-8", errors="replace")
                if text.lstrip().startswith("-----BEGIN"):
                    yield {file.name: text}
                    continue
                for found in _SETTING.finditer(text):
                    value = found["double"] or found["single"] or found["bare"] or ""
                    if not value.startswith("${"):
                        yield {found["name"]: value}
