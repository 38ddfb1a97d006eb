"""Go modules and workspaces."""

import posixpath
import re
import shlex

from phasegate.projects.project import REPORT, Folder, Project


def find(folder: Folder) -> Project | None:
    # `./...` stops at the edge of a module, so each module of a workspace is named.
    used = re.findall(r"^\s*(?:use\s+)?(\.[^\s)]*)", folder.text("go.work"), re.MULTILINE)
    modules = (used if folder.keeps("go.work") else []) or (["."] if folder.files("go.mod") else [])
    if not modules:
        return None
    packages = shlex.join(posixpath.join(module, "...") for module in modules)
    return Project(
        f"go test {packages}",
        None if folder.keeps("vendor/modules.txt") else "go mod download",
        f"go test -json {packages} > {REPORT}",
        adding=("go get", "go mod tidy", "go mod vendor"),
        writes=('"$(go env GOCACHE)"', '"$(go env GOMODCACHE)"', '"$(go env GOPATH)/pkg/sumdb"'),
    )
