"""A trail entry as a row, and the hash that chains it to the one before.

The fields that most entries have are columns, which keeps a row small and lets people query it.
The rest are JSON in `detail`.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any

from phasegate.contract.tasks import StoredTask
from phasegate.contract.trail import Entry
from phasegate.storage.codec import from_data, to_data
from phasegate.text.json_data import dumps

_PLAIN = (
    "seq", "at", "kind", "source", "step", "attempt", "task", "code", "target", "rule", "reason", "author", "streak",
    "steps",
)  # fmt: skip
COLUMNS = (*_PLAIN, "outcome", "detail")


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
    except TypeError as error:
        raise ValueError(str(error)) from error
    return from_data(data, Entry)


def first_hash(run_id: str, brief: str, tasks: Iterable[StoredTask]) -> bytes:
    """Where a run's chain starts, so that it also covers what the run was started with."""
    # Escaped, a task reads the same before it is stored and after.
    return chained(b"", [run_id, brief, *(json.dumps(to_data(task)) for task in tasks)])


def chained(previous: bytes, row: Sequence[Any]) -> bytes:
    return hashlib.sha256(previous + dumps(row).encode()).digest()
