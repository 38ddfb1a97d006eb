"""What a run is started with, and keeps."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, frozen

from phasegate.text.json_data import EMPTY


@frozen
class ChildLink:
    """A child run's place under its parent."""

    name: str
    step: int
    """The number of the parent's step that started the child, in `state`."""
    state: str
    prefix: str = ""
    """What stands before each of the child's states in its path from the root, such as `REVIEW.`."""
    item: str | None = None
    """The child's item, as JSON."""
    tree: str = ""
    """Git's id for the files when the child started, if the parent's state is read-only."""
    needed: Mapping[str, str] = Factory(dict)
    """For a backlog's task, the summary of each task that it needs."""


@frozen
class Assignment:
    """The folder, goal and inputs that a run was started with. They never change."""

    cwd: str
    goal: str = ""
    inputs: Mapping[str, Any] = EMPTY
    checked: tuple[str, ...] = ()
    """The paths of the states that had Python checks at the start."""
    store: str | None = None
    """Where the store was at the start."""
    link: ChildLink | None = None
    base: str | None = None
    """The commit that a backlog's branch starts from."""
    subfolder: str = ""
    """The way from the root of a backlog's repository to `cwd`."""
    may_change_tests: tuple[str, ...] = ()
    """The ids of the tasks that were given at the start, and so by a person, with leave to change the tests."""
    machine_file: str | None = None
    """The file that the command line read the machine from. It is only looked at to tell a person of an edit."""
    tags: Mapping[str, Any] = EMPTY
    """The texts that a root can be found by, each under its name."""
    secrets: Mapping[str, Any] = EMPTY
    """Each secret in a root's goal, tasks or inputs, with its variable's name. So any process can mask it."""
