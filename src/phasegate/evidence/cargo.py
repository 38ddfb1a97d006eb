"""Find the build folders that Cargo would share between checkouts, where one could pass on what another had built."""

import os
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

BUILD_FOLDERS = {
    "CARGO_TARGET_DIR": "target-dir",
    "CARGO_BUILD_TARGET_DIR": "target-dir",
    "CARGO_BUILD_BUILD_DIR": "build-dir",
}
"""Each variable, and the key under `[build]` in Cargo's settings that it overrides."""


def shared_build_folders(env: Mapping[str, str], top: Path, cwd: Path) -> list[str]:
    """The variables to set for a command at `cwd`, so that it builds inside the checkout at `top`."""
    home = Path(env.get("CARGO_HOME") or Path(env.get("HOME", "/"), ".cargo"))
    nearest_last = [home, *(folder / ".cargo" for folder in (*reversed(cwd.parents), cwd))]
    configured = {key: place for folder in nearest_last for key, place in _configured(folder)}
    outside = {key for key, place in configured.items() if not place.is_relative_to(top.resolve())}
    return [name for name, key in BUILD_FOLDERS.items() if name in env or key in outside]


def _configured(folder: Path) -> Iterator[tuple[str, Path]]:
    for name in ("config.toml", "config"):  # Cargo prefers the second.
        with suppress(OSError, ValueError, TypeError):
            build = dict(tomllib.loads((folder / name).read_text()).get("build", {}))
            for key in build.keys() & BUILD_FOLDERS.values():
                place = str(build[key]).replace("{cargo-cache-home}", "/")  # That is in no checkout.
                yield key, Path(os.path.realpath(folder.parent / place))
