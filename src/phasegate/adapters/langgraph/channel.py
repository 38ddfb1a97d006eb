"""The channel that keeps a run's snapshot in a compact LangGraph thread.

A checkpointer keeps every write and every checkpoint, so a snapshot with a long list of tasks would be stored twice for
each step. For such a run a node writes only what it changed, and the channel puts the snapshot together.
"""

import json
from collections.abc import Sequence
from typing import Any

from langgraph.channels import DeltaChannel
from langgraph.errors import EmptyChannelError

from phasegate.contract.exceptions import StoreError

Data = dict[str, Any]

_SHORT = 2_000
"""The most characters of tasks, their results, children and history that are written again with every step."""
_WHOLE_EVERY = 200
"""However long the snapshot is, LangGraph stores it whole after this many writes, to bound a reader's work."""


def write_for(old: Data, new: Data) -> Data:
    """What to write to the channel so that it holds `new`, if it holds `old` now."""
    is_short = len(_text([new.get(part) for part in ("tasks", "results", "children", "history")])) <= _SHORT
    return new if is_short else {"changes": _change(old, new)}


def _change(old: Any, new: Any) -> Any:
    """`[]` keeps a value, and `[new]` replaces it. An object has a change for each key that it is to have.

    A list's change is its new length, and a change for each index that differs. This is a stored format.
    """
    if _same(old, new):
        return []
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _change(old[key], value) if key in old else [value] for key, value in new.items()}
    if isinstance(old, list) and isinstance(new, list):
        changes = (_change(old[index], value) if index < len(old) else [value] for index, value in enumerate(new))
        return [len(new), {str(index): change for index, change in enumerate(changes) if change != []}]
    return [new]


def _same(old: Any, new: Any) -> bool:
    """To `==` alone, 1 is True and the order of keys is nothing."""
    return bool(old == new) and _text(old) == _text(new)


def _text(data: object) -> str:
    """A large whole number is stored as a `Decimal`."""
    return json.dumps(data, default=int)


def _changed(old: Any, change: Any) -> Any:
    match change:
        case []:
            return old
        case [new]:
            return new
        case [length, changes]:
            new = (old + [None] * length)[:length]
            for index, inner in changes.items():
                new[int(index)] = _changed(new[int(index)], inner)
            return new
    return {key: _changed(old.get(key), inner) for key, inner in change.items()}


def no_snapshot() -> StoreError:
    return StoreError(
        "This checkpoint has no run: none has started, or the checkpoints that it builds on are gone.",
        "Restore them, or give the graph a new input. A thread written with `compact=True` needs that to go on,"
        " and may be pruned only while it waits for a person, or has ended.",
    )


def _written(snapshot: Data, writes: Sequence[Data]) -> Data:
    for write in writes:
        if "changes" in write and not snapshot:
            raise no_snapshot()
        snapshot = _changed(snapshot, write["changes"]) if "changes" in write else write
    return snapshot


class _SnapshotChannel(DeltaChannel[Data]):
    """A snapshot that is written whole is checkpointed whole, so that it needs none of the checkpoints before it.

    So is one whose changes have come to its own size. That at most doubles their bytes, and spares a reader the rest.
    """

    _is_whole = False
    _size_of_changes = 0

    def update(self, values: Sequence[Data]) -> bool:
        if not super().update(values):
            return False
        size = self._size_of_changes + len(_text(values))
        self._is_whole = "changes" not in values[-1] or size >= len(_text(self.get()))
        self._size_of_changes = 0 if self._is_whole else size
        return True

    def checkpoint(self) -> Any:
        return self.get() if self._is_whole else super().checkpoint()

    def is_available(self) -> bool:
        return super().is_available() and bool(super().get())

    def get(self) -> Any:
        """Until a run starts the state has no `run`, and not an empty one. The price is that no branch starts there."""
        if not self.is_available():
            raise EmptyChannelError(
                "No run has started at this checkpoint. To start one, invoke the graph with its input."
            )
        return super().get()


SNAPSHOT_CHANNEL = _SnapshotChannel(_written, snapshot_frequency=_WHOLE_EVERY)
