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
    """The parent's step that it is a child of."""
    state: str
    prefix: str = ""
    """What stands before a state's name in its paths."""
    item: str | None = None
    """The child's item, as JSON."""
    tree: str = ""
    """The files that it was started on, if the parent's state is read-only."""
    needed: Mapping[str, str] = Factory(dict)
    """For a backlog's task, the summary of each task that it needs."""


@frozen
class Assignment:
    cwd: str
    goal: str = ""
    inputs: Mapping[str, Any] = EMPTY
    checked: tuple[str, ...] = ()
    """The paths that had Python checks at the start."""
    store: str | None = None
    """Where the store was at the start."""
    link: ChildLink | None = None
    base: str | None = None
    """The commit that a backlog's branch starts from."""
    subfolder: str = ""
    """The way from the root of a backlog's repository to `cwd`."""
