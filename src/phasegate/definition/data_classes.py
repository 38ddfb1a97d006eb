"""The classes that were given as states' `data`.

A machine's text has only their schemas, so that it can be stored. The classes stay in the process that loaded it,
where a machine that is read back from a store, a snapshot or a Temporal history finds them again.
"""

from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen


@frozen
class DataClass:
    path: str
    """The path of the state that names it."""
    schema: Mapping[str, Any]
    cls: Any

    def judges(self, path: str, schemas: tuple[Mapping[str, Any], ...]) -> bool:
        """Whether a state with these schemas is the one that names the class, or owes its data to that one."""
        return f"{path}.".startswith(f"{self.path}.") and self.schema in schemas

    def lent(self, ours: tuple[Mapping[str, Any], ...], theirs: tuple[Mapping[str, Any], ...]) -> "DataClass":
        """The class for its state in an older definition, where it may have had other fields, given both's schemas."""
        return evolve(self, schema=theirs[0]) if len(ours) == len(theirs) == 1 else self


LOADED: dict[str, tuple[DataClass, ...]] = {}
"""The classes that each machine was last loaded with in this process, by a digest of its states."""
