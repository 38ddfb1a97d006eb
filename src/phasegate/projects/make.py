"""Any other project whose Makefile has a `test` target."""

from phasegate.projects.project import Folder, Project


def find(folder: Folder) -> Project | None:
    return Project("make test") if folder.says("Makefile", "^test *:") else None
