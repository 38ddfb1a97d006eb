"""Rust packages and workspaces."""

from phasegate.projects.project import Folder, Project

_CACHES = tuple(f'"${{CARGO_HOME:-$HOME/.cargo}}/{name}"' for name in ("registry", "git"))


def find(folder: Folder) -> Project | None:
    if not folder.files("Cargo.toml"):
        return None
    # A path dependency is a member without being listed, so the nearest workspace is taken.
    root = next(filter(_is_workspace, folder.upwards()), folder)
    return Project(
        "cargo test --workspace" if _is_workspace(folder) else "cargo test",
        "cargo fetch",
        adding=("cargo add",),
        writes=(*_CACHES, *folder.outside(root)),
    )


def _is_workspace(folder: Folder) -> bool:
    return folder.value("Cargo.toml", "workspace") is not None
