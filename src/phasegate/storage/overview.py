"""Looks at many runs, or at a long one, that read little. A reader keeps every driver waiting while it has its turn."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from phasegate.contract.exceptions import StoreError
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.backlog import TASK_MARK
from phasegate.definition.machine import ESCALATED, FAILED, HALTED, RESUMABLE, STOPS
from phasegate.storage import rows
from phasegate.storage.advice import RESTORE
from phasegate.storage.folder import RunFolder, marked_by_a_driver
from phasegate.storage.schema import IS_ROOT
from phasegate.storage.store import Store, database_of

_TREE = """
    WITH RECURSIVE tree (run) AS (
        SELECT :top UNION ALL SELECT children.run FROM children JOIN tree ON parent = tree.run)
"""
"""The run numbered `top`, and all the descendants that it has had."""


class Standing(NamedTuple):
    id: str
    updated: float
    driver: str | None
    is_over: bool
    is_held_up: bool
    """Whether it, or a run below it, is at a manual state or at a stop that is for a person to lift."""


def version(store: Store) -> str:
    """A text that changes with each commit, and when a driver comes or goes."""
    with database_of(store) as connection:
        commits = connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes
    return f"{commits} {hash(frozenset(marked_by_a_driver(store.path)))}"


def standings(store: Store) -> list[Standing]:
    """Each run that has no parent, the one that moved last first."""
    query = f"""
        WITH RECURSIVE sound AS (SELECT digest, definition FROM machines WHERE json_valid(definition)),
        manual AS MATERIALIZED (
            SELECT digest, key FROM sound, json_each(definition, '$.states') WHERE json_extract(value, '$.manual')),
        of_a_task AS MATERIALIZED (SELECT digest FROM sound WHERE json_extract(definition, '$."{TASK_MARK}"')),
        left_behind (run) AS (
            SELECT children.run FROM children JOIN heads ON heads.run = parent
            WHERE step < coalesce(iif(json_valid(position), json_extract(position, '$.step'), NULL), 1)
            UNION SELECT children.run FROM children JOIN left_behind ON parent = left_behind.run),
        below AS (
            SELECT root, max(updated) AS moved, max((
                (machine, state) IN manual OR state IN ('{ESCALATED}', '{HALTED}')
                OR state = '{FAILED}' AND machine IN of_a_task) AND run NOT IN left_behind) AS held
            FROM children JOIN heads USING (run) GROUP BY root)
        SELECT number, id, max(updated, coalesce(moved, 0)) AS latest, state, held OR (machine, state) IN manual
        FROM runs JOIN heads ON run = number LEFT JOIN below ON root = number
        WHERE {IS_ROOT} ORDER BY latest DESC, number DESC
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
            bool(held) or state in RESUMABLE,
        )
        for number, run_id, updated, state, held in found
    ]


def started(store: Store, number: int) -> float | None:
    """None if there is no such run."""
    with database_of(store) as connection:
        return next((at for (at,) in connection.execute("SELECT started FROM runs WHERE number = ?", (number,))), None)


def cost_of(store: Store, top: int) -> tuple[float | None, bool]:
    """`metrics.cost` and `cost_is_partial`, with no trail decoded. What a parent took from its children counts once."""
    query = f"""{_TREE}
        SELECT sum(json_extract(detail, '$.usage.cost')), max(json_extract(detail, '$.unpriced')) FROM trail
        WHERE run IN tree AND json_valid(detail) AND kind != '{Kind.COLLECT}'
        AND NOT EXISTS (SELECT 1 FROM children WHERE parent = trail.run AND children.step = trail.step)
    """
    with database_of(store) as connection:
        cost, unpriced = connection.execute(query, {"top": top}).fetchone()
    return cost, cost is not None and bool(unpriced)


def latest_entries(store: Store, top: int, before: int | None, most: int) -> list[tuple[int, Entry]]:
    """The last entries of a tree, in the order of their commits, each with its place among all the store's."""
    places = f"{_TREE} SELECT rowid FROM trail WHERE run IN tree AND +rowid < :before ORDER BY +rowid DESC LIMIT :most"
    return list(_entries(store, places, top=top, before=before or 2**62, most=most).items())


def moves(store: Store, numbers: Sequence[int]) -> list[tuple[Entry, int]]:
    """One entry for each way that these runs have gone, and how often they did."""
    query = """
        SELECT min(rowid), count(*) FROM trail WHERE run IN (SELECT value FROM json_each(?)) AND rule IS NOT NULL
        GROUP BY source, target, rule, code, steps IS NULL, iif(rule LIKE '%-limit', rowid, 0)
    """
    with database_of(store) as connection:
        counts = dict(connection.execute(query, (json.dumps(numbers),)))
    entries = _entries(store, "SELECT value FROM json_each(:first)", first=json.dumps(list(counts)))
    return [(entry, counts[place]) for place, entry in entries.items()]


def _entries(store: Store, places: str, **values: object) -> dict[int, Entry]:
    query = f"""
        SELECT trail.rowid, coalesce((SELECT id FROM children WHERE run = number), id), {", ".join(rows.COLUMNS)}
        FROM trail JOIN runs ON number = run
        WHERE trail.rowid IN ({places}) ORDER BY trail.rowid
    """
    with database_of(store) as connection:
        found: Iterable[Any] = connection.execute(query, values).fetchall()
    try:
        return {place: rows.entry_of(run_id, row) for place, run_id, *row in found}
    except ValueError as error:
        raise StoreError(f"An entry in {store.path} cannot be read ({error}).", RESTORE) from error
