"""What `init` knows of projects: how each kind is set up and tested. It reads their files, and runs nothing of theirs.

Each ecosystem has a module whose `find` gives a `Project`, or None if the folder is not of its kind.
"""

from phasegate.projects import cargo, go, jvm, make, node, pip, poetry, uv
from phasegate.projects.project import Folder, Project

# The first to answer wins. Python tests with no manifest come late, since a project of any kind may have a few.
_FINDERS = (uv.find, poetry.find, pip.find, node.find, cargo.find, go.find, jvm.find, pip.find_undeclared, make.find)


def find_project(folder: Folder) -> Project | None:
    """The project in the folder, if its files show a test command."""
    return next(filter(None, (find(folder) for find in _FINDERS)), None)
