"""An entry as a row, the hash that chains it to the one before, and a position as the store has it.

The fields that most entries have are columns, which keeps a row small and lets people query it. The rest are JSON in
`detail`.

A stored position has a size that does not grow with the run. Its outcomes are already in the trail, so it names their
entries by number. Its ledger has a row for each error, which is written only when that error changes.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.engine.handoff import Handoff
from phasegate.engine.position import NO_ERRORS, Position
from phasegate.storage.codec import from_data, to_data
from phasegate.text.json_data import dumps

_PLAIN = (
    "seq", "at", "kind", "source", "step", "attempt", "task", "code", "target", "rule", "reason", "author", "streak",
    "steps",
)  # fmt: skip
COLUMNS = (*_PLAIN, "outcome", "detail")
_BY_STATE = ("outcomes", "before_tasks", "failures")
_NO_OUTCOMES: dict[str, Any] = {"last": None} | {group: {} for group in _BY_STATE}


def row_of(entry: Entry) -> tuple[Any, ...]:
    data = to_data(entry)
    plain, outcome = [data.pop(key, None) for key in _PLAIN], data.pop("outcome", None)
    del data["run_id"]
    return *plain, outcome and dumps(outcome), dumps(data) if data else None


def entry_of(run_id: str, row: Sequence[Any]) -> Entry:
    """Raises ValueError if the row is damaged."""
    *plain, outcome, detail = row
    try:
        data = dict(zip(_PLAIN, plain, strict=True)) | json.loads(detail or "{}")
        data |= {"run_id": run_id, "outcome": outcome and json.loads(outcome)}
        return from_data(data, Entry)
    except (TypeError, ValueError) as error:
        raise ValueError(f"entry {row[0]} cannot be read: {error}") from error


def first_hash(run_id: str, brief: str, tasks: Iterable[StoredTask]) -> bytes:
    """Where a run's chain starts, so that it also covers what the run was started with."""
    # Escaped, a task reads the same before it is stored and after.
    return chained(b"", [run_id, brief, *(json.dumps(to_data(task)) for task in tasks)])


def chained(previous: bytes, row: Sequence[Any]) -> bytes:
    return hashlib.sha256(previous + dumps(row).encode()).digest()


def position_text(position: Position, entries: Sequence[Entry], old: Handoff, old_text: str) -> str:
    """The text that follows `old_text`. An outcome that the old position does not hold came with the entries."""
    new, named, bare = position.handoff, json.loads(old_text)["entries"], position.copy()
    if new is not old:
        named = _numbered(new, old, named, next((entry.seq for entry in entries if entry.outcome), None))
    bare.handoff, bare.ledger = Handoff(**vars(new) | _NO_OUTCOMES), NO_ERRORS
    return dumps(to_data(bare) | {"entries": named})


def _numbered(new: Handoff, old: Handoff, named: dict[str, Any], newest: int | None) -> dict[str, Any]:
    """The number of the entry that has each outcome of the new handoff. `named` is the same for the old one."""
    # Format 1 has an object for each group, which `dict` takes as well.
    held = ((group, state, seq) for group in _BY_STATE for state, seq in dict(named.get(group, ())).items())
    known = {(state, id(getattr(old, group)[state])): seq for group, state, seq in held}
    numbers: dict[str, Any] = {
        group: [(state, known.get((state, id(outcome)), newest)) for state, outcome in getattr(new, group).items()]
        for group in _BY_STATE
    }
    numbers["last"] = new.last and (named["last"] if new.last is old.last else newest)
    return {name: seqs for name, seqs in numbers.items() if seqs}


def read_position(text: str, errors: Iterable[str], outcome_at: Callable[[int], str]) -> Position:
    """Raises ValueError if it is damaged."""
    try:
        data = json.loads(text)
        named, handoff = data.pop("entries"), data.setdefault("handoff", {})
        for group in _BY_STATE:
            handoff[group] = {state: json.loads(outcome_at(seq)) for state, seq in dict(named.get(group, ())).items()}
        handoff["last"] = json.loads(outcome_at(named["last"])) if "last" in named else None
        data["ledger"] = {"entries": list(map(json.loads, errors))}
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(f"its position, or an outcome that it names, cannot be read: {error!r}") from error
    return from_data(data, Position)
