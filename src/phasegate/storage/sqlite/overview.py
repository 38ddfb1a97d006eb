"""Queries over many runs, or a long one, that read little. A reader's turn keeps every driver waiting."""

import json
from collections.abc import Sequence

from phasegate.contract.exceptions import StoreError
from phasegate.contract.trail import Entry, Kind
from phasegate.definition.backlog import TASK_MARK
from phasegate.definition.machine import ESCALATED, FAILED, HALTED, RESUMABLE, STOPS
from phasegate.storage.advice import RESTORE
from phasegate.storage.backend import RunSummary, Standing
from phasegate.storage.folder import RunFolder, marked_by_a_driver
from phasegate.storage.sqlite import rows
from phasegate.storage.sqlite.database import Database
from phasegate.storage.sqlite.schema import IS_ROOT, SUBTREE
from phasegate.text.phrases import printable


def runs(database: Database, state: str | None) -> list[RunSummary]:
    query = f"""
        SELECT number, id, state, name, brief, started, updated
        FROM runs JOIN heads ON run = number LEFT JOIN machines ON digest = machine
        WHERE {IS_ROOT} AND state = coalesce(?, state) ORDER BY number
    """
    found = []
    for number, run_id, now, name, brief, started, updated in database.rows(query, state and printable(state)):
        driver = None if now in STOPS else RunFolder(database.path, number, run_id).driver()
        found.append(RunSummary(run_id, now, name or "?", _goal(brief), started, updated, driver))
    return found


def _goal(brief: str) -> str:
    """One damaged run must not hide the others."""
    try:
        return str(json.loads(brief).get("goal", ""))
    except (ValueError, TypeError, AttributeError):
        return "?"


def mark(database: Database) -> str:
    with database as connection:
        commits = connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes
    return f"{commits} {hash(frozenset(marked_by_a_driver(database.path)))}"


def standings(database: Database) -> list[Standing]:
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
    found, marked = database.rows(query), marked_by_a_driver(database.path)
    return [
        Standing(
            run_id,
            updated,
            RunFolder(database.path, number, run_id).driver() if number in marked else None,
            state in STOPS and state not in RESUMABLE,
            bool(held) or state in RESUMABLE,
        )
        for number, run_id, updated, state, held in found
    ]


def cost(database: Database, top: int) -> tuple[float | None, bool]:
    """No entry is decoded. What a parent took from its children counts once."""
    query = f"""{SUBTREE}
        SELECT sum(json_extract(detail, '$.usage.cost')), max(json_extract(detail, '$.unpriced')) FROM trail
        WHERE run IN (SELECT run FROM tree) AND json_valid(detail) AND kind != '{Kind.COLLECT}'
        AND NOT EXISTS (SELECT 1 FROM children WHERE parent = trail.run AND children.step = trail.step)
    """
    [(cost, unpriced)] = database.rows(query, top=top)
    return cost, cost is not None and bool(unpriced)


def placed_entries(database: Database, top: int, places: range, most: int) -> list[tuple[int, Entry]]:
    low, order = min(places.start, places.stop - places.step), "DESC" if places.step < 0 else "ASC"
    chosen = f"""{SUBTREE}
        SELECT rowid FROM trail WHERE run IN (SELECT run FROM tree WHERE coalesce(version >= :low, 1))
        AND place >= :low AND place < :high ORDER BY place {order} LIMIT :most
    """
    found = _entries(database, chosen, top=top, low=low, high=low + len(places), most=most)
    return [(place, entry) for _, place, entry in found][:: places.step]


def moves(database: Database, numbers: Sequence[int]) -> list[tuple[Entry, int]]:
    query = """
        SELECT min(rowid), count(*) FROM trail WHERE run IN (SELECT value FROM json_each(?)) AND rule IS NOT NULL
        GROUP BY source, target, rule, code, steps IS NULL, iif(rule LIKE '%-limit', rowid, 0)
    """
    counts = dict(database.rows(query, json.dumps(numbers)))
    found = _entries(database, "SELECT value FROM json_each(:first)", first=json.dumps(list(counts)))
    return [(entry, counts[row]) for row, _, entry in found]


def _entries(database: Database, chosen: str, **values: object) -> list[tuple[int, int, Entry]]:
    """The entries in the rows that a query chooses, each after its row's id and its place."""
    query = f"""
        SELECT trail.rowid, place, coalesce((SELECT id FROM children WHERE run = number), id), {", ".join(rows.COLUMNS)}
        FROM trail JOIN runs ON number = run WHERE trail.rowid IN ({chosen}) ORDER BY place
    """
    found = database.rows(query, **values)
    try:
        return [(row_id, place, rows.entry_of(run_id, row)) for row_id, place, run_id, *row in found]
    except ValueError as error:
        raise StoreError(f"An entry in {database.path} cannot be read ({error}).", RESTORE) from error
