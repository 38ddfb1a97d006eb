"""What a run is started with, and keeps."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from phasegate.text.json_data import EMPTY


@frozen
class Assignment:
    cwd: str
    goal: str = ""
    inputs: Mapping[str, Any] = EMPTY
    checked: tuple[str, ...] = ()
    """The states that had Python checks at the start."""
    store: str | None = None
    """Where the store was at the start."""
