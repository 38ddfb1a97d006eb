"""Queries over many runs, or a long one, that read little."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from phasegate.contract.exceptions import StoreError
from phasegate.contract.trail import Entry
from phasegate.definition.machine import STOPS
from phasegate.storage.advice import RESTORE
from phasegate.storage.backend import OpenRun, RunSummary, not_found
from phasegate.storage.sql import rows
from phasegate.storage.sql.database import Database
from phasegate.storage.sql.tables import IS_ROOT, SUBTREE
from phasegate.text.json_data import EMPTY
from phasegate.text.phrases import printable


class Filter(NamedTuple):
    """What `Store.runs` asks of the tables."""

    state: str | None = None
    machine: str | None = None
    tags: Mapping[str, str] = EMPTY
    after: str | None = None
    limit: int | None = None


def runs(database: Database, wanted: Filter, drivers: Mapping[int, str | None]) -> list[RunSummary]:
    after = (
        0 if wanted.after is None else database.value("SELECT number FROM runs WHERE id = ?", printable(wanted.after))
    )
    if after is None:
        raise not_found(wanted.after, database.where)
    equal = {
        key: printable(text) for key, text in (("state", wanted.state), ("name", wanted.machine)) if text is not None
    }
    conditions = [IS_ROOT, "number > ?", *(f"{key} = ?" for key in equal)]
    conditions += ["number IN (SELECT run FROM tags WHERE tags.name = ? AND value = ?)"] * len(wanted.tags)
    query = f"""
        SELECT number, id, state, name, brief, started, updated
        FROM runs JOIN heads ON run = number LEFT JOIN machines ON digest = machine
        WHERE {" AND ".join(conditions)} ORDER BY number LIMIT ?
    """
    arguments = after, *equal.values(), *(text for tag in wanted.tags.items() for text in tag), wanted.limit or 2**62
    found = []
    for number, run_id, now, name, brief, started, updated in database.rows(query, *arguments):
        driver = None if now in STOPS else drivers.get(number)
        found.append(RunSummary(run_id, now, name or "?", _goal(brief), started, updated, driver))
    return found


def open_runs(database: Database, machine: str) -> list[OpenRun]:
    owes, stops = "number IN (SELECT root FROM notices)", ", ".join(f"'{stop}'" for stop in sorted(STOPS))
    query = f"""
        SELECT id, started, seq + coalesce((SELECT max(version) FROM children WHERE root = number), 0), {owes}
        FROM heads JOIN runs ON run = number JOIN machines ON digest = machine
        WHERE name = ? AND (state NOT IN ({stops}) OR {owes}) AND {IS_ROOT} ORDER BY number
    """
    return [OpenRun(*row) for row in database.rows(query, machine)]


def _goal(brief: str) -> str:
    """One damaged run must not hide the others."""
    try:
        return str(json.loads(brief).get("goal", ""))
    except (ValueError, TypeError, AttributeError):
        return "?"


def placed_entries(database: Database, top: int, places: range, most: int) -> list[tuple[int, Entry]]:
    low, order = min(places.start, places.stop - places.step), "DESC" if places.step < 0 else "ASC"
    chosen = f"""{SUBTREE}
        SELECT rowid FROM trail WHERE run IN (SELECT run FROM tree WHERE coalesce(version >= :low, TRUE))
        AND place >= :low AND place < :high ORDER BY place {order} LIMIT :most
    """
    found = _entries(database, chosen, top=top, low=low, high=low + len(places), most=most)
    return [(place, entry) for _, place, entry in found][:: places.step]


def moves(database: Database, numbers: Sequence[int]) -> list[tuple[Entry, int]]:
    query = f"""
        SELECT min(rowid), count(*) FROM trail WHERE run IN ({_listed(numbers)}) AND rule IS NOT NULL
        GROUP BY source, target, rule, code, steps IS NULL, CASE WHEN rule LIKE '%-limit' THEN rowid END
    """
    counts = dict(database.rows(query))
    found = _entries(database, _listed(list(counts)))
    return [(entry, counts[row]) for row, _, entry in found]


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, numbers)) or "NULL"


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
        raise StoreError(f"An entry in {database.where} cannot be read ({error}).", RESTORE) from error
