"""Looks at many runs, or at a long one, that read little. A reader keeps every driver waiting while it has its turn."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from phasegate.contract.exceptions import StoreError
from phasegate.contract.trail import Entry
from phasegate.definition.machine import RESUMABLE, STOPS
from phasegate.storage import rows
from phasegate.storage.advice import RESTORE
from phasegate.storage.folder import RunFolder
from phasegate.storage.store import Store, database_of

_OF_RUNS = "run IN (SELECT number FROM runs WHERE id IN (SELECT value FROM json_each(:ids)))"


class Standing(NamedTuple):
    id: str
    updated: float
    driver: str | None
    is_over: bool
    is_held_up: bool
    """Whether it is at a manual state, or at a stop that can be lifted."""


def marked_by_a_driver(store: Path) -> set[int]:
    """The numbers of the runs that have a driver, or had one that died."""
    return {int(mark.stem) for mark in Path(f"{store}-files").glob("*.driver") if mark.stem.isdecimal()}


def version(store: Store) -> str:
    """A text that changes with each commit, and when a driver comes or goes."""
    with database_of(store) as connection:
        commits = connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes
    return f"{commits} {hash(frozenset(marked_by_a_driver(store.path)))}"


def standings(store: Store) -> list[Standing]:
    """Each run that has no parent, the latest first."""
    query = """
        WITH manual AS MATERIALIZED (
            SELECT digest, key FROM machines, json_each(iif(json_valid(definition), definition, '{}'), '$.states')
            WHERE json_extract(value, '$.manual')
        )
        SELECT number, id, updated, state, (machine, state) IN manual
        FROM runs JOIN heads ON run = number ORDER BY updated DESC, number DESC
    """
    with database_of(store) as connection:
        found = connection.execute(query).fetchall()
    marked = marked_by_a_driver(store.path)
    return [
        Standing(
            run_id,
            updated,
            RunFolder(store.path, number, run_id).driver() if number in marked else None,
            state in STOPS and state not in RESUMABLE,
            bool(manual) or state in RESUMABLE,
        )
        for number, run_id, updated, state, manual in found
    ]


def driver_of(store: Store, run_id: str) -> str | None:
    """`running`, `died` or None. A driver that waits at a stop counts as running."""
    with database_of(store) as connection:
        row = connection.execute("SELECT number FROM runs WHERE id = ?", (run_id,)).fetchone()
    return RunFolder(store.path, row[0], run_id).driver() if row else None


def cost_of(store: Store, run_id: str) -> float | None:
    """What `metrics.cost` would say, without decoding the trail."""
    query = f"SELECT sum(json_extract(detail, '$.usage.cost')) FROM trail WHERE {_OF_RUNS} AND json_valid(detail)"
    with database_of(store) as connection:
        cost: float | None = connection.execute(query, {"ids": json.dumps([run_id])}).fetchone()[0]
    return cost


def latest_entries(store: Store, ids: Sequence[str], before: int | None, most: int) -> list[tuple[int, Entry]]:
    """The last entries of these runs, in the order of their commits, each with its place among all the store's."""
    places = f"SELECT rowid FROM trail WHERE {_OF_RUNS} AND rowid < :before ORDER BY +rowid DESC LIMIT :most"
    return list(_entries(store, places, ids=json.dumps(ids), before=before or 2**62, most=most).items())


def moves(store: Store, ids: Sequence[str]) -> list[tuple[Entry, int]]:
    """One entry for each way that these runs have gone, and how often they did."""
    query = f"""
        SELECT min(rowid), count(*) FROM trail WHERE {_OF_RUNS} AND rule IS NOT NULL
        GROUP BY source, target, rule, code, steps IS NULL, iif(rule LIKE '%-limit', rowid, 0)
    """
    with database_of(store) as connection:
        counts = dict(connection.execute(query, {"ids": json.dumps(ids)}))
    entries = _entries(store, "SELECT value FROM json_each(:first)", first=json.dumps(list(counts)))
    return [(entry, counts[place]) for place, entry in entries.items()]


def _entries(store: Store, places: str, **values: object) -> dict[int, Entry]:
    query = f"""
        SELECT trail.rowid, id, {", ".join(rows.COLUMNS)} FROM trail JOIN runs ON number = run
        WHERE trail.rowid IN ({places}) ORDER BY trail.rowid
    """
    with database_of(store) as connection:
        found: Iterable[Any] = connection.execute(query, values).fetchall()
    try:
        return {place: rows.entry_of(run_id, row) for place, run_id, *row in found}
    except ValueError as error:
        raise StoreError(f"An entry in {store.path} cannot be read ({error}).", RESTORE) from error
