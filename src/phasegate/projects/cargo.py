"""Rust packages and workspaces."""

from phasegate.projects.project import REPORT, Folder, Project

_CACHES = tuple(f'"${{CARGO_HOME:-$HOME/.cargo}}/{name}"' for name in ("registry", "git"))


def find(folder: Folder) -> Project | None:
    if not folder.files("Cargo.toml"):
        return None
    # A path dependency is a member without being listed, so the nearest workspace is taken.
    root = next(filter(_is_workspace, folder.upwards()), folder)
    tests = "cargo test --workspace" if _is_workspace(folder) else "cargo test"
    return Project(
        tests,
        "cargo fetch",
        f"{tests} --no-fail-fast 2>&1 | tee {REPORT}",
        adding=("cargo add",),
        writes=(*_CACHES, *folder.outside(root)),
    )


def _is_workspace(folder: Folder) -> bool:
    return folder.value("Cargo.toml", "workspace") is not None
